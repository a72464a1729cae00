package shellwire

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/gale/gale/internal/engine/value"
)

// maxDepth is far above the depth that a tuple may have. So a tuple that is too deep fails its emit, and does not
// end the child.
const maxDepth = 100 * value.MaxDepth

// decoder parses JSON as children write it: with NaN, Infinity and integers of any size. After the first error it
// skips to the end of the text.
type decoder struct {
	text    []byte
	pos     int
	err     error
	scratch []byte
	// items is a stack with the items of the collections that are being read.
	items []value.Value
	// typed says that the text is typed JSON, and wide that all of its integers that fit are of the kind Int64.
	typed, wide bool
}

func (d *decoder) fail(want string) {
	if d.err == nil {
		d.err = fmt.Errorf("want %s at byte %d", want, d.pos)
	}
	d.pos = len(d.text)
}

// peek skips white space and returns the next byte, or 0 at the end.
func (d *decoder) peek() byte {
	for ; d.pos < len(d.text); d.pos++ {
		if c := d.text[d.pos]; c != ' ' && c != '\n' && c != '\r' && c != '\t' {
			return c
		}
	}
	return 0
}

func (d *decoder) take(word string) bool {
	if d.peek() != word[0] || string(d.text[d.pos:min(d.pos+len(word), len(d.text))]) != word {
		return false
	}
	d.pos += len(word)
	return true
}

func (d *decoder) takeByte(c byte) bool {
	if d.peek() != c {
		return false
	}
	d.pos++
	return true
}

func (d *decoder) expect(c byte) {
	if !d.takeByte(c) {
		d.fail(strconv.QuoteRune(rune(c)))
	}
}

// each calls item at each item of an array or object.
func (d *decoder) each(opening, closing byte, item func()) {
	d.expect(opening)
	if d.err != nil || d.takeByte(closing) {
		return
	}
	for more := true; more; more = d.takeByte(',') {
		item()
	}
	d.expect(closing)
}

func (d *decoder) key() []byte {
	key := d.string()
	d.expect(':')
	return key
}

// raw returns the text of the next value.
func (d *decoder) raw() []byte {
	isString := d.peek() == '"'
	start := d.pos
	if isString {
		d.string()
	} else {
		d.value(0)
	}
	return d.text[start:d.pos]
}

func (d *decoder) value(depth int) value.Value {
	switch c := d.peek(); {
	case c == '"':
		return value.String(string(d.string()))
	case depth > maxDepth:
		d.fail("less nesting")
		return value.Value{}
	case c == '[':
		first := len(d.items)
		d.pos++
		for more := d.peek() != ']'; more; more = d.takeByte(',') {
			d.push(d.value(depth + 1))
		}
		d.expect(']')
		return d.pop(value.KindList, first)
	case c == '{':
		first := len(d.items)
		d.each('{', '}', func() {
			d.push(value.String(string(d.key())))
			d.push(d.value(depth + 1))
		})
		return d.pop(value.KindMap, first)
	case c >= '0' && c <= '9':
		return d.number()
	case d.take("null"):
		return value.Value{}
	case d.take("true"):
		return value.Bool(true)
	case d.take("false"):
		return value.Bool(false)
	case d.take("NaN"):
		return value.Float64(math.NaN())
	case d.take("Infinity"):
		return value.Float64(math.Inf(1))
	case d.take("-Infinity"):
		return value.Float64(math.Inf(-1))
	default:
		return d.number()
	}
}

func (d *decoder) push(item value.Value) { d.items = append(d.items, item) }

// pop makes a collection of the items from first on.
func (d *decoder) pop(kind value.Kind, first int) (v value.Value) {
	items := d.items[first:]
	if d.typed && kind == value.KindMap && isTagged(items) {
		v = d.untag(items[0].Text(), items[1])
	} else {
		v = collection(kind, items)
	}
	clear(items)
	d.items = d.items[:first]
	return v
}

func (d *decoder) number() value.Value {
	start := d.pos
	for d.pos < len(d.text) && strings.IndexByte("0123456789-+.eE", d.text[d.pos]) >= 0 {
		d.pos++
	}
	text := d.text[start:d.pos]
	digits := bytes.TrimPrefix(text, []byte("-"))
	if len(digits) == 0 || len(digits) > 1 && digits[0] == '0' || bytes.ContainsAny(digits, "-+.eE") {
		f, err := strconv.ParseFloat(string(text), 64)
		if err != nil && !errors.Is(err, strconv.ErrRange) || !bytes.ContainsAny(digits, ".eE") {
			d.pos = start
			d.fail("a value")
		}
		return value.Float64(f)
	}
	n, err := strconv.ParseInt(string(text), 10, 64)
	if err != nil {
		return value.Text(value.KindBigInt, string(text))
	}
	if d.wide {
		return value.Int64(n)
	}
	return narrowest(n)
}

// string returns the content of a string, valid until the next call. It keeps bytes
// that are no UTF-8, bare or escaped. Any other half of a surrogate pair becomes U+FFFD.
func (d *decoder) string() []byte {
	d.expect('"')
	start := d.pos
	d.pos += plainPrefix(d.text[start:])
	if d.pos < len(d.text) && d.text[d.pos] == '"' {
		d.pos++
		return d.text[start : d.pos-1]
	}
	d.scratch = append(d.scratch[:0], d.text[start:d.pos]...)
	for d.pos < len(d.text) {
		c := d.text[d.pos]
		d.pos++
		if c == '"' {
			return d.scratch
		} else if c != '\\' {
			d.scratch = append(d.scratch, c)
		} else if r := d.escape(); r >= byteEscape+utf8.RuneSelf && r <= byteEscape+math.MaxUint8 {
			d.scratch = append(d.scratch, byte(r-byteEscape))
		} else {
			d.scratch = utf8.AppendRune(d.scratch, r)
		}
	}
	d.fail("the end of a string")
	return nil
}

// escape reads what follows a backslash.
func (d *decoder) escape() rune {
	if r, ok := d.unitAt(d.pos - 1); ok {
		d.pos += len(`u0000`)
		if low, ok := d.unitAt(d.pos); ok && utf16.DecodeRune(r, low) != utf8.RuneError {
			d.pos += len(`\u0000`)
			return utf16.DecodeRune(r, low)
		}
		return r
	}
	if d.pos < len(d.text) {
		if i := strings.IndexByte(`"\/bfnrt`, d.text[d.pos]); i >= 0 {
			d.pos++
			return rune("\"\\/\b\f\n\r\t"[i])
		}
	}
	d.fail("an escape")
	return utf8.RuneError
}

func (d *decoder) unitAt(pos int) (rune, bool) {
	rest, ok := bytes.CutPrefix(d.text[pos:], []byte(`\u`))
	if !ok || len(rest) < 4 {
		return 0, false
	}
	unit, err := strconv.ParseUint(string(rest[:4]), 16, 16)
	return rune(unit), err == nil
}
