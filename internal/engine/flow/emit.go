package flow

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/gale/gale/internal/engine/instant"
	"github.com/gale/gale/internal/engine/value"
)

// Misuse is what an outbox or a tuple panics with when user code breaks its rules.
type Misuse struct{ error }

// Emit sends a tuple that is anchored to the outbox's input. direct is the
// task of a direct emit, or 0. The result lists the tasks that get the tuple,
// and is valid until the next emit.
func (o *Outbox) Emit(r *Route, direct int, values []value.Value) []int {
	// Every call here but pick's ends the function, so that the rest stays in registers.
	if len(values) != r.quickWidth || direct|len(o.input.more) != 0 {
		return o.emitFromInput(r, direct, values)
	}
	l := r.only
	if l == nil {
		l = r.groupers[0].pick(values)
	}
	if o.time != 0 {
		return o.emitOn(r, l, values)
	}
	into, used, room := l.values, l.used, l.room
	for _, v := range values {
		room -= v.Size()
		if room < 0 || uint(used) >= uint(len(into)) {
			return o.emitOn(r, l, values)
		}
		into[used] = v
		used++
	}
	switch n, root := l.count.n, o.input.root; {
	case root == 0 && l.plain == r.index:
	case uint(n) < uint(len(l.entries)):
		edge := o.newEdge()
		o.input.children ^= edge
		l.entries[n] = BatchEntry{Root: root, EdgeID: edge, Stream: r.index}
	default:
		return o.emitOn(r, l, values)
	}
	l.used, l.room = used, room
	l.count.Add(1)
	r.emitted.Add(1)
	o.counted()
	return l.to[:]
}

func (o *Outbox) emitFromInput(r *Route, direct int, values []value.Value) []int {
	return o.EmitAnchored(r, direct, []Tuple{{rec: &o.input, generation: o.input.generation}}, values)
}

// emitOn completes an Emit whose lane could not take the tuple as it stood.
func (o *Outbox) emitOn(r *Route, l *lane, values []value.Value) []int {
	clear(l.values[l.used:min(l.used+len(values), len(l.values))]) // what Emit had copied
	content := contentSize(values)
	if content > MaxTupleBytes {
		return o.emitFromInput(r, 0, values)
	}
	e := BatchEntry{Root: o.input.root, EdgeID: o.newEdge(), Stream: r.index}
	o.input.children ^= e.EdgeID
	o.put(l, e, o.eventTime(), values, content)
	r.emitted.Add(1)
	o.counted()
	return l.to[:]
}

func (o *Outbox) put(l *lane, e BatchEntry, at instant.T, values []value.Value, content int) {
	if !l.fits(len(values)) {
		o.makeRoom(l, e.Stream, len(values))
	}
	if l.entries == nil && (e.Root != 0 || e.Stream != l.plain || len(values) == 0) {
		o.mu.Lock()
		l.addEntries()
		o.mu.Unlock()
	}
	if at != 0 {
		if l.times == nil {
			o.mu.Lock()
			l.times = l.batch.SetTimes()
			o.mu.Unlock()
		}
		l.times[l.count.n] = at
		o.emitted.Observe(at)
	}
	l.put(e, values, content)
	// A large tuple must count against the credit before the next is emitted.
	if content > fullBytes {
		o.dispatch(l)
	}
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
		s.lanes, err = g.appendLanes(s.lanes, s.values, direct)
		if err != nil {
			panic(Misuse{err})
		}
	}
	if tap := o.links.tap.Load(); tap != nil {
		(*tap)(r.stream, o.messageID, s.values)
	}
	o.messageID = value.Value{}
	content := contentSize(values)
	if err := o.admit(r, content); err != nil {
		o.refuse(anchors, err)
		return nil
	}
	at := o.eventTime()
	for i := 0; i < len(anchors) && o.time == 0; i++ {
		at = max(at, anchors[i].Time())
	}
	for _, l := range s.lanes {
		e := BatchEntry{Stream: r.index}
		s.values = s.values[:len(values)]
		if refs := o.branch(anchors); len(refs) > 0 {
			e.Root, e.EdgeID, e.ExtraRoots = refs[0].root, refs[0].edge, uint32(len(refs)-1)
			for _, ref := range refs[1:] {
				s.values = append(s.values, value.Int64(int64(ref.root)), value.Int64(int64(ref.edge)))
			}
		}
		o.put(l, e, at, s.values, content)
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
		if l.closesCycle && !o.ready(l, len(r.stream.Fields)) {
			return fmt.Errorf("a tuple on %v was failed: %d MiB already wait to go round the cycle to task %d; emit less into the cycle for each tuple",
				r.stream, cycleBytes>>20, l.to[0])
		}
	}
	return nil
}

// refuse fails a tuple that was never sent, through the trees that it would have joined.
func (o *Outbox) refuse(anchors []Tuple, why error) {
	o.refused.Add(1)
	o.links.report(why)
	if h := o.links.Failures; h == nil || !h.Refused(o, anchors, why) {
		for _, ref := range o.branch(anchors) {
			o.links.explain(FailPermanently, ref.root, why, 0)
			o.acknowledge(Fail, ref.root, 0)
		}
	}
	o.counted()
}

var errSettledAnchor = errors.New("a tuple was used as an anchor after its ack or fail; emit first, then ack")

// branch gives a new child an edge from each anchor, and returns the child's trees.
func (o *Outbox) branch(anchors []Tuple) []ref {
	refs := o.scratch.refs[:0]
	// A replay of some anchors would not make the child again. So checkpoints alone must keep it.
	untracked := len(anchors) > 1 && o.links.Failures != nil && slices.ContainsFunc(anchors, func(t Tuple) bool { return t.record().root == 0 })
	for _, anchor := range anchors {
		parent, edge := anchor.record(), uint64(0)
		if !untracked {
			edge = o.newEdge()
		}
		if !o.addChild(parent, edge) {
			panic(Misuse{errSettledAnchor})
		}
		if untracked {
			continue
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

// EmitOptions is what a spout says of an emit, beside its stream and its message id.
type EmitOptions struct {
	// Direct is the task of a direct emit, or 0.
	Direct int32
	// Tracked makes the tuple the start of a tree, whose outcome comes back with the id.
	Tracked bool
}

// EmitFromSpout is Emit for a spout.
func (r *Route) EmitFromSpout(a EmitOptions, id value.Value, values []value.Value) []int {
	o := r.outbox
	if !a.Tracked {
		return o.Emit(r, int(a.Direct), values)
	}
	t := o.trees
	if o.sample || r.quickWidth < 0 || t.rare || t.nearLimit() {
		return r.emitTree(a, id, values)
	}
	// Nothing else touches the ring until this returns, and the tuple has just one edge.
	root, s := t.plant(r, id)
	o.input.root, o.input.children = root, 0
	tasks := o.Emit(r, int(a.Direct), values)
	s.edges, o.input.root = o.input.children, 0
	return tasks
}

func (r *Route) emitTree(a EmitOptions, id value.Value, values []value.Value) []int {
	o := r.outbox
	if !r.declared {
		panic(Misuse{r.check(len(values), 0)})
	}
	if o.tapped {
		o.messageID = id
	}
	o.input.root, o.input.children = o.trees.begin(r, id, o.eventTime(), o.sample), 0
	o.sample = false
	tasks := o.Emit(r, int(a.Direct), values)
	o.trees.seal(o.input.root, o.input.children)
	o.input.root = 0
	return tasks
}
