package connector

import (
	"encoding/base64"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/gale/gale/internal/engine/shellwire"
	"github.com/gale/gale/internal/engine/value"
	"github.com/gale/gale/topology"
)

// Payload converts a value to bytes, for a store that has no types. Strings and bytes are returned as they are, a
// timestamp or a decimal as its text, null as nil, and any other value as JSON. The result may share memory with the
// value, so the caller must not modify it.
func Payload(v topology.Value) ([]byte, error) {
	switch v.Kind() {
	case topology.KindNull:
		return nil, nil
	case topology.KindString, topology.KindBytes, topology.KindDecimal:
		return value.Value(v).View(), nil
	case topology.KindTimestamp:
		return []byte(v.String()), nil
	default:
		return AppendJSON(nil, v)
	}
}

// AppendJSON appends v to b as JSON. It writes bytes in Base64, a timestamp in RFC 3339 format, and a decimal as a
// number with all its digits. It fails for values that JSON cannot represent exactly: NaN, an infinity, or a string
// that is not valid UTF-8.
func AppendJSON(b []byte, v topology.Value) (_ []byte, err error) {
	switch raw := value.Value(v); v.Kind() {
	case topology.KindString:
		if !utf8.ValidString(raw.Text()) {
			return b, fmt.Errorf("the string %.60q is no UTF-8, which JSON needs; convert it, or emit it as bytes, as a spout does with binary: true", raw.Text())
		}
	case topology.KindBytes:
		return append(base64.StdEncoding.AppendEncode(append(b, '"'), raw.View()), '"'), nil
	case topology.KindDecimal:
		return append(b, raw.Text()...), nil
	case topology.KindList:
		return appendList(b, raw.Items())
	case topology.KindMap:
		return appendObject(b, raw.Items())
	}
	return shellwire.AppendValue(b, value.Value(v))
}

func appendList(b []byte, items []value.Value) (_ []byte, err error) {
	b = append(b, '[')
	for i := 0; i < len(items) && err == nil; i++ {
		if i > 0 {
			b = append(b, ',')
		}
		b, err = AppendJSON(b, topology.Value(items[i]))
	}
	return append(b, ']'), err
}

func appendObject(b []byte, keysAndValues []value.Value) (_ []byte, err error) {
	b = append(b, '{')
	for i := 0; i < len(keysAndValues) && err == nil; i += 2 {
		if i > 0 {
			b = append(b, ',')
		}
		b, err = appendKey(b, topology.Value(keysAndValues[i]))
		if err == nil {
			b, err = AppendJSON(append(b, ':'), topology.Value(keysAndValues[i+1]))
		}
	}
	return append(b, '}'), err
}

// appendKey appends a map's key. JSON allows only strings as keys, so the JSON of any other value is quoted.
func appendKey(b []byte, key topology.Value) ([]byte, error) {
	start := len(b)
	b, err := AppendJSON(b, key)
	if err != nil || b[start] == '"' {
		return b, err
	}
	return AppendJSON(b[:start], topology.String(string(b[start:])))
}

// DecimalOf converts an integer, a float or a text such as "12.50" to a decimal, and returns a decimal unchanged. A
// float gives its shortest representation, so 0.1 becomes 0.1. Any other kind of value is an error.
func DecimalOf(v topology.Value) (topology.Value, error) {
	switch v.Kind() {
	case topology.KindDecimal:
		return v, nil
	case topology.KindInt32, topology.KindInt64, topology.KindBigInt, topology.KindFloat32, topology.KindFloat64, topology.KindString:
		return topology.ParseDecimal(strings.TrimSpace(v.String()))
	}
	return v, fmt.Errorf("the %v %.100q is no decimal number", v.Kind(), v)
}
