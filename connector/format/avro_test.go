package format

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"math"
	"reflect"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/twmb/avro"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/gale/gale/connector"
	"github.com/gale/gale/topology"
)

func avroFile(t testing.TB, schema string, fields ...string) (decode func([]byte) (value, error), encode func(value) ([]byte, error)) {
	t.Helper()
	task := newTask(t, "a.avsc", bom+schema+"\r\n")
	f := connector.Format{Type: "avro", Schema: "a.avsc", Fields: fields, Times: connector.Times{TimeZone: "Europe/Berlin"}}
	return task.decoder(f), task.encoder(f)
}

func logical(kind, name string) string {
	return fmt.Sprintf(`{"type":%q,"logicalType":%q}`, kind, name)
}

func unhex(t testing.TB, text string) []byte {
	t.Helper()
	b, err := hex.DecodeString(strings.ReplaceAll(text, " ", ""))
	check(t, err)
	return b
}

const (
	avroMoney      = `{"type":"bytes","logicalType":"decimal","precision":5,"scale":2}`
	avroFixedMoney = `{"type":"fixed","name":"M","size":3,"logicalType":"decimal","precision":5,"scale":2}`
	avroSuit       = `{"type":"enum","name":"Suit","symbols":["A","B"]}`
	avroTree       = `{"type":"record","name":"Tree","namespace":"n","fields":[{"name":"kids","type":{"type":"array","items":"Tree"}}]}`
	avroDefaults   = `{"type":"record","name":"R","fields":[{"name":"id","type":"long"},{"name":"note","type":["string","null"]},
		{"name":"suit","type":[` + avroSuit + `,"null"],"default":"B"},{"name":"other","type":"Suit","default":"A"},
		{"name":"price","type":` + avroMoney + `,"default":"\u00ff"},{"name":"at","type":{"type":"long","logicalType":"timestamp-millis"},"default":0},
		{"name":"none","type":["null","int"],"default":null},{"name":"tags","type":{"type":"map","values":"float"},"default":{"a":1}}]}`
)

// TestAvroValues encodes each value and decodes it again.
func TestAvroValues(t *testing.T) {
	day := topology.Timestamp(noon.Add(-12 * time.Hour))
	for _, c := range []struct {
		schema string
		v      value
		want   any
	}{
		{`"int"`, topology.Int32(-7), num(-7)},
		{`"int"`, bigInt("7"), num(7)},
		{`"int"`, num(1 << 31), "32 bits"},
		{`"long"`, decimal("7.00"), num(7)},
		{`"long"`, topology.Float64(7.5), "no integer"},
		{`"float"`, topology.Float64(0.1), topology.Float32(0.1)},
		{`"float"`, topology.Float64(1.0 / 3), "32 bits holds"},
		{`"float"`, topology.Float64(1e300), "32 bits holds"},
		{`"float"`, num(1<<24 + 1), "32 bits holds"},
		{`"double"`, decimal("12.50"), topology.Float64(12.5)},
		{`"double"`, num(1<<53 + 1), "64 bits holds"},
		{`"string"`, str("\xff"), "UTF-8"},
		{`"string"`, list(), "no string"},
		{`"bytes"`, str("\xff"), topology.Bytes([]byte{255})},
		{`{"type":"fixed","name":"F","size":2}`, str("abc"), "2 bytes"},
		{avroSuit, str("C"), "no symbol"},
		{avroMoney, str("-1.28"), decimal("-1.28")},
		{avroMoney, topology.Float64(1.28), decimal("1.28")},
		{avroMoney, decimal("999.9900"), decimal("999.99")},
		{avroMoney, num(1000), "5 digits"},
		{avroMoney, decimal("1.001"), "2 of them after"},
		{avroFixedMoney, num(-1), decimal("-1.00")},
		{logical("bytes", "big-decimal"), decimal("-1.500"), decimal("-1.500")},
		{logical("long", "timestamp-millis"), str("2026-01-31 13:00:00.001"), afterNoon(time.Millisecond)},
		{logical("long", "timestamp-millis"), afterNoon(1999 * time.Microsecond), afterNoon(time.Millisecond)},
		{logical("long", "timestamp-micros"), num(noon.UnixMilli()), afterNoon(0)},
		{logical("long", "timestamp-micros"), num(noon.Unix()), "set time_format"},
		{logical("long", "timestamp-micros"), topology.Timestamp(time.UnixMicro(-1)), topology.Timestamp(time.UnixMicro(-1))},
		{logical("long", "timestamp-nanos"), str("2300-01-01"), "does not fit"},
		{logical("long", "local-timestamp-nanos"), afterNoon(1), afterNoon(1)},
		{logical("int", "date"), str("2026-01-31"), day},
		{logical("int", "date"), day, day},
		{logical("int", "date"), afterNoon(0), "time of day"},
		{logical("int", "time-millis"), str("23:59:59.999"), str("23:59:59.999")},
		{logical("int", "time-millis"), str("23:59:59.9999"), str("23:59:59.999")},
		{logical("long", "unheard-of"), num(1), num(1)},
		{`{"type":"fixed","name":"U","size":16,"logicalType":"uuid"}`, str("123E4567-e89b-12d3-a456-426614174000"), str("123e4567-e89b-12d3-a456-426614174000")},
		{`["string","float","int","long"]`, num(1 << 40), num(1 << 40)},
		{`["boolean","string","double"]`, num(1), topology.Float64(1)},
		{`["long","string"]`, str("1"), str("1")},
		{`["float","double"]`, topology.Float64(0.5), topology.Float64(0.5)},
		{`["null",` + avroMoney + `]`, str("1"), decimal("1.00")},
		{`["null","long"]`, str("x"), "no integer"},
		{`{"type":"array","items":["int","string"]}`, list(null), "null is no"},
		{`{"type":"map","values":"long"}`, object("b", num(1), "a", num(2)), object("b", num(1), "a", num(2))},
		{avroTree, object("kids", list(object("kids", list()))), object("kids", list(object("kids", list())))},
		{avroDefaults, object("id", num(1), "unknown", null), object("id", num(1), "note", null, "suit", str("B"), "other", str("A"),
			"price", decimal("-0.01"), "at", topology.Timestamp(time.Unix(0, 0)), "none", null, "tags", object("a", topology.Float32(1)))},
		{avroDefaults, object(), "id: it is missing"},
		{avroDefaults, object("id", num(1), "other", null), "other: null is no Suit"},
		{avroDefaults, object("id", num(1), "unknown", num(1)), `no field "unknown"`},
	} {
		decode, encode := avroFile(t, c.schema)
		var got value
		payload, err := encode(c.v)
		if err == nil {
			got, err = decode(payload)
			check(t, err)
		}
		wantOutcome(t, fmt.Sprint(c.v, " as ", c.schema), got, err, c.want)
	}
}

func TestAvroPayloads(t *testing.T) {
	long := func(n int64) string { return hex.EncodeToString(binary.AppendVarint(nil, n)) }
	longs := `{"type":"array","items":"long"}`
	for _, c := range []struct {
		schema, payload string
		want            any
	}{
		{longs, "03 04 02 04 02 06 00", list(num(1), num(2), num(3))},
		{longs, "02", "ends too early"},
		{longs, "00 00", "1 bytes are left over"},
		{`"int"`, long(1 << 31), "too large"},
		{`"long"`, "ffffffffffffffffffff01", "64 bits"},
		{`"boolean"`, "02", "no boolean"},
		{`"string"`, "02 ff", "no UTF-8"},
		{`"string"`, "01", "negative"},
		{avroSuit, "04", "no symbol"},
		{`["null","int"]`, "01", "no branch"},
		{logical("long", "timestamp-millis"), long(math.MaxInt64), "years 1 to 9999"},
		{logical("long", "local-timestamp-millis"), long(noon.UnixMilli()), afterNoon(-time.Hour)},
		{logical("long", "local-timestamp-millis"), long(time.Date(2026, 3, 29, 2, 30, 0, 0, time.UTC).UnixMilli()), "skip"},
		{logical("int", "time-millis"), long(86400000), "no time of day"},
		{logical("bytes", "big-decimal"), "0e 02 01" + long(math.MinInt32), "at most 10000 digits"},
	} {
		decode, _ := avroFile(t, c.schema)
		got, err := decode(unhex(t, c.payload))
		wantOutcome(t, c.payload+" as "+c.schema, got, err, c.want)
	}
}

func TestAvroFieldsThatAreNotWantedCannotFail(t *testing.T) {
	const schema = `{"type":"record","name":"R","fields":[{"name":"bad","type":"string"},{"name":"n","type":"int"}]}`
	decode, _ := avroFile(t, schema, "n string")
	got, err := decode(unhex(t, "02 ff 0e"))
	wantOutcome(t, "n", got, err, str("7"))
}

func TestAFieldThatTheSchemaFileLacksIsRefused(t *testing.T) {
	task := newTask(t, "a.avsc", `{"type":"record","name":"R","fields":[{"name":"id","type":"int"}]}`, "a.proto", `syntax = "proto3"; message R { int32 id = 1; }`)
	for kind, file := range map[string]string{"avro": "a.avsc", "protobuf": "a.proto"} {
		_, err := NewDecoder(task.Task, connector.Format{Type: kind, Schema: file}, []Field{{Name: "idd"}})
		wantError(t, err, `the schema has no field "idd"`)
	}
}

func allocatedBy(work func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	work()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

func TestAvroLimits(t *testing.T) {
	huge := binary.AppendVarint(nil, math.MaxInt64)
	for _, c := range []struct {
		schema  string
		payload []byte
		why     string
		most    uint64
	}{
		{`"bytes"`, huge, "ends too early", 1 << 20},
		{`{"type":"map","values":"null"}`, huge, "ends too early", 1 << 20},
		{`{"type":"array","items":"long"}`, append(binary.AppendVarint(nil, math.MinInt64), 0), "ends too early", 1 << 20},
		{avroTree, bytes.Repeat(binary.AppendVarint(nil, 500_000), 300_000), "100 levels", 4 << 20},
		{`{"type":"array","items":{"type":"array","items":"null"}}`, append(huge, bytes.Repeat([]byte{0xfe, 0x3f, 0}, 100_000)...), "32 MiB", 64 << 20},
	} {
		decode, _ := avroFile(t, c.schema)
		if bytes := allocatedBy(func() { _, err := decode(c.payload); wantError(t, err, c.why) }); bytes > c.most {
			t.Errorf("%s takes %d bytes", c.schema, bytes)
		}
	}

	_, encode := avroFile(t, `{"type":"record","name":"A","fields":[{"name":"x","type":["A",{"type":"record","name":"B","fields":[{"name":"x","type":["A","B"]}]}]}]}`)
	v := num(1)
	for range 90 {
		v = object("x", v)
	}
	_, err := encode(v)
	wantError(t, err, "too many branches")
}

func TestAvroEvolution(t *testing.T) {
	record := func(fields string) string { return `{"type":"record","name":"R","fields":[` + fields + `]}` }
	field := func(name, kind string) string { return `{"name":"` + name + `","type":` + kind + `}` }
	for _, c := range []struct {
		writer, payload, reader string
		want                    any
	}{
		{record(field("a", `"int"`) + "," + field("gone", `"string"`) + "," + field("old", `"string"`)), "02 0278 0279",
			record(field("new", `"bytes","aliases":["old"]`) + "," + field("added", avroMoney+`,"default":"d"`) + "," + field("a", `["null","double"]`)),
			object("new", topology.Bytes([]byte("y")), "added", decimal("1.00"), "a", topology.Float64(1))},
		{record(""), "", record(field("a", `"int"`)), "a: .*give it a default"},
		{`["null","int"]`, "02 02", `"long"`, num(1)},
		{`["null","int"]`, "00", `"long"`, "null is no long"},
		{`"long"`, "02", `"int"`, "long is no int"},
		{`"long"`, "82808010", `"float"`, "32 bits holds"},
		{avroSuit, "02", `{"type":"enum","name":"Suit","symbols":["A","Z"],"default":"Z"}`, str("Z")},
		{avroSuit, "02", `{"type":"enum","name":"Suit","symbols":["A"]}`, "give the enum a default"},
		{logical("long", "timestamp-micros"), "02", logical("long", "timestamp-millis"), topology.Timestamp(time.UnixMicro(1))},
		{avroTree, "02 00 00", strings.Replace(avroTree, `[{`, `[{"name":"n","type":"int","default":3},{`, 1),
			object("n", num(3), "kids", list(object("n", num(3), "kids", list())))},
		{record(field("a-b", `"string","default":null`)), "00", "", object("a-b", str(""))},
	} {
		server, f := startRegistry(t, "avro")
		server.SeedSchema("s", 1, 1, sr.Schema{Schema: c.writer})
		if c.reader != "" {
			f.Schema = "reader.avsc"
		}
		got, err := newTask(t, "reader.avsc", c.reader).decoder(f)(withID(1, string(unhex(t, c.payload))))
		wantOutcome(t, c.writer+" as "+c.reader, got, err, c.want)
	}
}

// FuzzAvro checks that a decoded payload survives a round trip, and that package avro reads both payloads alike.
func FuzzAvro(f *testing.F) {
	schema := `{"type":"record","name":"R","fields":[{"name":"u","type":{"type":"array","items":["null","boolean","long","string","bytes","R"]}},
		{"name":"m","type":{"type":"map","values":["null",` + avroFixedMoney + `,` + logical("long", "timestamp-micros") + `,` + avroSuit + `]}},
		{"name":"d","type":["null",` + logical("bytes", "big-decimal") + `,` + logical("int", "date") + `]}]}`
	decode, encode := avroFile(f, schema)
	other := avro.MustParse(schema)
	seed, err := encode(object("u", list(null, topology.Bool(true), num(5), str("é"), object("u", list(), "m", object(), "d", decimal("1.5"))),
		"m", object("a", decimal("1.00"), "b", afterNoon(0), "c", str("A"))))
	check(f, err)
	f.Add(seed)
	f.Fuzz(func(t *testing.T, payload []byte) {
		v, err := decode(payload)
		if err != nil {
			return
		}
		again, err := encode(v)
		if err != nil {
			wantError(t, err, "no decimal of 5 digits")
			return
		}
		back, err := decode(again)
		wantOutcome(t, "again", back, err, v)
		var want, got any
		_, wantErr := other.Decode(payload, &want)
		if _, err := other.Decode(again, &got); wantErr == nil && (err != nil || !reflect.DeepEqual(got, want) && fmt.Sprint(got) != fmt.Sprint(want)) {
			t.Errorf("package avro reads %v and %v, want %v", got, err, want)
		}
	})
}
