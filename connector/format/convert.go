package format

import (
	"fmt"
	"math"
	"math/big"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/gale/gale/connector"
	"github.com/gale/gale/topology"
)

// A converter converts a value to a field's type, or fails if that would change its meaning. Null stays null.
type converter func(topology.Value) (topology.Value, error)

func (f Field) converter(times *times) (converter, error) {
	switch f.Type {
	case "":
		return func(v topology.Value) (topology.Value, error) { return v, nil }, nil
	case "string":
		return converterOf(textOrJSONOf, topology.String), nil
	case "boolean":
		return converterOf(boolOf, topology.Bool), nil
	case "int":
		return converterOf(func(v topology.Value) (int64, error) { return intOf(v, 32) }, topology.Int64), nil
	case "bigint":
		return converterOf(func(v topology.Value) (int64, error) { return intOf(v, 64) }, topology.Int64), nil
	case "double":
		return converterOf(func(v topology.Value) (float64, error) { return floatOf(v, 64) }, topology.Float64), nil
	case "decimal":
		return converterOf(connector.DecimalOf, func(v topology.Value) topology.Value { return v }), nil
	case "timestamp":
		return converterOf(times.timeOf, topology.Timestamp), nil
	case "binary":
		return converterOf(bytesOf, topology.Bytes), nil
	}
	return nil, fmt.Errorf("the type of the field %q must be string, boolean, int, bigint, double, decimal, timestamp or binary, not %q", f.Name, f.Type)
}

func converterOf[T any](from func(topology.Value) (T, error), to func(T) topology.Value) converter {
	return func(v topology.Value) (topology.Value, error) {
		if v.IsNull() {
			return v, nil
		}
		converted, err := from(v)
		if err != nil {
			return topology.Value{}, err
		}
		return to(converted), nil
	}
}

func mismatch(v topology.Value, want string) error {
	if v.IsNull() {
		return fmt.Errorf("null is no %s", want)
	}
	return fmt.Errorf("the %v %.100q is no %s", v.Kind(), v, want)
}

// textOf converts any scalar to its text, which must be valid UTF-8.
func textOf(v topology.Value) (string, error) {
	var text string
	switch v.Kind() {
	case topology.KindNull, topology.KindList, topology.KindMap:
		return "", mismatch(v, "string")
	case topology.KindBytes:
		text = string(v.Bytes())
	default:
		text = v.String()
	}
	if !utf8.ValidString(text) {
		return "", mismatch(v, "text in UTF-8; declare it as binary")
	}
	return text, nil
}

func textOrJSONOf(v topology.Value) (string, error) {
	if v.Kind() != topology.KindList && v.Kind() != topology.KindMap {
		return textOf(v)
	}
	text, err := connector.AppendJSON(nil, v)
	return string(text), err
}

// bytesOf returns the content of a string or bytes value. The caller must not modify it.
func bytesOf(v topology.Value) ([]byte, error) {
	if v.Kind() != topology.KindBytes && v.Kind() != topology.KindString {
		return nil, mismatch(v, "string of bytes")
	}
	return connector.Payload(v)
}

func boolOf(v topology.Value) (bool, error) {
	switch v.Kind() {
	case topology.KindBool:
		return v.Bool(), nil
	case topology.KindString, topology.KindInt32, topology.KindInt64:
		switch strings.ToLower(v.String()) {
		case "true", "1":
			return true, nil
		case "false", "0":
			return false, nil
		}
	}
	return false, mismatch(v, "boolean")
}

// intOf converts a whole number of any kind, or its text, to an integer of the given size.
func intOf(v topology.Value, bits int) (int64, error) {
	if v.Kind() == topology.KindInt32 || v.Kind() == topology.KindInt64 {
		if n := v.Int64(); bits == 64 || n == int64(int32(n)) {
			return n, nil
		}
	}
	n, err := strconv.ParseInt(wholeDigits(v), 10, bits)
	if err != nil {
		return 0, mismatch(v, fmt.Sprintf("integer of %d bits", bits))
	}
	return n, nil
}

func uintOf(v topology.Value, bits int) (uint64, error) {
	n, err := strconv.ParseUint(wholeDigits(v), 10, bits)
	if err != nil {
		return 0, mismatch(v, fmt.Sprintf("unsigned integer of %d bits", bits))
	}
	return n, nil
}

// wholeDigits returns the digits of a whole number, or "" if v is not one.
func wholeDigits(v topology.Value) string {
	switch v.Kind() {
	case topology.KindInt32, topology.KindInt64, topology.KindBigInt:
		return v.String()
	case topology.KindFloat32, topology.KindFloat64:
		// The shortest text of a large float ends in zeros that its exact value does not have.
		if f := v.Float64(); f == math.Trunc(f) && f != 0 {
			return strconv.FormatFloat(f, 'f', 0, 64)
		}
	}
	decimal, err := connector.DecimalOf(v)
	whole, fraction, _ := strings.Cut(decimal.String(), ".")
	if err != nil || strings.Trim(fraction, "0") != "" {
		return ""
	}
	return whole
}

// floatOf converts a number to a float of the given size. It fails unless the float prints as the same digits again.
func floatOf(v topology.Value, bits int) (float64, error) {
	switch v.Kind() {
	case topology.KindFloat32:
		return v.Float64(), nil
	case topology.KindFloat64:
		if f := v.Float64(); bits == 64 || float64(float32(f)) == f || math.IsNaN(f) {
			return f, nil
		}
	case topology.KindString, topology.KindInt32, topology.KindInt64, topology.KindBigInt, topology.KindDecimal:
	default:
		return 0, mismatch(v, "number")
	}
	f, exact := parseFloat(strings.TrimSpace(v.String()), bits)
	if !exact {
		return 0, mismatch(v, fmt.Sprintf("number that a float of %d bits holds; round it, or use a wider type such as decimal", bits))
	}
	return f, nil
}

// parseFloat parses a float. exact reports whether printing it with as many digits as the text has gives the same
// digits.
func parseFloat(text string, bits int) (f float64, exact bool) {
	f, err := strconv.ParseFloat(text, bits)
	// Any 15 digits survive in a double of normal size.
	const safeDigits, smallestNormal = 15, 0x1p-1022
	switch {
	case err != nil || strings.ContainsAny(text, "xX_"):
		return 0, false
	case math.IsNaN(f) || math.IsInf(f, 0), bits == 64 && len(text) <= safeDigits && math.Abs(f) >= smallestNormal:
		return f, true
	}
	digits := significantDigits(text)
	if digits == significantDigits(strconv.FormatFloat(f, 'e', -1, bits)) {
		return f, true
	}
	return f, digits == significantDigits(strconv.FormatFloat(f, 'e', len(digits)-1, bits))
}

func significantDigits(number string) string {
	if exponent := strings.IndexAny(number, "eE"); exponent >= 0 {
		number = number[:exponent]
	}
	return strings.Trim(strings.Replace(number, ".", "", 1), "+-0")
}

// maxDigits bounds big numbers, which take quadratic time to convert.
const maxDigits = 10_000

// decimalFrom reads a decimal's unscaled value in big-endian two's complement, as Java's BigInteger writes it.
func decimalFrom(b []byte, scale int64) (topology.Value, error) {
	const bitsPerThousandDigits = 3322
	if len(b)*8 > maxDigits/1000*bitsPerThousandDigits || scale > maxDigits || scale < -maxDigits {
		return topology.Value{}, fmt.Errorf("a decimal has at most %d digits", maxDigits)
	}
	n := new(big.Int).SetBytes(b)
	if len(b) > 0 && b[0] >= 0x80 {
		n.Sub(n, new(big.Int).Lsh(big.NewInt(1), uint(8*len(b))))
	}
	return topology.Decimal(n, int(scale)), nil
}

// twosComplement encodes n in as few bytes as possible, but in at least size bytes.
func twosComplement(n *big.Int, size int) []byte {
	if n.Sign() >= 0 {
		return n.FillBytes(make([]byte, max(size, n.BitLen()/8+1)))
	}
	b := twosComplement(new(big.Int).Not(n), size)
	for i := range b {
		b[i] = ^b[i]
	}
	return b
}

func digitCount(n *big.Int) int { return len(strings.TrimPrefix(n.String(), "-")) }
