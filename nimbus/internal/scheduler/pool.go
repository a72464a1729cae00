package scheduler

import (
	"cmp"
	"slices"

	"github.com/gale/gale/internal/cluster"
	"github.com/gale/gale/internal/thrift/gale"
)

// A pool tracks the free slots and resources during one round.
type pool struct {
	nodes  []*node
	byID   map[string]*node
	byName map[string]*host
}

// A host has one or more supervisors. Ports are taken by host, and not by supervisor: a supervisor that has lost
// its disk comes back with a new id, while the workers of its old id may still hold the ports.
type host struct {
	name                 string
	nodes                []*node
	taken                []int32
	drained, blacklisted bool
	// owner is the isolated job that the host is set aside for.
	owner *job
	// workers counts the workers here of the job in workersOf, which is the last job that was placed here.
	workers   int
	workersOf *job
}

type node struct {
	*cluster.Supervisor
	host      *host
	rack      string
	freeSlots int
	free      amounts
}

func newPool(s Snapshot) *pool {
	p := &pool{byID: make(map[string]*node, len(s.Supervisors)), byName: make(map[string]*host, len(s.Supervisors))}
	for i := range s.Supervisors {
		supervisor := &s.Supervisors[i]
		n := &node{supervisor, p.host(supervisor.Host), cmp.Or(s.Racks[supervisor.Host], supervisor.Meta[rackLabel]), len(supervisor.Ports), amountsOf(supervisor.Resources)}
		p.nodes = append(p.nodes, n)
		p.byID[n.ID] = n
		n.host.nodes = append(n.host.nodes, n)
	}
	for name := range s.Drained {
		p.host(name).drained = true
	}
	for name := range s.Blacklisted {
		p.host(name).blacklisted = true
	}
	for i := range s.Topologies {
		p.occupy(s.Topologies[i].Assignment.Slots...)
	}
	return p
}

func (p *pool) host(name string) *host {
	h := p.byName[name]
	if h == nil {
		h = &host{name: name}
		p.byName[name] = h
	}
	return h
}

func (p *pool) occupy(slots ...gale.Slot) {
	for _, slot := range slots {
		h := p.host(slot.Host)
		h.taken = append(h.taken, slot.Port)
		p.adjustFree(h, slot, -1)
	}
}

func (p *pool) release(slots ...gale.Slot) {
	for _, slot := range slots {
		h := p.host(slot.Host)
		if i := slices.Index(h.taken, slot.Port); i >= 0 {
			h.taken = slices.Delete(h.taken, i, i+1)
			p.adjustFree(h, slot, 1)
		}
	}
}

func (p *pool) adjustFree(h *host, slot gale.Slot, sign int) {
	for _, n := range h.nodes {
		if slices.Contains(n.Ports, slot.Port) {
			n.freeSlots += sign
		}
		if n.ID == slot.Node && len(slot.Granted) > 0 {
			n.free.add(amountsOf(slot.Granted), float64(sign))
		}
	}
}

// nodeOf returns the supervisor that offers a slot, or nil.
func (p *pool) nodeOf(slot gale.Slot) *node {
	if n := p.byID[slot.Node]; n != nil && n.Host == slot.Host && slices.Contains(n.Ports, slot.Port) {
		return n
	}
	return nil
}

// freeSlot returns the node's first free slot after a port, wrapping around. Continuing from a lost port tries
// each port in turn, in case several are unusable.
func (n *node) freeSlot(after int32) gale.Slot {
	slot := gale.Slot{Node: n.ID, Host: n.Host}
	for _, port := range n.Ports {
		if !slices.Contains(n.host.taken, port) && (slot.Port == 0 || uint16(port-after-1) < uint16(slot.Port-after-1)) {
			slot.Port = port
		}
	}
	return slot
}

func (h *host) count(j *job) int {
	if h.workersOf != j {
		return 0
	}
	return h.workers
}

// countWorkers changes the count of a job's workers on the hosts of these slots.
func (p *pool) countWorkers(j *job, by int, slots ...gale.Slot) {
	for _, slot := range slots {
		h := p.host(slot.Host)
		h.workers, h.workersOf = h.count(j)+by, j
	}
}

// A rank orders candidates. The lowest wins.
type rank [5]int

// best returns the node of the lowest rank that could start a worker of j with this need, or nil.
func (p *pool) best(j *job, need amounts, rankOf func(*node) rank) (found *node) {
	var lowest rank
	for _, n := range p.nodes {
		if n.freeSlots <= 0 || n.lacks(need) != "" || j.barredFrom(n) != "" {
			continue
		}
		if r := rankOf(n); found == nil || slices.Compare(r[:], lowest[:]) < 0 {
			found, lowest = n, r
		}
	}
	return found
}

// penalty turns a drawback into an element of a rank, where lower is better.
func penalty(applies bool) int {
	if applies {
		return 1
	}
	return 0
}

// slotClasses sorts a job's slots by what may happen to them.
type slotClasses struct {
	// pinned workers live, but their supervisor is away and could not restart them.
	pinned  []gale.Slot
	healthy []gale.Slot
	// lost slots need a replacement.
	lost []gale.Slot
}

func (p *pool) classify(j *job) (s slotClasses) {
	for i, slot := range j.Assignment.Slots {
		switch {
		case p.isLost(j, i):
			s.lost = append(s.lost, slot)
		case p.byID[slot.Node] == nil:
			s.pinned = append(s.pinned, slot)
		default:
			s.healthy = append(s.healthy, slot)
		}
	}
	return s
}

func (p *pool) isLost(j *job, i int) bool {
	slot := j.Assignment.Slots[i]
	h := p.host(slot.Host)
	n := p.byID[slot.Node]
	// A running stock worker may stay even if its install has gone. A native worker cannot stay under a Java
	// supervisor, which would replace it.
	return j.Dead != nil && j.Dead[i] || h.drained || !j.mayShare(h) ||
		n != nil && (p.nodeOf(slot) == nil || cluster.IsNative(j.Record.Runtime) && n.IsJava())
}

// intact reports whether every worker of j is where it may be, and runs the present code.
func (p *pool) intact(j *job) bool {
	for i, slot := range j.Assignment.Slots {
		if p.isLost(j, i) || slot.CodeVersion != j.Record.CodeVersionOf(slot) {
			return false
		}
	}
	return !j.Rebalance
}

// mayStay reports whether a lost slot is still of use, because its supervisor keeps restarting the worker.
func (p *pool) mayStay(j *job, slot gale.Slot) bool {
	n := p.nodeOf(slot)
	return n != nil && j.barredFrom(n) == ""
}
