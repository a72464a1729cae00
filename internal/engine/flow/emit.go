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

// CatchMisuse is deferred by code that emits for a child process, whose fault a Go stack would not explain. It turns a
// panic with a Misuse into an error.
func CatchMisuse(err *error) {
	switch recovered := recover().(type) {
	case nil:
	case Misuse:
		*err = recovered
	default:
		panic(recovered)
	}
}

// Emit sends a tuple that is anchored to the outbox's input. direct is the
// task of a direct emit, or 0. The result lists the tasks that get the tuple,
// and is valid until the next emit.
func (o *Outbox) Emit(r *Route, direct int, values []value.Value) []int {
	// This is the fast path. Apart from pick, a call comes only at its end, so that its variables stay in
	// registers.
	if len(values) != r.fastWidth || direct|len(o.input.extraTrees) != 0 {
		return o.emitFromInput(r, direct, values)
	}
	buf := r.only
	if buf == nil {
		buf = r.groupers[0].pick(values)
	}
	// The time and the values are copied past the published count, so backing out only has to clear them.
	if at, n := o.time, buf.count.n; at != 0 {
		if o.timeOf != o.input.generation || uint(n) >= uint(len(buf.times)) || !o.emitted.TryObserve(at) {
			return o.emitToBuffer(r, buf, values)
		}
		buf.times[n] = at
	}
	used, room := buf.valuesUsed+len(values), buf.bytesLeft
	if used > len(buf.values) {
		return o.emitToBuffer(r, buf, values)
	}
	into := buf.values[buf.valuesUsed:][:len(values)]
	for i, v := range values {
		room -= v.Size()
		into[i] = v
	}
	switch n, root := buf.count.n, o.input.root; {
	case room < 0:
		return o.emitToBuffer(r, buf, values)
	case root == 0 && buf.plainStream == r.index:
	case uint(n) < uint(len(buf.entries)):
		edge := o.newEdgeID()
		o.input.children ^= edge
		buf.entries[n] = BatchEntry{Root: root, EdgeID: edge, Stream: r.index}
	default:
		return o.emitToBuffer(r, buf, values)
	}
	buf.valuesUsed, buf.bytesLeft = used, room
	buf.count.Add(1)
	r.emitted.Add(1)
	o.countOperation()
	return buf.to[:]
}

func (o *Outbox) emitFromInput(r *Route, direct int, values []value.Value) []int {
	return o.EmitAnchored(r, direct, []Tuple{{rec: &o.input, generation: o.input.generation}}, values)
}

// emitToBuffer completes an Emit whose buffer could not take the tuple on the fast path.
func (o *Outbox) emitToBuffer(r *Route, buf *outputBuffer, values []value.Value) []int {
	// Drop what Emit has copied already.
	if n := int(buf.count.n); n < len(buf.times) {
		buf.times[n] = 0
	}
	clear(buf.values[buf.valuesUsed:min(buf.valuesUsed+len(values), len(buf.values))])
	content := contentSize(values)
	if content > MaxTupleBytes {
		return o.emitFromInput(r, 0, values)
	}
	e := BatchEntry{Root: o.input.root, EdgeID: o.newEdgeID(), Stream: r.index}
	o.input.children ^= e.EdgeID
	o.put(buf, e, o.eventTime(), values, content)
	r.emitted.Add(1)
	o.countOperation()
	return buf.to[:]
}

// put appends a tuple to buf. It opens a batch first, or adds entries or event times to it, as needed.
func (o *Outbox) put(buf *outputBuffer, e BatchEntry, at instant.T, values []value.Value, content int) {
	if !buf.fits(len(values)) {
		o.makeRoom(buf, e.Stream, len(values))
	}
	if buf.entries == nil && (e.Root != 0 || e.Stream != buf.plainStream || len(values) == 0) {
		o.mu.Lock()
		buf.addEntries()
		o.mu.Unlock()
		if o.feedsMany() {
			clear(buf.entries[buf.count.n:])
		}
	}
	if at != 0 {
		if buf.times == nil {
			o.mu.Lock()
			buf.times = buf.batch.SetTimes()
			o.mu.Unlock()
		}
		buf.times[buf.count.n] = at
		o.emitted.Observe(at)
	}
	buf.put(e, values, content)
	// A large tuple must count against the credit before the next is emitted.
	if content > fullBytes {
		o.flushBuffer(buf)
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
	s.buffers, s.tasks = s.buffers[:0], s.tasks[:0]
	for _, g := range r.groupers {
		var err error
		s.buffers, err = g.appendTargets(s.buffers, s.values, direct)
		if err != nil {
			panic(Misuse{err})
		}
	}
	if tap := o.gate.tap.Load(); tap != nil {
		(*tap)(r.stream, o.messageID, s.values)
	}
	o.messageID = value.Value{}
	content := contentSize(values)
	if err := o.checkLimits(r, content); err != nil {
		o.refuse(anchors, err)
		return nil
	}
	at := o.eventTime()
	for i := 0; i < len(anchors) && o.time == 0; i++ {
		at = max(at, anchors[i].Time())
	}
	for _, buf := range s.buffers {
		e := BatchEntry{Stream: r.index}
		s.values = s.values[:len(values)]
		if trees := o.anchorChild(anchors); len(trees) > 0 {
			e.Root, e.EdgeID, e.ExtraRoots = trees[0].root, trees[0].edge, uint32(len(trees)-1)
			for _, link := range trees[1:] {
				s.values = append(s.values, value.Int64(int64(link.root)), value.Int64(int64(link.edge)))
			}
		}
		o.put(buf, e, at, s.values, content)
		s.tasks = append(s.tasks, buf.to[0])
	}
	r.emitted.Add(1)
	r.surplus.Add(int64(len(s.buffers) - 1))
	o.countOperation()
	return s.tasks
}

// checkLimits returns an error if the tuple is too large, or if a cycle that it would enter is full.
func (o *Outbox) checkLimits(r *Route, content int) error {
	if content > MaxTupleBytes {
		return fmt.Errorf("a tuple on %v was failed: it is larger than %d MiB, or nests deeper than %d levels; emit a reference to the data",
			r.stream, MaxTupleBytes>>20, value.MaxDepth)
	}
	for _, buf := range o.scratch.buffers {
		if buf.closesCycle && !o.tryMakeRoom(buf, len(r.stream.Fields)) {
			return fmt.Errorf("a tuple on %v was failed: %d MiB already wait to go round the cycle to task %d; emit less into the cycle for each tuple",
				r.stream, cycleBytes>>20, buf.to[0])
		}
	}
	return nil
}

// refuse fails a tuple that was never sent, through the trees that it would have joined.
func (o *Outbox) refuse(anchors []Tuple, why error) {
	o.refused.Add(1)
	o.gate.report(why)
	if h := o.gate.Failures; h == nil || !h.Refused(o, anchors, why) {
		for _, link := range o.anchorChild(anchors) {
			o.gate.sendReason(FailPermanently, link.root, why, 0)
			o.appendAck(Fail, link.root, 0)
		}
	}
	o.countOperation()
}

var errFinishedAnchor = errors.New("a tuple was used as an anchor after its ack or fail; emit first, then ack")

// anchorChild makes an edge from each anchor to a new child, and returns the child's trees. The result is valid
// until the next call.
func (o *Outbox) anchorChild(anchors []Tuple) []treeEdge {
	trees := o.scratch.trees[:0]
	// If one of several anchors is untracked, a replay of the others would not produce the child again. With
	// checkpoints on, the child is then untracked too, so that checkpoints save it.
	untracked := len(anchors) > 1 && o.gate.Failures != nil && slices.ContainsFunc(anchors, func(t Tuple) bool { return t.record().root == 0 })
	for _, anchor := range anchors {
		parent, edge := anchor.record(), uint64(0)
		if !untracked {
			edge = o.newEdgeID()
		}
		if !o.addChild(parent, edge) {
			panic(Misuse{errFinishedAnchor})
		}
		if untracked {
			continue
		}
		if parent.root != 0 {
			trees = append(trees, treeEdge{parent.root, edge})
		}
		for _, extra := range parent.extraTrees {
			trees = append(trees, treeEdge{extra.root, edge})
		}
	}
	o.scratch.trees = trees
	if len(anchors) < 2 || len(trees) < 2 {
		return trees
	}
	// Each root must appear only once. Otherwise the child would report its own children twice, and they would
	// cancel out.
	slices.SortFunc(trees, func(a, b treeEdge) int { return cmp.Compare(a.root, b.root) })
	last := 0
	for _, r := range trees[1:] {
		if r.root == trees[last].root {
			trees[last].edge ^= r.edge
		} else {
			last++
			trees[last] = r
		}
	}
	return trees[:last+1]
}

func (o *Outbox) addChild(parent *record, edge uint64) bool {
	if parent.kept != nil {
		return parent.inputs.addChild(parent, edge)
	}
	if parent != &o.input {
		panic(Misuse{errBorrowed})
	}
	parent.children ^= edge
	return true
}

// EmitOptions are what a spout says about an emit, beside its stream and its message id.
type EmitOptions struct {
	// Direct is the task of a direct emit, or 0.
	Direct int32
	// Tracked makes the tuple the start of a tree, whose outcome comes back with the id.
	Tracked bool
}

// EmitFromSpout is Emit for a spout.
func (r *Route) EmitFromSpout(opts EmitOptions, id value.Value, values []value.Value) []int {
	o := r.outbox
	if !opts.Tracked {
		return o.Emit(r, int(opts.Direct), values)
	}
	t := o.tracker
	if o.timeNextTree || r.fastWidth < 0 || t.slowPath || t.nearLimit() {
		return r.emitTrackedSlow(opts, id, values)
	}
	// No other goroutine uses the tracker on this path, so the slot can be written directly after the emit.
	root, s := t.register(r, id)
	o.input.root, o.input.children = root, 0
	tasks := o.Emit(r, int(opts.Direct), values)
	s.edges, o.input.root = o.input.children, 0
	return tasks
}

// emitTrackedSlow starts a tree in every case that the fast path of EmitFromSpout leaves out.
func (r *Route) emitTrackedSlow(opts EmitOptions, id value.Value, values []value.Value) []int {
	o := r.outbox
	if !r.declared {
		panic(Misuse{r.check(len(values), 0)})
	}
	if o.tapped {
		o.messageID = id
	}
	o.input.root, o.input.children = o.tracker.registerSlow(r, id, o.eventTime(), o.timeNextTree), 0
	o.timeNextTree = false
	tasks := o.Emit(r, int(opts.Direct), values)
	o.tracker.finishEmit(o.input.root, o.input.children)
	o.input.root = 0
	return tasks
}
