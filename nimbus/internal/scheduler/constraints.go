package scheduler

import (
	"fmt"
	"slices"

	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/model"
	"github.com/gale/gale/internal/thrift/gale"
)

// assignExecutors distributes the executors over the slots, under the topology's placement constraints. To meet
// one, it may exchange a slot for a free one.
func (r *round) assignExecutors(j *job, slots, pinned []gale.Slot) {
	granted := 0
	for _, constraint := range j.Record.Workers.Constraints {
		executors := slices.DeleteFunc(j.executors(), func(e model.Executor) bool {
			return !slices.Contains(constraint.Tasks, e.First) || slices.ContainsFunc(pinned, func(slot gale.Slot) bool { return slices.Contains(slot.Executors, e) })
		})
		if granted < len(slots) && len(executors) > 0 {
			r.pickSlot(j, constraint, slots[granted:])
			slots[granted].Executors = executors
			granted++
		}
	}
	fixed := slices.Concat(pinned, slots[:granted])
	if granted > 0 && granted == len(slots) {
		j.assignUnconstrained(slots, fixed)
		return
	}
	open := slots[granted:]
	for i := 0; granted > 0 && i < len(open); i++ {
		open[i].Executors = unplaced(slices.Clone(open[i].Executors), fixed)
	}
	j.assignEvenly(open, fixed)
	for _, component := range j.Record.Workers.OnePerHost {
		j.separate(component, open, fixed)
	}
}

func unplaced(executors []model.Executor, slots []gale.Slot) []model.Executor {
	return slices.DeleteFunc(executors, func(e model.Executor) bool {
		return slices.ContainsFunc(slots, func(slot gale.Slot) bool { return slices.Contains(slot.Executors, e) })
	})
}

// assignUnconstrained adds the executors that no constraint names to the slots in turn.
func (j *job) assignUnconstrained(slots, fixed []gale.Slot) {
	for i, e := range unplaced(j.executors(), fixed) {
		slot := &slots[i%len(slots)]
		slot.Executors = append(slot.Executors, e)
		slices.SortFunc(slot.Executors, byFirstTask)
	}
}

func satisfies(constraint model.PlacementConstraint, slot gale.Slot) bool {
	return (constraint.Host == "" || constraint.Host == slot.Host) && (constraint.Node == "" || constraint.Node == slot.Node) && (constraint.Port == 0 || constraint.Port == slot.Port)
}

// pickSlot moves the slot that best meets a constraint to the front of slots.
func (r *round) pickSlot(j *job, constraint model.PlacementConstraint, slots []gale.Slot) {
	holds := func(slot gale.Slot) bool {
		return model.ConstraintFor([]model.PlacementConstraint{constraint}, slot.Executors).Tasks != nil
	}
	for _, wanted := range []model.PlacementConstraint{constraint, {Host: constraint.Host, Node: constraint.Node}} {
		at := slices.IndexFunc(slots, func(slot gale.Slot) bool { return satisfies(wanted, slot) && holds(slot) })
		if at < 0 {
			at = slices.IndexFunc(slots, func(slot gale.Slot) bool { return satisfies(wanted, slot) })
		}
		if at >= 0 {
			slots[0], slots[at] = slots[at], slots[0]
			return
		}
		for _, n := range r.nodes {
			if free := n.freeSlot(wanted.Port - 1); n.freeSlots > 0 && j.barredFrom(n) == "" && satisfies(wanted, free) {
				last := len(slots) - 1
				r.vacate(j, slots[last])
				slots[last] = slots[0]
				slots[0] = r.placeOn(j, n, gale.Slot{Port: free.Port - 1})
				return
			}
		}
	}
	at := max(slices.IndexFunc(slots, holds), 0)
	slots[0], slots[at] = slots[at], slots[0]
}

// separate moves a component's executors to hosts that have none, each in exchange for another executor.
func (j *job) separate(component string, slots, fixed []gale.Slot) {
	count := j.countByHost(component, slices.Concat(slots, fixed))
	movable := func(e model.Executor) bool { return !slices.Contains(j.Record.Workers.OnePerHost, j.componentOf(e)) }
	for i := range slots {
		from := &slots[i]
		for _, e := range slices.Clone(from.Executors) {
			free := slices.IndexFunc(slots, func(slot gale.Slot) bool { return count[slot.Host] == 0 })
			if j.componentOf(e) != component || count[from.Host] < 2 || free < 0 {
				continue
			}
			to := &slots[free]
			from.Executors = slices.DeleteFunc(from.Executors, func(other model.Executor) bool { return other == e })
			if back := slices.IndexFunc(to.Executors, movable); back >= 0 {
				from.Executors, to.Executors[back] = append(from.Executors, to.Executors[back]), e
			} else if len(from.Executors) > 0 {
				to.Executors = append(to.Executors, e)
			} else {
				from.Executors = append(from.Executors, e)
				continue
			}
			count[from.Host], count[to.Host] = count[from.Host]-1, 1
			slices.SortFunc(from.Executors, byFirstTask)
			slices.SortFunc(to.Executors, byFirstTask)
		}
	}
}

func (j *job) countByHost(component string, slots []gale.Slot) map[string]int {
	count := map[string]int{}
	for _, slot := range slots {
		for _, e := range slot.Executors {
			count[slot.Host] += penalty(j.componentOf(e) == component)
		}
	}
	return count
}

// maxWorkers returns the largest number of workers that leaves no worker empty under the constraints.
func (j *job) maxWorkers() int {
	most := j.executorCount()
	for _, constraint := range j.Record.Workers.Constraints {
		most -= len(constraint.Tasks) - 1
	}
	return max(most, 1)
}

// unmetConstraint describes the first constraint that these slots do not meet, or returns "".
func (j *job) unmetConstraint(slots []gale.Slot) string {
	if j.Record.Workers.Constraints == nil && j.Record.Workers.OnePerHost == nil {
		return ""
	}
	for _, slot := range slots {
		if constraint := model.ConstraintFor(j.Record.Workers.Constraints, slot.Executors); !satisfies(constraint, slot) {
			return fmt.Sprintf("task %d is on %s:%d, since the slot that it asks for was not free; a rebalance tries again", constraint.Tasks[0], slot.Host, slot.Port)
		}
	}
	for _, component := range j.Record.Workers.OnePerHost {
		for _, count := range j.countByHost(component, slots) {
			if count > 1 {
				return fmt.Sprintf("tasks of %q share a host in spite of %s; add hosts or workers, and rebalance", component, conf.TaskOnDifferentNode.Name)
			}
		}
	}
	return ""
}
