package connector

import (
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

// Fill puts in each field as [Payload] gives it.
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
