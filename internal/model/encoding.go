package model

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/gale/gale/internal/conf"
)

// Encoded is a component in the form in which it is stored and sent.
//
// Storm's clients submit, and Storm's Nimbus stores, only a command of two words and a configuration.
// So all else that the model says travels under reserved keys, and a connector as the command
// "gale-connector NAME". This file alone reads those keys. Submitted jars and running clusters
// hold this form, so it may grow but not change.
type Encoded struct {
	ID   string `json:"id"`
	Role Role   `json:"kind"`
	// Kind is that of a component without a command. Format 1 lacks it, where such a component is Go.
	Kind        Kind          `json:"implementation,omitempty"`
	Shell       *ShellCommand `json:"shell,omitempty"`
	Parallelism int           `json:"parallelism,omitempty"`
	Streams     []Stream      `json:"streams,omitempty"`
	Inputs      []Input       `json:"inputs,omitempty"`
	Conf        conf.Config   `json:"conf,omitempty"`
}

// ShellCommand is a command of exactly two words, as Storm passes it.
type ShellCommand struct {
	Command string `json:"command"`
	Script  string `json:"script"`
}

const connectorCommand = "gale-connector"

// Encode returns the stored form of c.
func (c *Component) Encode() Encoded {
	e := Encoded{ID: c.ID, Role: c.Role, Parallelism: c.Parallelism, Streams: c.Streams, Inputs: c.Inputs, Conf: conf.Merge(c.Conf)}
	switch c.Kind {
	case Shell:
		e.setCommand(c.Command)
	case Connector:
		e.setCommand([]string{connectorCommand, c.Connector.Name})
		if c.Connector.Settings != nil {
			e.Conf[conf.ConnectorOptions.Name] = c.Connector.Settings
		}
	default:
		e.Kind = c.Kind
	}
	if c.Source.Replays {
		e.Conf[conf.SpoutReplays.Name] = true
	}
	if c.Source.Partitioned {
		e.Conf[conf.SpoutPartitioned.Name] = true
	}
	if w := c.Windows; w != nil {
		e.Conf[conf.WindowSizeMillis.Name] = w.SizeMillis
		if w.LatenessMillis > 0 {
			e.Conf[conf.WindowLatenessMillis.Name] = w.LatenessMillis
		}
		if w.Aligned {
			e.Conf[conf.WindowOffsetMillis.Name] = w.OffsetMillis
		}
	}
	return e
}

// setCommand also notes the partial key groupings. A Go program has those in its jar's manifest instead.
func (e *Encoded) setCommand(command []string) {
	words := append(slices.Clone(command), "", "")
	e.Shell = &ShellCommand{Command: words[0], Script: words[1]}
	if len(command) != 2 {
		e.Conf[conf.ShellCommand.Name] = command
	}
	var sources [][]string
	for _, in := range e.Inputs {
		if in.Grouping.Kind == PartialKey {
			sources = append(sources, append([]string{in.Component, in.Stream}, in.Grouping.Fields...))
		}
	}
	if sources != nil {
		e.Conf[conf.ShellPartialKeySources.Name] = sources
	}
}

// Decode returns the component, with the reserved keys taken out of its configuration.
func (e *Encoded) Decode() Component {
	c := Component{ID: e.ID, Role: e.Role, Parallelism: e.Parallelism, Streams: e.Streams, Inputs: e.inputs(), Conf: maps.Clone(e.Conf)}
	switch command := e.command(); {
	case len(command) == 0:
		c.Kind = cmp.Or(e.Kind, Go)
	case len(command) == 2 && command[0] == connectorCommand:
		// streamparse puts its own options before a script.
		name := command[1][strings.LastIndexByte(command[1], ' ')+1:]
		c.Kind, c.Connector = Connector, ConnectorSpec{Name: name, Settings: conf.ConnectorOptions.Get(e.Conf)}
		delete(c.Conf, conf.ConnectorOptions.Name)
	default:
		c.Kind, c.Command = Shell, command
	}
	c.Source = SourceTraits{Replays: conf.SpoutReplays.Get(e.Conf), Partitioned: conf.SpoutPartitioned.Get(e.Conf)}
	if size, windowed := conf.WindowSizeMillis.Lookup(e.Conf); windowed {
		offset, aligned := conf.WindowOffsetMillis.Lookup(e.Conf)
		c.Windows = &Windows{
			SizeMillis: int64(size), LatenessMillis: int64(conf.WindowLatenessMillis.Get(e.Conf)),
			Aligned: aligned, OffsetMillis: int64(offset),
		}
	}
	for _, key := range []string{
		conf.ShellCommand.Name, conf.ShellPartialKeySources.Name, conf.SpoutReplays.Name, conf.SpoutPartitioned.Name,
		conf.WindowSizeMillis.Name, conf.WindowOffsetMillis.Name, conf.WindowLatenessMillis.Name,
	} {
		delete(c.Conf, key)
	}
	return c
}

func (e *Encoded) command() []string {
	if command := conf.ShellCommand.Get(e.Conf); len(command) > 0 || e.Shell == nil {
		return command
	}
	return []string{e.Shell.Command, e.Shell.Script}
}

func (e *Encoded) inputs() []Input {
	inputs := slices.Clone(e.Inputs)
	for _, source := range conf.ShellPartialKeySources.Get(e.Conf) {
		at := slices.IndexFunc(inputs, func(in Input) bool {
			return len(source) >= 2 && in.Component == source[0] && in.Stream == source[1]
		})
		if at >= 0 {
			inputs[at].Grouping = Grouping{Kind: PartialKey, Fields: source[2:]}
		}
	}
	return inputs
}

type encodedTopology struct {
	Components []Encoded `json:"components"`
}

// MarshalJSON writes the stored form, which the workers of every release can read.
func (t Topology) MarshalJSON() ([]byte, error) {
	var stored encodedTopology
	for _, c := range t.Components {
		stored.Components = append(stored.Components, c.Encode())
	}
	return json.Marshal(stored)
}

// UnmarshalJSON reads the stored form.
func (t *Topology) UnmarshalJSON(data []byte) error {
	var stored encodedTopology
	if err := json.Unmarshal(data, &stored); err != nil {
		return err
	}
	t.Components = nil
	for _, e := range stored.Components {
		t.Components = append(t.Components, e.Decode())
	}
	return nil
}

// Equal reports whether both have the same stored form.
func (d *Description) Equal(other *Description) bool {
	a, errA := json.Marshal(d)
	b, errB := json.Marshal(other)
	return errA == nil && errB == nil && bytes.Equal(a, b)
}
