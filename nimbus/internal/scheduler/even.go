package scheduler

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/gale/gale/internal/model"
	"github.com/gale/gale/internal/thrift/gale"
)

// scheduleEvenly spreads each job's workers over the hosts, and its executors over the workers.
func (r *round) scheduleEvenly(jobs []*job) {
	for _, j := range jobs {
		if want := j.workersWanted(); j.Hold || r.intact(j) && len(j.Assignment.Slots) == want {
			r.keep(j, cmp.Or(j.lacksHosts, j.unmetConstraint(j.Assignment.Slots)))
		} else {
			r.spread(j, want)
		}
	}
}

func (j *job) workersWanted() int { return min(int(j.Base.NumWorkers), j.maxWorkers()) }

func (r *round) spread(j *job, want int) {
	s := r.classify(j)
	if j.Rebalance {
		// A rebalance may regroup the tasks into other executors, so none can stay with an absent supervisor.
		s.lost, s.pinned = append(s.lost, s.pinned...), nil
	}
	r.countWorkers(j, 1, slices.Concat(s.pinned, s.healthy)...)
	slots, dropped := r.reassignLost(j, s.healthy, s.lost)
	if len(slots) == 0 && len(dropped) > 0 && !j.Rebalance && r.mayWait(j) {
		// There is no slot to move to, so the assignment stays in case the workers come back.
		r.occupy(dropped...)
		r.decide(j, j.Assignment.Slots, fmt.Sprintf("%d of %d workers cannot move: %s", len(dropped), want, r.explain(j, amounts{})))
		return
	}
	if len(slots) == 0 && len(dropped) > 0 {
		r.release(s.pinned...)
		s.pinned = nil
	}

	room := min(want-len(s.pinned), j.executorCount()-countExecutors(s.pinned))
	slots = r.resize(j, slots, room)
	if j.Rebalance {
		r.balanceHosts(j, slots)
	}
	if j.Rebalance || len(dropped) > 0 || len(s.pinned)+len(slots) != len(j.Assignment.Slots) {
		r.assignExecutors(j, slots, s.pinned)
	}
	slots = append(s.pinned, slots...)
	shortfall := j.lacksHosts
	if shortfall == "" && len(slots) < want {
		shortfall = fmt.Sprintf("%d of %d workers are placed: %s", len(slots), want, r.explain(j, amounts{}))
	}
	r.decide(j, slots, cmp.Or(shortfall, j.unmetConstraint(slots)))
}

// mayWait reports whether a job may keep its lost slots. It may not if one is on a host that is set aside for
// another job.
func (p *pool) mayWait(j *job) bool {
	return !slices.ContainsFunc(j.Assignment.Slots, func(slot gale.Slot) bool {
		owner := p.host(slot.Host).owner
		return owner != nil && owner != j
	})
}

func countExecutors(slots []gale.Slot) (count int) {
	for _, slot := range slots {
		count += len(slot.Executors)
	}
	return count
}

// reassignLost finds a new slot for each lost one. It also returns the dropped slots, which have no replacement and
// cannot stay.
func (r *round) reassignLost(j *job, slots, lost []gale.Slot) (_, dropped []gale.Slot) {
	for _, slot := range lost {
		mayStay := r.mayStay(j, slot)
		if !mayStay {
			r.release(slot)
		}
		next, found := r.takeSlot(j, slot)
		switch {
		case found && mayStay:
			r.release(slot)
		case mayStay:
			next = slot
			r.countWorkers(j, 1, slot)
		case !found:
			dropped = append(dropped, slot)
			continue
		}
		slots = append(slots, next)
	}
	return slots, dropped
}

// takeSlot occupies the best free slot for the executors of a former one, which may be zero.
func (r *round) takeSlot(j *job, former gale.Slot) (gale.Slot, bool) {
	preferredHost := model.ConstraintFor(j.Record.Workers.Constraints, former.Executors).Host
	n := r.best(j, amounts{}, func(n *node) rank {
		return rank{penalty(n.host.blacklisted), penalty(n.Host != preferredHost), penalty(n.ID == former.Node), n.host.count(j), -n.freeSlots}
	})
	if n == nil {
		return gale.Slot{}, false
	}
	return r.placeOn(j, n, former), true
}

func (r *round) placeOn(j *job, n *node, former gale.Slot) gale.Slot {
	slot := n.freeSlot(former.Port)
	slot.Executors = former.Executors
	r.occupy(slot)
	r.countWorkers(j, 1, slot)
	return slot
}

func (r *round) vacate(j *job, slot gale.Slot) {
	r.release(slot)
	r.countWorkers(j, -1, slot)
}

// resize adds or removes slots until there are count of them, or as many as are free.
func (r *round) resize(j *job, slots []gale.Slot, count int) []gale.Slot {
	for len(slots) < count {
		slot, found := r.takeSlot(j, gale.Slot{})
		if !found {
			break
		}
		slots = append(slots, slot)
	}
	for len(slots) > max(count, 1) {
		spare := 0
		for i, slot := range slots {
			crowding := cmp.Compare(r.host(slot.Host).count(j), r.host(slots[spare].Host).count(j))
			if cmp.Or(crowding, len(slots[spare].Executors)-len(slot.Executors)) >= 0 {
				spare = i
			}
		}
		r.vacate(j, slots[spare])
		slots = slices.Delete(slots, spare, spare+1)
	}
	return slots
}

// balanceHosts moves whole workers to better hosts. It terminates because each move lowers, in this order, the use
// of blacklisted hosts, the job's workers per host, or the load of the hosts.
func (r *round) balanceHosts(j *job, slots []gale.Slot) {
	for moved := true; moved; {
		moved = false
		for i, slot := range slices.Backward(slots) {
			from := r.byID[slot.Node]
			r.vacate(j, slot)
			to := r.best(j, amounts{}, func(n *node) rank {
				return rank{penalty(n.host.blacklisted), n.host.count(j), penalty(!n.lighterThan(from)), penalty(n != from), -n.freeSlots}
			})
			if to == nil || to == from {
				r.occupy(slot)
				r.countWorkers(j, 1, slot)
				continue
			}
			slot.Port = 0
			slots[i], moved = r.placeOn(j, to, slot), true
		}
	}
}

// lighterThan compares both the number of workers and the share of slots in use.
func (n *node) lighterThan(other *node) bool {
	used, otherUsed := len(n.host.taken), len(other.host.taken)
	return used < otherUsed && used*len(other.Ports) < otherUsed*len(n.Ports)
}
