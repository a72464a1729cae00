package flow

import (
	"fmt"
	"math"
	"math/rand/v2"
	"sync"

	"github.com/gale/gale/internal/engine/instant"
	"github.com/gale/gale/internal/engine/value"
)

// RootID names a tuple tree: its spout task, above a serial number. The serial's
// low bits are the tree's slot and the rest its generation. Each incarnation
// of a task starts at a random serial, so acks for an earlier one do not match.
type RootID uint64

const (
	slotBits   = 4
	serialBits = slotBits + 32
	serialMask = 1<<serialBits - 1
	maxTask    = 1<<20 - 1
	maxStreams = math.MaxUint16
)

// Task returns the spout task that owns the tree.
func (r RootID) Task() int { return int(r >> serialBits) }

// Outcome is how a tree ended.
type Outcome uint8

// The outcomes.
const (
	Acked Outcome = iota
	Failed
	TimedOut
	outcomeCount
)

// Result is an ended tree, of which its spout has yet to hear.
type Result struct {
	ID      value.Value
	Outcome Outcome
}

// Notice is a verdict that the spout task must act on, before it hears of the tree's end.
type Notice struct {
	Kind AckKind
	Root RootID
	ID   value.Value
	// From is the task that has sent it, and Arg belongs to the verdict.
	From   int
	Arg    uint64
	Reason string
}

// maxOvershoot is how far one call of a spout may pass the pending limit.
const maxOvershoot = 1 << 22

// tree is half a cache line, since a quick spout runs through its whole ring many times a second.
type tree struct {
	// edges is the XOR of all edges that were made or acked. It is 0 when every one was both.
	edges uint64
	id    value.Value
	// tag is the serial without the bits that even the smallest ring takes for the slot.
	tag uint32
	// route is a Route.number, or 0 in a free slot.
	route uint16
	// stamp is twice the tick at which the time-out began, plus 1 if the tree is timed.
	stamp uint16
}

func (s *tree) is(root RootID) bool { return s.route != 0 && s.tag == uint32(root>>slotBits) }

func (s *tree) serial(slot int) RootID { return RootID(s.tag)<<slotBits | RootID(slot)&(1<<slotBits-1) }

// AckTrackerOptions configure Trees.
type AckTrackerOptions struct {
	Task int
	// Untracked acks each tuple as soon as it is emitted.
	Untracked  bool
	MaxPending int
	Clock      *TimeoutClock
	// Emitter is rung at the pending limit, and Acks when a tree ends within an emit.
	Emitter *Notifier
	Acks    *Inbox
}

// AckTracker tracks the tuple trees of one spout task, in a ring that is at most three quarters full.
type AckTracker struct {
	_ cacheLinePad
	AckTrackerOptions
	// concurrent says that emits and acks come on two goroutines, and need mu.
	concurrent bool
	// slowPath says that every emit must take the slow path.
	slowPath bool
	mu       sync.Mutex
	ring     []tree
	serial   uint64
	pending  Counter
	results  []Result
	notices  []Notice
	routes   []*Route
	// limit is MaxPending, less the room that held acks take.
	limit int
	// checkpoints is nil unless barriers flow.
	checkpoints *treeCheckpoints
	// startedAt has the start of each timed tree, by its serial.
	startedAt map[RootID]int64
	Latency   Histogram
	_         cacheLinePad
}

// NewAckTracker returns a tracker with no trees.
func NewAckTracker(opts AckTrackerOptions) *AckTracker {
	return &AckTracker{
		AckTrackerOptions: opts,
		slowPath:          opts.Untracked,
		limit:             opts.MaxPending,
		ring:              make([]tree, 1<<slotBits),
		serial:            rand.Uint64(),
		startedAt:         map[RootID]int64{},
	}
}

// SetConcurrent says whether acks will be applied on a second goroutine.
func (t *AckTracker) SetConcurrent(concurrent bool) {
	t.concurrent = concurrent
	t.slowPath = concurrent || t.Untracked || t.checkpoints != nil
}

// Abandon fails all trees silently, since the spout's next instance never knew them.
// No other goroutine may use t meanwhile.
func (t *AckTracker) Abandon(o *Outbox) {
	t.failAll()
	t.results, t.notices = nil, nil
	o.input.root, o.messageID = 0, value.Value{}
}

// failAll goes from the oldest tree to the newest, which is the order that the replays should have.
func (t *AckTracker) failAll() {
	if t.checkpoints != nil {
		t.endHeld(&t.checkpoints.covered, Failed)
		t.endHeld(&t.checkpoints.uncovered, Failed)
	}
	for n := range t.ring {
		i := int((t.serial + 1 + uint64(n)) % uint64(len(t.ring)))
		if s := &t.ring[i]; s.route != 0 {
			t.end(s, s.serial(i), Failed)
		}
	}
}

func (t *AckTracker) lock() {
	if t.concurrent {
		t.mu.Lock()
	}
}

func (t *AckTracker) unlock() {
	if t.concurrent {
		t.mu.Unlock()
	}
}

func (t *AckTracker) slot(root RootID) *tree { return &t.ring[uint64(root)&uint64(len(t.ring)-1)] }

// register starts a tree, and returns its root and its slot. The caller holds the lock.
func (t *AckTracker) register(r *Route, id value.Value) (RootID, *tree) {
	if 4*int(t.pending.n) >= 3*len(t.ring) {
		t.grow()
	}
	for {
		t.serial++
		root := RootID(uint64(t.Task)<<serialBits | t.serial&serialMask)
		if s := t.slot(root); s.route == 0 {
			s.edges, s.id, s.tag, s.route, s.stamp = 0, id, uint32(root>>slotBits), r.number, t.stamp()
			t.pending.Add(1)
			return root, s
		}
	}
}

func (t *AckTracker) stamp() uint16 { return uint16(2 * t.Clock.Now()) }

func (t *AckTracker) nearLimit() bool { return int(t.pending.n)+len(t.results) >= t.limit-1 }

// registerSlow is plant with all that is rare. It returns 0 if tracking is off.
func (t *AckTracker) registerSlow(r *Route, id value.Value, at instant.T, timed bool) RootID {
	t.lock()
	defer t.unlock()
	if t.nearLimit() {
		t.signalLimit()
	}
	if t.Untracked {
		r.outcomes[Acked].Add(1)
		t.results = append(t.results, Result{ID: id})
		t.Acks.Interrupt()
		return 0
	}
	root, s := t.register(r, id)
	if t.checkpoints != nil {
		t.checkpoints.noteTree(root, id, at)
	}
	if timed {
		s.stamp |= 1
		t.startedAt[root&serialMask] = Now()
	}
	return root
}

func (t *AckTracker) signalLimit() {
	t.Emitter.Interrupt()
	if int(t.pending.n)+len(t.results)-t.limit > maxOvershoot {
		panic(Misuse{fmt.Errorf("one call of the spout emitted %d tuples past topology.max.spout.pending; return from Next when its context ends", maxOvershoot)})
	}
}

// grow doubles the ring. Roots that differ in their low bits still do with one more.
func (t *AckTracker) grow() {
	old := t.ring
	t.ring = make([]tree, 2*len(old))
	for i, s := range old {
		if s.route != 0 {
			*t.slot(s.serial(i)) = s
		}
	}
}

// finishEmit adds the edges of the spout's own emit. Their acks may have come already.
func (t *AckTracker) finishEmit(root RootID, edges uint64) {
	if root == 0 {
		return
	}
	t.lock()
	if t.checkpoints != nil {
		t.checkpoints.emitting = 0
	}
	if s := t.slot(root); s.is(root) {
		s.edges ^= edges
		if s.edges == 0 {
			t.end(s, root, Acked)
			t.Acks.Interrupt()
		}
	}
	t.unlock()
}

func (t *AckTracker) end(s *tree, root RootID, outcome Outcome) {
	if s.stamp&1 != 0 {
		if outcome == Acked {
			t.Latency.Record(Now() - t.startedAt[root&serialMask])
		}
		delete(t.startedAt, root&serialMask)
	}
	if t.checkpoints == nil || !t.holdForCheckpoint(s, root, outcome) {
		t.routes[s.route-1].outcomes[outcome].Add(1)
		t.results = append(t.results, Result{s.id, outcome})
	}
	s.route, s.id = 0, value.Value{}
	t.pending.Add(-1)
}

// Apply takes a batch of acks. One for a tree that has ended is ignored.
func (t *AckTracker) Apply(b *Batch) {
	acks := b.Entries
	t.lock()
	defer t.unlock()
	for i := range acks {
		ack := &acks[i]
		s := t.slot(ack.Root)
		if !s.is(ack.Root) {
			continue
		}
		switch AckKind(ack.Stream) {
		case Ack:
			s.edges ^= ack.EdgeID
			if s.edges == 0 {
				t.end(s, ack.Root, Acked)
			}
		case Fail:
			t.end(s, ack.Root, Failed)
		case ResetTimeout:
			s.stamp = t.stamp() | s.stamp&1
		default:
			t.addNotice(s, ack, b)
		}
	}
}

// addNotice takes the rarer verdicts. It ignores those that it does not know.
func (t *AckTracker) addNotice(s *tree, ack *BatchEntry, b *Batch) {
	n := Notice{Kind: AckKind(ack.Stream), Root: ack.Root, ID: s.id, From: b.From, Arg: ack.EdgeID}
	if len(b.Values) > 0 && b.Values[0].IsString() {
		n.Reason = b.Values[0].Text()
	}
	if n.Kind == KeptPastBarrier && t.checkpoints != nil {
		t.checkpoints.deferTree(ack.Root, ack.EdgeID != 0)
		return
	}
	t.notices = append(t.notices, n)
	if n.Kind == FailPermanently {
		t.end(s, ack.Root, Failed)
	}
}

// TakeNotices returns those since the last call. It reuses spent, the result of the call before.
func (t *AckTracker) TakeNotices(spent []Notice) []Notice {
	clear(spent)
	t.lock()
	defer t.unlock()
	taken := t.notices
	t.notices = spent[:0]
	return taken
}

// Expire ends the trees that are older than the time-out.
func (t *AckTracker) Expire() {
	t.lock()
	defer t.unlock()
	now := t.stamp() | 1
	for i := range t.ring {
		if s := &t.ring[i]; s.route != 0 && (now-s.stamp)/2 > TicksPerTimeout {
			t.end(s, s.serial(i), TimedOut)
		}
	}
}

// TakeResults returns the trees that have ended. It reuses spent, the result of the call before.
func (t *AckTracker) TakeResults(spent []Result) []Result {
	clear(spent)
	t.lock()
	defer t.unlock()
	taken := t.results
	t.results = spent[:0]
	return taken
}

// HasUpdates reports whether there is a result or a notice to take.
func (t *AckTracker) HasUpdates() bool {
	t.lock()
	defer t.unlock()
	return len(t.results)+len(t.notices) > 0
}

// Pending is the number of open trees. Any goroutine may call it.
func (t *AckTracker) Pending() int64 { return t.pending.Load() }

// Outstanding returns the number of trees whose outcome was not taken yet, and how many there may be.
func (t *AckTracker) Outstanding() (n, limit int) {
	t.lock()
	defer t.unlock()
	return int(t.pending.n) + len(t.results), t.limit
}
