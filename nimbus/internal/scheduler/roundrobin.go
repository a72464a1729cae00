package scheduler

import (
	"cmp"
	"slices"

	"github.com/gale/gale/internal/model"
	"github.com/gale/gale/internal/thrift/gale"
)

// assignEvenly gives the slots all executors but those of pinned, in numbers that differ
// by at most one, and moves as few as that allows. The system's are dealt apart:
// they do no work in a native worker, so they must not upset the others' balance.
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
		d := roundRobin{shares: shares, unassigned: map[string][]model.Executor{}}
		for _, h := range shares {
			h.held, h.size = map[string][]model.Executor{}, 0
		}
		for _, e := range all {
			component := j.componentOf(e)
			if i, placed := home[e]; i != elsewhere && model.IsSystem(component) == system {
				d.add(component, e, placed, i)
			}
		}
		d.setQuotas()
		d.releaseExcess()
		d.assignRest()
	}
	for _, slot := range slots {
		slices.SortFunc(slot.Executors, byFirstTask)
	}
}

// A slotShare is what one slot holds of the executors that are being dealt.
type slotShare struct {
	slot        *gale.Slot
	held        map[string][]model.Executor
	size, quota int
}

func (h *slotShare) take(component string, e model.Executor) {
	h.held[component] = append(h.held[component], e)
	h.size++
}

type roundRobin struct {
	shares     []*slotShare
	components []string
	counts     []int
	total      int
	unassigned map[string][]model.Executor
}

// add takes the executors in order.
func (d *roundRobin) add(component string, e model.Executor, placed bool, home int) {
	if n := len(d.components); n == 0 || d.components[n-1] != component {
		d.components, d.counts = append(d.components, component), append(d.counts, 0)
	}
	d.counts[len(d.counts)-1]++
	d.total++
	if placed {
		d.shares[home].take(component, e)
	} else {
		d.unassigned[component] = append(d.unassigned[component], e)
	}
}

// setQuotas gives the odd executors to slots that would be empty, and then to those that hold them already.
func (d *roundRobin) setQuotas() {
	even := d.total / len(d.shares)
	needsOne := func(h *slotShare) bool { return even == 0 && len(h.slot.Executors) == 0 }
	for i, h := range slices.SortedStableFunc(slices.Values(d.shares), func(a, b *slotShare) int {
		return cmp.Or(penalty(needsOne(b))-penalty(needsOne(a)), b.size-a.size, len(a.slot.Executors)-len(b.slot.Executors))
	}) {
		h.quota = even + penalty(i < d.total%len(d.shares))
	}
}

// releaseExcess loosens what is over quota, from the components of which a hand has most beyond its share.
func (d *roundRobin) releaseExcess() {
	for _, h := range d.shares {
		for ; h.size > h.quota; h.size-- {
			chosen, most := "", 0
			for i, component := range d.components {
				held := len(h.held[component])
				// What is loose already counts against it, so that those who fill up get a mix.
				excess := held*len(d.shares) - d.counts[i] - len(d.unassigned[component])
				if held > 0 && (chosen == "" || excess > most) {
					chosen, most = component, excess
				}
			}
			held := h.held[chosen]
			d.unassigned[chosen], h.held[chosen] = append(d.unassigned[chosen], held[len(held)-1]), held[:len(held)-1]
		}
	}
}

// assignRest hands the loose executors round, first to the hands with the fewest of their component.
func (d *roundRobin) assignRest() {
	open := slices.Clone(d.shares)
	for _, component := range d.components {
		for unassigned := d.unassigned[component]; len(unassigned) > 0; {
			open = slices.DeleteFunc(open, func(h *slotShare) bool { return h.size == h.quota })
			slices.SortStableFunc(open, func(a, b *slotShare) int {
				return cmp.Or(len(a.held[component])-len(b.held[component]), (b.quota-b.size)-(a.quota-a.size))
			})
			fewest := len(open[0].held[component])
			for _, h := range open {
				if len(unassigned) == 0 || len(h.held[component]) > fewest {
					break
				}
				h.take(component, unassigned[0])
				unassigned = unassigned[1:]
			}
		}
	}
	for _, h := range d.shares {
		for _, held := range h.held {
			h.slot.Executors = append(h.slot.Executors, held...)
		}
	}
}
