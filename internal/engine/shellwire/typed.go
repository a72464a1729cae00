package shellwire

import (
	"encoding/base64"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gale/gale/internal/engine/value"
)

// Typed JSON carries every kind of value. A kind that JSON lacks is an object whose only key is one of these tags.
const (
	tagBytes     = "$bytes"
	tagTimestamp = "$timestamp"
	tagDecimal   = "$decimal"
	// tagMap has a map's keys and values in turn, if its keys are not all strings or it would look like a tag.
	tagMap = "$map"
)

// A child's library need not have times outside the years 1 to 9999, so those go to it as text.
var (
	firstTimestamp  = time.Date(1, 1, 1, 0, 0, 0, 0, time.UTC)
	endOfTimestamps = time.Date(10000, 1, 1, 0, 0, 0, 0, time.UTC)
)

// AppendTyped appends v as typed JSON. Timestamps are cut to microseconds, and numbers lose their width.
func AppendTyped(b []byte, v value.Value) []byte {
	switch v.Kind() {
	case value.KindString:
		return appendString(b, v.Text())
	case value.KindBytes:
		b = base64.StdEncoding.AppendEncode(append(appendTag(b, tagBytes), '"'), v.View())
		return append(b, `"}`...)
	case value.KindDecimal:
		return append(appendString(appendTag(b, tagDecimal), v.Text()), '}')
	case value.KindTimestamp:
		if t := v.Time(); !t.Before(firstTimestamp) && t.Before(endOfTimestamps) {
			return append(strconv.AppendInt(appendTag(b, tagTimestamp), t.UnixMicro(), 10), '}')
		}
	case value.KindList:
		return AppendTypedList(b, v.Items())
	case value.KindMap:
		return appendTypedMap(b, v.Items())
	case value.KindFloat32, value.KindFloat64:
		switch f := v.Float(); {
		case math.IsNaN(f):
			return append(b, "NaN"...)
		case math.IsInf(f, 1):
			return append(b, "Infinity"...)
		case math.IsInf(f, -1):
			return append(b, "-Infinity"...)
		}
	default:
	}
	b, _ = AppendValue(b, v) // The values that it refuses are handled above.
	return b
}

// AppendTypedList appends a list of the items as typed JSON.
func AppendTypedList(b []byte, items []value.Value) []byte {
	b = append(b, '[')
	for i, item := range items {
		b = AppendTyped(comma(b, i), item)
	}
	return append(b, ']')
}

func appendTag(b []byte, tag string) []byte {
	return append(append(append(b, `{"`...), tag...), `":`...)
}

func appendTypedMap(b []byte, items []value.Value) []byte {
	plain := !isTagged(items)
	for pair := range slices.Chunk(items, 2) {
		plain = plain && pair[0].IsString()
	}
	if !plain {
		return append(AppendTypedList(appendTag(b, tagMap), items), '}')
	}
	b = append(b, '{')
	for i := 0; i < len(items); i += 2 {
		b = AppendTyped(append(appendString(comma(b, i), items[i].Text()), ':'), items[i+1])
	}
	return append(b, '}')
}

// isTagged reports whether a map with these keys and values has the form of a tag.
func isTagged(items []value.Value) bool {
	return len(items) == 2 && items[0].IsString() && strings.HasPrefix(items[0].Text(), "$")
}

// untag returns the value that a tag and its content stand for.
func (d *decoder) untag(tag string, content value.Value) value.Value {
	switch kind := content.Kind(); {
	case tag == tagBytes && kind == value.KindString:
		if data, err := base64.StdEncoding.DecodeString(content.Text()); err == nil {
			return value.Text(value.KindBytes, string(data))
		}
	case tag == tagDecimal && kind == value.KindString:
		if number, err := value.ParseDecimal(content.Text()); err == nil {
			return number
		}
	case tag == tagTimestamp && (kind == value.KindInt64 || kind == value.KindInt32):
		if t := time.UnixMicro(content.Int()); !t.Before(firstTimestamp) && t.Before(endOfTimestamps) {
			return value.Timestamp(t)
		}
	case tag == tagMap && kind == value.KindList && len(content.Items())%2 == 0:
		return Map(content.Items()...)
	}
	d.fail("a valid $bytes, $decimal, $timestamp or $map")
	return value.Value{}
}
