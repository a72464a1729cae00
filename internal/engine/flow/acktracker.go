package flow

import (
	"fmt"
	"math"
	"math/bits"
	"math/rand/v2"
	"sync"

	"github.com/gale/gale/internal/engine/instant"
	"github.com/gale/gale/internal/engine/value"
)

// Ack tracking
//
// A tuple tree is a spout's tuple with everything that is anchored to it, directly or not. As in Storm, each edge
// of the tree has a random 64-bit id, and the tracker keeps one word per tree: the XOR of the ids that it has been
// told. Each id is told twice, when the edge is made and when its tuple is acked. Unlike in Storm there is no
// acker task: the AckTracker lives in the spout task.
//
// Invariants:
//
//  1. A tree's word is 0 when all of its tuples are acked. At any other time it is 0 only by a chance of 2^-64.
//  2. A bolt reports the edges to a tuple's children in the same ack as the tuple's own edge. So the word cannot
//     reach 0 between a parent's ack and its children's, in whatever order acks arrive.
//  3. A RootID names the spout task and the tree's slot in the ring. The slot stores the rest of the serial
//     number, and an ack that does not match it is ignored. That covers acks for a tree that has failed or timed
//     out. It also covers acks for an earlier process, since each tracker starts at a random serial number.
//  4. A tree ends once: acked, failed or timed out.
//
// Steps:
//
//  1. The spout emits. register takes the next serial number whose slot is free, and the edges to the first
//     receivers go into the word.
//  2. Each emit of a bolt makes a new edge for each receiver, and XORs it into record.children of its anchors.
//     Tuple.Keep makes such an edge too, from the borrowed tuple to its copy.
//  3. When the bolt is done with a tuple, it sends the tuple's edge XOR its children to each of its trees. The
//     acks of consecutive inputs of one tree are merged into one (Cursor.Next).
//  4. Apply XORs each ack into its tree's word, and ends the tree when that is 0, or at once on a Fail. Expire
//     ends the trees that have timed out. The spout task collects the outcomes with TakeResults.
//
// Usually one goroutine both emits and applies acks, and no lock is taken. After SetConcurrent(true) these are two
// goroutines, and mu guards the tracker. The lock is not held during an emit, so acks can arrive between
// registerSlow and finishEmit. That is safe because XOR commutes: the word stays nonzero until finishEmit has
// added the spout's own edges.
//
// The simpler designs fail or cost more. A count of open tuples could reach 0 too early, because a child's ack can
// overtake its parent's. An acker task adds a message to start each tree, and another hop to end it. A hash map of
// trees costs a hash and a probe for every ack, where the ring costs a mask.

// RootID names a tuple tree, and is 0 for none. Its high bits are the spout task, and its low serialBits a serial
// number. The serial number modulo the size of the ring is the tree's slot.
type RootID uint64

const (
	// slotBits gives the size of the smallest ring.
	slotBits   = 4
	serialBits = slotBits + 32
	serialMask = 1<<serialBits - 1
	maxTask    = 1<<20 - 1
	maxStreams = math.MaxUint16
)

// Task returns the spout task that owns the tree.
func (r RootID) Task() int { return int(r >> serialBits) }

// AnyRootOf returns a root of a spout task, for an ack that is about all of its trees.
func AnyRootOf(task int) RootID { return RootID(task) << serialBits }

// Outcome is how a tree ended.
type Outcome uint8

// The outcomes.
const (
	Acked Outcome = iota
	Failed
	TimedOut
	outcomeCount
)

// Result is a tree that has ended, with the message id that its spout gave it.
type Result struct {
	ID      value.Value
	Outcome Outcome
}

// Notice is an ack that carries information for the spout task, such as the reason for a failure. The task must
// handle it before the Result of the same tree.
type Notice struct {
	Kind AckKind
	Root RootID
	ID   value.Value
	// From is the task that has sent the ack. The meaning of Arg depends on Kind.
	From   int
	Arg    uint64
	Reason string
}

// maxOvershoot is how many tuples one call of a spout may emit past the pending limit.
const maxOvershoot = 1 << 22

// tree is a slot of the ring. It is kept to half a cache line, since a fast spout runs through its whole ring many
// times a second.
type tree struct {
	// edges is the XOR of the ids of all edges that were made or acked.
	edges uint64
	id    value.Value
	// tag is the serial number without its low slotBits, which the slot's index gives.
	tag uint32
	// route is a Route.number, or 0 in a free slot.
	route uint16
	// stamp is twice the tick at which the time-out began, plus 1 if the tree's latency is measured.
	stamp uint16
}

func (s *tree) is(root RootID) bool { return s.route != 0 && s.tag == uint32(root>>slotBits) }

func (s *tree) serial(slot int) RootID { return RootID(s.tag)<<slotBits | RootID(slot)&(1<<slotBits-1) }

// AckTrackerOptions configure an AckTracker.
type AckTrackerOptions struct {
	Task int
	// Untracked acks each tuple as soon as it is emitted.
	Untracked  bool
	MaxPending int
	Clock      *TimeoutClock
	// Emitter is interrupted when the spout reaches its pending limit.
	Emitter *Notifier
	// Acks is the spout task's inbox. Its reader is interrupted when a tree ends within an emit.
	Acks *Inbox
}

// AckTracker tracks the tuple trees of one spout task, in a ring that is at most three quarters full.
type AckTracker struct {
	_ cacheLinePad
	AckTrackerOptions
	// concurrent says that emits and acks come on two goroutines, and so need mu.
	concurrent bool
	// slowPath says that every emit must use registerSlow.
	slowPath bool
	mu       sync.Mutex
	ring     []tree
	// releasedSize is the size of the ring that ReleaseRing gave away, until the ring is large again.
	releasedSize int
	serial       uint64
	pending      Counter
	results      []Result
	notices      []Notice
	routes       []*Route
	// limit is MaxPending, less the room taken by acks that wait for a checkpoint.
	limit int
	// checkpoints is nil unless barriers flow.
	checkpoints *treeCheckpoints
	// startedAt has the start of each tree whose latency is measured, by its serial number.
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

// Abandon fails all trees and drops their results, since the spout's next instance never knew them. No other
// goroutine may use t meanwhile.
func (t *AckTracker) Abandon(o *Outbox) {
	t.failAll()
	t.results, t.notices = nil, nil
	o.input.root, o.messageID = 0, value.Value{}
}

// failAll fails the trees from the oldest to the newest, which is the order that their replays should have.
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

// register starts a tree, and returns its root and its slot. If the tracker is concurrent, the caller holds mu.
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

// registerSlow is register with the lock, the pending limit, checkpoints and the latency sample. It returns 0 if
// tracking is off. finishEmit must follow it.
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

// signalLimit asks the spout to return from Next, and panics if it has long ignored that.
func (t *AckTracker) signalLimit() {
	t.Emitter.Interrupt()
	if int(t.pending.n)+len(t.results)-t.limit > maxOvershoot {
		panic(Misuse{fmt.Errorf("one call of the spout emitted %d tuples past topology.max.spout.pending; return from Next when its context ends", maxOvershoot)})
	}
}

// ringPools hold empty rings, by the logarithm of their size.
var ringPools [serialBits]sync.Pool

func ringPool(size int) *sync.Pool { return &ringPools[bits.TrailingZeros(uint(size))] }

// ReleaseRing lets other spouts use the ring, if it is empty. So spouts that take turns need only a few large rings
// between them. Do not call it during an emit.
func (t *AckTracker) ReleaseRing() {
	t.lock()
	defer t.unlock()
	if t.pending.n == 0 && len(t.ring) > 1<<slotBits {
		ring := t.ring
		t.ring, t.releasedSize = make([]tree, 1<<slotBits), len(ring)
		ringPool(len(ring)).Put(&ring)
	}
}

// grow at least doubles the ring. No two trees collide, since roots that differ in their low bits still differ with
// more bits.
func (t *AckTracker) grow() {
	old, size := t.ring, 2*len(t.ring)
	// A spout that is busy again will need as much as before.
	if len(old) >= leastBurst {
		size, t.releasedSize = max(size, t.releasedSize), 0
	}
	if pooled, ok := ringPool(size).Get().(*[]tree); ok {
		t.ring = *pooled
	} else {
		t.ring = make([]tree, size)
	}
	for i, s := range old {
		if s.route != 0 {
			*t.slot(s.serial(i)) = s
		}
	}
	clear(old)
	ringPool(len(old)).Put(&old)
}

// finishEmit adds the edges of the spout's own emit. Their acks may have come already, so this can end the tree.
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

// end frees a tree's slot, and queues its Result unless that must wait for a checkpoint.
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

// Apply takes a batch of acks. It ignores an ack for a tree that has ended.
func (t *AckTracker) Apply(b *Batch) {
	acks := b.Entries
	t.lock()
	defer t.unlock()
	for i := range acks {
		ack := &acks[i]
		s := t.slot(ack.Root)
		if !s.is(ack.Root) {
			if AckKind(ack.Stream) == FailAll {
				t.failAll()
			}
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
		case FailAll:
			t.failAll()
		default:
			t.addNotice(s, ack, b)
		}
	}
}

// addNotice handles the rarer kinds of ack. The spout task ignores a notice whose kind it does not know.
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

// TakeNotices returns the notices since the last call. It reuses spent, the result of that call.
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

// TakeResults returns the trees that have ended since the last call. It reuses spent, the result of that call.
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

// Outstanding returns the number of trees whose Result has not been taken yet, and the current limit on that
// number.
func (t *AckTracker) Outstanding() (n, limit int) {
	t.lock()
	defer t.unlock()
	return int(t.pending.n) + len(t.results), t.limit
}
