package topology

import (
	"math"
	"math/big"
	"testing"
)

func TestKindsAreDistinctAndPrint(t *testing.T) {
	cases := []struct {
		v    Value
		kind Kind
		text string
	}{
		{Value{}, KindNull, "null"},
		{Bool(true), KindBool, "true"},
		{Int32(-1), KindInt32, "-1"},
		{Int(-1), KindInt64, "-1"},
		{Int64(7 << 56), KindInt64, "504403158265495552"}, // its bits look like an empty string's
		{Float32(0.1), KindFloat32, "0.1"},
		{Float64(math.NaN()), KindFloat64, "NaN"},
		{BigInt(big.NewInt(-1)), KindBigInt, "-1"},
		{String(""), KindString, ""},
		{String("-1"), KindString, "-1"},
		{Bytes(nil), KindBytes, "0x"},
		{List(), KindList, "[]"},
		{List(Int(1), List(String("a"))), KindList, "[1, [a]]"},
		{Map(String("k"), Value{}), KindMap, "{k: null}"},
	}
	for i, c := range cases {
		if c.v.Kind() != c.kind || c.v.String() != c.text {
			t.Errorf("case %d is the %v %q", i, c.v.Kind(), c.v)
		}
		for j, other := range cases {
			if c.v.Equal(other.v) != (i == j) {
				t.Errorf("cases %d and %d compare wrongly", i, j)
			}
		}
	}
}

func TestValuesAreImmutable(t *testing.T) {
	raw, items := []byte("ab"), []Value{Int(1)}
	b, list := Bytes(raw), List(items...)
	raw[0], items[0], b.Bytes()[1] = 'x', Int(2), 'y'
	if string(b.Bytes()) != "ab" || list.Index(0).Int() != 1 {
		t.Error(b, list)
	}
}

func TestMaps(t *testing.T) {
	m := Map(String("a"), Int32(1), String("b"), Float32(2))
	if m.Len() != 2 || m.Get("a").Float64() != 1 || m.Get("a").BigInt().Int64() != 1 || m.Get("c").Kind() != KindNull {
		t.Error(m)
	}
	if !m.Equal(Map(String("b"), Float32(2), String("a"), Int32(1))) || m.Equal(Map(String("b"), Float32(2), String("a"), Int(1))) {
		t.Error("only the order of a map may differ")
	}
}
