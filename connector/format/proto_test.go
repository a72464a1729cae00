package format

import (
	"bytes"
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/sr"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/gale/gale/connector"
	"github.com/gale/gale/topology"
)

// protoFileOf returns a decoder and an encoder for a message M with these fields.
func protoFileOf(t testing.TB, syntax, fields string) (decode func([]byte) (value, error), encode func(value) ([]byte, error)) {
	t.Helper()
	task := newTask(t, "m.proto", bom+`syntax = "`+syntax+`";`+"\r\n"+`
		import "google/protobuf/timestamp.proto"; import "google/protobuf/wrappers.proto"; import "google/protobuf/struct.proto";
		import "confluent/type/decimal.proto"; import "confluent/meta.proto";
		message First {} enum E { A = 0; B = 1; } message M {`+fields+`}`)
	f := connector.Format{Type: "protobuf", Schema: "m.proto", Message: "M"}
	return task.decoder(f), task.encoder(f)
}

// TestProtobufValues encodes each value and decodes it again.
func TestProtobufValues(t *testing.T) {
	document := object("a", list(null, topology.Bool(true), topology.Float64(1.5), str("x"), object()))
	for _, c := range []struct {
		kind string
		v    value
		want any
	}{
		{"sint32", topology.Int32(-1), num(-1)},
		{"int32", num(1 << 31), "32 bits"},
		{"int32", null, "make the field optional"},
		{"optional int32", null, null},
		{"optional int32", num(0), num(0)},
		{"uint32", num(math.MaxUint32), num(math.MaxUint32)},
		{"fixed32", num(-1), "unsigned"},
		{"uint64", str("18446744073709551615"), bigInt("18446744073709551615")},
		{"uint64", bigInt("7"), num(7)},
		{"uint64", bigInt("18446744073709551616"), "unsigned"},
		{"float", topology.Float64(1.0 / 3), "32 bits holds"},
		{"string", str("\xff"), "UTF-8"},
		{"bytes", str("\xff"), topology.Bytes([]byte{255})},
		{"E", str("B"), str("B")},
		{"E", num(7), num(7)},
		{"E", str("C"), "no value of E"},
		{"repeated int32", null, list()},
		{"repeated int32", list(null), "null is no"},
		{"repeated First", list(null), "null is no map"},
		{"repeated int32", num(1), "no list"},
		{"map<sint64, First>", object("10", object(), "-9", object()), object(num(-9), object(), num(10), object())},
		{"map<int32, int32>", object("1", num(1), num(1), num(2)), "twice"},
		{"First", object("y", num(1)), `x: First has no field "y"`},
		{"google.protobuf.Timestamp", str("2026-01-31T12:00:00.000000001Z"), afterNoon(1)},
		{"google.protobuf.Timestamp", null, null},
		{"google.protobuf.Timestamp", num(1769860800), "set time_format"},
		{"google.protobuf.UInt64Value", num(0), num(0)},
		{"google.protobuf.StringValue", null, null},
		{"google.protobuf.Struct", document, document},
		{"google.protobuf.Value", num(1<<53 + 1), "64 bits holds"},
		{"confluent.type.Decimal", str("-1.280"), decimal("-1.280")},
	} {
		decode, encode := protoFileOf(t, "proto3", c.kind+` x = 1 [(confluent.field_meta) = {params: [{key: "a", value: "b"}]}];`)
		var got value
		payload, err := encode(object("x", c.v))
		if err == nil {
			got, err = decode(payload)
			if err != nil || payload == nil {
				t.Fatalf("%s: the payload %#v gives %v", c.kind, payload, err)
			}
			got = got.Get("x")
		}
		wantOutcome(t, fmt.Sprint(c.v, " as ", c.kind), got, err, c.want)
	}

	_, encode := protoFileOf(t, "proto2", `required int32 id = 1; optional E e = 2; oneof o { int32 a = 3; int32 b = 4; }`)
	_, err := encode(object("id", num(1), "a", num(0), "b", num(0)))
	wantError(t, err, "holds only one")
	_, err = encode(object("id", num(1), "e", num(7)))
	wantError(t, err, "no value of E")
	_, err = encode(object("id", null))
	wantError(t, err, "required")
}

func TestProtobufPayloads(t *testing.T) {
	for _, c := range []struct {
		syntax, fields, payload string
		want                    any
	}{
		{"proto3", "int32 a = 1; string b = 2; First c = 3;", "2001", object("a", num(0), "b", str(""), "c", null)},
		{"proto2", "optional int32 a = 1 [default = 3]; optional int32 b = 2;", "", object("a", num(3), "b", null)},
		{"proto2", "required int32 a = 1;", "", "required"},
		{"proto2", "optional string a = 1;", "0a01ff", "UTF-8"},
		{"proto3", "int32 a = 1;", "0a0178", "a: it was not written as the schema's int32"},
		{"proto3", "map<int32, int32> a = 1;", "0a05 0801 0a0178", "a: key: it was not written"},
		{"proto3", "map<int32, int32> a = 1;", "0a05 0801 120178", "a: value: it was not written"},
		{"proto2", "repeated group G = 1 { repeated fixed32 n = 2; }", "0b 1501000000 120402000000 0c", object("g", list(object("n", list(num(1), num(2)))))},
		{"proto3", "bytes a = 1;", "0a ffffffffffffffff7f", "the payload is no M"},
		{"proto3", "google.protobuf.Timestamp a = 1;", "0a06 10ffffffff07", "nanoseconds"},
		{"proto3", "google.protobuf.Timestamp a = 1;", "0a0a 08ffffffffffffffff7f", "years 1 to 9999"},
		{"proto3", "confluent.type.Decimal a = 1;", "0a06 18ffffffff07", "at most 10000 digits"},
	} {
		decode, _ := protoFileOf(t, c.syntax, c.fields)
		got, err := decode(unhex(t, c.payload))
		wantOutcome(t, c.payload+" as "+c.fields, got, err, c.want)
	}

	decode, _ := protoFileOf(t, "proto3", "M m = 1;")
	var nested []byte
	for depth := 1; depth <= 1000; depth++ {
		if _, err := decode(nested); (err == nil) != (depth <= maxDepth) {
			t.Fatalf("%d levels give %v", depth, err)
		}
		nested = protowire.AppendBytes([]byte{0x0a}, nested)
	}
}

func TestProtobufIsSizedBeforeItIsRead(t *testing.T) {
	decode, _ := protoFileOf(t, "proto3", "repeated M m = 1; repeated int32 n = 2; repeated bytes b = 3;")
	for _, payload := range [][]byte{
		protowire.AppendBytes([]byte{0x0a}, bytes.Repeat([]byte{0x0a, 0}, 1<<20)), protowire.AppendBytes([]byte{0x12}, make([]byte, 3<<20)),
	} {
		if bytes := allocatedBy(func() { _, err := decode(payload); wantError(t, err, "32 MiB") }); bytes > 8<<20 {
			t.Errorf("it takes %d bytes", bytes)
		}
	}
	_, err := decode(protowire.AppendBytes([]byte{0x1a}, make([]byte, 3<<20)))
	check(t, err)
}

func TestProtobufPathsFindIntegerKeys(t *testing.T) {
	task := newTask(t, "m.proto", `syntax = "proto3"; message M { map<int32, string> names = 1; }`)
	got, err := task.decoder(connector.Format{Type: "protobuf", Schema: "m.proto", Fields: []string{"x $.names[7]"}})(unhex(t, "0a05 0807 120178"))
	wantOutcome(t, "the path", got, err, str("x"))
}

func TestProtobufMessageIndexes(t *testing.T) {
	const (
		plain   = `map<string, int32> tags = 1;`
		spelled = `repeated .p.Outer.TagsEntry tags = 1; message TagsEntry { option map_entry = true; optional string key = 1; optional int32 value = 2; }`
	)
	text := func(tags string) string {
		return `syntax = "proto3"; package p; enum E { A = 0; } message First { int32 a = 1; } message Outer { ` + tags + ` message Inner { int32 n = 1; } }`
	}
	server, f := startRegistry(t, "protobuf")
	server.SeedSchema("plain", 1, 1, sr.Schema{Type: sr.TypeProtobuf, Schema: text(plain)})
	server.SeedSchema("spelled", 1, 2, sr.Schema{Type: sr.TypeProtobuf, Schema: text(spelled)})
	task := newTask(t, "own.proto", `syntax = "proto3"; package p; message First { int64 renamed = 1; string added = 2; }`)
	for _, c := range []struct {
		subject, message string
		v                value
		payload          string
	}{
		{"plain", "", object("a", num(1)), "0000000001 00 0801"},
		{"plain", "Outer.Inner", object("n", num(1)), "0000000001 040200 0801"},
		{"spelled", "p.Outer.Inner", object("n", num(1)), "0000000002 040202 0801"},
		{"spelled", "Outer", object("tags", object("k", num(1))), "0000000002 0202 0a05 0a016b 1001"},
	} {
		got, err := task.decoder(f)(unhex(t, c.payload))
		wantOutcome(t, c.payload, got, err, c.v)
		sink := f
		sink.Subject, sink.Message = c.subject, c.message
		if got, err := task.encoder(sink)(c.v); err != nil || !bytes.Equal(got, unhex(t, c.payload)) {
			t.Errorf("got %x and %v, want %s", got, err, c.payload)
		}
	}
	for payload, why := range map[string]string{"": "no message indexes", "feffffff0f": "no message indexes", "0204": `indexes \[2\]`, "0201": `indexes \[-1\]`} {
		_, err := task.decoder(f)(unhex(t, "0000000001"+payload))
		wantError(t, err, why)
	}

	named, own := f, f
	named.Message, own.Schema = "First", "own.proto"
	got, err := task.decoder(own)(unhex(t, "0000000001 00 0801"))
	wantOutcome(t, "the file's message", got, err, object("renamed", num(1), "added", str("")))
	for _, f := range []connector.Format{named, own} {
		_, err = task.decoder(f)(unhex(t, "0000000001 0202"))
		wantError(t, err, "is a p.Outer, and no .*First")
	}
}

func TestSchemaFilesFailEarly(t *testing.T) {
	task := newTask(t, "bad.avsc", `{"type":"nothing"}`, "bad.proto", "message {", "lonely.proto", `import "absent.proto";`,
		"loop.proto", `import "loop.proto";`, "m.proto", "message M {}")
	for file, why := range map[string]string{
		"absent.avsc": "among the topology's resources", "bad.avsc": "no schema of Avro", "bad.proto": "bad.proto:1:9",
		"lonely.proto": `the import "absent.proto"`, "loop.proto": "cycle", "m.proto": `no message "N", but only \[M\]`,
	} {
		f := connector.Format{Type: "protobuf", Schema: file, Message: "N"}
		if strings.HasSuffix(file, ".avsc") {
			f = connector.Format{Type: "avro", Schema: file}
		}
		_, err := NewDecoder(task.Task, f, nil)
		wantError(t, err, why)
		_, err = NewEncoder(task.Task, f, "")
		wantError(t, err, why)
	}
}

// FuzzProtobuf checks that a decoded payload survives a round trip through the encoder.
func FuzzProtobuf(f *testing.F) {
	decode, encode := protoFileOf(f, "proto3", `repeated sint64 a = 1; map<uint64, M> b = 2; oneof o { string c = 3; bytes d = 4; } E e = 5;
		google.protobuf.Timestamp f = 6; confluent.type.Decimal g = 7; google.protobuf.Struct h = 8; google.protobuf.BoolValue i = 9; optional fixed32 j = 10;`)
	seed, err := encode(object("a", list(num(-1)), "b", object("1", object("d", str("x"))), "c", str("é"), "e", str("B"), "f", afterNoon(1),
		"g", decimal("1.50"), "h", object("k", list(null, str("v"))), "i", topology.Bool(true), "j", num(1)))
	check(f, err)
	f.Add(seed)
	f.Fuzz(func(t *testing.T, payload []byte) {
		v, err := decode(payload)
		if err != nil {
			return
		}
		again, err := encode(v)
		check(t, err)
		back, err := decode(again)
		wantOutcome(t, "again", back, err, v)
	})
}
