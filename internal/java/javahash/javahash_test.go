package javahash

import (
	"math"
	"math/rand/v2"
	"testing"
	"time"
	"unicode/utf16"

	"github.com/gale/gale/internal/engine/value"
)

// All expected numbers in this file were printed by OpenJDK 17.

func collect(kind value.Kind, items ...value.Value) value.Value {
	return value.Collection(kind, len(items), func(i int) value.Value { return items[i] })
}

func TestValue(t *testing.T) {
	for i, c := range []struct {
		v    value.Value
		want int32
	}{
		{value.String(""), 0},
		{value.String("hello"), 99162322},
		{value.String("a雨😀z"), 1295427440},
		{value.Bool(true), 1231},
		{value.Bool(false), 1237},
		{value.Int32(-5), -5},
		{value.Int64(-1), 0},
		{value.Int64(1<<40 | 7), 263},
		{value.Float32(1.5), 1069547520},
		{value.Float32(float32(math.NaN())), 2143289344},
		{value.Float64(-2.25), -1073610752},
		{value.Float64(math.NaN()), 2146959360},
		{value.Text(value.KindBigInt, "-1000000000000000000000000000000"), -1319562394},
		{value.Text(value.KindBigInt, "9223372036854775808"), -2147483648},
		{collect(value.KindList, value.String("a"), value.Int64(1), value.Value{}), 123039},
		{collect(value.KindMap, value.String("k"), value.Int64(2), value.String("l"), value.Float64(3)), 1074266325},
		{value.Text(value.KindDecimal, "-12.50"), -38748},
		{value.Text(value.KindDecimal, "123456789012345678901234567890.001"), -285911106},
		{value.Text(value.KindDecimal, "0.00"), 2},
		{value.Timestamp(time.Unix(253402300799, 999_999_999)), -540377326},
		{value.Timestamp(time.Unix(-5, 1)), 55},
		{value.Text(value.KindBytes, "\x01\xfe\x03"), 30693},
	} {
		if got := Value(c.v); got != c.want {
			t.Errorf("case %d, a %v: got %d, want %d", i, c.v.Kind(), got, c.want)
		}
	}
}

func TestStringFollowsItsDefinition(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 20_000 {
		runes := make([]rune, random.IntN(30))
		for i := range runes {
			runes[i] = random.Int32N(128)
			if random.IntN(20) == 0 {
				runes[i] = []rune("é雨😀")[random.IntN(3)]
			}
		}
		var want int32
		for _, unit := range utf16.Encode(runes) {
			want = 31*want + int32(unit)
		}
		if got := String(string(runes)); got != want {
			t.Fatalf("%q: got %d, want %d", string(runes), got, want)
		}
	}
}

func TestRandom(t *testing.T) {
	for n, want := range map[int32][3]int32{4: {2, 0, 1}, 7: {2, 1, 4}, 1500000000: {1370132647, 57607733, 1050886834}} {
		r := NewRandom(-12345)
		if got := [3]int32{r.Intn(n), r.Intn(n), r.Intn(n)}; got != want {
			t.Errorf("below %d: got %d, want %d", n, got, want)
		}
	}
}
