package model

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gale/gale/internal/conf"
)

// Argv returns the command line of a shell component, or nil.
func (c *Component) Argv() []string {
	if command := conf.ShellCommand.Get(c.Conf); len(command) > 0 {
		return command
	}
	if c.Shell != nil {
		return []string{c.Shell.Command, c.Shell.Script}
	}
	return nil
}

// ConnectorCommand is the first word of a command that names one of gale's connectors with its second.
const ConnectorCommand = "gale-connector"

// Connector returns the name of the connector that the component is, or "".
func (c *Component) Connector() string {
	if argv := c.Argv(); len(argv) == 2 && argv[0] == ConnectorCommand {
		// streamparse puts its own options before a script.
		return argv[1][strings.LastIndexByte(argv[1], ' ')+1:]
	}
	return ""
}

// ExpandShells applies what shell components say in their configurations, because Storm's types cannot.
func (t *Topology) ExpandShells() {
	for i := range t.Components {
		c := &t.Components[i]
		if argv := c.Argv(); c.Shell == nil && argv != nil {
			c.Shell = &ShellCommand{Command: argv[0]}
			if len(argv) > 1 {
				c.Shell.Script = argv[1]
			}
		}
		for _, source := range conf.ShellPartialKeySources.Get(c.Conf) {
			at := slices.IndexFunc(c.Inputs, func(in Input) bool {
				return len(source) >= 2 && in.Component == source[0] && in.Stream == source[1]
			})
			if at >= 0 {
				c.Inputs[at].Grouping = Grouping{Kind: PartialKey, Fields: t.keyOrFirstField(c.Inputs[at], source[2:])}
			}
		}
		// Flux cannot declare a direct stream. Storm goes by the subscribers.
		for _, in := range c.Inputs {
			if stream := t.sourceOf(in); stream != nil && in.Grouping.Kind == Direct {
				stream.Direct = true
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

func (t *Topology) keyOrFirstField(in Input, key []string) []string {
	if stream := t.sourceOf(in); len(key) == 0 && stream != nil && len(stream.Fields) > 0 {
		return stream.Fields[:1]
	}
	return key
}

// StormObstacles says, for each reason that there is, why Apache Storm cannot run t.
func (t *Topology) StormObstacles(cfg conf.Config) (reasons []string) {
	if conf.ExactlyOnce.Get(cfg) {
		reasons = append(reasons, "it runs exactly once")
	}
	for _, c := range t.Components {
		if c.Connector() != "" {
			reasons = append(reasons, fmt.Sprintf("%s %q is one of gale's connectors", c.Role, c.ID))
		}
		if c.DeclaresWatermarks() {
			reasons = append(reasons, fmt.Sprintf("%s %q sends watermarks", c.Role, c.ID))
		}
		for _, key := range []string{conf.ShellCommand.Name, conf.ShellEnvironment.Name, conf.ShellInResources.Name} {
			if c.Shell != nil && c.Conf[key] != nil {
				reasons = append(reasons, fmt.Sprintf("%s %q needs %s", c.Role, c.ID, key))
			}
		}
		for _, s := range c.Streams {
			if s.Direct && c.Shell == nil {
				reasons = append(reasons, fmt.Sprintf("%s %q has the direct stream %q", c.Role, c.ID, s.ID))
			}
		}
		for _, in := range c.Inputs {
			if in.Grouping.Native() {
				reasons = append(reasons, fmt.Sprintf("bolt %q takes %q with a %s grouping", c.ID, in.Component, in.Grouping.Kind))
			}
		}
	}
	return reasons
}

// Native reports whether Storm's types cannot say g.
func (g Grouping) Native() bool {
	return g.Kind == LocalFirst || g.Kind == PartialKey || g.Kind == Custom
}
