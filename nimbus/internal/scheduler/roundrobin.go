package scheduler

import (
	"cmp"
	"slices"

	"github.com/gale/gale/internal/model"
	"github.com/gale/gale/internal/thrift/gale"
)

// assignEvenly distributes all executors but those of the pinned slots over the slots. The numbers per slot differ
// by at most one, and as few executors move as that allows. System executors are distributed separately: they do
// no work in a native worker, so they must not upset the balance of the others.
func (j *job) assignEvenly(slots, pinned []gale.Slot) {
	if len(slots) == 0 {
		return
	}
	const elsewhere = -1
	home := map[model.Executor]int{}
	for _, slot := range pinned {
		for _, e := range slot.Executors {
			home[e] = elsewhere
		}
	}
	shares := make([]*slotShare, len(slots))
	for i := range slots {
		for _, e := range slots[i].Executors {
			home[e] = i
		}
		slots[i].Executors, slots[i].Granted = nil, nil
		shares[i] = &slotShare{slot: &slots[i]}
	}
	all := j.executors()
	for _, system := range []bool{false, true} {
		rr := roundRobin{shares: shares, unassigned: map[string][]model.Executor{}}
		for _, share := range shares {
			share.held, share.size = map[string][]model.Executor{}, 0
		}
		for _, e := range all {
			component := j.componentOf(e)
			if i, placed := home[e]; i != elsewhere && model.IsSystem(component) == system {
				rr.add(component, e, placed, i)
			}
		}
		rr.setQuotas()
		rr.releaseExcess()
		rr.assignRest()
	}
	for _, slot := range slots {
		slices.SortFunc(slot.Executors, byFirstTask)
	}
}

// A slotShare is what one slot holds of the executors that are being distributed.
type slotShare struct {
	slot        *gale.Slot
	held        map[string][]model.Executor
	size, quota int
}

func (share *slotShare) take(component string, e model.Executor) {
	share.held[component] = append(share.held[component], e)
	share.size++
}

// A roundRobin distributes one set of executors.
type roundRobin struct {
	shares     []*slotShare
	components []string
	counts     []int
	total      int
	unassigned map[string][]model.Executor
}

// add must be called with the executors in order. placed says that the executor is now in the slot at index home.
func (rr *roundRobin) add(component string, e model.Executor, placed bool, home int) {
	if n := len(rr.components); n == 0 || rr.components[n-1] != component {
		rr.components, rr.counts = append(rr.components, component), append(rr.counts, 0)
	}
	rr.counts[len(rr.counts)-1]++
	rr.total++
	if placed {
		rr.shares[home].take(component, e)
	} else {
		rr.unassigned[component] = append(rr.unassigned[component], e)
	}
}

// setQuotas gives the executors that do not divide evenly first to slots that would be empty, and then to slots
// that hold them already.
func (rr *roundRobin) setQuotas() {
	even := rr.total / len(rr.shares)
	needsOne := func(share *slotShare) bool { return even == 0 && len(share.slot.Executors) == 0 }
	for i, share := range slices.SortedStableFunc(slices.Values(rr.shares), func(a, b *slotShare) int {
		return cmp.Or(penalty(needsOne(b))-penalty(needsOne(a)), b.size-a.size, len(a.slot.Executors)-len(b.slot.Executors))
	}) {
		share.quota = even + penalty(i < rr.total%len(rr.shares))
	}
}

// releaseExcess unassigns the executors that are over a slot's quota. It takes them from the components of which
// the slot has most beyond its share.
func (rr *roundRobin) releaseExcess() {
	for _, share := range rr.shares {
		for ; share.size > share.quota; share.size-- {
			chosen, most := "", 0
			for i, component := range rr.components {
				held := len(share.held[component])
				// A component's executors that are unassigned already count against it, so that the slots which fill up get a mix.
				excess := held*len(rr.shares) - rr.counts[i] - len(rr.unassigned[component])
				if held > 0 && (chosen == "" || excess > most) {
					chosen, most = component, excess
				}
			}
			held := share.held[chosen]
			rr.unassigned[chosen], share.held[chosen] = append(rr.unassigned[chosen], held[len(held)-1]), held[:len(held)-1]
		}
	}
}

// assignRest assigns the unassigned executors in turn, first to the slots that have the fewest of their component.
func (rr *roundRobin) assignRest() {
	open := slices.Clone(rr.shares)
	for _, component := range rr.components {
		for unassigned := rr.unassigned[component]; len(unassigned) > 0; {
			open = slices.DeleteFunc(open, func(share *slotShare) bool { return share.size == share.quota })
			slices.SortStableFunc(open, func(a, b *slotShare) int {
				return cmp.Or(len(a.held[component])-len(b.held[component]), (b.quota-b.size)-(a.quota-a.size))
			})
			fewest := len(open[0].held[component])
			for _, share := range open {
				if len(unassigned) == 0 || len(share.held[component]) > fewest {
					break
				}
				share.take(component, unassigned[0])
				unassigned = unassigned[1:]
			}
		}
	}
	for _, share := range rr.shares {
		for _, held := range share.held {
			share.slot.Executors = append(share.slot.Executors, held...)
		}
	}
}
