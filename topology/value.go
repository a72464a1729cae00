package topology

import (
	"encoding/hex"
	"fmt"
	"iter"
	"math/big"
	"strconv"
	"strings"
	"time"
	"unsafe"

	"github.com/gale/gale/internal/engine/value"
)

// Value is one field of a tuple. It is immutable, so it is always safe to keep and to share. Making a number, a
// boolean, a timestamp or a string allocates nothing. The zero Value is null.
//
// An accessor such as [Value.Int] panics on a value of another kind, which crashes the task. Check [Value.Kind] first
// if the kind is not certain.
type Value value.Value

// Kind is the type of a Value. The widths are Java's, because a fields grouping
// sends a key to the task that Storm would, and Storm tells an Integer from a Long.
type Kind uint8

// The kinds of Value.
const (
	KindNull      = Kind(value.KindNull)
	KindBool      = Kind(value.KindBool)
	KindInt32     = Kind(value.KindInt32)
	KindInt64     = Kind(value.KindInt64)
	KindFloat32   = Kind(value.KindFloat32)
	KindFloat64   = Kind(value.KindFloat64)
	KindBigInt    = Kind(value.KindBigInt)
	KindString    = Kind(value.KindString)
	KindBytes     = Kind(value.KindBytes)
	KindList      = Kind(value.KindList)
	KindMap       = Kind(value.KindMap)
	KindTimestamp = Kind(value.KindTimestamp)
	KindDecimal   = Kind(value.KindDecimal)
)

func (k Kind) String() string { return value.Kind(k).String() }

// String returns a string value.
func String(s string) Value { return Value(value.String(s)) }

// Int returns a value of KindInt64.
func Int(n int) Value { return Int64(int64(n)) }

// Int64 returns what Java calls a Long.
func Int64(n int64) Value { return Value(value.Int64(n)) }

// Int32 returns what Java calls an Integer.
func Int32(n int32) Value { return Value(value.Int32(n)) }

// Float64 returns what Java calls a Double.
func Float64(f float64) Value { return Value(value.Float64(f)) }

// Float32 returns what Java calls a Float.
func Float32(f float32) Value { return Value(value.Float32(f)) }

// Bool returns a boolean value.
func Bool(b bool) Value { return Value(value.Bool(b)) }

// BigInt returns an integer of any size.
func BigInt(n *big.Int) Value { return Value(value.Text(value.KindBigInt, n.String())) }

// Timestamp returns what Java calls an Instant: t to the nanosecond, without its zone.
func Timestamp(t time.Time) Value { return Value(value.Timestamp(t)) }

// Decimal returns what Java calls a BigDecimal: Decimal(big.NewInt(1250), 2) is 12.50.
func Decimal(unscaled *big.Int, scale int) Value { return Value(value.Decimal(unscaled, scale)) }

// ParseDecimal returns the decimal of a text such as 12.50 or 1.25e3, with up to 10,000 digits.
func ParseDecimal(text string) (Value, error) {
	v, err := value.ParseDecimal(text)
	return Value(v), err
}

// Bytes returns a value of KindBytes that holds a copy of b.
func Bytes(b []byte) Value { return Value(value.Text(value.KindBytes, string(b))) }

// List returns a list of the items.
func List(items ...Value) Value { return collection(value.KindList, items) }

// Map returns a map from alternating keys and values, and keeps their order. It panics if the last key has no value.
func Map(keysAndValues ...Value) Value {
	if len(keysAndValues)%2 != 0 {
		panic("topology.Map: the last key has no value")
	}
	return collection(value.KindMap, keysAndValues)
}

func collection(k value.Kind, items []Value) Value {
	return Value(value.Collection(k, len(items), func(i int) value.Value { return value.Value(items[i]) }))
}

// Kind returns the type of v.
func (v Value) Kind() Kind { return Kind(value.Value(v).Kind()) }

// IsNull reports whether v is null, as the value of a tombstone is.
func (v Value) IsNull() bool { return v.Kind() == KindNull }

// Size returns about how many bytes v takes in memory.
func (v Value) Size() int { return value.Overhead + value.Value(v).Size() }

// Equal reports whether v and w have the same kind and content. As in Java, the decimals 1.0 and 1.00 differ.
func (v Value) Equal(w Value) bool { return value.Equal(value.Value(v), value.Value(w)) }

// String returns the content of a string, and "" for null. For any other kind it returns a text
// for people to read, which for a timestamp is in the format of RFC 3339.
func (v Value) String() string {
	if value.Value(v).IsString() {
		return value.Value(v).Text()
	}
	return v.nonString()
}

func (v Value) nonString() string {
	if v.IsNull() {
		return ""
	}
	return v.format()
}

// Format makes package fmt print what String returns, except that null shows as null.
func (v Value) Format(f fmt.State, verb rune) {
	_, _ = fmt.Fprintf(f, fmt.FormatString(f, verb), v.format())
}

// Int returns an integer of either width.
func (v Value) Int() int { return int(v.Int64()) }

// Int64 returns an integer of either width.
func (v Value) Int64() int64 {
	if !value.Value(v).IsInt() {
		panic(kindError{v, KindInt64})
	}
	return value.Value(v).Int()
}

// Float64 returns a float of either width, or the nearest to a decimal or an integer: JSON does not always tell them apart.
func (v Value) Float64() float64 {
	switch v.Kind() {
	case KindInt64, KindInt32:
		return float64(v.Int64())
	case KindDecimal:
		f, _ := strconv.ParseFloat(value.Value(v).Text(), 64) // One that is too large is an infinity.
		return f
	}
	return v.as(KindFloat64, KindFloat32).Float()
}

// Bool returns a boolean.
func (v Value) Bool() bool { return v.as(KindBool, KindBool).Int() != 0 }

// BigInt returns an integer of any kind.
func (v Value) BigInt() *big.Int {
	if v.Kind() != KindBigInt {
		return big.NewInt(v.Int64())
	}
	n, _ := new(big.Int).SetString(value.Value(v).Text(), 10)
	return n
}

// Decimal returns the digits of a decimal or an integer, and how many of them follow the point.
func (v Value) Decimal() (unscaled *big.Int, scale int) {
	if v.Kind() != KindDecimal {
		return v.BigInt(), 0
	}
	digits, scale := value.Value(v).Unscaled()
	unscaled, _ = new(big.Int).SetString(digits, 10)
	return unscaled, scale
}

// Time returns a timestamp, in UTC.
func (v Value) Time() time.Time {
	if !value.Value(v).IsTimestamp() {
		panic(kindError{v, KindTimestamp})
	}
	return value.Value(v).Time()
}

// Bytes returns a copy of bytes or of a string, and nil for null.
func (v Value) Bytes() []byte {
	if v.IsNull() {
		return nil
	}
	return []byte(v.as(KindBytes, KindString).Text())
}

// Len returns the number of items in a list, or of keys in a map.
func (v Value) Len() int {
	n := len(v.as(KindList, KindMap).Items())
	if v.Kind() == KindMap {
		return n / 2
	}
	return n
}

// Index returns an item of a list.
func (v Value) Index(i int) Value { return Value(v.as(KindList, KindList).Items()[i]) }

// Items ranges over a list.
func (v Value) Items() iter.Seq[Value] {
	return func(yield func(Value) bool) {
		for _, item := range v.as(KindList, KindList).Items() {
			if !yield(Value(item)) {
				return
			}
		}
	}
}

// Entries ranges over the keys and values of a map.
func (v Value) Entries() iter.Seq2[Value, Value] {
	return func(yield func(Value, Value) bool) {
		items := v.as(KindMap, KindMap).Items()
		for i := 0; i < len(items) && yield(Value(items[i]), Value(items[i+1])); i += 2 {
		}
	}
}

// Get returns what a map has for a string key, or null.
func (v Value) Get(key string) Value {
	found, _ := value.Lookup(v.as(KindMap, KindMap), value.String(key))
	return Value(found)
}

func (v Value) as(want, or Kind) value.Value {
	if k := v.Kind(); k != want && k != or {
		panic(kindError{v, want})
	}
	return value.Value(v)
}

// kindError formats its message only when asked, so that the accessors that panic with it are small enough to be inlined.
type kindError struct {
	got  Value
	want Kind
}

func (e kindError) Error() string {
	return fmt.Sprintf("the value %.40q is of kind %v, but was read as %v", e.got.format(), e.got.Kind(), e.want)
}

func (v Value) format() string {
	var parts []string
	switch raw := value.Value(v); v.Kind() {
	case KindBool:
		return strconv.FormatBool(v.Bool())
	case KindInt32, KindInt64:
		return strconv.FormatInt(raw.Int(), 10)
	case KindFloat32:
		return string(value.AppendFloat(nil, raw.Float(), 32))
	case KindFloat64:
		return string(value.AppendFloat(nil, raw.Float(), 64))
	case KindString, KindBigInt, KindDecimal:
		return raw.Text()
	case KindTimestamp:
		return raw.TimeText()
	case KindBytes:
		return "0x" + hex.EncodeToString(v.Bytes())
	case KindList:
		for item := range v.Items() {
			parts = append(parts, item.format())
		}
		return "[" + strings.Join(parts, ", ") + "]"
	case KindMap:
		for key, item := range v.Entries() {
			parts = append(parts, key.format()+": "+item.format())
		}
		return "{" + strings.Join(parts, ", ") + "}"
	default:
		return "null"
	}
}

// engineValues and publicValues view a slice as one of the other package's type. The two types have the same layout.
func engineValues(values []Value) []value.Value { return *(*[]value.Value)(unsafe.Pointer(&values)) }

func publicValues(values []value.Value) []Value { return *(*[]Value)(unsafe.Pointer(&values)) }
