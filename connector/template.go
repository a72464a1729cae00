package connector

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/gale/gale/topology"
)

// Template is a text in which ${name} stands for a tuple's field. Its parts are texts and names in turn.
type Template []string

var placeholder = regexp.MustCompile(`\$\{([^{}]+)\}`)

// ParseTemplate takes any text.
func ParseTemplate(text string) (t Template) {
	end := 0
	for _, at := range placeholder.FindAllStringSubmatchIndex(text, -1) {
		t, end = append(t, text[end:at[0]], text[at[2]:at[3]]), at[1]
	}
	return append(t, text[end:])
}

// Fields returns the names in the template.
func (t Template) Fields() (names []string) {
	for i := 1; i < len(t); i += 2 {
		names = append(names, t[i])
	}
	return names
}

// ErrNull is in the error of [Template.FillKey] for a null field.
var ErrNull = errors.New("is null")

// FillKey is Fill for a key, an id or a command. It refuses a null, since an empty text would give unrelated tuples the same key.
func (t Template) FillKey(in topology.Tuple) (string, error) {
	for i := 1; i < len(t); i += 2 {
		if in.Field(t[i]).IsNull() {
			return "", fmt.Errorf("the field %q %w", t[i], ErrNull)
		}
	}
	return t.Fill(in)
}

// Fill puts in each field as [Payload] gives it, and nothing for null.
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
