package scheduler

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/gale/gale/internal/model"
	"github.com/gale/gale/internal/thrift/gale"
)

// rackLabel is the entry of supervisor.scheduler.meta that groups hosts.
const rackLabel = "rack"

// A packing is one attempt to fit a job's executors into as few workers, hosts and racks as it can.
type packing struct {
	*pool
	job   *job
	needs map[string]amounts
	// unplaced holds the executors that have no worker yet.
	unplaced map[model.Executor]bool
	// untouched workers keep running as they are, unless their room is needed. open workers restart anyway, so they
	// are filled first.
	untouched, open []*bin
	hosts           map[*host]bool
	racks           map[string]bool
	// avoided are the slots whose workers have died.
	avoided []gale.Slot
}

// A bin is a worker that is being filled. Its node is nil if the supervisor is away.
type bin struct {
	gale.Slot
	node *node
	used amounts
}

// pack occupies and returns new slots for j in place of its present ones, or changes nothing and says why.
func (p *pool) pack(j *job) (slots []gale.Slot, shortfall string) {
	p.release(j.Assignment.Slots...)
	s := p.classify(j)
	slots, shortfall = p.attempt(j, s)
	if shortfall != "" && j.Rebalance && len(s.healthy) > 0 {
		slots, shortfall = p.attempt(j, slotClasses{})
	}
	if shortfall != "" {
		p.occupy(j.Assignment.Slots...)
	}
	return slots, shortfall
}

func (p *pool) attempt(j *job, s slotClasses) (slots []gale.Slot, shortfall string) {
	k := &packing{
		pool: p, job: j, avoided: s.lost,
		needs: map[string]amounts{}, unplaced: map[model.Executor]bool{}, hosts: map[*host]bool{}, racks: map[string]bool{},
	}
	for component, need := range j.Record.Needs.PerExecutor {
		k.needs[component] = amountsOf(need)
	}
	executors := j.interleaved()
	for _, e := range executors {
		k.unplaced[e] = true
	}
	k.retain(slices.Concat(s.pinned, s.healthy))
	shortfall = k.place(executors)
	for _, b := range slices.Concat(k.untouched, k.open) {
		if b.node != nil {
			b.node.free.add(b.used, 1)
		}
		p.release(b.Slot)
		if shortfall == "" && len(b.Executors) > 0 {
			slices.SortFunc(b.Executors, byFirstTask)
			b.Granted = j.Record.Needs.Of(b.Executors, j.Record.Tasks)
			slots = append(slots, b.Slot)
		}
	}
	p.occupy(slots...)
	return slots, shortfall
}

// interleaved orders the executors so that any run of them holds a share of each
// component, with neighbours in the streams side by side. Those that need nothing come last.
func (j *job) interleaved() []model.Executor {
	type position struct {
		model.Executor
		fraction float64
		stream   int
	}
	order := map[string]int{}
	for i, component := range j.Record.Needs.Order {
		order[component] = i
	}
	all := j.executors()
	positions := make([]position, 0, len(all))
	for _, c := range j.Record.Tasks {
		stream, declared := order[c.Component]
		for i, count := 0, j.executorsOf(c); i < count; i++ {
			positions = append(positions, position{all[len(positions)], float64(i)/float64(count) + float64(penalty(!declared)), stream})
		}
	}
	slices.SortStableFunc(positions, func(a, b position) int { return cmp.Or(cmp.Compare(a.fraction, b.fraction), a.stream-b.stream) })
	for i := range all {
		all[i] = positions[i].Executor
	}
	return all
}

func (k *packing) needOf(e model.Executor) amounts { return k.needs[k.job.componentOf(e)] }

// retain leaves untouched the workers whose executors and needs are unchanged. Of the other workers it keeps the
// executors that still fit.
func (k *packing) retain(slots []gale.Slot) {
	var changed []gale.Slot
	for _, slot := range slots {
		var need amounts
		whole := true
		for _, e := range slot.Executors {
			need.add(k.needOf(e), 1)
			whole = whole && k.unplaced[e]
		}
		// A worker that another scheduler placed has no grant, and stays until a rebalance.
		asBefore := need.equal(amountsOf(slot.Granted)) || len(slot.Granted) == 0 && !k.job.Rebalance
		if !whole || !asBefore || k.job.Rebalance && need.heap > k.job.Record.Needs.MaxHeapMB+epsilon {
			changed = append(changed, slot)
			continue
		}
		b := k.newBin(slot)
		k.untouched = append(k.untouched, b)
		for _, e := range slot.Executors {
			k.put(b, e)
		}
	}
	for _, slot := range changed {
		b := k.newBin(slot)
		k.open = append(k.open, b)
		for _, e := range slot.Executors {
			if k.unplaced[e] && k.fits(b, k.needOf(e)) {
				k.put(b, e)
			}
		}
	}
}

func (k *packing) newBin(slot gale.Slot) *bin {
	slot.Executors, slot.Granted = nil, nil
	k.occupy(slot)
	b := &bin{Slot: slot, node: k.nodeOf(slot)}
	if b.node != nil {
		k.hosts[b.node.host], k.racks[b.node.rack] = true, true
	}
	return b
}

func (k *packing) fits(b *bin, need amounts) bool {
	return b.node != nil && b.node.lacks(need) == "" && (need.heap == 0 || b.used.heap+need.heap <= k.job.Record.Needs.MaxHeapMB+epsilon)
}

func (k *packing) put(b *bin, e model.Executor) {
	need := k.needOf(e)
	b.Executors = append(b.Executors, e)
	b.used.add(need, 1)
	if b.node != nil {
		b.node.free.add(need, -1)
	}
	delete(k.unplaced, e)
}

func (k *packing) place(executors []model.Executor) (shortfall string) {
	var rest amounts
	for _, e := range executors {
		if k.unplaced[e] {
			rest.add(k.needOf(e), 1)
		}
	}
	// Workers only fill up, so one that had no room for a component is not asked again.
	firstOpen := map[string]int{}
	for _, e := range executors {
		if !k.unplaced[e] {
			continue
		}
		component, need := k.job.componentOf(e), k.needOf(e)
		hasRoom := func(b *bin) bool { return k.fits(b, need) }
		for firstOpen[component] < len(k.open) && !hasRoom(k.open[firstOpen[component]]) {
			firstOpen[component]++
		}
		if firstOpen[component] == len(k.open) && !k.openNew(need, rest) {
			i := slices.IndexFunc(k.untouched, hasRoom)
			if i < 0 {
				return fmt.Sprintf("%d of %d executors do not fit: one of %q needs %v, and %s",
					len(k.unplaced), len(executors), component, need, k.explain(k.job, need))
			}
			k.open = append(k.open, k.untouched[i])
			k.untouched = slices.Delete(k.untouched, i, i+1)
		}
		k.put(k.open[firstOpen[component]], e)
		rest.add(need, -1)
	}
	return ""
}

// openNew adds a worker. It prefers a host or rack that the job uses already, then the rack with most room, and
// then the node that can hold most of the remaining executors.
func (k *packing) openNew(need, rest amounts) bool {
	const precision = 1000
	rackRoom := map[string]float64{}
	if len(k.hosts) == 0 {
		for _, n := range k.nodes {
			if n.rack != "" && n.freeSlots > 0 {
				rackRoom[n.rack] += n.timesFit(rest)
			}
		}
	}
	failed := map[string]int32{}
	for _, slot := range k.avoided {
		failed[slot.Node] = slot.Port
	}
	n := k.best(k.job, need, func(n *node) rank {
		distance := 0
		if !k.hosts[n.host] {
			distance = 1 + penalty(!k.racks[n.rack])
		}
		room := n.timesFit(rest)
		return rank{penalty(n.host.blacklisted), penalty(failed[n.ID] != 0), distance, -int(precision * min(max(rackRoom[n.rack], room), 1)), -int(precision * room)}
	})
	if n != nil {
		k.open = append(k.open, k.newBin(n.freeSlot(failed[n.ID])))
	}
	return n != nil
}
