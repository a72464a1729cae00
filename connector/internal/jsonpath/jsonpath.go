// Package jsonpath reads the part of JSONPath that names one value: names and indexes.
package jsonpath

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/gale/gale/topology"
)

// Path is a name or an index for each step. With no step it stands for the whole.
type Path []string

var step = regexp.MustCompile(`^(?:\.([^.\[\]*]+)|\[(\d+)\]|\['([^']+)'\]|\["([^"]+)"\])`)

// Parse takes a path such as $.order.items[0], with or without its root.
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

// GJSON returns the path as package gjson spells it.
func (p Path) GJSON() string {
	steps := make([]string, len(p))
	for i, name := range p {
		steps[i] = gjson.Escape(name)
	}
	return strings.Join(steps, ".")
}

// Find returns what v has at the path, or null.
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

// member also finds the keys that are integers or booleans, as those of a map in Protobuf can be.
func member(v topology.Value, name string) topology.Value {
	for key, found := range v.Entries() {
		if key.String() == name {
			return found
		}
	}
	return topology.Value{}
}
