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
	_ linePad

	// input is what a plain emit anchors to: a bolt's current tuple, or a spout's new tree.
	input   record
	primary *Route
	ackLane *lane
	random  uint64
	pacer
	clock
	position
	tapped bool
	// messageID is that of the tuple that a tapped spout is emitting.
	messageID value.Value

	links      *OutputGate
	bell       *Notifier
	routes     []*Route
	lanes      map[int]*lane
	ackLanes   map[int]*lane
	usualWidth int
	trees      *AckTracker    // of a spout
	ledger     *PendingInputs // of a bolt
	async      *AsyncHandle
	congested  []*lane
	refused    Counter
	blocked    Stopwatch
	scratch    scratch

	mu        sync.Mutex
	open      []*lane
	watcher   *time.Timer
	patience  time.Duration // 0 while the watcher is parked
	stalled   atomic.Bool
	abandoned bool
	// run goes with each batch. ownRun is the last that the owner has heard of.
	run, ownRun int64

	_ linePad
}

// NewSpoutOutbox returns the outbox of a spout task, which tracks its tuples in trees.
func NewSpoutOutbox(links *OutputGate, trees *AckTracker) *Outbox {
	o := newOutbox(links, links.bell)
	o.trees, trees.routes = trees, o.routes
	return o
}

// NewBoltOutbox returns the outbox of a bolt task, which lists the tuples that it keeps in ledger.
func NewBoltOutbox(links *OutputGate, ledger *PendingInputs) *Outbox {
	o := newOutbox(links, links.bell)
	o.ledger = ledger
	o.input.ledger, o.input.outbox, o.stream = ledger, o, noStream
	return o
}

func newOutbox(links *OutputGate, bell *Notifier) *Outbox {
	o := &Outbox{
		links: links, bell: bell, random: rand.Uint64(),
		lanes: map[int]*lane{}, ackLanes: map[int]*lane{}, ackLane: &lane{},
	}
	o.stride = 1
	for _, stream := range links.component.Outputs {
		o.routes = append(o.routes, o.newRoute(stream))
		o.usualWidth = max(o.usualWidth, len(stream.Fields))
	}
	o.primary = o.Route(model.DefaultStream)
	return o
}

func (o *Outbox) newLane(to int) *lane {
	l := &lane{to: [1]int{to}, plain: noStream}
	l.alone[0] = l
	l.sink, l.local = o.links.net.Receiver(to)
	return l
}

// dispatch sends the lane's batch, if it has one.
func (o *Outbox) dispatch(l *lane) {
	if l.size != 0 {
		o.mu.Lock()
		o.send(l, l.end(o.links.net.Graph))
		o.mu.Unlock()
	}
}

// ready reports whether a tuple can go to l without a wait.
func (o *Outbox) ready(l *lane, width int) bool {
	if l.fits(width) {
		return true
	}
	o.dispatch(l)
	return l.window.hasRoom()
}

// makeRoom sends the lane's batch and begins another, once there is credit for it.
func (o *Outbox) makeRoom(l *lane, stream uint32, width int) {
	o.dispatch(l)
	if l.window != nil && !l.closesCycle && !l.window.hasRoom() {
		o.awaitCredit(l.alone[:])
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	l.begin(stream, width, o.usualWidth)
	if !l.listed {
		l.listed, o.open = true, append(o.open, l)
	}
	// If this tuple ends the stride, pace decides whether anything is left to watch.
	if o.events+1 < o.paceAt.Load() {
		o.watch(firstPatience)
	}
}

func (o *Outbox) send(l *lane, b *Batch) {
	if !o.abandoned {
		l.send(o.links.task, o.run, b)
	}
}

// Flush sends all that the outbox holds. It does not block.
func (o *Outbox) Flush() {
	if len(o.open) == 0 {
		return
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, l := range o.open {
		o.send(l, l.end(o.links.net.Graph))
		l.listed = false
	}
	o.open, o.heldSince = o.open[:0], 0
	if o.patience != 0 {
		o.patience = 0
		o.watcher.Stop()
	}
}

// newEdge returns a random id, by wyrand.
func (o *Outbox) newEdge() uint64 {
	o.random += 0xa0761d6478bd642f
	high, low := bits.Mul64(o.random, o.random^0xe7037ed1a0b428db)
	return high ^ low
}

// scratch is reused by every emit that leaves the quick path.
type scratch struct {
	lanes  []*lane
	tasks  []int
	refs   []ref
	values []value.Value
}

// BlockedNanos returns the nanoseconds for which the outbox has waited for credit.
func (o *Outbox) BlockedNanos() int64 { return o.blocked.Read(Now()) }
