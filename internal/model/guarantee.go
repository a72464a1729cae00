package model

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gale/gale/internal/conf"
)

// CheckGuarantee says why a topology cannot have the checkpoints that it asks for, or cannot run exactly once.
func CheckGuarantee(t *Topology, cfg conf.Config) error {
	managed := slices.IndexFunc(t.Components, func(c Component) bool { return c.IsManaged() })
	if managed >= 0 && slices.ContainsFunc(t.Components, func(c Component) bool { return c.Kind == Java }) {
		return fmt.Errorf("%q has %s, but a topology with Java code takes no checkpoints; keep its state in a store", t.Components[managed].ID, conf.ShellManaged.Name)
	}
	if !conf.ExactlyOnce.Get(cfg) {
		if from := conf.CheckpointFrom.Get(cfg); from != "" && !conf.CheckpointsEnabled.Get(cfg) {
			return fmt.Errorf("a topology without checkpoints cannot start from %s; unset %s", from, conf.CheckpointsEnabled.Name)
		}
		return nil
	}
	for _, c := range t.Components {
		if c.Kind == Java {
			return fmt.Errorf("%s %q is Java code, which takes no part in checkpoints, so the topology cannot run exactly once; unset %s", c.Role, c.ID, conf.ExactlyOnce.Name)
		}
		if c.Role == Spout && !c.CanReplay() {
			return fmt.Errorf("spout %q cannot replay, so the topology cannot run exactly once; make it a topology.Replayer in Go or a gale.ReplayableSpout in Python, or unset %s", c.ID, conf.ExactlyOnce.Name)
		}
		if c.Role == Bolt && c.Kind == Shell && !c.IsManaged() {
			if err := CheckStateless(c.ID, conf.Merge(cfg, c.Conf)); err != nil {
				return err
			}
		}
	}
	if cycle := t.cycle(); cycle != nil {
		return fmt.Errorf("a checkpoint cannot pass the cycle %s; lead it through a queue, or unset %s", strings.Join(cycle, " ← "), conf.ExactlyOnce.Name)
	}
	return nil
}

// CheckStateless refuses a shell bolt on Storm's protocol, with this configuration, in an exactly-once topology.
func CheckStateless(bolt string, cfg conf.Config) error {
	if !conf.ExactlyOnce.Get(cfg) || conf.ShellStateless.Get(cfg) {
		return nil
	}
	return fmt.Errorf("bolt %q is a shell bolt, whose variables a rollback empties, so the topology cannot run exactly once; "+
		"if it keeps nothing between tuples, set %s: true on it, and otherwise keep its state in gale.State and set %s: true",
		bolt, conf.ShellStateless.Name, conf.ShellManaged.Name)
}

// GetsWatermarks reports whether a source of event time lies upstream of a bolt.
func (t *Topology) GetsWatermarks(bolt string) bool {
	return t.hasUpstream(bolt, (*Component).DeclaresWatermarks)
}

// BoltNotWaitingFor returns a bolt whose event time advances without waiting for the spout, or "". That happens if
// the spout has no watermarks, and the bolt gets them from another source.
func (t *Topology) BoltNotWaitingFor(spout string) string {
	if t.Component(spout).DeclaresWatermarks() {
		return ""
	}
	for _, bolt := range t.Components {
		if t.hasUpstream(bolt.ID, func(c *Component) bool { return c.ID == spout }) &&
			t.hasUpstream(bolt.ID, func(c *Component) bool { return c.Role == Spout && c.DeclaresWatermarks() }) {
			return bolt.ID
		}
	}
	return ""
}

// IsSink reports whether a bolt's results go to no other, apart from the tuples that it diverts.
func (t *Topology) IsSink(bolt string) bool {
	return !slices.ContainsFunc(t.Components, func(c Component) bool {
		return slices.ContainsFunc(c.Inputs, func(in Input) bool { return in.Component == bolt && in.Stream != "dead" && in.Stream != "late" })
	})
}

func (t *Topology) hasUpstream(bolt string, matches func(*Component) bool) bool {
	seen := map[string]bool{bolt: true}
	var visit func(*Component) bool
	visit = func(c *Component) bool {
		return slices.ContainsFunc(c.Inputs, func(in Input) bool {
			source := t.Component(in.Component)
			if source == nil || seen[source.ID] {
				return false
			}
			seen[source.ID] = true
			return matches(source) || visit(source)
		})
	}
	return visit(t.Component(bolt))
}

// cycle returns components that each read from the next, with the first again at the end.
func (t *Topology) cycle() []string {
	cleared := map[string]bool{}
	var visit func(path []string, id string) []string
	visit = func(path []string, id string) []string {
		if at := slices.Index(path, id); at >= 0 {
			return append(path[at:], id)
		}
		if c := t.Component(id); c != nil && !cleared[id] {
			for _, in := range c.Inputs {
				if cycle := visit(append(path, id), in.Component); cycle != nil {
					return cycle
				}
			}
			cleared[id] = true
		}
		return nil
	}
	for _, c := range t.Components {
		if cycle := visit(nil, c.ID); cycle != nil {
			return cycle
		}
	}
	return nil
}
