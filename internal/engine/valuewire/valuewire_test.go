package valuewire

import (
	"math"
	"math/big"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/vmihailenco/msgpack/v5"
	"pgregory.net/rapid"

	"github.com/gale/gale/internal/engine/value"
)

func anyValue(depth int) *rapid.Generator[value.Value] {
	kinds := []*rapid.Generator[value.Value]{
		rapid.Just(value.Value{}), rapid.Just(value.Float64(math.NaN())),
		rapid.Map(rapid.Bool(), value.Bool), rapid.Map(rapid.Int32(), value.Int32), rapid.Map(rapid.Int64(), value.Int64),
		rapid.Map(rapid.Float32(), value.Float32), rapid.Map(rapid.Float64(), value.Float64), rapid.Map(rapid.String(), value.String),
		rapid.Map(rapid.IntRange(0, 5000), func(n int) value.Value { return value.String(strings.Repeat("\xff", n)) }),
		rapid.Map(rapid.String(), func(s string) value.Value { return value.Text(value.KindBytes, s) }),
		rapid.Custom(func(t *rapid.T) value.Value {
			return value.Timestamp(time.Unix(rapid.Int64Range(-1e12, 1e12).Draw(t, "seconds"), rapid.Int64Range(0, 1e9-1).Draw(t, "nanos")))
		}),
		rapid.Map(rapid.Int64(), func(n int64) value.Value { return value.Decimal(big.NewInt(n), 4) }),
		rapid.Just(value.Text(value.KindBigInt, "-1000000000000000000000000000000")),
	}
	if depth > 0 {
		items := rapid.SliceOfN(anyValue(depth-1), 0, 6)
		kinds = append(kinds,
			rapid.Map(items, func(v []value.Value) value.Value { return collect(value.KindList, v...) }),
			rapid.Map(items, func(v []value.Value) value.Value { return collect(value.KindMap, v[:len(v)&^1]...) }))
	}
	return rapid.OneOf(kinds...)
}

func collect(kind value.Kind, items ...value.Value) value.Value {
	return value.Collection(kind, len(items), func(i int) value.Value { return items[i] })
}

func TestValuesKeepKindAndContent(t *testing.T) {
	var d Decoder
	var sent, got []value.Value
	for seed := range 2000 {
		sent = append(sent, anyValue(2).Example(seed))
		frame := Append(nil, sent[seed])
		d.Reset(frame)
		got = append(got, d.value(0))
		if d.ErrorText != "" || d.More() {
			t.Fatalf("seed %d: fault %q", seed, d.ErrorText)
		}
		clear(frame)
	}
	// Compared last: a decoded value must outlive its frame, and the values after it.
	for seed := range sent {
		if !value.Equal(sent[seed], got[seed]) {
			t.Fatalf("seed %d changed", seed)
		}
	}
}

func TestValuesCrossTheEndsOfChunks(t *testing.T) {
	random, others := rand.New(rand.NewPCG(1, 1)), anyValue(1)
	sent := make([]value.Value, 20_000)
	for i := range sent {
		sent[i] = value.String(strings.Repeat(string(rune('a'+i%26)), random.IntN(1<<random.IntN(10))))
		if i%100 == 0 {
			sent[i] = others.Example(i)
		}
	}
	var d Decoder
	frame, got := AppendAll(nil, sent), make([]value.Value, len(sent))
	d.Reset(frame)
	d.Values(got)
	clear(frame)
	if d.ErrorText != "" || d.More() || !slices.EqualFunc(got, sent, value.Equal) {
		t.Errorf("the values changed, with fault %q", d.ErrorText)
	}
}

func TestValuesAreMessagePack(t *testing.T) {
	long := strings.Repeat("雨", 100)
	v := collect(value.KindList, value.Value{}, value.Bool(true), value.Int32(-7), value.Int64(-7), value.Int64(1<<60),
		value.Float32(1.5), value.Float64(1), value.String("a"), value.String(long[:60]), value.String(long),
		value.Text(value.KindBytes, "b"), collect(value.KindMap, value.String("k"), value.Bool(false)))
	var got any
	if err := msgpack.Unmarshal(Append(nil, v), &got); err != nil {
		t.Fatal(err)
	}
	want := []any{nil, true, int32(-7), int8(-7), int64(1 << 60), float32(1.5), 1.0, "a", long[:60], long, []byte("b"), map[string]any{"k": false}}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%#v", got)
	}
}

func TestDeclaredSizesAreCheckedFirst(t *testing.T) {
	for want, frame := range map[string]string{
		"more values than it has bytes": "\xdd\x7f\xff\xff\xff",
		"ends too early":                "\xdb\x7f\xff\xff\xff",
		"nests too deeply":              strings.Repeat("\xdd\x00\x00\x00\x01", 101) + "\xc0",
		"unknown format":                "\xc1",
	} {
		var d Decoder
		d.Reset([]byte(frame))
		d.value(0)
		if !strings.Contains(d.ErrorText, want) {
			t.Errorf("got %q, want %q", d.ErrorText, want)
		}
	}
}
