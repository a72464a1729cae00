// Package model is gale's own model of a topology: its components and streams,
// the system components that it implies, and the numbering of its tasks.
package model

import (
	"fmt"
	"slices"

	"github.com/gale/gale/internal/conf"
)

// DefaultStream is the stream that a component emits on unless it names another.
const DefaultStream = "default"

// Topology is what a user declared. It holds no system components.
type Topology struct {
	Components []Component
}

// Component returns the component with this id, or nil.
func (t *Topology) Component(id string) *Component {
	for i := range t.Components {
		if t.Components[i].ID == id {
			return &t.Components[i]
		}
	}
	return nil
}

// Stream is a named output of a component.
type Stream struct {
	ID     string   `json:"id"`
	Fields []string `json:"fields"`
	Direct bool     `json:"direct,omitempty"`
}

// Input subscribes a bolt to a stream.
type Input struct {
	Component string   `json:"component"`
	Stream    string   `json:"stream"`
	Grouping  Grouping `json:"grouping"`
}

// Grouping says which tasks of a bolt get each tuple.
type Grouping struct {
	Kind GroupingKind `json:"kind"`
	// Fields is the key of a fields or partial key grouping.
	Fields []string `json:"fields,omitempty"`
}

// GroupingKind names a way to choose tasks.
type GroupingKind string

// The groupings. Storm's Thrift types can say all but the last three.
const (
	Shuffle        GroupingKind = "shuffle"
	Fields         GroupingKind = "fields"
	All            GroupingKind = "all"
	Global         GroupingKind = "global"
	None           GroupingKind = "none"
	Direct         GroupingKind = "direct"
	LocalOrShuffle GroupingKind = "local_or_shuffle"
	LocalFirst     GroupingKind = "local_first"
	PartialKey     GroupingKind = "partial_key"
	Custom         GroupingKind = "custom"
)

// Description is what a Go topology's binary says of itself when it is packed.
type Description struct {
	Topology Topology    `json:"topology"`
	Conf     conf.Config `json:"conf"`
}

// InputFields returns the fields of each stream that a bolt reads.
func (t *Topology) InputFields(bolt *Component) (fields [][]string) {
	for _, in := range bolt.Inputs {
		if stream := t.sourceOf(in); stream != nil {
			fields = append(fields, stream.Fields)
		}
	}
	return fields
}

// RequireFields checks that every input of a connector's bolt has these fields. Empty names are passed over.
func (t *Topology) RequireFields(bolt *Component, names []string) error {
	for _, fields := range t.InputFields(bolt) {
		for _, name := range names {
			if name != "" && !slices.Contains(fields, name) {
				return fmt.Errorf("connector %q is to use the field %q, but one of its inputs has only %q", bolt.ID, name, fields)
			}
		}
	}
	return nil
}

// ResolveInputs fills in what Flux files and Storm's types leave unsaid: the default key of a
// partial key grouping, and that a stream with a direct subscriber is a direct stream.
func (t *Topology) ResolveInputs() {
	for _, c := range t.Components {
		for i, in := range c.Inputs {
			stream := t.sourceOf(in)
			switch {
			case stream == nil:
			case in.Grouping.Kind == Direct:
				stream.Direct = true
			case in.Grouping.Kind == PartialKey && len(in.Grouping.Fields) == 0 && len(stream.Fields) > 0:
				c.Inputs[i].Grouping.Fields = stream.Fields[:1]
			}
		}
	}
}

func (t *Topology) sourceOf(in Input) *Stream {
	if source := t.Component(in.Component); source != nil {
		return source.Stream(in.Stream)
	}
	return nil
}

// IsGo reports whether the topology is a Go program, which then is its own worker.
// Any other topology runs Go code only as a shell component, through the jar's launcher.
func (t *Topology) IsGo() bool {
	return !slices.ContainsFunc(t.Components, func(c Component) bool { return c.Kind != Go })
}
