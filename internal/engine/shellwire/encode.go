package shellwire

import (
	"bytes"
	"fmt"
	"math"
	"strconv"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/gale/gale/internal/engine/value"
)

const terminator = "\nend\n"

// JSON is Storm's own encoding.
type JSON struct{}

// Append implements [Codec].
func (JSON) Append(b []byte, message value.Value) ([]byte, error) {
	b, err := AppendValue(b, message)
	return append(b, terminator...), err
}

// AppendInput implements [Codec].
func (JSON) AppendInput(b []byte, in Input) (_ []byte, err error) {
	b = strconv.AppendInt(append(b, `{"id":"`...), in.ID, 10)
	b = append(b, `","comp":`...)
	if in.Component == "" {
		b = append(b, "null"...)
	} else {
		b = appendString(b, in.Component)
	}
	b = appendString(append(b, `,"stream":`...), in.Stream)
	b = strconv.AppendInt(append(b, `,"task":`...), int64(in.Task), 10)
	b = append(b, `,"tuple":[`...)
	for i, v := range in.Values {
		b, err = AppendValue(comma(b, i), v)
		if err != nil {
			return b, err
		}
	}
	return append(b, "]}"+terminator...), nil
}

// AppendCommand implements [Codec].
func (JSON) AppendCommand(b []byte, command, id string) []byte {
	if id == "" {
		id = `""`
	}
	b = appendString(append(b, `{"command":`...), command)
	b = append(append(b, `,"id":`...), id...)
	return append(b, "}"+terminator...)
}

// AppendTaskIDs implements [Codec].
func (JSON) AppendTaskIDs(b []byte, tasks []int) []byte {
	b = append(b, '[')
	for i, task := range tasks {
		b = strconv.AppendInt(comma(b, i), int64(task), 10)
	}
	return append(b, "]"+terminator...)
}

// textOf returns the content of a string, the text of a timestamp or a decimal, and any other value as JSON.
// A decimal goes to a child as text, since its parser would round a number to a float.
func textOf(v value.Value) string {
	switch v.Kind() {
	case value.KindString, value.KindDecimal:
		return v.Text()
	case value.KindTimestamp:
		return v.TimeText()
	}
	text, _ := AppendValue(nil, v) // The text is for a name or a log, where a part of it will do.
	return string(text)
}

func comma(b []byte, item int) []byte {
	if item > 0 {
		return append(b, ',')
	}
	return b
}

// AppendValue appends v as JSON.
func AppendValue(b []byte, v value.Value) (_ []byte, err error) {
	switch v.Kind() {
	case value.KindString:
		return appendString(b, v.Text()), nil
	case value.KindInt32, value.KindInt64:
		return strconv.AppendInt(b, v.Int(), 10), nil
	case value.KindBigInt:
		return append(b, v.Text()...), nil
	case value.KindTimestamp, value.KindDecimal:
		return appendString(b, textOf(v)), nil
	case value.KindFloat32:
		return appendFloat(b, v.Float(), 32)
	case value.KindFloat64:
		return appendFloat(b, v.Float(), 64)
	case value.KindBool:
		return strconv.AppendBool(b, v.Int() != 0), nil
	case value.KindBytes:
		b = append(b, '[')
		for i, c := range []byte(v.Text()) {
			b = strconv.AppendInt(comma(b, i), int64(c), 10)
		}
		return append(b, ']'), nil
	case value.KindList:
		b = append(b, '[')
		for i, item := range v.Items() {
			b, err = AppendValue(comma(b, i), item)
			if err != nil {
				return b, err
			}
		}
		return append(b, ']'), nil
	case value.KindMap:
		b = append(b, '{')
		for i, items := 0, v.Items(); i < len(items); i += 2 {
			b = append(appendString(comma(b, i), textOf(items[i])), ':')
			b, err = AppendValue(b, items[i+1])
			if err != nil {
				return b, err
			}
		}
		return append(b, '}'), nil
	default:
		return append(b, "null"...), nil
	}
}

func appendFloat(b []byte, f float64, bits int) ([]byte, error) {
	// Most JSON parsers, pystorm's too, would raise an error, and the child would end.
	if math.IsNaN(f) || math.IsInf(f, 0) {
		return b, fmt.Errorf("JSON has no number %v: emit null or a string in its place", f)
	}
	start := len(b)
	b = value.AppendFloat(b, f, bits)
	if !bytes.ContainsAny(b[start:], ".e") {
		b = append(b, ".0"...)
	}
	return b, nil
}

// A byte that is no UTF-8 travels as the lone surrogate byteEscape plus that byte. This is Python's
// "surrogateescape", and the JSON libraries of Python, JavaScript and Java pass it through.
const byteEscape = 0xdc00

// appendString writes ASCII only, so the child's locale cannot matter.
func appendString(b []byte, s string) []byte {
	b = append(b, '"')
	for s != "" {
		plain := plainPrefix(s)
		b, s = append(b, s[:plain]...), s[plain:]
		if s == "" {
			break
		}
		r, size := utf8.DecodeRuneInString(s)
		if r == utf8.RuneError && size == 1 {
			r = byteEscape + rune(s[0])
		}
		s = s[size:]
		switch {
		case r == '"' || r == '\\':
			b = append(b, '\\', byte(r))
		case r == '\n':
			b = append(b, '\\', 'n')
		case r > 0xFFFF:
			high, low := utf16.EncodeRune(r)
			b = appendUnit(appendUnit(b, high), low)
		default:
			b = appendUnit(b, r)
		}
	}
	return append(b, '"')
}

// isPlain has the bytes that stand for themselves in a JSON string, in any encoding.
var isPlain = func() (plain [256]bool) {
	for c := ' '; c < utf8.RuneSelf; c++ {
		plain[c] = c != '"' && c != '\\'
	}
	return plain
}()

// plainPrefix returns the number of such bytes at the start of text.
func plainPrefix[T string | []byte](text T) (n int) {
	for n < len(text) && isPlain[text[n]] {
		n++
	}
	return n
}

func appendUnit(b []byte, r rune) []byte {
	const hex = "0123456789abcdef"
	return append(b, '\\', 'u', hex[r>>12], hex[r>>8&15], hex[r>>4&15], hex[r&15])
}

// Show implements [Codec].
func (JSON) Show(message []byte) string { return string(bytes.TrimSuffix(message, []byte(terminator))) }
