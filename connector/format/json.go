package format

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"math/big"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
	"unsafe"

	"github.com/tidwall/gjson"

	"github.com/gale/gale/topology"
)

// A jsonReader decodes only the members that its columns name.
type jsonReader struct {
	columns []column
	root    jsonStep
	builder
}

// A jsonStep is a node in the tree of the columns' paths, so that each object is scanned once for all of them.
type jsonStep struct {
	name    string
	columns []int
	next    []*jsonStep
	found   gjson.Result
}

func newJSONReader(columns []column) *jsonReader {
	r := &jsonReader{columns: columns}
	for i, c := range columns {
		step := &r.root
		for _, name := range c.path {
			if step.child(name) == nil {
				step.next = append(step.next, &jsonStep{name: name})
			}
			step = step.child(name)
		}
		step.columns = append(step.columns, i)
	}
	return r
}

func (s *jsonStep) child(name string) *jsonStep {
	for _, next := range s.next {
		if next.name == name {
			return next
		}
	}
	return nil
}

const bom = "\uFEFF"

func (r *jsonReader) read(payload []byte, into []topology.Value) error {
	payload = bytes.Trim(bytes.TrimPrefix(payload, []byte(bom)), " \t\r\n")
	if err := checkJSON(payload); err != nil {
		return err
	}
	// Every string in the result is cloned. So the payload need not be copied, and a key in a bolt's state does not
	// keep the whole payload in memory.
	whole := gjson.Parse(unsafe.String(unsafe.SliceData(payload), len(payload)))
	if !whole.IsObject() && whole.Type != gjson.Null {
		if err := checkNonMapPayload(r.columns, whole.IsArray()); err != nil {
			return err
		}
	}
	defer r.reset()
	return r.pick(&r.root, whole, into)
}

func checkJSON(payload []byte) error {
	switch {
	case len(payload) > 0 && payload[0] == 0:
		return errors.New("the payload is no JSON; if it has the header of a schema registry, set registry")
	case !utf8.Valid(payload):
		return errors.New("the payload is no JSON, since it is no UTF-8")
	case nestsTooDeeply(payload): // This comes first, because gjson recurses without a limit.
		return errTooDeep
	case !gjson.ValidBytes(payload):
		return fmt.Errorf("the payload is no JSON: %w", json.Unmarshal(payload, new(json.RawMessage)))
	}
	return nil
}

func nestsTooDeeply(payload []byte) bool {
	if bytes.Count(payload, []byte("{"))+bytes.Count(payload, []byte("[")) <= maxDepth {
		return false
	}
	depth, quoted := 0, false
	for i := 0; i < len(payload) && depth <= maxDepth; i++ {
		switch c := payload[i]; {
		case c == '"':
			quoted = !quoted
		case quoted && c == '\\':
			i++
		case quoted:
		case c == '{' || c == '[':
			depth++
		case c == '}' || c == ']':
			depth--
		}
	}
	return depth > maxDepth
}

func (r *jsonReader) pick(step *jsonStep, found gjson.Result, into []topology.Value) (err error) {
	for _, i := range step.columns {
		into[i], err = r.typed(&r.columns[i], found)
		if err != nil {
			return r.columns[i].wrapError(err)
		}
	}
	for _, next := range step.next {
		next.found = gjson.Result{}
	}
	if len(step.next) > 0 && found.Type == gjson.JSON {
		found.ForEach(func(key, member gjson.Result) bool {
			if key.Type == gjson.Number {
				key.Str = strconv.Itoa(int(key.Num))
			}
			if next := step.child(key.Str); next != nil {
				next.found = member
			}
			return true
		})
	}
	for _, next := range step.next {
		if err := r.pick(next, next.found, into); err != nil {
			return err
		}
	}
	return nil
}

func (r *jsonReader) typed(c *column, found gjson.Result) (topology.Value, error) {
	switch {
	case c.Type == "binary" && found.Type == gjson.String:
		return fromBase64(found.Str)
	case c.Type == "string" && (found.Type == gjson.Number || found.Type == gjson.JSON):
		return topology.String(strings.Clone(found.Raw)), nil
	case c.Type != "" && c.Type != "double" && found.Type == gjson.Number && !isInteger(found.Raw):
		// The number is parsed as a decimal, because going through a float could change its digits.
		v, err := topology.ParseDecimal(strings.Clone(found.Raw))
		if err != nil {
			return v, err
		}
		return c.convert(v)
	}
	v, err := r.value(found)
	if err != nil {
		return v, err
	}
	return c.convert(v)
}

// fromBase64 accepts both the standard and the URL alphabet, with or without padding.
func fromBase64(text string) (topology.Value, error) {
	encoding := base64.RawStdEncoding
	if strings.ContainsAny(text, "-_") {
		encoding = base64.RawURLEncoding
	}
	b, err := encoding.Strict().DecodeString(strings.TrimRight(text, "=\r\n"))
	if err != nil {
		return topology.Value{}, mismatch(topology.String(text), "Base64")
	}
	return topology.Bytes(b), nil
}

func (r *jsonReader) value(found gjson.Result) (topology.Value, error) {
	switch found.Type {
	case gjson.True, gjson.False:
		return topology.Bool(found.Type == gjson.True), nil
	case gjson.Number:
		return jsonNumber(found.Raw)
	case gjson.String:
		if strings.Contains(found.Str, string(utf8.RuneError)) && hasLoneSurrogate(found.Raw) {
			return topology.Value{}, fmt.Errorf("the string %.100s has half of a surrogate pair, which UTF-8 cannot hold", found.Raw)
		}
		return topology.String(strings.Clone(found.Str)), nil
	case gjson.JSON:
		return r.collection(found)
	}
	return topology.Value{}, nil
}

func (r *jsonReader) collection(found gjson.Result) (topology.Value, error) {
	start, err := r.begin()
	isObject := found.IsObject()
	add := func(item gjson.Result) {
		var v topology.Value
		if err == nil {
			v, err = r.value(item)
		}
		if err == nil {
			err = r.add(v)
		}
	}
	found.ForEach(func(key, member gjson.Result) bool {
		if isObject {
			add(key)
		}
		add(member)
		return err == nil
	})
	switch {
	case err != nil:
		return topology.Value{}, err
	case isObject:
		return r.endObject(start), nil
	}
	return r.endList(start), nil
}

func isInteger(number string) bool {
	return !strings.ContainsFunc(number, func(c rune) bool { return c == '.' || c == 'e' || c == 'E' })
}

// jsonNumber converts a JSON number. It returns a decimal if a double would lose digits.
func jsonNumber(text string) (topology.Value, error) {
	if len(text) > maxDigits {
		return topology.Value{}, fmt.Errorf("a number has at most %d digits", maxDigits)
	}
	if !isInteger(text) {
		if f, exact := parseFloat(text, 64); exact {
			return topology.Float64(f), nil
		}
		return topology.ParseDecimal(strings.Clone(text))
	}
	if n, err := strconv.ParseInt(text, 10, 64); err == nil {
		return topology.Int64(n), nil
	}
	n, _ := new(big.Int).SetString(text, 10)
	return topology.BigInt(n), nil
}

// hasLoneSurrogate reports whether a valid JSON string has an escape for half of a surrogate pair. Package gjson would
// silently turn that into U+FFFD.
func hasLoneSurrogate(quoted string) bool {
	const escapeLength = len(`\u0000`)
	escaped := func(at int) rune {
		if !strings.HasPrefix(quoted[at:], `\u`) {
			return 0
		}
		n, _ := strconv.ParseUint(quoted[at+2:at+escapeLength], 16, 16)
		return rune(n)
	}
	for i := 0; i < len(quoted); i++ {
		switch first := escaped(i); {
		case utf16.IsSurrogate(first):
			if utf16.DecodeRune(first, escaped(i+escapeLength)) == unicode.ReplacementChar {
				return true
			}
			i += 2*escapeLength - 1
		case quoted[i] == '\\':
			i++
		}
	}
	return false
}
