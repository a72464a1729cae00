package scheduler

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/gale/gale/internal/cluster"
	"github.com/gale/gale/internal/compat/plugins"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/model"
	"github.com/gale/gale/internal/thrift/gale"
)

// A Proposal is the answer of a user's scheduler class to [ForPlugin] of the same snapshot.
type Proposal struct {
	Placements map[string]plugins.Placement
	// Failure, if set, says why the class gave no answer.
	Failure string
}

// ForPlugin returns the cluster as Storm would show it to a scheduler class. The executors of lost workers and of a
// rebalanced topology are unassigned. The slots that cannot be used are left out, and so are the topologies on hold.
func ForPlugin(s Snapshot) (c plugins.Cluster) {
	p := newPool(s)
	for i := range s.Topologies {
		j := &job{Topology: &s.Topologies[i]}
		if j.Hold {
			continue
		}
		t := plugins.Topology{ID: j.ID, Version: j.Record.CodeVersion, Owner: j.Base.Owner, NumWorkers: j.Base.NumWorkers, LaunchSecs: j.Base.LaunchTimeSecs}
		for _, e := range j.executors() {
			t.Executors = append(t.Executors, plugins.Executor{Executor: e, Component: j.componentOf(e)})
		}
		for at, slot := range j.Assignment.Slots {
			if p.isLost(j, at) {
				continue
			}
			// From here on, a host's taken ports are only those that the class cannot know of.
			p.release(slot)
			if !j.Rebalance {
				t.Workers = append(t.Workers, plugins.Worker{Node: slot.Node, Port: slot.Port, Executors: slot.Executors})
			}
		}
		plugins.SortWorkers(t.Workers)
		c.Topologies = append(c.Topologies, t)
	}
	for _, n := range p.nodes {
		ports := slices.DeleteFunc(slices.Clone(n.Ports), func(port int32) bool { return n.host.drained || slices.Contains(n.host.taken, port) })
		c.Supervisors = append(c.Supervisors, plugins.Supervisor{ID: n.ID, Host: n.Host, Ports: ports, Meta: n.Meta, Resources: stormResources(n.Resources)})
		if n.host.drained || n.host.blacklisted && p.hasRoomElsewhere() {
			c.Blacklisted = append(c.Blacklisted, n.Host)
		}
	}
	return c
}

// hasRoomElsewhere reports whether the blacklisted hosts can be spared, since another host has slots.
func (p *pool) hasRoomElsewhere() bool {
	return slices.ContainsFunc(p.nodes, func(n *node) bool { return !n.host.drained && !n.host.blacklisted && n.freeSlots > 0 })
}

// stormResources names a supervisor's CPU and memory as all releases of Storm read them.
func stormResources(offered map[string]float64) map[string]float64 {
	resources := map[string]float64{conf.SupervisorCPUCapacity.Name: offered[cluster.CPU], conf.SupervisorMemoryCapacityMB.Name: offered[cluster.Memory]}
	maps.Copy(resources, offered)
	delete(resources, cluster.CPU)
	delete(resources, cluster.Memory)
	return resources
}

// A move is the slots that a job is to have.
type move struct {
	*job
	slots     []gale.Slot
	shortfall string
}

// followProposal carries out what is valid of a proposal. A class can be wrong in any way, so each job gets either
// a complete placement on usable slots, none, or the one that it has.
func (r *round) followProposal(jobs []*job, proposal Proposal) {
	var waiting []move
	for _, j := range jobs {
		if j.Hold {
			r.keep(j, "")
		} else {
			waiting = append(waiting, r.moveOf(j, proposal))
		}
	}
	// A slot must be freed by an earlier decision than the one that takes it.
	for len(waiting) > 0 {
		before := len(waiting)
		waiting = slices.DeleteFunc(waiting, r.tryMove)
		if len(waiting) == before {
			waiting = r.resolveConflict(waiting)
		}
	}
}

// tryMove decides on a job unless one of its new slots is taken.
func (r *round) tryMove(m move) bool {
	if _, blocked := r.firstTaken(m); blocked {
		return false
	}
	r.release(m.Assignment.Slots...)
	r.occupy(m.slots...)
	r.decide(m.job, m.slots, m.shortfall)
	return true
}

func (r *round) firstTaken(m move) (gale.Slot, bool) {
	for _, slot := range m.slots {
		if slices.Contains(r.host(slot.Host).taken, slot.Port) && !hasPort(m.Assignment.Slots, slot) {
			return slot, true
		}
	}
	return gale.Slot{}, false
}

func hasPort(slots []gale.Slot, slot gale.Slot) bool {
	return slices.ContainsFunc(slots, func(other gale.Slot) bool { return other.Host == slot.Host && other.Port == slot.Port })
}

// resolveConflict changes one of the moves, all of which wait for a slot. A job that waits for a slot which nobody is
// leaving stays where it is. If all wait for each other, one gives up its slots, and is placed in the next round.
func (r *round) resolveConflict(waiting []move) []move {
	for i, m := range waiting {
		slot, _ := r.firstTaken(m)
		if !slices.ContainsFunc(waiting, func(other move) bool { return hasPort(other.Assignment.Slots, slot) && !hasPort(other.slots, slot) }) {
			waiting[i] = m.stay(fmt.Sprintf("%s chose %s:%d, which is in use", conf.StormScheduler.Name, slot.Host, slot.Port))
			return waiting
		}
	}
	wanted, _ := r.firstTaken(waiting[0])
	i := slices.IndexFunc(waiting, func(m move) bool { return hasPort(m.Assignment.Slots, wanted) && !hasPort(m.slots, wanted) })
	waiting[i].slots, waiting[i].shortfall = nil, "it is exchanging slots with another topology"
	return waiting
}

// stay keeps a job on its slots. A rebalance may have regrouped its tasks, so the executors are then distributed again.
func (j *job) stay(shortfall string) move {
	slots := slices.Clone(j.Assignment.Slots)
	if j.Rebalance {
		slots = slots[:min(len(slots), j.workersWanted())]
		j.assignEvenly(slots, nil)
	}
	return move{j, slots, shortfall}
}

func (r *round) moveOf(j *job, proposal Proposal) move {
	if proposal.Failure != "" {
		if len(j.Assignment.Slots) > 0 && !j.Rebalance && len(r.classify(j).lost) == 0 {
			return j.stay("")
		}
		return j.stay(fmt.Sprintf("the class in %s gave no answer: %s", conf.StormScheduler.Name, proposal.Failure))
	}
	placement := proposal.Placements[j.ID]
	slots, err := r.slotsOf(j, placement.Workers)
	if err != nil {
		return j.stay(fmt.Sprintf("%s chose %v", conf.StormScheduler.Name, err))
	}
	missing := len(unplaced(j.executors(), slots))
	if missing == 0 {
		return move{j, slots, ""}
	}
	shortfall := fmt.Sprintf("%s left %d of %d executors unassigned: %.500s", conf.StormScheduler.Name, missing, j.executorCount(),
		cmp.Or(placement.Status, "it gave no reason"))
	s := r.classify(j)
	if evicted := len(slots) == 0 && len(s.healthy)+len(s.pinned) > 0 && !j.Rebalance; evicted {
		return move{j, nil, shortfall}
	}
	// A lost worker that has found no other slot may yet come back.
	for _, slot := range s.lost {
		if !j.Rebalance && !hasPort(slots, slot) && len(unplaced(slices.Clone(slot.Executors), slots)) == len(slot.Executors) {
			slots = append(slots, slot)
		}
	}
	if len(unplaced(j.executors(), slots)) > 0 {
		return j.stay(shortfall)
	}
	return move{j, inPresentOrder(j, slots), shortfall}
}

// slotsOf checks the workers that a class proposes. Its error completes the sentence "the class chose".
func (r *round) slotsOf(j *job, workers []plugins.Worker) (slots []gale.Slot, _ error) {
	unassigned := map[model.Executor]bool{}
	for _, e := range j.executors() {
		unassigned[e] = true
	}
	for _, w := range workers {
		slot, err := r.slotAt(j, w.Node, w.Port)
		if err != nil {
			return nil, err
		} else if hasPort(slots, slot) {
			return nil, fmt.Errorf("%s:%d twice", slot.Host, slot.Port)
		}
		for _, e := range w.Executors {
			if !unassigned[e] {
				return nil, fmt.Errorf("a slot for the tasks %d to %d, which are no executor of this topology", e.First, e.Last)
			}
			delete(unassigned, e)
		}
		slot.Executors = slices.SortedFunc(slices.Values(w.Executors), byFirstTask)
		slots = append(slots, slot)
	}
	return inPresentOrder(j, slots), nil
}

// slotAt returns the job's own live slot at an address, or else a new one that it may use.
func (r *round) slotAt(j *job, node string, port int32) (gale.Slot, error) {
	for i, slot := range j.Assignment.Slots {
		if slot.Node == node && slot.Port == port && !r.isLost(j, i) {
			return slot, nil
		}
	}
	n := r.byID[node]
	if n == nil || !slices.Contains(n.Ports, port) {
		return gale.Slot{}, fmt.Errorf("port %d of %.100q, which no supervisor offers", port, node)
	} else if reason := j.barredFrom(n); reason != "" {
		return gale.Slot{}, fmt.Errorf("%s, a host that is %s", n.Host, reason)
	}
	return gale.Slot{Node: node, Host: n.Host, Port: port}, nil
}

// inPresentOrder sorts slots so that those which a job has keep their order, and new ones follow by their first task.
func inPresentOrder(j *job, slots []gale.Slot) []gale.Slot {
	position := func(slot gale.Slot) uint {
		return uint(slices.IndexFunc(j.Assignment.Slots, func(old gale.Slot) bool { return old.Node == slot.Node && old.Port == slot.Port }))
	}
	slices.SortFunc(slots, func(a, b gale.Slot) int {
		return cmp.Or(cmp.Compare(position(a), position(b)), slices.CompareFunc(a.Executors, b.Executors, byFirstTask))
	})
	return slots
}
