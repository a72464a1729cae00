package sqlstore

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/gale/gale/connector"
	"github.com/gale/gale/connector/sink"
	"github.com/gale/gale/topology"
	"github.com/gale/gale/worker/workertest"
)

// rowsOf reads changes such as "a=1 -a".
func rowsOf(changes string) (rows []row) {
	for change := range strings.FieldsSeq(changes) {
		change, deletes := strings.CutPrefix(change, "-")
		k, v, _ := strings.Cut(change, "=")
		rows = append(rows, row{Delete: deletes, Values: []topology.Value{topology.String(k), topology.String(v)}})
	}
	return rows
}

func wantList(t *testing.T, what string, got []string, want string) {
	t.Helper()
	if strings.Join(got, " ") != want {
		t.Errorf("%s: got %q, want %s", what, got, want)
	}
}

func (f *fakeServer) store() store {
	db, _ := f.Open(nil)
	return store{db: db, dialect: f, target: Target{Table: "t", Columns: []string{"k", "v"}, Deletes: true}}
}

// commit stages the batches in a running task, and commits them twice.
func commit(t *testing.T, f *fakeServer, batches ...string) (err error) {
	t.Helper()
	top := topology.New()
	top.Spout("in", nil).Emits("k")
	sink.Add(top, "store", sink.Options{}, func(task *topology.Task) (sink.Store[row], error) {
		s := &stagingWriter{store: f.store(), task: task, statements: f.Staging()}
		for _, changes := range batches {
			if err := s.Write(t.Context(), rowsOf(changes), nil); err != nil {
				return nil, err
			}
		}
		transaction, _ := s.Prepare()
		if err = s.Commit(transaction); err == nil {
			err = s.Commit(transaction)
		}
		return &writer{store: s.store}, nil
	}).From("in", topology.Shuffle())
	workertest.RunBolt(t, top, "store")
	return err
}

// failing fails the upserts from one call up to another, counted from 0.
func failing(from, to int, err error) func() error {
	calls := 0
	return func() error {
		calls++
		if calls > from && calls <= to {
			return err
		}
		return nil
	}
}

func TestCommit(t *testing.T) {
	const ever = 1 << 30
	many := strings.Repeat("z=1 ", 101)
	for name, c := range map[string]struct {
		batches              []string
		onUpsert             func() error
		log, rejected, error string
	}{
		"keeps the order":            {batches: []string{"a=1 -a a=2", "-a b=3"}, log: "a=1 -a a=2 -a b=3"},
		"rejects a bad row":          {batches: []string{"a=1 a=bad -a b=2"}, log: "a=1 -a b=2", rejected: `{"k":"a","v":"bad"}`},
		"isolates an unknown error":  {batches: []string{"a=1 b=odd", "c=2"}, log: "a=1 c=2", rejected: `{"k":"b","v":"odd"}`},
		"isolates it in a last row":  {batches: []string{"a=1 b=odd"}, log: "a=1", rejected: `{"k":"b","v":"odd"}`},
		"isolates it in a lone row":  {batches: []string{"b=odd"}, rejected: `{"k":"b","v":"odd"}`},
		"outlasts a deadlock":        {batches: []string{"a=1", "b=2"}, onUpsert: failing(1, 2, errDeadlock), log: "a=1 b=2"},
		"outlasts an unknown outage": {batches: []string{"a=1 a=2"}, onUpsert: failing(0, 2, errOdd), log: "a=1 a=2"},
		// The fifth call has the first row alone, and the sixth the second.
		"blames no row if the outage ends in mid-transaction": {batches: []string{"a=1 a=2"}, onUpsert: failing(0, 5, errOdd), log: "a=1 a=2"},
		"holds in a long unknown outage":                      {batches: []string{many[:24]}, onUpsert: failing(0, ever, errOdd), error: "rejected 6 rows in a row"},
		"holds if many last rows fail":                        {batches: []string{"a=1", strings.ReplaceAll(many, "1", "odd")}, error: "rejected 101 rows in a row"},
		"holds if all rows are bad":                           {batches: []string{strings.Repeat("a=bad ", 6)}, error: "rejected 6 rows in a row"},
		"fails in a known outage":                             {batches: []string{"a=1", "b=2"}, onUpsert: failing(1, ever, errors.New("disk full")), error: "disk full"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFakeServer()
			f.onUpsert = c.onUpsert
			err, staged := commit(t, f, c.batches...), 0
			if c.error != "" {
				staged = len(c.batches)
			}
			if (err == nil) != (c.error == "") || err != nil && !strings.Contains(err.Error(), c.error) || len(f.now.staged) != staged {
				t.Errorf("the error is %v, and %d batches are staged", err, len(f.now.staged))
			}
			wantList(t, "the table", f.now.log, c.log)
			wantList(t, "the rejected", f.now.rejected, c.rejected)
		})
	}
}

func TestAWriteThatWaitedForAnAlterTableIsRepeated(t *testing.T) {
	for _, result := range []error{nil, errBad} {
		f := newFakeServer()
		f.table.Columns[1].Type = Integer
		f.onUpsert = func() error {
			f.table.Columns[1].Type, f.onUpsert = Text, nil
			return result
		}
		w, r := &writer{store: f.store()}, row{Values: []topology.Value{topology.String("a"), topology.Timestamp(time.Unix(1, 0))}}
		if err := w.Write(t.Context(), []row{r}, make([]error, 1)); err != nil {
			t.Error(err)
		}
		wantList(t, "the table", f.now.log, "a=1970-01-01T00:00:01Z")
	}
}

func TestATableWithoutTransactionsGetsEachRowOnceAndInOrder(t *testing.T) {
	f := newFakeServer()
	f.table.NoRollback = true
	w, rowErrs := &writer{store: f.store()}, make([]error, 5)
	err := w.Write(t.Context(), rowsOf("a=1 a=bad a=2 a=odd a=3"), rowErrs)
	if err != nil || rowErrs[0] != nil || !sink.IsRejected(rowErrs[1]) || rowErrs[2] != nil || !sink.IsSuspect(rowErrs[3]) || !errors.Is(rowErrs[4], errNotTried) {
		t.Error(err, rowErrs)
	}
	wantList(t, "the table", f.now.log, "a=1 a=2")
}

func TestTheFlagOfATombstoneIsNoColumn(t *testing.T) {
	f, top := newFakeServer(), topology.New()
	top.Spout("in", nil).Emits("k", "gone", "v")
	AddSink(top, "store", Sink{Dialect: f, Table: "t", Deleting: connector.Deleting{DeleteWhen: "gone"}}).From("in", topology.Shuffle())
	a := topology.String("a")
	workertest.RunBolt(t, top, "store", workertest.From("in", a, topology.Bool(false), topology.Int(1)), workertest.From("in", a, topology.Bool(true), topology.Value{}))
	wantList(t, "the table", f.now.log, "a=1 -a")
}

func TestBindErrorsSayWhatToDo(t *testing.T) {
	f := newFakeServer()
	for advice, target := range map[string]Target{
		"list the fields to write in columns": {Columns: []string{"k", "other"}},
		"name the columns to match in key":    {Columns: []string{"v"}, Deletes: true},
		"no unique index on just these":       {Columns: []string{"k", "v"}, Key: []string{"v"}},
	} {
		if _, err := bind(f, target, &f.table); err == nil || !strings.Contains(err.Error(), advice) || sink.MayBeRowError(err) {
			t.Errorf("want %q, got %v", advice, err)
		}
	}
}

func TestStatementsAreSizedByTheTablesSpeed(t *testing.T) {
	b := &Binding{statementRows: 1}
	for _, c := range []struct {
		perRow time.Duration
		want   int
	}{{time.Microsecond, 32768}, {80 * time.Millisecond, 25}, {10 * time.Second, 1}, {time.Millisecond, 2000}} {
		for range 5 {
			b.adjustStatementRows(b.statementRows, time.Duration(b.statementRows)*c.perRow)
		}
		if b.statementRows != c.want {
			t.Errorf("at %v a row, a statement has %d", c.perRow, b.statementRows)
		}
	}
}
