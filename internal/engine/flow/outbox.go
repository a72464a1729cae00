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

// Outbox is all that a task sends: tuples, acks and marks. It belongs to one goroutine.
type Outbox struct {
	_ cacheLinePad

	// input is what a plain emit anchors to: a bolt's current tuple, or a spout's new tree.
	input        record
	defaultRoute *Route
	ackBuffer    *outputBuffer
	random       uint64
	pacer
	eventTimeState
	position
	tapped bool
	// messageID is that of the tuple that a tapped spout is emitting.
	messageID value.Value

	gate       *OutputGate
	notifier   *Notifier
	routes     []*Route
	buffers    map[int]*outputBuffer
	ackBuffers map[int]*outputBuffer
	usualWidth int
	tracker    *AckTracker    // of a spout
	inputs     *PendingInputs // of a bolt
	async      *AsyncHandle
	congested  []*outputBuffer
	refused    Counter
	blocked    Stopwatch
	scratch    scratch

	mu         sync.Mutex
	open       []*outputBuffer
	flushTimer *time.Timer
	flushDelay time.Duration // 0 while the watcher is parked
	stalled    atomic.Bool
	abandoned  bool
	// attempt goes with each batch. acceptedAttempt is the last that the owner has heard of.
	attempt, acceptedAttempt int64

	_ cacheLinePad
}

// NewSpoutOutbox returns the outbox of a spout task, which tracks its tuples in trees.
func NewSpoutOutbox(gate *OutputGate, tracker *AckTracker) *Outbox {
	o := newOutbox(gate, gate.notifier)
	o.tracker, tracker.routes = tracker, o.routes
	return o
}

// NewBoltOutbox returns the outbox of a bolt task, which lists the tuples that it keeps in ledger.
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

// flushBuffer sends the lane's batch, if it has one.
func (o *Outbox) flushBuffer(buf *outputBuffer) {
	if buf.capacity != 0 {
		o.mu.Lock()
		o.send(buf, buf.closeBatch(o.gate.net.Graph))
		o.mu.Unlock()
	}
}

// tryMakeRoom reports whether a tuple can go to buf without a wait.
func (o *Outbox) tryMakeRoom(buf *outputBuffer, width int) bool {
	if buf.fits(width) {
		return true
	}
	o.flushBuffer(buf)
	return buf.credit.hasRoom()
}

// makeRoom sends the lane's batch and begins another, once there is credit for it.
func (o *Outbox) makeRoom(buf *outputBuffer, stream uint32, width int) {
	o.flushBuffer(buf)
	if buf.credit != nil && !buf.closesCycle && !buf.credit.hasRoom() {
		o.awaitCredit(buf.asList[:])
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	buf.openBatch(stream, width, o.usualWidth)
	if !buf.listed {
		buf.listed = true
		o.open = append(o.open, buf)
	}
	// If this tuple ends the stride, pace decides whether anything is left to watch.
	if o.operations+1 < o.paceAt.Load() {
		o.armFlushTimer(minFlushDelay)
	}
}

func (o *Outbox) send(buf *outputBuffer, b *Batch) {
	if !o.abandoned {
		buf.send(o.gate.task, o.attempt, b)
	}
}

// Flush sends all that the outbox holds. It does not block.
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

// newEdgeID returns a random id, by wyrand.
func (o *Outbox) newEdgeID() uint64 {
	o.random += 0xa0761d6478bd642f
	high, low := bits.Mul64(o.random, o.random^0xe7037ed1a0b428db)
	return high ^ low
}

// scratch is reused by every emit that leaves the quick path.
type scratch struct {
	buffers []*outputBuffer
	tasks   []int
	trees   []treeEdge
	values  []value.Value
}

// BlockedNanos returns the nanoseconds for which the outbox has waited for credit.
func (o *Outbox) BlockedNanos() int64 { return o.blocked.Read(Now()) }
