// Package scheduler decides where executors run: a snapshot in, a plan out.
package scheduler

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/gale/gale/internal/cluster"
	"github.com/gale/gale/internal/plan"
	"github.com/gale/gale/thrift/gale"
)

// Snapshot is the cluster at one moment.
type Snapshot struct {
	Supervisors []cluster.Supervisor
	// Topologies get free slots in this order.
	Topologies []Topology
}

// Topology is one topology's wishes and present placement.
type Topology struct {
	cluster.Topology
	// Dead says, by index, which slots have lost their worker. Nil means none.
	Dead []bool
	// Afresh asks for a placement that owes nothing to the present one.
	Afresh bool
	// Hold keeps the present placement as it is.
	Hold bool
}

// Decision is the plan for one topology.
type Decision struct {
	// Assignment has a higher epoch if it differs from the present one.
	Assignment gale.Assignment
	// Shortfall says why the topology has fewer workers than it wants.
	Shortfall string
}

// Even spreads each topology's workers over the hosts, and its executors over
// the workers. It returns a decision for each topology, in their order.
func Even(s Snapshot) []Decision {
	slots := newPool(s)
	decisions := make([]Decision, len(s.Topologies))
	for i := range s.Topologies {
		t := &s.Topologies[i]
		decisions[i].Assignment = t.Assignment.Assignment
		if t.Hold {
			continue
		}
		placed, want := t.place(slots)
		decisions[i].Assignment = t.stamp(placed)
		if len(placed) < want {
			decisions[i].Shortfall = fmt.Sprintf("%d of %d workers are placed: %s", len(placed), want, slots.explain(t))
		}
	}
	return decisions
}

func (t *Topology) place(slots *pool) (placed []gale.Slot, want int) {
	present := t.Assignment.Slots
	executors := plan.Executors(t.Record.Tasks, t.Base.ComponentExecutors)
	want = min(int(t.Base.NumWorkers), len(executors))
	if t.Afresh || len(present) == 0 {
		slots.release(present...)
		placed = slots.grow(t, nil, want)
		deal(executors, t.Record.Tasks, placed)
		return placed, want
	}

	// A worker whose supervisor is away cannot be restarted, so it keeps what it has.
	var pinned, movable, lost []gale.Slot
	for i, slot := range present {
		switch dead := t.Dead != nil && t.Dead[i]; {
		case !dead && !slots.hasNode(slot.Node):
			pinned = append(pinned, slot)
		case !dead && slots.offers(slot):
			movable = append(movable, slot)
		default:
			lost = append(lost, slot)
		}
	}
	if len(lost) == 0 && len(present) >= want {
		return present, want
	}

	var orphans []gale.Executor
	for _, slot := range lost {
		if next, ok := slots.replace(t, slices.Concat(pinned, movable), slot); ok {
			next.Executors = slot.Executors
			movable = append(movable, next)
		} else {
			orphans = append(orphans, slot.Executors...)
		}
	}
	placed = slices.Concat(pinned, movable)
	if len(orphans) > 0 && len(movable) == 0 {
		// With nowhere to go, the lost workers' return is the only hope.
		slots.occupy(present...)
		return present, want
	}
	for _, slot := range movable {
		orphans = append(orphans, slot.Executors...)
	}
	placed = slots.grow(t, placed, min(want, len(pinned)+len(orphans)))
	if len(placed) != len(present) {
		deal(orphans, t.Record.Tasks, placed[len(pinned):])
	}
	return placed, want
}

// deal hands executors round. The system's go last: they do no work in a native
// worker, so they must not upset the balance of the others.
func deal(executors []gale.Executor, tasks []gale.ComponentTasks, slots []gale.Slot) {
	if len(slots) == 0 {
		return
	}
	slices.SortFunc(executors, byFirstTask)
	var user, system []gale.Executor
	for _, e := range executors {
		if plan.IsSystem(plan.ComponentOf(tasks, e.First)) {
			system = append(system, e)
		} else {
			user = append(user, e)
		}
	}
	for i := range slots {
		slots[i].Executors = nil
	}
	for i, e := range append(user, system...) {
		slot := &slots[i%len(slots)]
		slot.Executors = append(slot.Executors, e)
	}
	for _, slot := range slots {
		slices.SortFunc(slot.Executors, byFirstTask)
	}
}

func byFirstTask(a, b gale.Executor) int { return cmp.Compare(a.First, b.First) }

// stamp makes an assignment of slots. Those that are as before keep their epoch, and so their worker.
func (t *Topology) stamp(slots []gale.Slot) gale.Assignment {
	present := t.Assignment.Assignment
	before := make(map[address]gale.Slot, len(present.Slots))
	for _, slot := range present.Slots {
		before[addressOf(slot)] = slot
	}
	next := gale.Assignment{Epoch: present.Epoch + 1, Slots: slices.Clone(slots)}
	changed := len(slots) != len(present.Slots)
	for i := range next.Slots {
		slot := &next.Slots[i]
		old := before[addressOf(*slot)]
		slot.Since, slot.CodeVersion = old.Since, t.Record.CodeVersion
		if old.Node != slot.Node || old.CodeVersion != slot.CodeVersion || !slices.Equal(old.Executors, slot.Executors) {
			slot.Since, changed = next.Epoch, true
		}
	}
	if !changed {
		return present
	}
	return next
}
