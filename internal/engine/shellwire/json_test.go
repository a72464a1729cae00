package shellwire

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"math"
	"math/big"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/gale/gale/internal/engine/value"
)

func readOne(text string) (m Message, stray []string, err error) {
	r := JSON{}.NewReader(iotest.HalfReader(strings.NewReader(text)), func(text []byte) { stray = append(stray, string(text)) })
	err = r.Read(&m)
	return m, stray, err
}

func decodeValue(text string) (value.Value, error) {
	d := decoder{text: []byte(text)}
	v := d.value(0)
	return v, d.err
}

func TestMessages(t *testing.T) {
	for text, change := range map[string]func(*Message){
		`{"pid": 7}`: func(m *Message) { m.Pid = 7 },
		"{\r\n\"command\"\n:\"sync\", \"x\": [{}]}":                 func(m *Message) { m.Command = Sync },
		`{"id": {"a": 1.0}, "stream": null}`:                        func(m *Message) { m.ID = []byte(`{"a": 1.0}`) },
		`{"id": null, "stream": "\u0073", "anchors": "5"}`:          func(m *Message) { m.Stream, m.Anchors = "s", []int64{5} },
		`{"anchors": ["1", 2, "x"], "task": 3}`:                     func(m *Message) { m.Anchors, m.Task = []int64{1, 2, 0}, 3 },
		`{"tuple": [null], "need_task_ids": false}`:                 func(m *Message) { m.Tuple, m.NeedTaskIDs = []value.Value{{}}, false },
		`{"command": "log", "msg": "end", "level": 4}`:              func(m *Message) { m.Command, m.Text, m.Level = Log, "end", 4 },
		`{"command": "metrics", "name": "n", "params": 2147483648}`: func(m *Message) { m.Command, m.Name, m.Params = Metrics, "n", value.Int64(1<<31) },
	} {
		want := Message{Stream: "default", NeedTaskIDs: true, Level: infoLevel}
		change(&want)
		got, stray, err := readOne(text + "\r\nend\r\n")
		if diff := cmp.Diff(want, got, cmp.Comparer(value.Equal)); diff != "" || err != nil || stray != nil {
			t.Errorf("%s: error %v, stray %q\n%s", text, err, stray, diff)
		}
	}
}

func TestValuesKeepTheirDigitsAndKind(t *testing.T) {
	power := func(base, exponent int64) value.Value {
		return value.Text(value.KindBigInt, new(big.Int).Exp(big.NewInt(base), big.NewInt(exponent), nil).String())
	}
	for text, want := range map[string]value.Value{
		"-2147483648":                     value.Int32(math.MinInt32),
		"9007199254740993":                value.Int64(1<<53 + 1),
		"9223372036854775808":             power(2, 63),
		"1000000000000000000000000000000": power(10, 30),
		"1.0":                             value.Float64(1),
		"-1E+30":                          value.Float64(-1e30),
		"NaN":                             value.Float64(math.NaN()),
		"-Infinity":                       value.Float64(math.Inf(-1)),
		`"风\u66b4😀\ud83d\ude00\/"`:        value.String("风暴😀😀/"),
		"\"a\xffb\\ud83dc\\udcff\"":       value.String("a\xffb\uFFFDc\xff"),
	} {
		if got, err := decodeValue(text); err != nil || !value.Equal(got, want) {
			t.Errorf("%s = %v (%v), %v", text, got, got.Kind(), err)
		}
	}
	for _, text := range []string{"", "-", "01", "1-2", "1e", "nul", `"a`, `"\x"`, `"\u12"`, "[1,]", "[1 2]", `{1:2}`, strings.Repeat("[", 1<<20)} {
		if got, err := decodeValue(text); err == nil {
			t.Errorf("%.20s = %v, want an error", text, got)
		}
	}
}

func values(depth int) *rapid.Generator[value.Value] {
	kinds := []*rapid.Generator[value.Value]{
		rapid.Just(value.Value{}),
		rapid.Map(rapid.Bool(), value.Bool),
		rapid.Map(rapid.Int32(), value.Int32),
		rapid.Map(rapid.Int64Min(1<<31), value.Int64),
		rapid.Map(rapid.Float64(), value.Float64),
		rapid.Map(rapid.String(), value.String),
	}
	if depth > 0 {
		list := rapid.Map(rapid.SliceOfN(values(depth-1), 0, 4), func(items []value.Value) value.Value { return List(items...) })
		kinds = append(kinds, list, rapid.Map(list, func(v value.Value) value.Value {
			return Map(value.String(textOf(v)), v, value.String(""), Map())
		}))
	}
	return rapid.OneOf(kinds...)
}

func TestTuplesSurviveEncodingAndStrayText(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		tuple := rapid.SliceOfN(values(2), 0, 4).Draw(t, "tuple")
		noise := rapid.StringOf(rapid.SampledFrom([]rune("{}[]\"\\ a\n"))).Draw(t, "noise")
		text, err := JSON{}.AppendInput(nil, Input{Values: tuple})
		if err != nil || !json.Valid(bytes.TrimSuffix(text, []byte(terminator))) || utf8.RuneCount(text) != len(text) {
			t.Fatalf("not JSON in ASCII: %s, %v", text, err)
		}
		m, stray, err := readOne(noise + `{"command":"emit",` + string(text[1:]))
		if err != nil || !slices.EqualFunc(m.Tuple, tuple, value.Equal) || strings.Join(stray, "") != strings.TrimSpace(noise) {
			t.Fatalf("%s came back as %v after %q, %v", text, m.Tuple, stray, err)
		}
	})
}

func TestEncodingOfWhatJSONLacks(t *testing.T) {
	got, err := JSON{}.AppendInput(nil, Input{ID: 1, Component: "c", Stream: "s", Task: 2, Values: []value.Value{
		value.Float32(0.1), value.Text(value.KindBytes, "\x00\xff"), Map(value.Int64(1), value.String("\xff")),
		value.Timestamp(time.Unix(1769860800, 1)), value.Decimal(big.NewInt(10), 2),
	}})
	if want := `{"id":"1","comp":"c","stream":"s","task":2,"tuple":[0.1,[0,255],{"1":"\udcff"},"2026-01-31T12:00:00.000000001Z","0.10"]}` + terminator; string(got) != want || err != nil {
		t.Errorf("got %s, %v", got, err)
	}
	if _, err := (JSON{}).AppendInput(nil, Input{Values: []value.Value{List(value.Float64(math.Inf(1)))}}); err == nil {
		t.Error("infinity was encoded")
	}
}

func TestStrayFramesAreSkippedButBrokenMessagesAreNot(t *testing.T) {
	long := strings.Repeat("x", bufferBytes) + "end"
	m, stray, err := readOne("hello\nend\nend\n" + long + "\n{\"pid\":1}\nend\n")
	if err != nil || m.Pid != 1 || !slices.Equal(stray, []string{"hello", long}) {
		t.Errorf("pid %d, stray %.20q, %v", m.Pid, stray, err)
	}
	for _, text := range []string{`{"command":"emit","tuple":[1}`, `{"command":"emit","tuple":[{"a":1}`, `{"command":"sync"}oops`} {
		if _, _, err := readOne(text + terminator); err == nil || !strings.Contains(err.Error(), "broken message") {
			t.Errorf("%s: %v", text, err)
		}
	}
	if _, stray, err := readOne("last words"); !errors.Is(err, io.EOF) || len(stray) != 1 {
		t.Errorf("stray %q, %v", stray, err)
	}
}

// endless repeats its text.
type endless string

func (e endless) Read(buf []byte) (int, error) { return copy(buf, e), nil }

func TestMessageSizeIsBounded(t *testing.T) {
	err := JSON{}.NewReader(endless(strings.Repeat("x", bufferBytes)), func([]byte) {}).Read(&Message{})
	if err == nil || !strings.Contains(err.Error(), "64 MiB") {
		t.Error(err)
	}
}

func TestDecodingAllocatesOnlyTheValues(t *testing.T) {
	r := JSON{}.NewReader(endless(`{"command": "emit", "anchors": ["4611686018427387904"], "tuple": ["word", 1]}`+terminator), nil)
	var m Message
	if n := testing.AllocsPerRun(100, func() { _ = r.Read(&m) }); n > 1 || len(m.Tuple) != 2 {
		t.Errorf("%v allocations for %v", n, m.Tuple)
	}
}

func FuzzReader(f *testing.F) {
	f.Add(`x{"command":"emit","id":[1],"anchors":"1","tuple":[{"a\u00e9\ud83d":-1.5e3},NaN]}`)
	f.Fuzz(func(t *testing.T, text string) {
		_, _, _ = readOne(text + terminator)
		if _, err := decodeValue(text); err != nil && json.Valid([]byte(text)) {
			t.Errorf("valid JSON was refused: %v", err)
		}
	})
}
