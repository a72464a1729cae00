package hbase

import (
	"encoding/binary"
	"math"
	"math/big"
	"time"

	"github.com/gale/gale/connector"
	"github.com/gale/gale/topology"
)

var allKinds = []string{"string", "binary", "boolean", "int", "bigint", "float", "double", "decimal", "timestamp"}

func toBytes(v topology.Value) ([]byte, error) {
	switch v.Kind() {
	case topology.KindBool:
		if v.Bool() {
			return []byte{0xff}, nil
		}
		return []byte{0}, nil
	case topology.KindInt32:
		return binary.BigEndian.AppendUint32(nil, uint32(v.Int64())), nil
	case topology.KindInt64:
		return binary.BigEndian.AppendUint64(nil, uint64(v.Int64())), nil
	case topology.KindFloat32:
		return binary.BigEndian.AppendUint32(nil, math.Float32bits(float32(v.Float64()))), nil
	case topology.KindFloat64:
		return binary.BigEndian.AppendUint64(nil, math.Float64bits(v.Float64())), nil
	case topology.KindDecimal:
		unscaled, scale := v.Decimal()
		return append(binary.BigEndian.AppendUint32(nil, uint32(scale)), twosComplement(unscaled)...), nil
	case topology.KindTimestamp:
		// Bytes.toBytes has no form for an Instant. Bytes.toLong reads the milliseconds, and ignores the nanoseconds
		// after them.
		cell := binary.BigEndian.AppendUint64(nil, uint64(v.Time().UnixMilli()))
		if nanos := v.Time().Nanosecond() % int(time.Millisecond); nanos != 0 {
			cell = binary.BigEndian.AppendUint32(cell, uint32(nanos))
		}
		return cell, nil
	default:
		return connector.Payload(v)
	}
}

func fromBytes(b []byte, kind string) (_ topology.Value, fits bool) {
	switch {
	case kind == "string":
		return topology.String(string(b)), true
	case kind == "binary":
		return topology.Bytes(b), true
	case kind == "boolean" && len(b) == 1:
		return topology.Bool(b[0] != 0), true
	case kind == "int" && len(b) == 4:
		return topology.Int32(int32(binary.BigEndian.Uint32(b))), true
	case kind == "bigint" && len(b) == 8:
		return topology.Int64(int64(binary.BigEndian.Uint64(b))), true
	case kind == "float" && len(b) == 4:
		return topology.Float32(math.Float32frombits(binary.BigEndian.Uint32(b))), true
	case kind == "double" && len(b) == 8:
		return topology.Float64(math.Float64frombits(binary.BigEndian.Uint64(b))), true
	case kind == "decimal" && len(b) > 4:
		return decimalFrom(int32(binary.BigEndian.Uint32(b)), b[4:])
	case kind == "timestamp" && len(b) == 8:
		return topology.Timestamp(time.UnixMilli(int64(binary.BigEndian.Uint64(b)))), true
	case kind == "timestamp" && len(b) == 12:
		millis := int64(binary.BigEndian.Uint64(b))
		nanos := time.Duration(binary.BigEndian.Uint32(b[8:]))
		return topology.Timestamp(time.UnixMilli(millis).Add(nanos)), nanos < time.Millisecond
	}
	return topology.Value{}, false
}

// twosComplement is Java's BigInteger.toByteArray.
func twosComplement(n *big.Int) []byte {
	if n.Sign() >= 0 {
		return n.FillBytes(make([]byte, n.BitLen()/8+1))
	}
	b := twosComplement(new(big.Int).Not(n))
	for i := range b {
		b[i] = ^b[i]
	}
	return b
}

// maxDigits limits a stored decimal, because its scale is expanded into digits. It is also the limit of
// [topology.ParseDecimal].
const maxDigits = 10_000

func decimalFrom(scale int32, digits []byte) (_ topology.Value, fits bool) {
	if scale > maxDigits || scale < -maxDigits || len(digits) > maxDigits/2 {
		return topology.Value{}, false
	}
	unscaled := new(big.Int).SetBytes(digits)
	if digits[0] >= 0x80 {
		unscaled.Sub(unscaled, new(big.Int).Lsh(big.NewInt(1), uint(8*len(digits))))
	}
	return topology.Decimal(unscaled, int(scale)), true
}

// wholeNumber converts an integer, or a decimal without a fraction such as 12.00, to an int64.
func wholeNumber(v topology.Value) (_ int64, isWhole bool) {
	switch v.Kind() {
	case topology.KindInt32, topology.KindInt64:
		return v.Int64(), true
	case topology.KindDecimal, topology.KindBigInt:
		exact, _ := new(big.Rat).SetString(v.String())
		return exact.Num().Int64(), exact.IsInt() && exact.Num().IsInt64()
	}
	return 0, false
}
