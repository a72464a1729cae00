package value

import (
	"slices"
)

// Equal follows Java's equals: kinds must match, NaN equals itself, 1.0 is not 1.00 as a decimal, and the
// order of a map does not count.
func Equal(a, b Value) bool {
	kind := a.Kind()
	if kind != b.Kind() {
		return false
	}
	switch kind {
	case KindTimestamp:
		return a.bits == b.bits && a.ptr == b.ptr
	case KindBigInt, KindDecimal, KindString, KindBytes:
		return a.Text() == b.Text()
	case KindList:
		return slices.EqualFunc(a.Items(), b.Items(), Equal)
	case KindMap:
		return slices.EqualFunc(a.Items(), b.Items(), Equal) || a.bits == b.bits && within(a, b) && within(b, a)
	default:
		return a.bits == b.bits
	}
}

func within(a, b Value) bool {
	for pair := range slices.Chunk(a.Items(), 2) {
		if v, ok := Lookup(b, pair[0]); !ok || !Equal(v, pair[1]) {
			return false
		}
	}
	return true
}

// Lookup returns the last value that the map m has for key.
func Lookup(m, key Value) (Value, bool) {
	items := m.Items()
	for i := len(items) - 2; i >= 0; i -= 2 {
		if Equal(items[i], key) {
			return items[i+1], true
		}
	}
	return Value{}, false
}
