package flow

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"

	"github.com/gale/gale/internal/engine/keyhash"
	"github.com/gale/gale/internal/engine/state"
	"github.com/gale/gale/internal/engine/value"
	"github.com/gale/gale/internal/java/javahash"
	"github.com/gale/gale/internal/model"
)

// CustomGrouping returns the tasks that get a tuple.
type CustomGrouping func(values []value.Value) []int

// Route leads the tuples of one stream from one outbox to its subscribers.
type Route struct {
	// fastWidth is the stream's number of fields if Emit may take its fast path, and otherwise -1. So one
	// comparison checks both the path and the number of values.
	fastWidth int
	// only is the buffer that takes every tuple on the fast path, or nil if the grouping has a choice.
	only  *outputBuffer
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

	_ cacheLinePad
}

func (o *Outbox) newRoute(stream *Stream) *Route {
	r := &Route{outbox: o, index: stream.Index, number: uint16(len(o.routes) + 1), stream: stream, declared: true}
	for _, sub := range stream.subscriptions {
		r.groupers = append(r.groupers, o.newGrouper(stream, sub))
	}
	r.selectEmitPath()
	return r
}

// selectEmitPath allows the fast path if each tuple goes to exactly one task, and needs no further check.
func (r *Route) selectEmitPath() {
	r.fastWidth = -1
	if len(r.groupers) != 1 || r.stream.Direct || len(r.stream.Fields) == 0 || r.outbox.tapped {
		return
	}
	if g := r.groupers[0]; g.picksOne() && !g.closesCycle {
		r.fastWidth = len(r.stream.Fields)
		if len(g.buffers) == 1 {
			r.only = g.buffers[0]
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
	return &Route{outbox: o, fastWidth: -1, stream: &Stream{Stream: model.Stream{ID: name}, Source: o.gate.component}}
}

// DefaultRoute is the route of the default stream.
func (o *Outbox) DefaultRoute() *Route { return o.defaultRoute }

// grouper applies the grouping of one subscription, for one outbox.
type grouper struct {
	*subscription
	outbox  *Outbox
	buffers []*outputBuffer // by rising task id
	// near are the buffers of local tasks, which a local-first grouping tries first.
	near     []*outputBuffer
	turn     int
	modulus  modulus
	skipBusy bool
	scheme   javahash.Scheme
	// byRange says that ranges take the place of scheme once the bolt is stateful.
	byRange bool
	sent    []int64 // tuples per buffer, under a partial key grouping
	custom  CustomGrouping

	_ cacheLinePad
}

func (o *Outbox) newGrouper(stream *Stream, sub *subscription) *grouper {
	net := o.gate.net
	g := &grouper{subscription: sub, outbox: o, scheme: net.FieldsHash, skipBusy: !net.StrictShuffle && !sub.closesCycle}
	g.byRange = net.SchemeOf(sub.bolt) == state.ByRange
	var local []*outputBuffer
	for _, to := range sub.bolt.Tasks() {
		buf := o.buffers[to]
		if buf == nil {
			buf = o.newBuffer(to)
			buf.credit, buf.closesCycle = o.gate.credits[to], sub.closesCycle
			o.buffers[to] = buf
		}
		g.buffers = append(g.buffers, buf)
		if buf.local {
			local = append(local, buf)
		}
	}
	// Senders start at different tasks, so that their first tuples spread too.
	g.turn = rand.IntN(len(g.buffers))
	switch sub.grouping {
	case model.Global:
		g.buffers = g.buffers[:1]
	case model.LocalOrShuffle:
		if len(local) > 0 {
			g.buffers = local
		}
	case model.LocalFirst:
		g.near = local
	case model.PartialKey:
		g.sent = make([]int64, len(g.buffers))
	case model.Custom:
		g.custom = net.NewCustomGrouping(stream, sub.bolt)
	default:
	}
	g.modulus = newModulus(len(g.buffers))
	return g
}

// picksOne reports whether the grouping sends each tuple to exactly one task, which pick can choose.
func (g *grouper) picksOne() bool {
	return g.grouping != model.Direct && g.custom == nil && (g.grouping != model.All || len(g.buffers) == 1)
}

// pick returns the buffer for a tuple. A fields grouping hashes as Java's List.hashCode does, so that a key goes
// to the same task as in Storm, unless the bolt has state.
func (g *grouper) pick(values []value.Value) *outputBuffer {
	if g.key == nil {
		return g.shuffle(len(values))
	}
	if g.sent != nil {
		return g.lessUsedOfTwo(values)
	}
	if g.byRange && g.bolt.stateful.Load() {
		hash := keyhash.Seed
		for _, field := range g.key {
			hash = hash.Add(values[field])
		}
		return g.buffers[keyhash.Task(hash.Position(), len(g.buffers))]
	}
	hash := int32(1)
	for _, field := range g.key {
		switch v := values[field]; {
		case v.IsString():
			hash = 31*hash + javahash.String(v.Text())
		case v.IsInt64():
			hash = 31*hash + javahash.Long(v.Int())
		default:
			hash = 31*hash + javahash.Value(v)
		}
	}
	if g.scheme != javahash.Storm {
		return g.buffers[g.scheme.Task(hash, len(g.key) == 1, len(g.buffers))]
	}
	return g.buffers[g.modulus.of(hash)]
}

// shuffle takes the tasks in turn. With skipBusy it skips those that have no credit, and waits if none has any.
func (g *grouper) shuffle(width int) *outputBuffer {
	if buf := g.nextReady(g.near, width); buf != nil {
		return buf
	}
	if g.skipBusy {
		if buf := g.nextReady(g.buffers, width); buf != nil {
			return buf
		}
		return g.outbox.awaitCredit(g.buffers)
	}
	return g.next(g.buffers)
}

func (g *grouper) nextReady(buffers []*outputBuffer, width int) *outputBuffer {
	for range buffers {
		if buf := g.next(buffers); buf.fits(width) || g.outbox.tryMakeRoom(buf, width) {
			return buf
		}
	}
	return nil
}

func (g *grouper) next(buffers []*outputBuffer) *outputBuffer {
	g.turn++
	if g.turn >= len(buffers) {
		g.turn = 0
	}
	return buffers[g.turn]
}

// lessUsedOfTwo is the partial key grouping. It draws a key's two tasks as Storm 2 does, and takes the one that
// has had fewer tuples.
func (g *grouper) lessUsedOfTwo(values []value.Value) *outputBuffer {
	var room [32]byte
	key := room[:0]
	for _, field := range g.key {
		key = binary.BigEndian.AppendUint32(key, uint32(javahash.Value(values[field])))
	}
	random, n := javahash.NewRandom(int64(javahash.Bytes(key))), int32(len(g.buffers))
	first, second := random.Intn(n), random.Intn(n)
	if first == second {
		second = (second + 1) % n
	}
	if g.sent[second] < g.sent[first] {
		first = second
	}
	g.sent[first]++
	return g.buffers[first]
}

// appendTargets appends the buffers that get a tuple. direct is the task of a direct emit.
func (g *grouper) appendTargets(buffers []*outputBuffer, values []value.Value, direct int) ([]*outputBuffer, error) {
	switch {
	case g.grouping == model.Direct:
		if g.bolt.Has(direct) {
			buffers = append(buffers, g.buffers[direct-g.bolt.First])
		}
	case g.custom != nil:
		for _, task := range g.custom(values) {
			if !g.bolt.Has(task) {
				return nil, fmt.Errorf("the custom grouping of %q chose task %d, but its tasks are %d to %d", g.bolt.ID, task, g.bolt.First, g.bolt.Last)
			}
			buffers = append(buffers, g.buffers[task-g.bolt.First])
		}
	case g.grouping == model.All || len(g.buffers) == 1:
		buffers = append(buffers, g.buffers...)
	default:
		buffers = append(buffers, g.pick(values))
	}
	return buffers, nil
}

// check returns what is wrong with an emit of n values, or nil.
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
