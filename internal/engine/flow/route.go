package flow

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"

	"github.com/gale/gale/internal/engine/value"
	"github.com/gale/gale/internal/java/javahash"
	"github.com/gale/gale/internal/model"
)

// CustomGrouping is a custom grouping. It returns the tasks that get a tuple.
type CustomGrouping func(values []value.Value) []int

// Route leads the tuples of one stream from one outbox to its subscribers.
type Route struct {
	// quickWidth is the number of fields if each tuple goes to just one task, and -1 otherwise.
	quickWidth int
	// only is that task's lane, if it is always the same.
	only  *lane
	index uint32
	// number counts from 1 among the routes of the outbox.
	number  uint16
	emitted Counter
	// surplus is the number of deliveries less the number of emits.
	surplus  Counter
	groupers []*grouper
	outbox   *Outbox
	stream   *Stream
	declared bool
	outcomes [outcomeCount]Counter

	_ linePad
}

func (o *Outbox) newRoute(stream *Stream) *Route {
	r := &Route{outbox: o, index: stream.Index, number: uint16(len(o.routes) + 1), stream: stream, declared: true}
	for _, sub := range stream.subscriptions {
		r.groupers = append(r.groupers, o.newGrouper(stream, sub))
	}
	r.choosePath()
	return r
}

func (r *Route) choosePath() {
	r.quickWidth = -1
	if len(r.groupers) != 1 || r.stream.Direct || len(r.stream.Fields) == 0 || r.outbox.tapped {
		return
	}
	if g := r.groupers[0]; g.picksOne() && !g.closesCycle {
		r.quickWidth = len(r.stream.Fields)
		if len(g.lanes) == 1 {
			r.only = g.lanes[0]
		}
	}
}

// Route finds a stream by its name. An emit on one that is not declared is a misuse.
func (o *Outbox) Route(name string) *Route {
	for _, r := range o.routes {
		if r.stream.ID == name {
			return r
		}
	}
	return &Route{outbox: o, quickWidth: -1, stream: &Stream{Stream: model.Stream{ID: name}, Source: o.links.component}}
}

// DefaultRoute is the route of the default stream.
func (o *Outbox) DefaultRoute() *Route { return o.primary }

// grouper is one subscription, as one outbox sees it.
type grouper struct {
	*subscription
	outbox *Outbox
	lanes  []*lane // by rising task id
	// near are the lanes that a local-first grouping tries first.
	near         []*lane
	turn         int
	modulus      modulus
	passOverBusy bool
	scheme       javahash.Scheme
	sent         []int64 // per lane, for a partial key
	choose       CustomGrouping

	_ linePad
}

func (o *Outbox) newGrouper(stream *Stream, sub *subscription) *grouper {
	net := o.links.net
	g := &grouper{subscription: sub, outbox: o, scheme: net.FieldsHash, passOverBusy: !net.StrictShuffle && !sub.closesCycle}
	var local []*lane
	for _, to := range sub.bolt.Tasks() {
		l := o.lanes[to]
		if l == nil {
			l = o.newLane(to)
			l.window, l.closesCycle = o.links.windows[to], sub.closesCycle
			o.lanes[to] = l
		}
		g.lanes = append(g.lanes, l)
		if l.local {
			local = append(local, l)
		}
	}
	// Senders start at different tasks, so that their first tuples spread too.
	g.turn = rand.IntN(len(g.lanes))
	switch sub.grouping {
	case model.Global:
		g.lanes = g.lanes[:1]
	case model.LocalOrShuffle:
		if len(local) > 0 {
			g.lanes = local
		}
	case model.LocalFirst:
		g.near = local
	case model.PartialKey:
		g.sent = make([]int64, len(g.lanes))
	case model.Custom:
		g.choose = net.NewCustomGrouping(stream, sub.bolt)
	default:
	}
	g.modulus = newModulus(len(g.lanes))
	return g
}

func (g *grouper) picksOne() bool {
	return g.grouping != model.Direct && g.choose == nil && (g.grouping != model.All || len(g.lanes) == 1)
}

// pick serves the groupings for which picksOne holds.
func (g *grouper) pick(values []value.Value) *lane {
	if g.key == nil {
		return g.shuffle(len(values))
	}
	if g.sent != nil {
		return g.lessUsedOfTwo(values)
	}
	hash := int32(1)
	for _, field := range g.key {
		if v := values[field]; v.IsString() {
			hash = 31*hash + javahash.String(v.Text())
		} else {
			hash = 31*hash + javahash.Value(v)
		}
	}
	if g.scheme != javahash.Storm {
		return g.lanes[g.scheme.Task(hash, len(g.key) == 1, len(g.lanes))]
	}
	return g.lanes[g.modulus.of(hash)]
}

func (g *grouper) shuffle(width int) *lane {
	if l := g.nextReady(g.near, width); l != nil {
		return l
	}
	if g.passOverBusy {
		if l := g.nextReady(g.lanes, width); l != nil {
			return l
		}
		return g.outbox.awaitCredit(g.lanes)
	}
	return g.next(g.lanes)
}

func (g *grouper) nextReady(lanes []*lane, width int) *lane {
	for range lanes {
		if l := g.next(lanes); l.fits(width) || g.outbox.ready(l, width) {
			return l
		}
	}
	return nil
}

func (g *grouper) next(lanes []*lane) *lane {
	g.turn++
	if g.turn >= len(lanes) {
		g.turn = 0
	}
	return lanes[g.turn]
}

// lessUsedOfTwo draws a key's two tasks as Storm 2 does.
func (g *grouper) lessUsedOfTwo(values []value.Value) *lane {
	var room [32]byte
	key := room[:0]
	for _, field := range g.key {
		key = binary.BigEndian.AppendUint32(key, uint32(javahash.Value(values[field])))
	}
	random, n := javahash.NewRandom(int64(javahash.Bytes(key))), int32(len(g.lanes))
	first, second := random.Intn(n), random.Intn(n)
	if first == second {
		second = (second + 1) % n
	}
	if g.sent[second] < g.sent[first] {
		first = second
	}
	g.sent[first]++
	return g.lanes[first]
}

// appendLanes adds the lanes that get a tuple. direct is the task of a direct emit.
func (g *grouper) appendLanes(lanes []*lane, values []value.Value, direct int) ([]*lane, error) {
	switch {
	case g.grouping == model.Direct:
		if g.bolt.Has(direct) {
			lanes = append(lanes, g.lanes[direct-g.bolt.First])
		}
	case g.choose != nil:
		for _, task := range g.choose(values) {
			if !g.bolt.Has(task) {
				return nil, fmt.Errorf("the custom grouping of %q chose task %d, but its tasks are %d to %d", g.bolt.ID, task, g.bolt.First, g.bolt.Last)
			}
			lanes = append(lanes, g.lanes[task-g.bolt.First])
		}
	case g.grouping == model.All || len(g.lanes) == 1:
		lanes = append(lanes, g.lanes...)
	default:
		lanes = append(lanes, g.pick(values))
	}
	return lanes, nil
}

// check says what is wrong with an emit of n values.
func (r *Route) check(n, direct int) error {
	switch {
	case !r.declared:
		return fmt.Errorf("emit on %v, which is not declared; declare it with its fields", r.stream)
	case n != len(r.stream.Fields):
		return fmt.Errorf("emit of %d values on %v, which has the %d fields %q", n, r.stream, len(r.stream.Fields), r.stream.Fields)
	case direct != 0 && !r.stream.Direct && len(r.groupers) > 0 && !r.hasDirectSubscriber():
		return fmt.Errorf("emit to task %d on %v, which is not a direct stream; declare it direct, or name no task", direct, r.stream)
	case direct == 0 && r.hasDirectSubscriber():
		return fmt.Errorf("emit on %v names no task, but the stream is direct", r.stream)
	}
	return nil
}

func (r *Route) hasDirectSubscriber() bool {
	for _, g := range r.groupers {
		if g.grouping == model.Direct {
			return true
		}
	}
	return false
}
