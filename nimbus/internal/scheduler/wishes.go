package scheduler

import (
	"fmt"
	"slices"

	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/model"
	"github.com/gale/gale/internal/thrift/gale"
)

// arrange deals the executors to the slots, as a JStorm topology may wish. It may exchange a slot for a free one.
func (r *round) arrange(j *job, slots, pinned []gale.Slot) {
	granted := 0
	for _, wish := range j.Record.Workers.Constraints {
		executors := slices.DeleteFunc(j.executors(), func(e model.Executor) bool {
			return !slices.Contains(wish.Tasks, e.First) || slices.ContainsFunc(pinned, func(slot gale.Slot) bool { return slices.Contains(slot.Executors, e) })
		})
		if granted < len(slots) && len(executors) > 0 {
			r.grant(j, wish, slots[granted:])
			slots[granted].Executors = executors
			granted++
		}
	}
	fixed := slices.Concat(pinned, slots[:granted])
	if granted > 0 && granted == len(slots) {
		j.handOutRest(slots, fixed)
		return
	}
	open := slots[granted:]
	for i := 0; granted > 0 && i < len(open); i++ {
		open[i].Executors = unplaced(slices.Clone(open[i].Executors), fixed)
	}
	j.deal(open, fixed)
	for _, component := range j.Record.Workers.OnePerHost {
		j.separate(component, open, fixed)
	}
}

func unplaced(executors []model.Executor, slots []gale.Slot) []model.Executor {
	return slices.DeleteFunc(executors, func(e model.Executor) bool {
		return slices.ContainsFunc(slots, func(slot gale.Slot) bool { return slices.Contains(slot.Executors, e) })
	})
}

// handOutRest adds the executors that no wish names to the slots in turn.
func (j *job) handOutRest(slots, fixed []gale.Slot) {
	for i, e := range unplaced(j.executors(), fixed) {
		slot := &slots[i%len(slots)]
		slot.Executors = append(slot.Executors, e)
		slices.SortFunc(slot.Executors, byFirstTask)
	}
}

func suits(wish model.PlacementConstraint, slot gale.Slot) bool {
	return (wish.Host == "" || wish.Host == slot.Host) && (wish.Node == "" || wish.Node == slot.Node) && (wish.Port == 0 || wish.Port == slot.Port)
}

// grant makes the first of the slots the one that best suits a wish.
func (r *round) grant(j *job, wish model.PlacementConstraint, slots []gale.Slot) {
	holds := func(slot gale.Slot) bool {
		return model.ConstraintFor([]model.PlacementConstraint{wish}, slot.Executors).Tasks != nil
	}
	for _, wanted := range []model.PlacementConstraint{wish, {Host: wish.Host, Node: wish.Node}} {
		at := slices.IndexFunc(slots, func(slot gale.Slot) bool { return suits(wanted, slot) && holds(slot) })
		if at < 0 {
			at = slices.IndexFunc(slots, func(slot gale.Slot) bool { return suits(wanted, slot) })
		}
		if at >= 0 {
			slots[0], slots[at] = slots[at], slots[0]
			return
		}
		for _, n := range r.nodes {
			if free := n.freeSlot(wanted.Port - 1); n.freeSlots > 0 && j.barredFrom(n) == "" && suits(wanted, free) {
				last := len(slots) - 1
				r.vacate(j, slots[last])
				slots[last] = slots[0]
				slots[0] = r.settle(j, n, gale.Slot{Port: free.Port - 1})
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

// workersForWishes is the most workers that leave none empty.
func (j *job) workersForWishes() int {
	most := j.executorCount()
	for _, wish := range j.Record.Workers.Constraints {
		most -= len(wish.Tasks) - 1
	}
	return max(most, 1)
}

// unmet names the first wish that these slots do not fulfil, if any.
func (j *job) unmet(slots []gale.Slot) string {
	if j.Record.Workers.Constraints == nil && j.Record.Workers.OnePerHost == nil {
		return ""
	}
	for _, slot := range slots {
		if wish := model.ConstraintFor(j.Record.Workers.Constraints, slot.Executors); !suits(wish, slot) {
			return fmt.Sprintf("task %d is on %s:%d, since the slot that it asks for was not free; a rebalance tries again", wish.Tasks[0], slot.Host, slot.Port)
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
