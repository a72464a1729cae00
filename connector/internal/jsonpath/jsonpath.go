// Package jsonpath implements the subset of JSONPath that selects a single value: member names and list indexes.
package jsonpath

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/gale/gale/topology"
)

// Path has a member name or a list index for each step. An empty path selects the whole value.
type Path []string

var step = regexp.MustCompile(`^(?:\.([^.\[\]*]+)|\[(\d+)\]|\['([^']+)'\]|\["([^"]+)"\])`)

// Parse parses a path such as $.order.items[0]. The leading $ is optional.
func Parse(text string) (Path, error) {
	rest, rooted := strings.CutPrefix(text, "$")
	if !rooted && !strings.HasPrefix(rest, "[") {
		rest = "." + rest
	}
	var path Path
	for len(path) == 0 || rest != "" {
		match := step.FindStringSubmatch(rest)
		if match == nil {
			return nil, fmt.Errorf("must be names and indexes, such as $.order.created or $['@timestamp'], not %q", text)
		}
		path, rest = append(path, strings.Join(match[1:], "")), rest[len(match[0]):]
	}
	return path, nil
}

// GJSON returns the path in the syntax of package gjson.
func (p Path) GJSON() string {
	steps := make([]string, len(p))
	for i, name := range p {
		steps[i] = gjson.Escape(name)
	}
	return strings.Join(steps, ".")
}

// Find returns the value at the path within v, or null if there is none.
func (p Path) Find(v topology.Value) topology.Value {
	for _, name := range p {
		switch v.Kind() {
		case topology.KindMap:
			v = member(v, name)
		case topology.KindList:
			index, err := strconv.Atoi(name)
			if err != nil || index < 0 || index >= v.Len() {
				return topology.Value{}
			}
			v = v.Index(index)
		default:
			return topology.Value{}
		}
	}
	return v
}

// member returns the entry of a map whose key prints as name. That includes integer and boolean keys, which Protobuf
// allows.
func member(v topology.Value, name string) topology.Value {
	for key, found := range v.Entries() {
		if key.String() == name {
			return found
		}
	}
	return topology.Value{}
}
