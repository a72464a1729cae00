package postgres

import (
	"fmt"
	"io"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/gale/gale/connector/internal/sqlstore"
	"github.com/gale/gale/connector/sink"
	"github.com/gale/gale/topology"
)

func TestErrorsAreOfThreeKinds(t *testing.T) {
	answer := func(code string) error { return &pgconn.PgError{Code: code} }
	for kind, errs := range map[string][]error{
		"rejected": {answer("22021"), answer("23505"), answer("54000"), answer("P0001"), &pgconn.PgError{Code: "42501", Routine: "ExecWithCheckOptions"}},
		"outage": {nil, io.EOF, answer("40P01"), answer("55P03"), answer("25006"), answer("53100"), answer("57P01"), answer("42501"), answer("42P01"),
			&pgconn.PgError{Code: "22023", SeverityUnlocalized: "FATAL"}},
		"suspect": {answer("XX000"), answer("P0002"), answer("0A000"), answer("42601"), answer("55000")},
	} {
		for _, err := range errs {
			if got := (dialect{}).Classify(err); sink.IsRejected(got) != (kind == "rejected") || sink.IsSuspect(got) != (kind == "suspect") {
				t.Errorf("%v is not classed as %s", err, kind)
			}
		}
	}
}

func TestMergeAddsOnlyWhatIsExact(t *testing.T) {
	b := &sqlstore.Binding{Columns: []sqlstore.Column{{}, {}, {Type: sqlstore.Decimal, Scale: 2}}, UniqueKey: []int{0}, Sum: []int{2}}
	merged, rest := merge(b, [][]any{
		{"b", "first", "0.10"}, {"a", "only", nil}, {nil, "x", "1"}, {nil, "y", "1"}, {"b", "second", nil}, {"b", "third", "1e20"},
		{"b", "rounded", "0.005"}, {"a", "later", "1"},
	})
	const want = "[[<nil> x 1] [<nil> y 1] [a only <nil>] [b third 100000000000000000000.10]] [[b rounded 0.005] [a later 1]]"
	if got := fmt.Sprint(merged, rest); got != want {
		t.Error(got)
	}
}

func FuzzArraysComeBack(f *testing.F) {
	f.Add(`a,"b\`, "NULL")
	f.Add("", " {} ")
	f.Fuzz(func(t *testing.T, a, b string) {
		list := topology.List(topology.List(topology.String(a), topology.Value{}), topology.List(topology.String(b), topology.String(a)))
		text, err := arrayText(sqlstore.Column{}, list, nil)
		if isText := utf8.ValidString(a+" "+b) && !strings.Contains(a+b, "\x00"); isText != (err == nil) {
			t.Fatalf("%q gives the error %v", list, err)
		} else if !isText {
			return
		}
		if got, err := (dialect{}).Value(text, "_TEXT", nil); err != nil || !got.Equal(list) {
			t.Errorf("%q comes back as %q, %v", list, got, err)
		}
	})
}
