// Package valuewire encodes values as MessagePack, for other workers and for checkpoints. [Append] writes them,
// and a [Decoder] reads them.
package valuewire

import (
	"encoding/binary"
	"errors"
	"math"
	"math/bits"
	"unsafe"

	"github.com/gale/gale/internal/engine/value"
)

// Each kind of value has formats of its own, so that the kind survives. The codec is written here because
// MessagePack libraries box what they decode, and allocate declared lengths unchecked.
const (
	mpFixStr  = 0xa0
	mpNil     = 0xc0
	mpFalse   = 0xc2
	mpTrue    = 0xc3
	mpBin32   = 0xc6
	mpExt8    = 0xc7
	mpExt32   = 0xc9
	mpFloat32 = 0xca
	mpFloat64 = 0xcb
	mpInt32   = 0xd2
	mpInt64   = 0xd3
	mpStr8    = 0xd9
	mpStr32   = 0xdb
	mpArray32 = 0xdd
	mpMap32   = 0xdf

	// These two extensions hold digits.
	extBigInt  = 1
	extDecimal = 2
	// extTimestamp is MessagePack's own. Its longest form has 4 bytes of nanoseconds, and 8 of seconds.
	extTimestamp   = 0xff
	timestampBytes = 12
)

var be = binary.BigEndian

// Append adds v to buf.
func Append(buf []byte, v value.Value) []byte {
	switch v.Kind() {
	case value.KindString:
		return appendString(buf, v.Text())
	case value.KindInt64:
		if n := v.Int(); n >= -32 && n < 128 {
			return append(buf, byte(n))
		}
		return be.AppendUint64(append(buf, mpInt64), uint64(v.Int()))
	case value.KindInt32:
		return be.AppendUint32(append(buf, mpInt32), uint32(v.Int()))
	case value.KindFloat64:
		return be.AppendUint64(append(buf, mpFloat64), math.Float64bits(v.Float()))
	case value.KindFloat32:
		return be.AppendUint32(append(buf, mpFloat32), math.Float32bits(float32(v.Float())))
	case value.KindBool:
		return append(buf, mpFalse+byte(v.Int()))
	case value.KindBytes:
		return append(appendSized(buf, mpBin32, len(v.Text())), v.Text()...)
	case value.KindBigInt:
		return append(append(appendSized(buf, mpExt32, len(v.Text())), extBigInt), v.Text()...)
	case value.KindDecimal:
		return append(append(appendSized(buf, mpExt32, len(v.Text())), extDecimal), v.Text()...)
	case value.KindTimestamp:
		t := v.Time()
		return be.AppendUint64(be.AppendUint32(append(buf, mpExt8, timestampBytes, extTimestamp), uint32(t.Nanosecond())), uint64(t.Unix()))
	case value.KindList:
		return AppendAll(appendSized(buf, mpArray32, len(v.Items())), v.Items())
	case value.KindMap:
		return AppendAll(appendSized(buf, mpMap32, len(v.Items())/2), v.Items())
	default:
		return append(buf, mpNil)
	}
}

// PackInt returns the n bytes that Append adds for an Int32 or an Int64: the first eight as a little-endian word, and then
// the ninth.
func PackInt(v value.Value) (first, last, n uint64) {
	switch number := v.Int(); {
	case !v.IsInt64():
		return mpInt32 | uint64(bits.ReverseBytes32(uint32(number)))<<8, 0, 5
	case uint64(number+32) < 160:
		return uint64(byte(number)), 0, 1
	default:
		return mpInt64 | bits.ReverseBytes64(uint64(number))<<8, uint64(byte(number)), 9
	}
}

// AppendCompactInt adds a number in the shortest form that MessagePack has for it, unless it is below -32. It is for
// keyed state, and a [Decoder] cannot read it.
func AppendCompactInt(buf []byte, n int64) []byte {
	const mpUint8, mpUint16, mpUint32 = 0xcc, 0xcd, 0xce
	switch {
	case n >= -32 && n < 128:
		return append(buf, byte(n))
	case n < 0 || n > math.MaxUint32:
		return be.AppendUint64(append(buf, mpInt64), uint64(n))
	case n <= math.MaxUint8:
		return append(buf, mpUint8, byte(n))
	case n <= math.MaxUint16:
		return be.AppendUint16(append(buf, mpUint16), uint16(n))
	}
	return be.AppendUint32(append(buf, mpUint32), uint32(n))
}

// AppendListHeader begins a list of n items in MessagePack's shortest form. It too is only for keyed state.
func AppendListHeader(buf []byte, n int) []byte {
	const mpFixArray = 0x90
	if n < 16 {
		return append(buf, mpFixArray|byte(n))
	}
	return appendSized(buf, mpArray32, n)
}

// AppendAll adds the values to buf, one after another.
func AppendAll(buf []byte, values []value.Value) []byte {
	for _, v := range values {
		switch {
		case v.IsInt64() && v.Int() >= 128:
			buf = be.AppendUint64(append(buf, mpInt64), uint64(v.Int()))
		case v.IsString():
			buf = appendString(buf, v.Text())
		default:
			buf = Append(buf, v)
		}
	}
	return buf
}

func appendString(buf []byte, s string) []byte {
	switch n := len(s); {
	case n < 32:
		buf = append(buf, mpFixStr|byte(n))
	case n < 256:
		buf = append(buf, mpStr8, byte(n))
	default:
		buf = append(buf, mpStr32, byte(n>>24), byte(n>>16), byte(n>>8), byte(n))
	}
	return append(buf, s...)
}

func appendSized(buf []byte, format byte, n int) []byte {
	return be.AppendUint32(append(buf, format), uint32(n))
}

// Decoded strings point into chunks, which are copies of parts of the frame. So most strings cost no allocation of
// their own, and one that is kept pins little memory.
const chunkBytes = 4 << 10

// Decoder reads one frame after another. After an error it returns zeros, so its caller need only check ErrorText
// at the end.
type Decoder struct {
	data []byte
	at   int
	// ErrorText describes the first error in the frame, and is empty if there was none.
	ErrorText string
	// items is how many more values may be allocated. Each takes at least a byte of the frame, so a false length
	// cannot exhaust the memory.
	items int
	// chunk is a copy of the data from chunkAt.
	chunk   string
	chunkAt int
}

// Reset begins a frame.
func (d *Decoder) Reset(frame []byte) { *d = Decoder{data: frame, items: len(frame)} }

// ResetShared begins a frame that never changes, so that short strings can point into it.
func (d *Decoder) ResetShared(frame []byte) {
	*d = Decoder{data: frame, items: len(frame), chunk: unsafe.String(unsafe.SliceData(frame), len(frame))}
}

// Fail records an error, and skips the rest of the frame.
func (d *Decoder) Fail(why string) {
	if d.ErrorText == "" {
		d.ErrorText = why
	}
	d.at = len(d.data)
}

// More reports whether any of the frame is left.
func (d *Decoder) More() bool { return d.at < len(d.data) }

var zeros [8]byte

// Take returns the next n bytes. If there are fewer, it records an error and returns eight zeros.
func (d *Decoder) Take(n int) []byte {
	if uint(n) > uint(len(d.data)-d.at) {
		d.Fail("it ends too early")
		return zeros[:]
	}
	d.at += n
	return d.data[d.at-n : d.at]
}

// Integers are big-endian.

func (d *Decoder) Uint8() byte    { return d.Take(1)[0] }
func (d *Decoder) Uint32() uint32 { return be.Uint32(d.Take(4)) }
func (d *Decoder) Uint64() uint64 { return be.Uint64(d.Take(8)) }

// Reserve returns n if the frame can hold that many more values. Otherwise it records an error and returns 0.
func (d *Decoder) Reserve(n int) int {
	if uint(n) > uint(d.items) {
		d.Fail("it declares more values than it has bytes")
		return 0
	}
	d.items -= n
	return n
}

func (d *Decoder) text(kind value.Kind, n int) value.Value {
	from := d.at
	if raw := d.Take(n); d.ErrorText != "" || n > chunkBytes/4 {
		return value.Text(kind, string(raw))
	}
	if d.at > d.chunkAt+len(d.chunk) {
		d.chunk, d.chunkAt = string(d.data[from:min(from+chunkBytes, len(d.data))]), from
	}
	return value.Text(kind, d.chunk[from-d.chunkAt:][:n])
}

// Values decodes len(into) values. Its loop handles the most common ones itself: Int64s, and short strings within the
// current chunk.
func (d *Decoder) Values(into []value.Value) {
	for i := range into {
		if at := uint(d.at - d.chunkAt); at+1 < uint(len(d.chunk)) {
			format, from, end := d.chunk[at], at+1, uint(math.MaxUint)
			if format&0xe0 == mpFixStr {
				end = from + uint(format&0x1f)
			} else if format == mpStr8 {
				from, end = from+1, from+1+uint(d.chunk[at+1])
			}
			if end <= uint(len(d.chunk)) {
				into[i], d.at = value.String(d.chunk[from:end]), d.chunkAt+int(end)
				continue
			}
		}
		if rest := d.data[d.at:]; len(rest) > 8 && rest[0] == mpInt64 {
			into[i], d.at = value.Int64(int64(be.Uint64(rest[1:]))), d.at+9
			continue
		}
		into[i] = d.value(0)
	}
}

func (d *Decoder) value(depth int) value.Value {
	switch format := d.Uint8(); {
	case format&0xe0 == mpFixStr:
		return d.text(value.KindString, int(format&0x1f))
	case format == mpStr8:
		return d.text(value.KindString, int(d.Uint8()))
	case int8(format) >= -32:
		return value.Int64(int64(int8(format)))
	case format == mpInt64:
		return value.Int64(int64(d.Uint64()))
	default:
		return d.valueSlow(format, depth)
	}
}

func (d *Decoder) valueSlow(format byte, depth int) value.Value {
	switch format {
	case mpNil:
	case mpFalse, mpTrue:
		return value.Bool(format == mpTrue)
	case mpInt32:
		return value.Int32(int32(d.Uint32()))
	case mpFloat32:
		return value.Float32(math.Float32frombits(d.Uint32()))
	case mpFloat64:
		return value.Float64(math.Float64frombits(d.Uint64()))
	case mpStr32:
		return d.text(value.KindString, int(d.Uint32()))
	case mpBin32:
		return d.text(value.KindBytes, int(d.Uint32()))
	case mpExt8:
		return d.extension(int(d.Uint8()))
	case mpExt32:
		return d.extension(int(d.Uint32()))
	case mpArray32:
		return d.collection(value.KindList, int(d.Uint32()), depth)
	case mpMap32:
		return d.collection(value.KindMap, 2*int(d.Uint32()), depth)
	default:
		d.Fail("a value has an unknown format")
	}
	return value.Value{}
}

func (d *Decoder) extension(n int) value.Value {
	switch ext := d.Uint8(); {
	case ext == extBigInt:
		return d.text(value.KindBigInt, n)
	case ext == extDecimal:
		return d.text(value.KindDecimal, n)
	case ext == extTimestamp && n == timestampBytes:
		nanos := d.Uint32()
		return value.UnixTimestamp(int64(d.Uint64()), nanos)
	}
	d.Fail("a value has an unknown extension type")
	return value.Value{}
}

func (d *Decoder) collection(kind value.Kind, n, depth int) value.Value {
	if depth >= value.MaxDepth {
		d.Fail("a value nests too deeply")
		return value.Value{}
	}
	return value.Collection(kind, d.Reserve(n), func(int) value.Value { return d.value(depth + 1) })
}

// Decode returns the one value that data holds.
func Decode(data []byte) (value.Value, error) {
	var d Decoder
	d.Reset(data)
	v := d.value(0)
	if d.More() {
		d.Fail("more follows it")
	}
	if d.ErrorText != "" {
		return value.Value{}, errors.New("a value is damaged: " + d.ErrorText)
	}
	return v, nil
}
