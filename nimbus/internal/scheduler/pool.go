package scheduler

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/gale/gale/internal/cluster"
	"github.com/gale/gale/thrift/gale"
)

// An address is taken by host, not by node: a supervisor that lost its disk
// comes back with a new id, while the old one's workers may still hold the ports.
type address struct {
	host string
	port int32
}

func addressOf(slot gale.Slot) address { return address{slot.Host, slot.Port} }

// A pool knows which slots are free.
type pool struct {
	supervisors []cluster.Supervisor
	byNode      map[string]*cluster.Supervisor
	taken       map[address]bool
}

func newPool(s Snapshot) *pool {
	p := &pool{supervisors: s.Supervisors, byNode: map[string]*cluster.Supervisor{}, taken: map[address]bool{}}
	for i := range s.Supervisors {
		p.byNode[s.Supervisors[i].ID] = &s.Supervisors[i]
	}
	for _, t := range s.Topologies {
		p.occupy(t.Assignment.Slots...)
	}
	return p
}

func (p *pool) occupy(slots ...gale.Slot) {
	for _, slot := range slots {
		p.taken[addressOf(slot)] = true
	}
}

func (p *pool) release(slots ...gale.Slot) {
	for _, slot := range slots {
		delete(p.taken, addressOf(slot))
	}
}

func (p *pool) hasNode(id string) bool { return p.byNode[id] != nil }

func (p *pool) offers(slot gale.Slot) bool {
	s := p.byNode[slot.Node]
	return s != nil && s.Host == slot.Host && slices.Contains(s.Ports, slot.Port)
}

func (t *Topology) runsOn(s *cluster.Supervisor) bool {
	return slices.Contains(s.Runtimes, t.Record.Runtime) &&
		(len(t.Record.Platforms) == 0 || slices.Contains(t.Record.Platforms, s.Platform))
}

// grow adds free slots to placed until there are count, or none is left.
func (p *pool) grow(t *Topology, placed []gale.Slot, count int) []gale.Slot {
	for len(placed) < count {
		slot, ok := p.take(t, placed, gale.Slot{})
		if !ok {
			break
		}
		placed = append(placed, slot)
	}
	return placed
}

// replace finds a slot for the executors of a lost one. With no other free they
// stay, if the slot is still on offer: its supervisor goes on restarting the worker.
func (p *pool) replace(t *Topology, placed []gale.Slot, lost gale.Slot) (gale.Slot, bool) {
	offered := p.offers(lost)
	if !offered {
		p.release(lost)
	}
	next, ok := p.take(t, placed, lost)
	if !ok {
		return lost, offered
	}
	if offered {
		p.release(lost)
	}
	return next, true
}

// A candidate is a free slot. The lowest rank wins.
type candidate struct {
	slot gale.Slot
	rank [5]int
}

// take occupies the best free slot: off the node that lost a worker, on the host
// with the fewest workers of t, where t already runs, and on the emptiest node.
func (p *pool) take(t *Topology, placed []gale.Slot, lost gale.Slot) (gale.Slot, bool) {
	workersOn, familiar := map[string]int{}, map[address]bool{}
	for _, slot := range placed {
		workersOn[slot.Host]++
	}
	if t.Afresh {
		for _, slot := range t.Assignment.Slots {
			familiar[addressOf(slot)] = true
		}
	}
	var best *candidate
	var free []int32
	for i := range p.supervisors {
		s := &p.supervisors[i]
		if !t.runsOn(s) {
			continue
		}
		free = slices.DeleteFunc(append(free[:0], s.Ports...), func(port int32) bool { return p.taken[address{s.Host, port}] })
		for _, port := range free {
			rank := [...]int{
				penalty(s.ID == lost.Node),
				workersOn[s.Host],
				penalty(!familiar[address{s.Host, port}]),
				-len(free),
				// Going on from the lost port tries each in turn, should several be unusable.
				int(uint16(port - lost.Port - 1)),
			}
			if best == nil || slices.Compare(rank[:], best.rank[:]) < 0 {
				best = &candidate{gale.Slot{Node: s.ID, Host: s.Host, Port: port}, rank}
			}
		}
	}
	if best == nil {
		return gale.Slot{}, false
	}
	p.occupy(best.slot)
	return best.slot, true
}

func penalty(applies bool) int {
	if applies {
		return 1
	}
	return 0
}

// explain says why t gets no more slots.
func (p *pool) explain(t *Topology) string {
	if len(p.supervisors) == 0 {
		return "no supervisor is running"
	}
	if !slices.ContainsFunc(p.supervisors, func(s cluster.Supervisor) bool { return t.runsOn(&s) }) {
		return fmt.Sprintf("no supervisor runs %s workers on %s", t.Record.Runtime, cmp.Or(strings.Join(t.Record.Platforms, " or "), "any platform"))
	}
	return "no slot is free; add supervisors, or ports to supervisor.slots.ports"
}
