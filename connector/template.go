package connector

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/gale/gale/topology"
)

// Template is a text in which ${name} stands for a field of a tuple, such as "user:${id}". Its elements alternate
// between literal texts and field names. Create one with [ParseTemplate].
type Template []string

var placeholder = regexp.MustCompile(`\$\{([^{}]+)\}`)

// ParseTemplate splits a text into a template. It cannot fail: whatever is not of the form ${name} is literal text.
func ParseTemplate(text string) (t Template) {
	end := 0
	for _, at := range placeholder.FindAllStringSubmatchIndex(text, -1) {
		t, end = append(t, text[end:at[0]], text[at[2]:at[3]]), at[1]
	}
	return append(t, text[end:])
}

// Fields returns the names of the fields that the template refers to.
func (t Template) Fields() (names []string) {
	for i := 1; i < len(t); i += 2 {
		names = append(names, t[i])
	}
	return names
}

// ErrNull is wrapped by the error that [Template.FillKey] returns for a null field.
var ErrNull = errors.New("is null")

// FillKey is like Fill, but fails with [ErrNull] if a field is null. Use it for keys, ids and commands, where an empty
// text would give unrelated tuples the same key.
func (t Template) FillKey(in topology.Tuple) (string, error) {
	for i := 1; i < len(t); i += 2 {
		if in.Field(t[i]).IsNull() {
			return "", fmt.Errorf("the field %q %w", t[i], ErrNull)
		}
	}
	return t.Fill(in)
}

// Fill returns the text with each field's value in place of its name. Values are written as by [Payload], so null
// becomes an empty text.
func (t Template) Fill(in topology.Tuple) (string, error) {
	var text strings.Builder
	for i, piece := range t {
		if i%2 == 0 {
			text.WriteString(piece)
			continue
		}
		raw, err := Payload(in.Field(piece))
		if err != nil {
			return "", err
		}
		text.Write(raw)
	}
	return text.String(), nil
}
