package flow

import (
	"fmt"
	"slices"
	"sync"

	"github.com/gale/gale/internal/model"
)

// The watermark hold
//
// A bolt may emit for a kept tuple at any later time, and from any goroutine. Such an emit must not fall behind a
// watermark that arrived after the tuple, or it would be late downstream. So the bolt passes a watermark on only
// when all tuples that it kept before that watermark are released. A tuple is released when it is acked or failed,
// or when Expire gives up on it.
//
// There are two holds, and each is a count of tuples that are not released. A newly kept tuple counts in the
// current hold, and a retry of it stays in the same one. TryRotateHold swaps the two if the other hold is empty.
// So after two rotations, every tuple that was kept before the first is released. The task notes its watermark at
// one rotation, and sends it at the next.
//
// Waiting until nothing is kept would be simpler, but a busy asynchronous bolt always keeps something, and its
// watermark would never move. The least event time of all kept tuples would be exact, but costs a heap operation
// for each tuple.

// inputStream is one stream that a bolt task reads, with the counters of its tuples.
type inputStream struct {
	stream           *Stream
	executed, failed Counter
	// postponed counts the tuples that were put off before they were executed. executed includes them.
	postponed Counter
	// executedByChild counts the tuples that a shell bolt's child has processed. executed also includes those that
	// still wait for the child.
	executedByChild Counter
	// key lists the fields of a fields grouping, and is nil under any other grouping.
	key        []int
	partialKey bool
	// PendingInputs.mu guards the fields from here on. kept counts the kept tuples that are not finished.
	kept, keptAndAcked, keptAndFailed int64
	// awaitingRetry counts those of them that wait for a retry.
	awaitingRetry int64

	_ cacheLinePad
}

// keptState is what a kept tuple has beside its record. PendingInputs.mu guards it, and also the record's
// children.
type keptState struct {
	// older and newer link the tuple into the list of its PendingInputs, if it is listed.
	older, newer *record
	listed       bool
	// finished says that the tuple was acked or failed.
	finished bool
	// released says that watermarks and barriers no longer wait for the tuple. The bolt may still ack or fail it.
	released bool
	// awaitsRetry says that the runtime owns the tuple, to execute it again. replaced says that a copy which
	// awaits a retry has taken its place.
	awaitsRetry, replaced bool
	// anchored says that the tuple has children, and anchoredSinceBarrier that one of them is newer than the last
	// barrier.
	anchored, anchoredSinceBarrier bool
	// suspect says that the tuple may become a dead letter.
	suspect bool
	// instance is the bolt instance that kept the tuple, and hold the watermark hold that it counts in.
	instance, hold int
	// tick is when its time-out began, by the TimeoutClock.
	tick uint32
	// keptAt is when it was kept, by Now, or 0 if it is not timed.
	keptAt int64
	// originalRoots are the trees that it belonged to when a checkpoint first saved it.
	originalRoots []RootID
	history       RetryHistory
}

// PendingInputs counts a bolt task's inputs, and accounts for the tuples that the bolt has kept and not finished.
// Watermarks and barriers wait for those.
//
// It also lists the kept tuples that are tracked, from the oldest to the newest, so that they can be failed at
// once when the task crashes. With checkpoints on it lists all kept tuples, so that they can be saved.
type PendingInputs struct {
	graph   *Graph
	streams []*inputStream
	clock   *TimeoutClock
	// index is the task's place among the tasks of its bolt.
	index int

	mu             sync.Mutex
	oldest, newest *record
	listsUntracked bool
	// instance numbers the bolt's instances. The tuples of an earlier instance are failed already.
	instance int
	// hold is the current watermark hold, 0 or 1. holdCounts has the number of tuples in each.
	hold       int
	holdCounts [2]int
	// hasFinished says that this instance has acked or failed a kept tuple.
	hasFinished bool
	// watcher is woken when a hold becomes empty.
	watcher    *Notifier
	processing processTimer
}

// NewPendingInputs returns the PendingInputs of one task of bolt.
func NewPendingInputs(g *Graph, bolt *Component, task int, clock *TimeoutClock) *PendingInputs {
	p := &PendingInputs{graph: g, clock: clock, index: task - bolt.First}
	for _, stream := range g.Streams {
		if sub := stream.subscriptionOf(bolt); sub != nil {
			s := &inputStream{stream: stream, partialKey: sub.grouping == model.PartialKey}
			if !s.partialKey {
				s.key = sub.key
			}
			p.streams = append(p.streams, s)
		}
	}
	return p
}

func (p *PendingInputs) streamByIndex(stream uint32) *inputStream {
	return p.streams[slices.IndexFunc(p.streams, func(s *inputStream) bool { return s.stream.Index == stream })]
}

// add takes a newly kept tuple. If it was kept during a retry, it inherits from retried, which is otherwise nil.
func (p *PendingInputs) add(t, retried *record) {
	p.mu.Lock()
	defer p.mu.Unlock()
	t.kept.instance, t.kept.hold = p.instance, p.hold
	t.kept.keptAt = p.processing.start()
	if retried != nil {
		t.kept.hold = retried.kept.hold
		t.kept.originalRoots = retried.kept.originalRoots
		t.kept.history = retried.kept.history
	}
	p.holdCounts[t.kept.hold]++
	t.source.kept++
	p.list(t)
}

// list appends t to the list, if it belongs there, and starts its time-out. The caller holds mu.
func (p *PendingInputs) list(t *record) {
	if t.root == 0 && !p.listsUntracked || t.kept.released {
		return
	}
	t.kept.listed, t.kept.tick, t.kept.older = true, p.clock.Now(), p.newest
	if p.newest == nil {
		p.oldest = t
	} else {
		p.newest.kept.newer = t
	}
	p.newest = t
}

func (p *PendingInputs) unlist(t *record) {
	k := t.kept
	if !k.listed {
		return
	}
	if k.older == nil {
		p.oldest = k.newer
	} else {
		k.older.kept.newer = k.newer
	}
	if k.newer == nil {
		p.newest = k.older
	} else {
		k.newer.kept.older = k.older
	}
	k.listed, k.older, k.newer = false, nil, nil
}

// addChild records an edge from t to a new child. It returns false if t is finished, and so can have no more
// children.
func (p *PendingInputs) addChild(t *record, edge uint64) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !t.kept.finished && t.kept.instance == p.instance {
		t.children ^= edge
		t.kept.anchored, t.kept.anchoredSinceBarrier = true, true
	}
	return !t.kept.finished
}

// recordAck records an Ack, a Fail or a ResetTimeout for t, and reports whether it must be sent to t's trees.
func (p *PendingInputs) recordAck(t *record, kind AckKind) (bool, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case t.kept.instance != p.instance, t.kept.replaced, t.kept.finished && kind == ResetTimeout:
		return false, nil
	case t.kept.finished:
		return false, fmt.Errorf("a tuple from %v was acked or failed twice; only the first counts", t.source.stream)
	}
	p.unlist(t)
	if kind == ResetTimeout {
		p.list(t)
		return true, nil
	}
	p.release(t)
	t.kept.finished = true
	t.source.kept--
	if t.kept.awaitsRetry {
		t.source.awaitingRetry--
	} else {
		p.hasFinished = true
	}
	if kind == Fail {
		t.source.keptAndFailed++
	} else if !t.kept.awaitsRetry {
		t.source.keptAndAcked++
		p.processing.finish(t.kept.keptAt)
	}
	return true, nil
}

// release lets watermarks and barriers pass a tuple. The caller holds mu.
func (p *PendingInputs) release(t *record) {
	if t.kept.released || t.kept.instance != p.instance {
		return
	}
	p.unlist(t)
	t.kept.released = true
	p.holdCounts[t.kept.hold]--
	if p.holdCounts[t.kept.hold] == 0 && p.watcher != nil {
		p.watcher.Wake()
		p.watcher = nil
	}
}

// isOpen reports whether an ack or a fail of t would still count.
func (p *PendingInputs) isOpen(t *record) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return t.kept.instance == p.instance && !t.kept.finished && !t.kept.replaced
}

// TryRotateHold starts a new watermark hold, if all tuples that were kept before the last rotation are released.
// It reports whether it did.
func (p *PendingInputs) TryRotateHold() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.holdCounts[1-p.hold] > 0 {
		return false
	}
	p.hold = 1 - p.hold
	return true
}

// WatchPending reports whether any kept tuple is not released yet. If so, notifier is woken when that may have
// changed.
func (p *PendingInputs) WatchPending(notifier *Notifier) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.watcher = notifier
	return p.holdCounts[0]+p.holdCounts[1] > 0
}

// Executed counts the task's inputs. Any goroutine may call it.
func (p *PendingInputs) Executed() (n int64) {
	for _, s := range p.streams {
		n += s.executed.Load()
	}
	return n
}

// Acked counts the inputs that the bolt has processed with success. Any goroutine may call it.
func (p *PendingInputs) Acked() (n int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, s := range p.streams {
		n += s.acked(s.executed.Load())
	}
	return n
}

// acked derives the count from the others, so that acking a borrowed tuple need not count anything. The caller
// holds PendingInputs.mu.
func (s *inputStream) acked(executed int64) int64 {
	return max(executed-s.failed.Load()-s.postponed.Load()-s.keptAndFailed-s.kept+s.awaitingRetry, 0)
}

// FailKept fails every tuple that the bolt keeps, when its instance ends. why is nil if none of them has caused
// that.
func (o *Outbox) FailKept(why error) {
	p := o.inputs
	p.mu.Lock()
	var listed []*record
	for p.oldest != nil {
		listed = append(listed, p.oldest)
		p.unlist(p.oldest)
	}
	p.instance++
	p.hasFinished = false
	clear(p.holdCounts[:])
	for _, s := range p.streams {
		s.keptAndFailed += s.kept - s.awaitingRetry
		s.kept, s.awaitingRetry = 0, 0
	}
	p.mu.Unlock()
	for _, t := range listed {
		if why != nil {
			o.gate.SendFailReason(Tuple{rec: t}, why)
		}
		o.ackTrees(Fail, t)
	}
}

func (t Tuple) withLock(f func(*keptState)) {
	t.rec.inputs.mu.Lock()
	defer t.rec.inputs.mu.Unlock()
	f(t.rec.kept)
}
