// Package javahash computes the hash codes that the JVM would, so that a key
// goes to the same task as on Storm.
package javahash

import (
	"math"
	"math/big"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/gale/gale/internal/value"
)

// String is String.hashCode. An invalid byte counts as U+FFFD.
func String(s string) int32 {
	var h int32
	for i := range len(s) {
		if s[i] >= utf8.RuneSelf {
			return wideString(h, s[i:])
		}
		h = 31*h + int32(s[i])
	}
	return h
}

func wideString(h int32, s string) int32 {
	for _, r := range s {
		if r > math.MaxUint16 {
			high, low := utf16.EncodeRune(r)
			h, r = 31*h+high, low
		}
		h = 31*h + r
	}
	return h
}

// Bytes is Arrays.hashCode of a byte array.
func Bytes[T string | []byte](b T) int32 {
	h := int32(1)
	for i := range len(b) {
		h = 31*h + int32(int8(b[i]))
	}
	return h
}

// Value is the hash code of the Java object that v stands for. Bytes hash by content.
func Value(v value.Value) int32 {
	switch v.Kind() {
	case value.KindString:
		return String(v.Text())
	case value.KindBool:
		return 1237 - 6*int32(v.Int())
	case value.KindInt32:
		return int32(v.Int())
	case value.KindInt64:
		return fold(uint64(v.Int()))
	case value.KindFloat32:
		if math.IsNaN(v.Float()) {
			return 0x7fc00000
		}
		return int32(math.Float32bits(float32(v.Float())))
	case value.KindFloat64:
		if math.IsNaN(v.Float()) {
			return 0x7ff80000
		}
		return fold(math.Float64bits(v.Float()))
	case value.KindBigInt:
		return bigInteger(v.Text())
	case value.KindBytes:
		return Bytes(v.Text())
	case value.KindList:
		h := int32(1)
		for _, item := range v.Items() {
			h = 31*h + Value(item)
		}
		return h
	case value.KindMap:
		var h int32
		for items := v.Items(); len(items) > 0; items = items[2:] {
			h += Value(items[0]) ^ Value(items[1])
		}
		return h
	default:
		return 0
	}
}

func fold(bits uint64) int32 { return int32(bits ^ bits>>32) }

// bigInteger runs over the magnitude in 32-bit words, the highest first.
func bigInteger(digits string) int32 {
	n, ok := new(big.Int).SetString(digits, 10)
	if !ok {
		return 0
	}
	magnitude := n.Bytes()
	var h, word int32
	for i, b := range magnitude {
		word = word<<8 | int32(b)
		if (len(magnitude)-i)%4 == 1 {
			h, word = 31*h+word, 0
		}
	}
	return h * int32(n.Sign())
}
