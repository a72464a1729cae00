package model

import (
	"fmt"
	"strings"

	"github.com/gale/gale/internal/conf"
)

// LauncherScript lies in the resources of a Go program's jar, and runs one of its components over multilang.
const LauncherScript = "gale-topology/launch.sh"

// Launcher is the command that Go components have in Storm's types. Storm unpacks
// without mode bits and passes exactly two words, hence a shell and a script.
func Launcher() []string { return []string{"sh", LauncherScript} }

// StormObstacles says, for each reason that there is, why Apache Storm cannot run t.
func (t *Topology) StormObstacles(cfg conf.Config) (reasons []string) {
	if conf.ExactlyOnce.Get(cfg) {
		reasons = append(reasons, "it runs exactly once")
	}
	for _, c := range t.Components {
		if c.Kind == Connector {
			reasons = append(reasons, fmt.Sprintf("%s %q is one of gale's connectors", c.Role, c.ID))
		}
		if c.IsManaged() {
			reasons = append(reasons, fmt.Sprintf("%s %q uses gale's Python package", c.Role, c.ID))
			continue
		}
		if c.DeclaresWatermarks() {
			reasons = append(reasons, fmt.Sprintf("%s %q sends watermarks", c.Role, c.ID))
		}
		if c.Kind == Shell && len(c.Command) != 2 {
			reasons = append(reasons, fmt.Sprintf("%s %q needs %s", c.Role, c.ID, conf.ShellCommand.Name))
		}
		for _, key := range []string{conf.ShellEnvironment.Name, conf.ShellInResources.Name} {
			if c.Kind != Go && c.Conf[key] != nil {
				reasons = append(reasons, fmt.Sprintf("%s %q needs %s", c.Role, c.ID, key))
			}
		}
		for _, s := range c.Streams {
			if s.Direct && c.Kind == Go {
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

// TridentPrefix begins the id of a spout that Trident adds. Storm adds checkpointSpout for its stateful bolts.
const (
	TridentPrefix   = "$mastercoord-"
	checkpointSpout = "$checkpointspout"
)

// WhyTasksAreFixed returns why the topology's task ids must not change, or "" if they may.
func (t *Topology) WhyTasksAreFixed() string {
	for _, c := range t.Components {
		if strings.HasPrefix(c.ID, TridentPrefix) {
			return "Trident partitions its state by task"
		} else if c.ID == checkpointSpout {
			return "Storm's stateful bolts store their state under their task ids"
		}
	}
	return ""
}
