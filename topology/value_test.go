package topology

import (
	"fmt"
	"math"
	"math/big"
	"testing"
	"time"
)

func TestKindsAreDistinctAndPrint(t *testing.T) {
	cases := []struct {
		v    Value
		kind Kind
		text string
	}{
		{Value{}, KindNull, ""},
		{Timestamp(time.Date(9999, 12, 31, 23, 59, 59, 999_999_999, time.UTC)), KindTimestamp, "9999-12-31T23:59:59.999999999Z"},
		{Timestamp(time.Date(9999, 12, 31, 23, 59, 59, 999_999_998, time.UTC)), KindTimestamp, "9999-12-31T23:59:59.999999998Z"},
		{Timestamp(time.Date(1, 1, 1, 8, 0, 0, 1, time.FixedZone("", 8*3600))), KindTimestamp, "0001-01-01T00:00:00.000000001Z"},
		{Decimal(big.NewInt(-1), 0), KindDecimal, "-1"},
		{Decimal(big.NewInt(-100), 2), KindDecimal, "-1.00"},
		{Bool(true), KindBool, "true"},
		{Int32(-1), KindInt32, "-1"},
		{Int(-1), KindInt64, "-1"},
		{Int64(7 << 56), KindInt64, "504403158265495552"}, // its bits look like an empty string's
		{Float64(1234567.5), KindFloat64, "1234567.5"},
		{Float64(1e21), KindFloat64, "1e+21"},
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

func TestATombstoneIsAPlainCase(t *testing.T) {
	var tombstone Value
	if !tombstone.IsNull() || tombstone.String() != "" || tombstone.Bytes() != nil || fmt.Sprintf("%v %q", tombstone, tombstone) != `null "null"` {
		t.Error("null must read as nothing, and print as null")
	}
}

func TestDecimalsKeepTheirDigits(t *testing.T) {
	for text, want := range map[string]string{
		"12.50": "12.50", "+007.": "7", "-.05": "-0.05", "-0.00": "0.00", "1.25e3": "1250", "125E-4": "0.0125", "0e5": "0",
		"123456789012345678901234567890.000000000000000000001": "123456789012345678901234567890.000000000000000000001",
		"": "", ".": "", "1,5": "", "NaN": "", "1e": "", "1e99999999999999999999": "", "1e-10001": "",
	} {
		if got, err := ParseDecimal(text); got.String() != want || (err != nil) != (want == "") {
			t.Errorf("%q gives %v, %v", text, got, err)
		}
	}
}

func FuzzDecimal(f *testing.F) {
	f.Add("-012.50e-3")
	f.Fuzz(func(t *testing.T, text string) {
		parsed, err := ParseDecimal(text)
		if err != nil {
			return
		}
		want, _ := new(big.Rat).SetString(text)
		got, _ := new(big.Rat).SetString(parsed.String())
		if got.Cmp(want) != 0 || !Decimal(parsed.Decimal()).Equal(parsed) {
			t.Errorf("%q gives %v", text, parsed)
		}
	})
}
