// Package javahash computes the hash codes that the JVM would, so that a key
// goes to the same task as on Storm.
package javahash

import (
	"encoding/binary"
	"math"
	"math/big"
	"unicode/utf16"

	"github.com/gale/gale/internal/engine/value"
)

// String is String.hashCode. An invalid byte counts as U+FFFD.
func String(s string) int32 {
	const highBits = 0x8080808080808080
	var h int32
	rest := s
	for ; len(rest) >= 8; rest = rest[8:] {
		word := load64(rest)
		if word&highBits != 0 {
			return wideString(h, rest)
		}
		h = h*powers[8] + sumOfEight(word)
	}
	// The last bytes go to the top of a word, where the zeros ahead of them add nothing.
	var word uint64
	switch n := len(rest); {
	case n == 0:
		return h
	case n >= 4:
		word = load32(rest)<<((64-8*n)&63) | load32(rest[n-4:])<<32
	default:
		word = uint64(rest[0])<<((64-8*n)&63) | uint64(rest[n/2])<<((64-8*(n-n/2))&63) | uint64(rest[n-1])<<56
	}
	if word&highBits != 0 {
		return wideString(h, rest)
	}
	return h*powers[len(rest)] + sumOfEight(word)
}

// powers holds the powers of 31, wrapped to 32 bits.
var powers = [...]int32{1, 31, 961, 29791, 923521, 28629151, 887503681, 1742810335, -1807454463}

// sumOfEight is the hash of the eight ASCII bytes in word, the first of them lowest.
// It joins neighbours three times, in lanes that are wide enough for each sum.
func sumOfEight(word uint64) int32 {
	const bytes, pairs = 0x00ff00ff00ff00ff, 0x0000ffff0000ffff
	word = word&bytes*31 + word>>8&bytes
	word = word&pairs*961 + word>>16&pairs
	return int32(word)*923521 + int32(word>>32)
}

func load32(s string) uint64 { return uint64(binary.LittleEndian.Uint32([]byte(s[:4]))) }
func load64(s string) uint64 { return binary.LittleEndian.Uint64([]byte(s[:8])) }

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

// Long is Long.hashCode.
func Long(n int64) int32 { return fold(uint64(n)) }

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
		return Long(v.Int())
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
	case value.KindDecimal:
		digits, scale := v.Unscaled()
		return 31*bigInteger(digits) + int32(scale)
	case value.KindTimestamp: // java.time.Instant
		return fold(uint64(v.Time().Unix())) + 51*int32(v.Time().Nanosecond())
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

// bigInteger is BigInteger.hashCode, which runs over the magnitude in 32-bit words, the highest first.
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
