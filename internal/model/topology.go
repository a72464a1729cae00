// Package model is the core's model of a topology: its components and streams,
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
	Components []Component `json:"components"`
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

// Role tells spouts from bolts.
type Role string

// The kinds of component.
const (
	Spout Role = "spout"
	Bolt  Role = "bolt"
)

// Component is a spout or a bolt.
type Component struct {
	ID   string `json:"id"`
	Role Role   `json:"kind"`
	// Shell is the command of a multilang component, and nil for Java code.
	// In a submitted Go topology it is the jar's launcher.
	Shell *ShellCommand `json:"shell,omitempty"`
	// Parallelism is the hint: the number of executors at first. 0 means unset.
	Parallelism int      `json:"parallelism,omitempty"`
	Streams     []Stream `json:"streams,omitempty"`
	Inputs      []Input  `json:"inputs,omitempty"`
	// Conf overrides the topology's configuration for this component.
	Conf conf.Config `json:"conf,omitempty"`
}

// Stream returns the output stream with this id, or nil.
func (c *Component) Stream(id string) *Stream {
	for i := range c.Streams {
		if c.Streams[i].ID == id {
			return &c.Streams[i]
		}
	}
	return nil
}

// ShellCommand is a command of exactly two words, as Storm passes it.
type ShellCommand struct {
	Command string `json:"command"`
	Script  string `json:"script"`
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

// DeclaresWatermarks reports whether the component is a source of event time.
func (c *Component) DeclaresWatermarks() bool {
	_, declared := conf.EventTimeDelayMillis.Lookup(c.Conf)
	return declared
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
