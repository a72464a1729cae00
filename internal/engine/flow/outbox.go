package flow

import (
	"math/bits"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gale/gale/internal/engine/value"
	"github.com/gale/gale/internal/model"
)

// Outbox takes everything that a task sends: tuples, acks and control events. It belongs to one goroutine, its
// owner. Methods that others may call say so.
//
// # One struct under four names
//
// [Cursor], topology.Collector and topology.SpoutCollector are all defined as this struct, and pointers are
// converted between them. Each name offers the methods of one role: the bolt's loop reads its input through the
// Cursor, user code emits through a collector, and the rest of the runtime uses the Outbox.
//
// The reason is the cost per tuple. An emit is anchored to the current input: it reads that tuple's root, and XORs
// the new edge id into it. Moving to the next input acks the last one into an output buffer, and counts for the
// pacer. So reading and writing share their state. In one struct, all of it lies at fixed offsets from one
// pointer, and the public methods are conversions that the compiler inlines. Separate structs would add a pointer
// to follow in each of those steps. An interface as the collector would also prevent inlining, and make the values
// of every emit escape to the heap.
//
// The price is that each role leaves some fields unused: tracker in a bolt, and inputs, async and position in a
// spout. Only the caller keeps the roles apart.
type Outbox struct {
	_ cacheLinePad

	// input is what Emit anchors to: a bolt's current tuple, or a spout's new tree.
	input        record
	defaultRoute *Route
	// ackBuffer is the one of ackBuffers that was used last.
	ackBuffer *outputBuffer
	// random is the state of newEdgeID.
	random uint64
	pacer
	eventTimeState
	position
	// tapped says that the routes avoid the fast path, so that a Tap sees every emit.
	tapped bool
	// messageID is the id of the tuple that a tapped spout is emitting.
	messageID value.Value

	gate     *OutputGate
	notifier *Notifier
	routes   []*Route
	// buffers and ackBuffers are indexed by the destination task.
	buffers    map[int]*outputBuffer
	ackBuffers map[int]*outputBuffer
	// usualWidth is the number of fields of the widest stream. It sizes new batches.
	usualWidth int
	tracker    *AckTracker    // nil unless the task is a spout
	inputs     *PendingInputs // nil unless this is a bolt task's own outbox
	async      *AsyncHandle
	// congested are the buffers whose credit a spout has overdrawn. See WatchCongestion.
	congested []*outputBuffer
	refused   Counter
	blocked   Stopwatch
	scratch   scratch

	// mu guards the fields below, and the opening and closing of batches. The owner alone changes open, so it may
	// read that without the lock.
	mu sync.Mutex
	// open lists the buffers that have opened a batch since the last Flush.
	open       []*outputBuffer
	flushTimer *time.Timer
	// flushDelay is the flush timer's current interval, or 0 while it is stopped.
	flushDelay time.Duration
	// stalled tells the owner that the flush timer has had to step in.
	stalled atomic.Bool
	// abandoned says that the worker has halted during a wait for credit. Batches are dropped from then on.
	abandoned bool
	// attempt goes with each batch. acceptedAttempt is the last attempt that the owner knows of.
	attempt, acceptedAttempt int64

	_ cacheLinePad
}

// NewSpoutOutbox returns the outbox of a spout task, which registers its tuple trees with tracker.
func NewSpoutOutbox(gate *OutputGate, tracker *AckTracker) *Outbox {
	o := newOutbox(gate, gate.notifier)
	o.tracker, tracker.routes = tracker, o.routes
	return o
}

// NewBoltOutbox returns the outbox of a bolt task, which records the tuples that it keeps in inputs.
func NewBoltOutbox(gate *OutputGate, inputs *PendingInputs) *Outbox {
	o := newOutbox(gate, gate.notifier)
	o.inputs = inputs
	o.input.inputs, o.input.outbox = inputs, o
	o.stream = noStream
	return o
}

func newOutbox(gate *OutputGate, notifier *Notifier) *Outbox {
	o := &Outbox{
		gate: gate, notifier: notifier, random: rand.Uint64(),
		buffers: map[int]*outputBuffer{}, ackBuffers: map[int]*outputBuffer{}, ackBuffer: &outputBuffer{},
	}
	o.stride = 1
	for _, stream := range gate.component.Outputs {
		o.routes = append(o.routes, o.newRoute(stream))
		o.usualWidth = max(o.usualWidth, len(stream.Fields))
	}
	o.defaultRoute = o.Route(model.DefaultStream)
	return o
}

func (o *Outbox) newBuffer(to int) *outputBuffer {
	buf := &outputBuffer{to: [1]int{to}, plainStream: noStream}
	buf.asList[0] = buf
	buf.receiver, buf.local = o.gate.net.Receiver(to)
	return buf
}

// flushBuffer closes and sends the buffer's open batch, if it has one.
func (o *Outbox) flushBuffer(buf *outputBuffer) {
	if buf.capacity != 0 {
		o.mu.Lock()
		o.send(buf, buf.closeBatch(o.gate.net.Graph))
		o.mu.Unlock()
	}
}

// tryMakeRoom reports whether a tuple can go to buf without a wait for credit. It sends the open batch if that is
// full.
func (o *Outbox) tryMakeRoom(buf *outputBuffer, width int) bool {
	if buf.fits(width) {
		return true
	}
	o.flushBuffer(buf)
	return buf.credit.hasRoom()
}

// makeRoom sends the buffer's open batch and opens another. It waits for credit first, if there is none.
func (o *Outbox) makeRoom(buf *outputBuffer, stream uint32, width int) {
	o.flushBuffer(buf)
	if buf.credit != nil && !buf.closesCycle && !buf.credit.hasRoom() {
		o.awaitCredit(buf.asList[:])
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	buf.openBatch(stream, width, o.usualWidth)
	if o.feedsMany() {
		clear(buf.values)
	}
	if !buf.listed {
		buf.listed = true
		o.open = append(o.open, buf)
	}
	// If this operation ends the stride, pace will arm the timer or flush.
	if o.operations+1 < o.paceAt.Load() {
		o.armFlushTimer(minFlushDelay)
	}
}

// feedsMany reports whether the outbox fills more batches at once than the processor's prefetcher can follow. It then clears
// each new batch's slots. That fetches them from the last receiver's cache in one sweep, where the emits would stall on each.
func (o *Outbox) feedsMany() bool { return len(o.buffers) >= 32 }

// send delivers b, which may be nil. The caller holds mu.
func (o *Outbox) send(buf *outputBuffer, b *Batch) {
	if !o.abandoned {
		buf.send(o.gate.task, o.attempt, b)
	}
}

// Flush sends every buffered tuple and ack. It never waits for credit.
func (o *Outbox) Flush() {
	if len(o.open) == 0 {
		return
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, buf := range o.open {
		o.send(buf, buf.closeBatch(o.gate.net.Graph))
		buf.listed = false
	}
	o.open, o.bufferedSince = o.open[:0], 0
	if o.flushDelay != 0 {
		o.flushDelay = 0
		o.flushTimer.Stop()
	}
}

// newEdgeID returns a random id for an edge of a tuple tree. The generator is wyrand.
func (o *Outbox) newEdgeID() uint64 {
	o.random += 0xa0761d6478bd642f
	high, low := bits.Mul64(o.random, o.random^0xe7037ed1a0b428db)
	return high ^ low
}

// scratch holds the slices that emits reuse when they leave the fast path.
type scratch struct {
	buffers []*outputBuffer
	tasks   []int
	trees   []treeEdge
	values  []value.Value
}

// BlockedNanos returns how long the outbox has waited for credit. Any goroutine may call it.
func (o *Outbox) BlockedNanos() int64 { return o.blocked.Read(Now()) }
