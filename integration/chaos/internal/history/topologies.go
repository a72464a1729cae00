package history

import (
	"maps"
	"slices"
)

// A fate is what the calls so far say of a topology.
type fate int

const (
	doubtful fate = iota
	alive
	killed
)

func (f fate) after(c Call) fate {
	switch {
	case c.Outcome != Done:
		return doubtful
	case c.Kill:
		return killed
	}
	return alive
}

// checkKills finds the topologies that were gone before any census could miss them.
func (v *verdict) checkKills(calls []Call) {
	fates := map[string]fate{}
	for _, c := range calls {
		if c.Outcome == Absent && fates[c.Name] == alive {
			v.add(CallsHold, "%s was submitted, and its first kill did not find it", c.Name)
		}
		fates[c.Name] = fates[c.Name].after(c)
	}
}

// CheckCensus returns what is wrong with a cluster that should be at rest. Later calls do not count.
func CheckCensus(c Census, calls []Call) []Violation {
	var v verdict
	if c.Trouble != "" {
		v.add(FlowReturns, "the cluster is not whole: %s", c.Trouble)
		return v
	}
	fates := map[string]fate{}
	for _, call := range calls {
		if call.Ended <= c.At {
			fates[call.Name] = fates[call.Name].after(call)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(fates)) {
		if _, listed := c.Assigned[name]; fates[name] == alive && !listed {
			v.add(CallsHold, "%s was submitted, and is not listed", name)
		} else if fates[name] == killed && listed {
			v.add(CallsHold, "%s was killed, and is listed", name)
		}
	}
	v.checkProcesses(c)
	return v
}

func (v *verdict) checkProcesses(c Census) {
	type place struct{ topology, slot string }
	filled, folders := map[place]bool{}, map[string]bool{}
	for _, p := range c.Processes {
		if at := (place{p.Topology, p.Slot}); p.IsWorker {
			if filled[at] || !slices.Contains(c.Assigned[p.Topology], p.Slot) {
				v.add(NoOrphan, "worker %d of %q on %q is not wanted", p.Pid, p.Topology, p.Slot)
			}
			filled[at], folders[p.Folder] = true, true
		}
	}
	for _, p := range c.Processes {
		if !p.IsWorker && !folders[p.Folder] {
			v.add(NoOrphan, "process %d has outlived its worker in %q", p.Pid, p.Folder)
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
