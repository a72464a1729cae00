package history

import (
	"maps"
	"slices"
)

// An expectation says whether a topology should be running, given the calls so far.
type expectation int

const (
	uncertain expectation = iota
	alive
	killed
)

func (f expectation) after(c Call) expectation {
	switch {
	case c.Outcome != Done:
		return uncertain
	case c.Kill:
		return killed
	}
	return alive
}

// checkKills finds the topologies that were lost between two snapshots, so that only their kill shows it.
func (v *violations) checkKills(calls []Call) {
	expected := map[string]expectation{}
	for _, c := range calls {
		if c.Outcome == Absent && expected[c.Name] == alive {
			v.add(CallsHold, "%s was submitted, and its first kill did not find it", c.Name)
		}
		expected[c.Name] = expected[c.Name].after(c)
	}
}

// CheckSnapshot returns the violations in a cluster that should be in a steady state. It ignores the calls that ended after the snapshot.
func CheckSnapshot(c Snapshot, calls []Call) []Violation {
	var v violations
	if c.Problem != "" {
		v.add(FlowReturns, "the cluster is not whole: %s", c.Problem)
		return v
	}
	expected := map[string]expectation{}
	for _, call := range calls {
		if call.Ended <= c.At {
			expected[call.Name] = expected[call.Name].after(call)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(expected)) {
		if _, listed := c.Assigned[name]; expected[name] == alive && !listed {
			v.add(CallsHold, "%s was submitted, and is not listed", name)
		} else if expected[name] == killed && listed {
			v.add(CallsHold, "%s was killed, and is listed", name)
		}
	}
	v.checkProcesses(c)
	return v
}

func (v *violations) checkProcesses(c Snapshot) {
	type place struct{ topology, slot string }
	filled, dirs := map[place]bool{}, map[string]bool{}
	for _, p := range c.Processes {
		if at := (place{p.Topology, p.Slot}); p.IsWorker {
			if filled[at] || !slices.Contains(c.Assigned[p.Topology], p.Slot) {
				v.add(NoOrphan, "worker %d of %q on %q is not wanted", p.Pid, p.Topology, p.Slot)
			}
			filled[at], dirs[p.Dir] = true, true
		}
	}
	for _, p := range c.Processes {
		if !p.IsWorker && !dirs[p.Dir] {
			v.add(NoOrphan, "process %d has outlived its worker in %q", p.Pid, p.Dir)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(c.Assigned)) {
		if len(c.Assigned[name]) == 0 {
			v.add(NoOrphan, "%s has no slot", name)
		}
		for _, slot := range c.Assigned[name] {
			if !filled[place{name, slot}] {
				v.add(NoOrphan, "%s has no worker on %s", name, slot)
			}
		}
	}
}
