package transport

import (
	"encoding/binary"
	"math"

	"github.com/gale/gale/internal/value"
)

// Values are MessagePack, with one format for each kind so that the kind
// survives. The libraries box what they decode, and allocate declared lengths unchecked.
const (
	mpFixStr  = 0xa0
	mpNil     = 0xc0
	mpFalse   = 0xc2
	mpTrue    = 0xc3
	mpBin32   = 0xc6
	mpExt32   = 0xc9
	mpFloat32 = 0xca
	mpFloat64 = 0xcb
	mpInt32   = 0xd2
	mpInt64   = 0xd3
	mpStr8    = 0xd9
	mpStr32   = 0xdb
	mpArray32 = 0xdd
	mpMap32   = 0xdf

	// extBigInt holds decimal digits.
	extBigInt = 1
)

var be = binary.BigEndian

func appendValue(buf []byte, v value.Value) []byte {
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
	case value.KindList:
		return appendValues(appendSized(buf, mpArray32, len(v.Items())), v.Items())
	case value.KindMap:
		return appendValues(appendSized(buf, mpMap32, len(v.Items())/2), v.Items())
	default:
		return append(buf, mpNil)
	}
}

func appendValues(buf []byte, values []value.Value) []byte {
	for _, v := range values {
		if v.IsString() {
			buf = appendString(buf, v.Text())
		} else {
			buf = appendValue(buf, v)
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

// Decoded strings point into chunks, which are copies of parts of the frame.
// So most cost no allocation and no copy of their own, and a kept one pins little.
const chunkBytes = 4 << 10

// decoder reads one frame after another. After a fault it returns zeros.
type decoder struct {
	data  []byte
	at    int
	fault string
	// items is how many more values may be allocated: each takes a byte of the frame.
	items int
	// chunk is a copy of the data from chunkAt.
	chunk   string
	chunkAt int
}

func (d *decoder) reset(frame []byte) { *d = decoder{data: frame, items: len(frame)} }

func (d *decoder) fail(why string) {
	if d.fault == "" {
		d.fault = why
	}
	d.at = len(d.data)
}

func (d *decoder) more() bool { return d.at < len(d.data) }

var zeros [8]byte

// take returns the next n bytes, or after a fault at most eight zeros.
func (d *decoder) take(n int) []byte {
	if uint(n) > uint(len(d.data)-d.at) {
		d.fail("it ends too early")
		return zeros[:]
	}
	d.at += n
	return d.data[d.at-n : d.at]
}

func (d *decoder) uint8() byte    { return d.take(1)[0] }
func (d *decoder) uint32() uint32 { return be.Uint32(d.take(4)) }
func (d *decoder) uint64() uint64 { return be.Uint64(d.take(8)) }

// claim returns n, if the frame can hold that many more values.
func (d *decoder) claim(n int) int {
	if uint(n) > uint(d.items) {
		d.fail("it declares more values than it has bytes")
		return 0
	}
	d.items -= n
	return n
}

func (d *decoder) text(kind value.Kind, n int) value.Value {
	from := d.at
	if raw := d.take(n); d.fault != "" || n > chunkBytes/4 {
		return value.Text(kind, string(raw))
	}
	if d.at > d.chunkAt+len(d.chunk) {
		d.chunk, d.chunkAt = string(d.data[from:min(from+chunkBytes, len(d.data))]), from
	}
	return value.Text(kind, d.chunk[from-d.chunkAt:][:n])
}

// values fills into. A short string within the current chunk needs no call.
func (d *decoder) values(into []value.Value) {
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
		into[i] = d.value(0)
	}
}

func (d *decoder) value(depth int) value.Value {
	switch format := d.uint8(); {
	case format&0xe0 == mpFixStr:
		return d.text(value.KindString, int(format&0x1f))
	case format == mpStr8:
		return d.text(value.KindString, int(d.uint8()))
	case int8(format) >= -32:
		return value.Int64(int64(int8(format)))
	case format == mpInt64:
		return value.Int64(int64(d.uint64()))
	default:
		return d.rarerValue(format, depth)
	}
}

func (d *decoder) rarerValue(format byte, depth int) value.Value {
	switch format {
	case mpNil:
	case mpFalse, mpTrue:
		return value.Bool(format == mpTrue)
	case mpInt32:
		return value.Int32(int32(d.uint32()))
	case mpFloat32:
		return value.Float32(math.Float32frombits(d.uint32()))
	case mpFloat64:
		return value.Float64(math.Float64frombits(d.uint64()))
	case mpStr32:
		return d.text(value.KindString, int(d.uint32()))
	case mpBin32:
		return d.text(value.KindBytes, int(d.uint32()))
	case mpExt32:
		if n := d.uint32(); d.uint8() == extBigInt {
			return d.text(value.KindBigInt, int(n))
		}
		d.fail("a value has an unknown extension type")
	case mpArray32:
		return d.collection(value.KindList, int(d.uint32()), depth)
	case mpMap32:
		return d.collection(value.KindMap, 2*int(d.uint32()), depth)
	default:
		d.fail("a value has an unknown format")
	}
	return value.Value{}
}

func (d *decoder) collection(kind value.Kind, n, depth int) value.Value {
	if depth >= value.MaxDepth {
		d.fail("a value nests too deeply")
		return value.Value{}
	}
	return value.Collection(kind, d.claim(n), func(int) value.Value { return d.value(depth + 1) })
}
