package shellwire

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"strconv"
	"unicode/utf8"

	"github.com/gale/gale/internal/engine/value"
)

// MessagePack encodes the same maps and arrays as [JSON], one after another with no terminator.
type MessagePack struct {
	// Pyleus selects the dialect of the pyleus library's serializer. That predates the formats for bytes and short
	// strings, and hands a spout's integer ids back as text.
	Pyleus bool
}

// MessagePack's formats. Within a family, each next format has twice as many bytes for its size or number.
const (
	mpFixMap   = 0x80
	mpFixArray = 0x90
	mpFixStr   = 0xa0
	mpNil      = 0xc0
	mpFalse    = 0xc2
	mpTrue     = 0xc3
	mpBin8     = 0xc4
	mpBin32    = 0xc6
	mpFloat32  = 0xca
	mpFloat64  = 0xcb
	mpUint8    = 0xcc
	mpUint64   = 0xcf
	mpInt8     = 0xd0
	mpInt64    = 0xd3
	mpStr8     = 0xd9
	mpStr32    = 0xdb
	mpArray16  = 0xdc
	mpArray32  = 0xdd
	mpMap16    = 0xde
	mpMap32    = 0xdf
)

var bigEndian = binary.BigEndian

// Append implements [Codec].
func (p MessagePack) Append(b []byte, v value.Value) (_ []byte, err error) {
	switch v.Kind() {
	case value.KindString:
		// A child's decoder would raise an error on a string that is no UTF-8.
		if !utf8.ValidString(v.Text()) {
			return p.Append(b, value.Text(value.KindBytes, v.Text()))
		}
		return packString(b, v.Text()), nil
	case value.KindTimestamp, value.KindDecimal:
		return packString(b, textOf(v)), nil
	case value.KindInt32, value.KindInt64:
		return packInt(b, v.Int()), nil
	case value.KindBigInt:
		if n, err := strconv.ParseInt(v.Text(), 10, 64); err == nil {
			return packInt(b, n), nil
		}
		n, err := strconv.ParseUint(v.Text(), 10, 64)
		if err != nil {
			return b, fmt.Errorf("MessagePack has no integer of over 64 bits, such as %.40s: emit a string in its place", v.Text())
		}
		return bigEndian.AppendUint64(append(b, mpUint64), n), nil
	case value.KindFloat32:
		return bigEndian.AppendUint32(append(b, mpFloat32), math.Float32bits(float32(v.Float()))), nil
	case value.KindFloat64:
		return bigEndian.AppendUint64(append(b, mpFloat64), math.Float64bits(v.Float())), nil
	case value.KindBool:
		return append(b, mpFalse+byte(v.Int())), nil
	case value.KindBytes:
		format := byte(mpBin32)
		if p.Pyleus {
			format = mpStr32
		}
		return append(bigEndian.AppendUint32(append(b, format), uint32(len(v.Text()))), v.Text()...), nil
	case value.KindList:
		return p.appendAll(packSize(b, mpFixArray, 16, mpArray32, len(v.Items())), v.Items())
	case value.KindMap:
		return p.appendAll(packSize(b, mpFixMap, 16, mpMap32, len(v.Items())/2), v.Items())
	default:
		return append(b, mpNil), nil
	}
}

func (p MessagePack) appendAll(b []byte, values []value.Value) (_ []byte, err error) {
	for i := 0; i < len(values) && err == nil; i++ {
		b, err = p.Append(b, values[i])
	}
	return b, err
}

func packSize(b []byte, short byte, shortLimit int, long byte, n int) []byte {
	if n < shortLimit {
		return append(b, short|byte(n))
	}
	return bigEndian.AppendUint32(append(b, long), uint32(n))
}

func packString(b []byte, s string) []byte {
	return append(packSize(b, mpFixStr, 32, mpStr32, len(s)), s...)
}

func packInt(b []byte, n int64) []byte {
	if n >= -32 && n < 128 {
		return append(b, byte(n))
	}
	return bigEndian.AppendUint64(append(b, mpInt64), uint64(n))
}

// AppendInput implements [Codec].
func (p MessagePack) AppendInput(b []byte, in Input) ([]byte, error) {
	b = packString(packString(append(b, mpFixMap|5), "id"), strconv.FormatInt(in.ID, 10))
	b = packString(b, "comp")
	if in.Component == "" {
		b = append(b, mpNil)
	} else {
		b = packString(b, in.Component)
	}
	b = packString(packString(b, "stream"), in.Stream)
	b = packInt(packString(b, "task"), int64(in.Task))
	return p.appendAll(packSize(packString(b, "tuple"), mpFixArray, 16, mpArray32, len(in.Values)), in.Values)
}

// AppendCommand implements [Codec].
func (MessagePack) AppendCommand(b []byte, command, id string) []byte {
	b = packString(packString(packString(append(b, mpFixMap|2), "command"), command), "id")
	if id == "" {
		return packString(b, "")
	}
	return append(b, id...)
}

// AppendTaskIDs implements [Codec].
func (MessagePack) AppendTaskIDs(b []byte, tasks []int) []byte {
	b = packSize(b, mpFixArray, 16, mpArray32, len(tasks))
	for _, task := range tasks {
		b = packInt(b, int64(task))
	}
	return b
}

// Show implements [Codec].
func (p MessagePack) Show(message []byte) string {
	return textOf(p.newUnpacker(bytes.NewReader(message), len(message), nil).value(0))
}
