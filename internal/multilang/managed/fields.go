package managed

import (
	"strings"

	"github.com/gale/gale/internal/engine/instant"
	"github.com/gale/gale/internal/engine/value"
)

// fields are the keys and values of an object from a child, in turn. A field of the wrong kind counts as missing.
type fields []value.Value

func fieldsOf(v value.Value) fields {
	if v.Kind() != value.KindMap {
		return nil
	}
	return v.Items()
}

func (f fields) get(name string) value.Value {
	for i := 0; i < len(f); i += 2 {
		if f[i].IsString() && f[i].Text() == name {
			return f[i+1]
		}
	}
	return value.Value{}
}

// text returns valid UTF-8, which Thrift's clients expect of errors and names.
func (f fields) text(name string) string {
	if v := f.get(name); v.IsString() {
		return strings.ToValidUTF8(v.Text(), "\uFFFD")
	}
	return ""
}

func (f fields) list(name string) []value.Value {
	if v := f.get(name); v.Kind() == value.KindList {
		return v.Items()
	}
	return nil
}

func (f fields) flag(name string) bool {
	v := f.get(name)
	return v.Kind() == value.KindBool && v.Int() != 0
}

func (f fields) integer(name string) int64 {
	if v := f.get(name); isInteger(v) {
		return v.Int()
	}
	return 0
}

func (f fields) instant(name string) instant.T { return instantOf(f.get(name)) }

func isInteger(v value.Value) bool { return v.Kind() == value.KindInt32 || v.Kind() == value.KindInt64 }

// instantOf reads a time in Unix nanoseconds. One that is out of range is clamped, and anything else is no time.
func instantOf(v value.Value) instant.T {
	switch {
	case isInteger(v):
		return max(instant.T(v.Int())^instant.Epoch, instant.First)
	case v.Kind() != value.KindBigInt:
		return 0
	case v.Text()[0] == '-':
		return instant.First
	}
	return instant.Last
}

// nanosOf is the inverse of instantOf.
func nanosOf(t instant.T) value.Value {
	if t == 0 {
		return value.Value{}
	}
	return value.Int64(int64(t ^ instant.Epoch))
}
