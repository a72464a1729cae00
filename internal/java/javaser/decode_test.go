package javaser

import (
	"os"
	"reflect"
	"strings"
	"testing"
)

func sample(t testing.TB) []byte {
	data, err := os.ReadFile("testdata/sample.ser")
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func TestWhatAJVMWrote(t *testing.T) {
	root, err := Decode(sample(t))
	if err != nil {
		t.Fatal(err)
	}
	own, base := root.(*Object).Part("Sample"), root.(*Object).Part("Absent", "Base")
	check := func(got, want any) {
		t.Helper()
		if !reflect.DeepEqual(got, want) {
			t.Errorf("got %#v, want %#v", got, want)
		}
	}
	for name, want := range map[string]any{
		"z": true, "b": int8(-1), "c": uint16('风'), "s": int16(-2), "j": int64(-1 << 63), "f": float32(1.5), "d": -2.5,
		"text": "风暴\x00😀", "bytes": []byte{1, 2},
	} {
		check(own.Field("absent", name), want)
	}
	check(own.Field("self") == root, true)
	check(own.Field("grid").(*Array).Items[0].(*Array).Items, []any{int32(7)})
	check(own.Field("unit").(*Enum).Name, "DAYS")
	check(own.Field("type").(*Class).Name, "java.lang.String")
	check(own.Field("proxy").(*Object).Class.Interfaces, []string{"java.lang.Runnable"})
	check(own.Field("external").(*Object).Parts[0].Extra, []any{make(Block, 300)})
	check([]any{base.Class.SerialVersionUID, base.Field("i"), base.Extra}, []any{int64(42), int32(3), []any{Block{0, 9}, "more"}})
	for _, list := range own.Field("lists").(*Array).Items {
		texts, _ := Strings(list)
		_, isMap := Entries(list)
		check([]any{texts, isMap}, []any{[]string{"a"}, false})
	}
	for _, m := range own.Field("maps").(*Array).Items {
		entries, _ := Entries(m)
		_, isList := Items(m)
		check([]any{entries, isList}, []any{[][2]any{{"k", "v"}}, false})
	}
}

func TestEveryTruncationIsAnError(t *testing.T) {
	data := sample(t)
	for n := range len(data) {
		if _, err := Decode(data[:n]); err == nil {
			t.Fatalf("%d of %d bytes were enough", n, len(data))
		}
	}
}

func TestLimits(t *testing.T) {
	describe := func(name string) string { return "\x72\x00\x02" + name + "serialid\x02\x00\x00\x78" }
	const first = "\x71\x00\x7e\x00\x00"
	array := func(code string) string { return "\x75" + describe("["+code) + "\x70" }
	for stream, want := range map[string]string{
		"\x7c\x7f\xff\xff\xff\xff\xff\xff\xff": "cut short",
		array("B") + "\xff\xff\xff\xff":        "cut short",
		array("J") + "\x7f\xff\xff\xff":        "cut short",
		array("?") + "\x00\x00\x00\x01":        "has the type",
		first:                                  "does not have",
		"\x73" + describe("Me") + first:        "class is missing",
		array("L") + "\x7f\xff\xff\xff" + strings.Repeat("\x70", MaxValues):   "more than",
		array("L") + strings.Repeat("\x00\x00\x00\x01\x75"+first, 2*MaxDepth): "nests deeper",
	} {
		if _, err := Decode([]byte(header + stream)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q: %v, want %q", stream, err, want)
		}
	}
}

func FuzzDecode(f *testing.F) {
	f.Add(sample(f))
	f.Fuzz(func(t *testing.T, data []byte) {
		v, err := Decode(data)
		if err != nil && v != nil {
			t.Error("a value came with an error")
		}
		_, _ = Strings(v)
		_, _ = Entries(v)
	})
}
