// Package value has [Value], the immutable tagged union that the fields of tuples are made of. It is the inside of
// topology.Value.
package value

import (
	"math"
	"time"
	"unsafe"
)

// Kind is the type of a Value. The numbers keep Java's distinctions, because
// a fields grouping hashes each type in its own way.
type Kind uint8

// The kinds. Those up to KindFloat64 fit the Value itself, as does KindTimestamp.
const (
	KindNull Kind = iota
	KindBool
	KindInt32
	KindInt64
	KindFloat32
	KindFloat64
	KindBigInt
	KindString
	KindBytes
	KindList
	KindMap
	KindTimestamp
	KindDecimal
)

var kindNames = [...]string{"null", "bool", "int32", "int64", "float32", "float64", "big integer", "string", "bytes", "list", "map", "timestamp", "decimal"}

func (k Kind) String() string { return kindNames[k] }

// Value is two words, like a string. For a scalar, ptr points into scalarTags
// and bits is the payload. Otherwise ptr points to the content, and bits holds
// the kind above the length. The zero Value is null.
type Value struct {
	_    [0]func() // == would compare addresses
	ptr  unsafe.Pointer
	bits uint64
}

// scalarTags has one address for each kind of scalar. Its bytes are never read.
//
// A timestamp's bits are microseconds, which reach the year 9999 where nanoseconds would not. Its remaining 0 to
// 999 nanoseconds are in its tag, counted from firstTimestampTag.
var scalarTags [firstTimestampTag + 1000]byte

const firstTimestampTag = uintptr(KindFloat64) + 1

const (
	kindShift  = 56
	lengthMask = 1<<kindShift - 1
)

func scalar(k Kind, bits uint64) Value {
	return Value{ptr: unsafe.Pointer(&scalarTags[k]), bits: bits}
}

// Bool returns a boolean.
func Bool(b bool) Value {
	if b {
		return scalar(KindBool, 1)
	}
	return scalar(KindBool, 0)
}

// Int32 returns Java's Integer.
func Int32(n int32) Value { return scalar(KindInt32, uint64(n)) }

// Int64 returns Java's Long.
func Int64(n int64) Value { return scalar(KindInt64, uint64(n)) }

// Float32 returns Java's Float.
func Float32(f float32) Value { return scalar(KindFloat32, floatBits(float64(f))) }

// Float64 returns Java's Double.
func Float64(f float64) Value { return scalar(KindFloat64, floatBits(f)) }

// floatBits gives every NaN the bits of Java's, so that equal values are equal keys.
func floatBits(f float64) uint64 {
	if math.IsNaN(f) {
		return 0x7ff8 << 48
	}
	return math.Float64bits(f)
}

// Timestamp returns a point in time. The result is undefined if t is over 290,000 years away.
func Timestamp(t time.Time) Value {
	return UnixTimestamp(t.Unix(), uint32(t.Nanosecond()))
}

// UnixTimestamp is Timestamp for the seconds since 1970, and the nanoseconds after them.
func UnixTimestamp(seconds int64, nanos uint32) Value {
	return Value{ptr: unsafe.Pointer(&scalarTags[firstTimestampTag+uintptr(nanos%1000)]), bits: uint64(seconds*1e6 + int64(nanos/1000))}
}

// Text returns a string, bytes, or a big integer or a decimal given by its digits.
func Text(k Kind, s string) Value {
	return Value{ptr: unsafe.Pointer(unsafe.StringData(s)), bits: uint64(k)<<kindShift | uint64(len(s))}
}

// String returns a string.
func String(s string) Value { return Text(KindString, s) }

// Collection returns a list of n items, or a map whose n items are its keys and values in turn. It calls item once
// for each, in order.
func Collection(k Kind, n int, item func(i int) Value) Value {
	items := make([]Value, n+1)
	for i := range n {
		items[i+1] = item(i)
	}
	return collectionOf(k, items)
}

// Select returns a list of the values at these positions. It uses room if that has space for one value more, and the
// list is then valid only until room changes.
func Select(room, values []Value, positions []int) Value {
	if len(room) <= len(positions) {
		room = make([]Value, len(positions)+1)
	}
	for i, at := range positions {
		room[i+1] = values[at]
	}
	return collectionOf(KindList, room[:len(positions)+1])
}

// collectionOf fills in the hidden first item. That caches size and depth, so that an emit need not walk the tree.
func collectionOf(k Kind, items []Value) Value {
	size, depth, n := 0, 0, len(items)-1
	for _, v := range items[1:] {
		size = min(size+Overhead+v.Size(), math.MaxInt32)
		depth = max(depth, v.depth())
	}
	if depth >= MaxDepth {
		size = math.MaxInt32
	}
	items[0].bits = uint64(depth+1)<<32 | uint64(size)
	return Value{ptr: unsafe.Pointer(&items[0]), bits: uint64(k)<<kindShift | uint64(n)}
}

// MaxDepth is how deeply lists and maps may nest in a tuple.
const MaxDepth = 100

// Overhead is the size in bytes of a Value without its content.
const Overhead = 16

func (v Value) tag() uintptr { return uintptr(v.ptr) - uintptr(unsafe.Pointer(&scalarTags)) }

func (v Value) isScalar() bool { return v.tag() < uintptr(len(scalarTags)) }

func (k Kind) isCollection() bool { return k == KindList || k == KindMap }

// Kind returns the type of v.
func (v Value) Kind() Kind {
	switch tag := v.tag(); {
	case tag >= uintptr(len(scalarTags)):
		return Kind(v.bits >> kindShift)
	case tag < firstTimestampTag:
		return Kind(tag)
	}
	return KindTimestamp
}

// IsString is a quicker v.Kind() == KindString.
func (v Value) IsString() bool { return Kind(v.bits>>kindShift) == KindString && !v.isScalar() }

// IsInt is a quicker test for KindInt32 or KindInt64.
func (v Value) IsInt() bool { return v.tag()-uintptr(KindInt32) <= uintptr(KindInt64-KindInt32) }

// IsInt64 is a quicker v.Kind() == KindInt64.
func (v Value) IsInt64() bool { return v.tag() == uintptr(KindInt64) }

// IsCollection reports whether v is a list or a map.
func (v Value) IsCollection() bool { return !v.isScalar() && Kind(v.bits>>kindShift).isCollection() }

// IsTimestamp is a quicker v.Kind() == KindTimestamp.
func (v Value) IsTimestamp() bool { return v.tag()-firstTimestampTag < 1000 }

// Size is the number of bytes that v refers to. A value that nests deeper
// than MaxDepth has a size that no limit admits.
func (v Value) Size() int {
	switch {
	case v.isScalar():
		return 0
	case Kind(v.bits >> kindShift).isCollection():
		return int(uint32((*Value)(v.ptr).bits))
	}
	return int(v.bits & lengthMask)
}

func (v Value) depth() int {
	if !v.Kind().isCollection() {
		return 0
	}
	return int((*Value)(v.ptr).bits >> 32)
}

// The accessors trust their caller to have checked the kind.

// Int returns an integer, or a boolean as 0 or 1.
func (v Value) Int() int64 { return int64(v.bits) }

// Float returns a float of either width.
func (v Value) Float() float64 { return math.Float64frombits(v.bits) }

// Time returns a timestamp, in UTC.
func (v Value) Time() time.Time {
	micros := int64(v.bits)
	return time.Unix(micros/1e6, micros%1e6*1e3+int64(v.tag()-firstTimestampTag)).UTC()
}

// TimeText returns a timestamp in the format of RFC 3339.
func (v Value) TimeText() string { return v.Time().Format(time.RFC3339Nano) }

// Text returns the content of a string or of bytes, or the digits of a big integer or a decimal.
func (v Value) Text() string { return unsafe.String((*byte)(v.ptr), v.bits&lengthMask) }

// View is Text as a byte slice that is never nil. It makes no copy, so the caller must not change it.
func (v Value) View() []byte {
	if v.ptr == nil {
		return []byte{}
	}
	return unsafe.Slice((*byte)(v.ptr), v.bits&lengthMask)
}

// Items returns what a collection holds. The caller must not change it.
func (v Value) Items() []Value { return unsafe.Slice((*Value)(v.ptr), v.bits&lengthMask+1)[1:] }
