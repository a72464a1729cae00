package model

import (
	"slices"

	"github.com/gale/gale/internal/conf"
)

// Role tells spouts from bolts.
type Role string

// The roles of a component.
const (
	Spout Role = "spout"
	Bolt  Role = "bolt"
)

// Kind says what implements a component, and so how a worker runs it.
type Kind string

// The kinds of component. A new kind needs its form in [Component.Encode] and [Encoded.Decode],
// and a case in the worker's codeFor.
const (
	// Go is code in the topology's own program. That includes the connectors and the shell
	// components that the program adds through their Go packages.
	Go Kind = "go"
	// Shell is a child process that speaks the multilang protocol.
	Shell Kind = "shell"
	// Connector is one of the connectors that are built into gale, chosen by its name.
	Connector Kind = "connector"
	// Java is a serialized Java object, which stays in the topology's Storm form.
	Java Kind = "java"
)

// Component is a spout or a bolt.
type Component struct {
	ID   string
	Role Role
	Kind Kind
	// Command is the command line of a Shell component.
	Command []string
	// Connector names and configures a component of that kind.
	Connector ConnectorSpec
	// Parallelism is the hint: the number of executors at first. 0 means unset.
	Parallelism int
	Streams     []Stream
	Inputs      []Input
	// Conf overrides the topology's configuration for this component.
	Conf conf.Config
	// Source says what a Go spout can do.
	Source SourceTraits
	// Windows is set for a Go bolt with tumbling or sliding windows in event time.
	Windows *Windows
}

// LogInfoConnector is the name under which Flux's LogInfoBolt is stored. It has no settings, and no class in Python.
const LogInfoConnector = "flux-log"

// ConnectorSpec is a connector's name in the registry, with the user's settings for it.
type ConnectorSpec struct {
	Name     string
	Settings map[string]any
}

// SourceTraits are the abilities of a spout that matter before it runs.
type SourceTraits struct {
	// Replays says that the spout can resume from a position in a checkpoint.
	Replays bool
	// Partitioned says that its tasks share the partitions of one log, and that each keeps their watermarks.
	Partitioned bool
}

// Windows tells gale replay how far a bolt's windows reach beyond a period.
type Windows struct {
	SizeMillis, LatenessMillis int64
	// Aligned says that the windows tumble, and begin OffsetMillis after each multiple of their size.
	Aligned      bool
	OffsetMillis int64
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

// NeedsHost reports whether the JVM runs the component, in a topology that has one. That includes shell components,
// whose numbers and objects must pass through the JSON library of the topology's own release of Storm.
func (c *Component) NeedsHost() bool {
	// The launcher may be followed by the name of a Go component.
	return c.Kind == Java || c.Kind == Shell && !slices.Equal(c.Command[:min(len(c.Command), len(Launcher()))], Launcher())
}

// IsManaged reports whether the component is a child that speaks the managed protocol, as those of the Python package do.
func (c *Component) IsManaged() bool { return c.Kind == Shell && conf.ShellManaged.Get(c.Conf) }

// CanReplay reports whether a spout can resume from a position in a checkpoint.
func (c *Component) CanReplay() bool { return c.Kind == Connector || c.Source.Replays }

// IsPartitioned reports whether the component is a spout that reads a log in partitions.
func (c *Component) IsPartitioned() bool {
	return c.Role == Spout && (c.Kind == Connector || c.Source.Partitioned)
}

// DeclaresWatermarks reports whether the component is a source of event time.
func (c *Component) DeclaresWatermarks() bool {
	_, declared := conf.EventTimeDelayMillis.Lookup(c.Conf)
	return declared
}
