package flow

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/gale/gale/internal/value"
)

// Misuse is what an outbox or a tuple panics with when user code breaks its rules.
type Misuse struct{ error }

// Emit sends a tuple that is anchored to the outbox's input. direct is the
// task of a direct emit, or 0. The result lists the tasks that get the tuple,
// and is valid until the next emit.
func (o *Outbox) Emit(r *Route, direct int, values []value.Value) []int {
	content := contentSize(values)
	if len(values) != r.quickWidth || direct|len(o.input.more) != 0 || content > fullBytes {
		return o.EmitAnchored(r, direct, []Tuple{{&o.input, o.input.generation}}, values)
	}
	l := r.only
	if l == nil {
		l = r.groupers[0].pick(values)
	}
	if !l.fits(len(values), content) {
		o.makeRoom(l, len(values))
	}
	e := Entry{Root: o.input.root, Stream: r.index}
	if e.Root != 0 {
		e.Edge = o.newEdge()
		o.input.children ^= e.Edge
	}
	l.put(e, values, content)
	r.emitted.Add(1)
	o.counted()
	return l.to[:]
}

// EmitAnchored is Emit with any anchors, or none.
func (o *Outbox) EmitAnchored(r *Route, direct int, anchors []Tuple, values []value.Value) []int {
	if err := r.check(len(values), direct); err != nil {
		panic(Misuse{err})
	}
	s := &o.scratch
	// The copy keeps the caller's values on its stack, though a custom grouping sees them.
	s.values = append(s.values[:0], values...)
	defer func() { clear(s.values) }()
	s.lanes, s.tasks = s.lanes[:0], s.tasks[:0]
	for _, g := range r.groupers {
		var err error
		if s.lanes, err = g.appendLanes(s.lanes, s.values, direct); err != nil {
			panic(Misuse{err})
		}
	}
	content := contentSize(values)
	if err := o.admit(r, content); err != nil {
		o.refuse(anchors, err)
		return nil
	}
	for _, l := range s.lanes {
		e := Entry{Stream: r.index}
		s.values = s.values[:len(values)]
		if refs := o.branch(anchors); len(refs) > 0 {
			e.Root, e.Edge, e.More = refs[0].root, refs[0].edge, uint32(len(refs)-1)
			for _, ref := range refs[1:] {
				s.values = append(s.values, value.Int64(int64(ref.root)), value.Int64(int64(ref.edge)))
			}
		}
		if !l.fits(len(s.values), content) {
			o.makeRoom(l, len(s.values))
		}
		l.put(e, s.values, content)
		s.tasks = append(s.tasks, l.to[0])
	}
	r.emitted.Add(1)
	r.surplus.Add(int64(len(s.lanes) - 1))
	o.counted()
	return s.tasks
}

func (o *Outbox) admit(r *Route, content int) error {
	if content > MaxTupleBytes {
		return fmt.Errorf("a tuple on %v was failed: it is larger than %d MiB, or nests deeper than %d levels; emit a reference to the data",
			r.stream, MaxTupleBytes>>20, value.MaxDepth)
	}
	for _, l := range o.scratch.lanes {
		if l.closesCycle && !l.ready() {
			return fmt.Errorf("a tuple on %v was failed: %d MiB already wait to go round the cycle to task %d; lower topology.max.spout.pending",
				r.stream, cycleBytes>>20, l.to[0])
		}
	}
	return nil
}

// refuse fails a tuple that was never sent, through the trees that it would have joined.
func (o *Outbox) refuse(anchors []Tuple, why error) {
	for _, ref := range o.branch(anchors) {
		o.acknowledge(Fail, ref.root, 0)
	}
	o.refused.Add(1)
	o.links.report(why)
	o.counted()
}

var errSettledAnchor = errors.New("a tuple was used as an anchor after its ack or fail; emit first, then ack")

// branch gives a new child an edge from each anchor, and returns the child's trees.
func (o *Outbox) branch(anchors []Tuple) []ref {
	refs := o.scratch.refs[:0]
	for _, anchor := range anchors {
		parent := anchor.record()
		edge := o.newEdge()
		if !o.addChild(parent, edge) {
			panic(Misuse{errSettledAnchor})
		}
		if parent.root != 0 {
			refs = append(refs, ref{parent.root, edge})
		}
		for _, more := range parent.more {
			refs = append(refs, ref{more.root, edge})
		}
	}
	o.scratch.refs = refs
	if len(anchors) < 2 || len(refs) < 2 {
		return refs
	}
	// A root must stand once, or the child's own children would cancel out in its ack.
	slices.SortFunc(refs, func(a, b ref) int { return cmp.Compare(a.root, b.root) })
	last := 0
	for _, r := range refs[1:] {
		if r.root == refs[last].root {
			refs[last].edge ^= r.edge
		} else {
			last++
			refs[last] = r
		}
	}
	return refs[:last+1]
}

func (o *Outbox) addChild(parent *record, edge uint64) bool {
	if parent.kept != nil {
		return parent.ledger.addChild(parent, edge)
	}
	if parent != &o.input {
		panic(Misuse{errBorrowed})
	}
	parent.children ^= edge
	return true
}

// EmitTracked starts a spout's tree with a tuple. The tree's outcome comes back with id.
func (o *Outbox) EmitTracked(r *Route, direct int, id value.Value, values []value.Value) []int {
	root := o.trees.plant(r, id, o.sample)
	o.sample = false
	o.input.root, o.input.children = root, 0
	tasks := o.Emit(r, direct, values)
	o.input.root = 0
	if root != 0 {
		o.trees.seal(root, o.input.children)
	}
	return tasks
}

// acknowledge tells a tree's spout task of a verdict.
func (o *Outbox) acknowledge(v Verdict, root Root, edges uint64) {
	l := o.ackLane
	if l.to[0] != root.Task() {
		l = o.ackLanes[root.Task()]
		if l == nil {
			l = o.newLane(root.Task())
			o.ackLanes[root.Task()] = l
		}
		o.ackLane = l
	}
	if int(l.count.n) >= len(l.entries) {
		o.makeRoom(l, 0)
	}
	l.entries[l.count.n] = Entry{Root: root, Edge: edges, Stream: uint32(v)}
	l.count.Add(1)
}

// judge passes a verdict on a tuple to all of its trees.
func (o *Outbox) judge(v Verdict, t *record) {
	if t.root == 0 {
		return
	}
	o.acknowledge(v, t.root, t.edge^t.children)
	for _, more := range t.more {
		o.acknowledge(v, more.root, more.edge^t.children)
	}
	o.counted()
}

// Settle acks or fails a kept tuple, or renews the time-out of any.
func (o *Outbox) Settle(v Verdict, t Tuple) {
	rec := t.record()
	switch {
	case rec.kept != nil:
		if apply, err := rec.ledger.settle(rec, v); err != nil {
			o.links.report(err)
		} else if apply && v == Renew {
			o.judge(v, &record{root: rec.root, more: rec.more})
		} else if apply {
			o.judge(v, rec)
		}
	case rec != &o.input:
		panic(Misuse{errBorrowed})
	case v == Renew:
		o.judge(v, rec)
	default:
		panic(Misuse{errors.New("a collector's Ack and Fail take a tuple from Keep; the input itself is acked when Execute returns nil, and failed when it returns an error")})
	}
	if v == Renew {
		o.Flush()
	}
}
