package scheduler

import (
	"cmp"
	"fmt"
	"slices"
	"sort"

	"github.com/gale/gale/internal/thrift/gale"
)

// scheduleByResources places each job whole or not at all, in the order of the owners' guarantees.
func (r *round) scheduleByResources(jobs []*job, guarantees map[string]map[string]float64) {
	r.order(jobs, guarantees)
	for i, j := range jobs {
		switch {
		case j.decided:
		case j.Hold || r.intact(j) && j.granted():
			r.keep(j, "")
		default:
			slots, shortfall := r.pack(j)
			if shortfall != "" {
				slots = r.displace(j, jobs[i+1:])
				if slots == nil {
					r.decide(j, j.Assignment.Slots, shortfall)
					continue
				}
			}
			r.decide(j, slots, "")
		}
	}
}

// order sorts the jobs by guarantee and priority. The order depends on no placement, so two jobs can never evict
// each other in turn.
func (r *round) order(jobs []*job, guarantees map[string]map[string]float64) {
	total := amounts{cpu: 1, memory: 1}
	for _, n := range r.nodes {
		total.add(amountsOf(n.Resources), 1)
	}
	slices.SortStableFunc(jobs, func(a, b *job) int { return cmp.Compare(a.Record.Needs.Priority, b.Record.Needs.Priority) })
	used := map[string]amounts{}
	for _, j := range jobs {
		for _, c := range j.Record.Tasks {
			j.request.add(amountsOf(j.Record.Needs.PerExecutor[c.Component]), float64(j.executorsOf(c)))
		}
		sum, guaranteed := used[j.Base.Owner], guarantees[j.Base.Owner]
		if !j.Hold {
			sum.add(j.request, 1)
		}
		used[j.Base.Owner] = sum
		j.overuse = max((sum.cpu-guaranteed["cpu"])/total.cpu, (sum.memory-guaranteed["memory"])/total.memory)
	}
	slices.SortStableFunc(jobs, func(a, b *job) int { return cmp.Compare(a.overuse, b.overuse) })
}

// granted reports whether the assignment has what the job asks for. A rebalance may have found no room.
func (j *job) granted() bool {
	var sum amounts
	for _, slot := range j.Assignment.Slots {
		sum.add(amountsOf(slot.Granted), 1)
	}
	return sum.equal(j.request) && countExecutors(j.Assignment.Slots) == j.executorCount()
}

func (j *job) outranks(other *job) bool {
	if j.Base.Owner == other.Base.Owner {
		return j.Record.Needs.Priority < other.Record.Needs.Priority
	}
	return j.overuse <= 0 && other.overuse > 0
}

// displace places j by evicting as few jobs as it can from the end of later. If that is not enough, it changes
// nothing and returns nil.
func (r *round) displace(j *job, later []*job) []gale.Slot {
	var victims []*job
	for _, other := range slices.Backward(later) {
		if !other.decided && !other.Hold && len(other.Assignment.Slots) > 0 && j.outranks(other) {
			victims = append(victims, other)
		}
	}
	released := 0
	releaseFirst := func(count int) {
		for ; released < count; released++ {
			r.release(victims[released].Assignment.Slots...)
		}
		for ; released > count; released-- {
			r.occupy(victims[released-1].Assignment.Slots...)
		}
	}
	fitsWithout := func(count int) bool {
		releaseFirst(count)
		slots, shortfall := r.pack(j)
		if shortfall == "" {
			r.release(slots...)
			r.occupy(j.Assignment.Slots...)
		}
		return shortfall == ""
	}
	if len(victims) == 0 || !fitsWithout(len(victims)) {
		releaseFirst(0)
		return nil
	}
	releaseFirst(sort.Search(len(victims), fitsWithout))
	slots, shortfall := r.pack(j)
	if shortfall != "" {
		releaseFirst(0)
		return nil
	}
	for _, victim := range slices.Backward(victims[:released]) {
		if !r.reinstate(victim.Assignment.Slots) {
			r.decide(victim, nil, fmt.Sprintf("evicted for %s, which comes first by guarantee or priority", j.Base.Name))
		}
	}
	return slots
}

// reinstate occupies all of the slots if they are still free, or else none.
func (p *pool) reinstate(slots []gale.Slot) bool {
	for i, slot := range slots {
		if n := p.byID[slot.Node]; slices.Contains(p.host(slot.Host).taken, slot.Port) || n != nil && n.lacks(amountsOf(slot.Granted)) != "" {
			p.release(slots[:i]...)
			return false
		}
		p.occupy(slot)
	}
	return true
}
