package format

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/gale/gale/connector"
	"github.com/gale/gale/topology"
)

func jsonFormat(fields ...string) connector.Format {
	return connector.Format{Type: "json", Fields: fields}
}

func TestFields(t *testing.T) {
	got, err := ParseFields(jsonFormat("id", " amount\tDECIMAL ", "city $.address['home town']", "all string $"))
	want := []Field{{"id", "", ""}, {"amount", "decimal", ""}, {"city", "", "$.address['home town']"}, {"all", "string", "$"}}
	if err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q and %v", got, err)
	}
	for entry, why := range map[string]string{
		"": "a field is a name", "$.id": "a field is a name", "a string b": "a field is a name", "a long": `bigint.* not "long"`,
		"a $.b[*]": "names and indexes", "id": "twice",
	} {
		_, err := ParseFields(jsonFormat("id", entry))
		wantError(t, err, why)
	}
}

func TestValidation(t *testing.T) {
	type format = connector.Format
	type server = connector.SchemaRegistry
	urls := []string{"http://registry:8081"}
	for _, c := range []struct {
		format             format
		decoding, encoding string
	}{
		{format{Type: "avro", Schema: "absent.avsc"}, "", ""},
		{format{}, "type must be", "type must be"},
		{format{Type: "protobuf"}, "needs a schema", "needs a schema"},
		{format{Type: "json", Message: "M"}, "only for protobuf", "only for protobuf"},
		{format{Type: "json", Schema: "a.json"}, "remove schema", "needs a registry"},
		{format{Type: "json", Subject: "s"}, "for a sink", "needs a registry"},
		{jsonFormat("a $.b"), "", "only a spout"},
		{format{Type: "json", Times: connector.Times{TimeFormat: "iso"}}, "time_format", "time_format"},
		{format{Type: "avro", Registry: &server{}}, "urls is not set", "urls is not set"},
		{format{Type: "avro", Registry: &server{URLs: urls, Password: "env:P"}}, "needs a user", "needs a user"},
		{format{Type: "avro", Registry: &server{URLs: urls, TLS: &connector.TLS{}}}, "https", "https"},
	} {
		for i, err := range []error{ValidateDecoding(c.format), ValidateEncoding(c.format)} {
			if why := []string{c.decoding, c.encoding}[i]; why == "" {
				check(t, err)
			} else {
				wantError(t, err, why)
			}
		}
	}
}

func TestJSONMembers(t *testing.T) {
	decode := newTask(t).decoder(jsonFormat("id", "a.b", "city $.address.city", "second $.items[1].n"))
	for _, c := range []struct {
		payload string
		want    any
	}{
		{`{"items":[1,{"n":2}],"address":{"city":"风暴"},"a.b":true,"\u0069d":7}`, list(num(7), topology.Bool(true), str("风暴"), num(2))},
		{bom + " {\"id\": 1}\r\n", list(num(1), null, null, null)},
		{`{"address":"x","items":[],"a":{"b":1}}`, list(null, null, null, null)},
		{`{"id":1,"address":{"city":"a"},"id":2,"address":{}}`, list(num(2), null, null, null)},
		{`null`, list(null, null, null, null)},
		{`7`, `no members.*"id \$"`},
		{`[{"id":1}]`, "no members"},
		{``, "no JSON: unexpected end"},
		{`{"id":1,}`, "no JSON: invalid character"},
		{`{"id":1} {"id":2}`, "no JSON"},
		{"{\"other\":\"\xff\"}", "no UTF-8"},
		{"\x00\x00\x00\x00\x01{}", "set registry"},
	} {
		got, err := decode([]byte(c.payload))
		wantOutcome(t, c.payload, got, err, c.want)
	}
}

func TestJSONValues(t *testing.T) {
	for _, c := range []struct {
		kind, payload string
		want          any
	}{
		{"", `1`, num(1)},
		{"", `-9223372036854775808`, num(math.MinInt64)},
		{"", `9223372036854775808`, bigInt("9223372036854775808")},
		{"", `1.0`, topology.Float64(1)},
		{"", `0.10000000000000001`, topology.Float64(0.1)},
		{"", `5e-324`, topology.Float64(5e-324)},
		{"", `99999999999999.99`, decimal("99999999999999.99")},
		{"", `1e400`, decimal("1e400")},
		{"", `1e-400`, decimal("1e-400")},
		{"", `1e99999999`, "at most 10000 digits"},
		{"", strings.Repeat("9", 10001), "at most 10000 digits"},
		{"", `"\ud83d\ude00\u0000\ufffd\\ud800"`, str("😀\x00\uFFFD\\ud800")},
		{"", `"\ud83d"`, "surrogate"},
		{"", `{"\ud83d\u0041":1}`, "surrogate"},
		{"", `{"b":[{}],"a":1,"b":[null]}`, object("b", list(null), "a", num(1))},
		{"string", `1.50`, str("1.50")},
		{"string", `{"a": 1.50}`, str(`{"a": 1.50}`)},
		{"string", `null`, null},
		{"boolean", `"TRUE"`, topology.Bool(true)},
		{"boolean", `2`, "no boolean"},
		{"int", `2147483647`, num(math.MaxInt32)},
		{"int", `2147483648`, `the field "x".* 32 bits`},
		{"bigint", `9007199254740993.0`, num(9007199254740993)},
		{"bigint", `"9007199254740993"`, num(9007199254740993)},
		{"bigint", `1e3`, num(1000)},
		{"bigint", `1.5`, "no integer"},
		{"bigint", `""`, "no integer"},
		{"bigint", `true`, "no integer"},
		{"double", `3`, topology.Float64(3)},
		{"double", `"-Infinity"`, topology.Float64(math.Inf(-1))},
		{"double", `9007199254740993`, "64 bits holds"},
		{"double", `1e400`, "64 bits holds"},
		{"double", `"0x10p0"`, "64 bits holds"},
		{"decimal", `12345678901234567890.10`, decimal("12345678901234567890.10")},
		{"decimal", `"12.50"`, decimal("12.50")},
		{"decimal", `[]`, "no decimal"},
		{"timestamp", `"2026-01-31T13:00:00.000000001+01:00"`, afterNoon(1)},
		{"timestamp", `1769860800000.000001`, afterNoon(1)},
		{"timestamp", `1769860800`, "set time_format"},
		{"binary", `"/wA="`, topology.Bytes([]byte{255, 0})},
		{"binary", `"_wA"`, topology.Bytes([]byte{255, 0})},
		{"binary", `"a b"`, "no Base64"},
		{"binary", `1`, "no string of bytes"},
	} {
		got, err := newTask(t).decoder(jsonFormat("x " + c.kind + " $"))([]byte(c.payload))
		wantOutcome(t, c.kind+" "+c.payload, got, err, c.want)
	}
}

func TestJSONLimits(t *testing.T) {
	decode := newTask(t).decoder(jsonFormat())
	nested := func(n int) []byte { return []byte(strings.Repeat("[", n) + `"[[\"[["` + strings.Repeat("]", n)) }
	if v, err := decode(nested(maxDepth)); err != nil || v.Size() > maxBytes {
		t.Errorf("the deepest value has the size %d, and the error %v", v.Size(), err)
	}
	_, err := decode(nested(maxDepth + 1))
	wantError(t, err, "100 levels")
	_, err = decode(bytes.Repeat([]byte("["), 30<<20))
	wantError(t, err, "100 levels")
	_, err = decode([]byte("[" + strings.Repeat("0,", 3<<20) + "0]"))
	wantError(t, err, "32 MiB")

	wide := "{"
	for i := range 100 {
		wide += fmt.Sprintf(`"%d":%d,`, i%50, i)
	}
	if v, err := decode([]byte(wide + `"":0}`)); err != nil || v.Len() != 51 || v.Get("7").Int() != 57 {
		t.Errorf("got %v and %v", v, err)
	}
}

func TestJSONEncoding(t *testing.T) {
	tuple := object("at", str("2026-01-31 20:00:00"), "amount", topology.Float64(12.5), "raw", str("\xff"), "none", null)
	for _, c := range []struct {
		fields []string
		v      value
		want   any
	}{
		{[]string{"amount decimal", "at timestamp", "raw binary", "none int", "absent"}, tuple,
			str(`{"amount":12.5,"at":"2026-01-31T12:00:00Z","raw":"/w==","none":null}`)},
		{nil, tuple, "no UTF-8"},
		{[]string{"amount bigint"}, tuple, `"amount".*no integer`},
		{[]string{"n bigint"}, object("n", topology.Float64(1<<62)), str(`{"n":4611686018427387904}`)},
		{[]string{"id"}, num(1), "no map"},
		{nil, str("a"), str(`"a"`)},
		{nil, list(decimal("1.50"), afterNoon(time.Millisecond)), str(`[1.50,"2026-01-31T12:00:00.001Z"]`)},
	} {
		f := jsonFormat(c.fields...)
		f.TimeZone = "Asia/Shanghai"
		got, err := newTask(t).encoder(f)(c.v)
		wantOutcome(t, c.fields, str(string(got)), err, c.want)
	}
	if got, err := newTask(t).encoder(jsonFormat("id"))(null); got != nil || err != nil {
		t.Errorf("null gives %q and %v", got, err)
	}
}

// FuzzJSON compares the decoder with encoding/json, and its paths with the same paths into the whole value.
func FuzzJSON(f *testing.F) {
	for _, seed := range []string{`{"a":{"b":[1,2.5e3,"\ud83d\ude00\n"]},"c":null,"a":{"b":[true,{}]}}`, `[-0,1e-7, [ ] ,false]`, `"\\"`} {
		f.Add([]byte(seed))
	}
	task := newTask(f)
	whole, part := task.decoder(jsonFormat()), task.decoder(jsonFormat("x $.a.b[1]"))
	var typed []func([]byte) (value, error)
	for kind := range strings.FieldsSeq("string boolean int bigint double decimal timestamp binary") {
		typed = append(typed, task.decoder(jsonFormat("x "+kind+" $")))
	}
	path, err := Field{Path: "$.a.b[1]"}.steps()
	check(f, err)
	f.Fuzz(func(t *testing.T, payload []byte) {
		for _, decode := range typed {
			_, _ = decode(payload)
		}
		v, err := whole(payload)
		payload = bytes.TrimPrefix(payload, []byte(bom))
		if valid := json.Valid(payload) && utf8.Valid(payload); valid && err != nil {
			wantError(t, err, "surrogate|digits|levels|MiB")
		} else if !valid && err == nil {
			t.Fatalf("took it as %v", v)
		}
		var want, got any
		if err != nil || json.Unmarshal(payload, &want) != nil {
			return
		}
		again, err := connector.AppendJSON(nil, v)
		check(t, err)
		if err := json.Unmarshal(again, &got); err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("got %s and %v", again, err)
		}
		if v.Kind() == topology.KindMap {
			found, err := part(payload)
			wantOutcome(t, "the path", found, err, path.Find(v))
		}
	})
}
