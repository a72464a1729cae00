package flow

import (
	"fmt"
	"slices"
	"sync"

	"github.com/gale/gale/internal/model"
)

// inputStream counts what a bolt task does with one input stream.
type inputStream struct {
	stream           *Stream
	executed, failed Counter
	// postponed counts the tuples that were parked before they were executed.
	postponed Counter
	// executedByChild counts those that a shell bolt's child has worked off. executed also has those that wait for it.
	executedByChild Counter
	// key lists the fields of a fields grouping. split marks a partial key grouping.
	key        []int
	partialKey bool
	// Guarded by Ledger.mu.
	kept, keptAndAcked, keptAndFailed int64
	// awaitingRetry counts those of the kept tuples that wait for a retry.
	awaitingRetry int64

	_ cacheLinePad
}

// keptState is the part of a kept tuple that its ledger guards, as it does record.children.
type keptState struct {
	older, newer *record
	listed       bool
	finished     bool
	// released says that nothing waits for the tuple any more, though the bolt may still settle it.
	released bool
	// awaitsRetry says that the runtime has the tuple, to retry it. replaced says that a parked copy has taken its place.
	awaitsRetry, replaced bool
	// anchored says that it has children, and anchoredLately that one is newer than the last barrier.
	anchored, anchoredSinceBarrier bool
	// suspect says that it may become a dead letter.
	suspect        bool
	instance, hold int
	tick           uint32
	// keptAt is when it was kept, or 0 if it is not timed.
	keptAt int64
	// originalRoots are its trees, once a checkpoint has taken it over.
	originalRoots []RootID
	history       RetryHistory
}

// PendingInputs counts a bolt task's inputs, and lists the tracked tuples that it keeps, so that
// they can be failed at once when the task crashes. With checkpoints it lists all.
type PendingInputs struct {
	graph   *Graph
	streams []*inputStream
	clock   *TimeoutClock
	// index is the task's place in its bolt.
	index int

	mu             sync.Mutex
	oldest, newest *record
	listsUntracked bool
	// instance counts the task's crashes. Tuples of an earlier life are failed already.
	instance int
	// The kept tuples that are not released are counted by era: this one and the one before.
	hold       int
	holdCounts [2]int
	// hasFinished says that the bolt has acked or failed a kept tuple in this life.
	hasFinished bool
	// watcher is nudged when no tuple is kept any more.
	watcher    *Notifier
	processing processTimer
}

// NewPendingInputs returns the ledger for a task of bolt.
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

// add takes a kept tuple. One that was kept in a retry stands for the tuple that was retried.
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

// addChild returns false if t is settled, and so can have no more children.
func (p *PendingInputs) addChild(t *record, edge uint64) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !t.kept.finished && t.kept.instance == p.instance {
		t.children ^= edge
		t.kept.anchored, t.kept.anchoredSinceBarrier = true, true
	}
	return !t.kept.finished
}

// recordAck records a verdict, and reports whether t's trees must hear of it.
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

// release lets watermarks and barriers pass a tuple. It needs mu.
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

func (p *PendingInputs) isOpen(t *record) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return t.kept.instance == p.instance && !t.kept.finished && !t.kept.replaced
}

// TryRotateHold begins a new era, if all tuples that were kept before the last turn are settled.
func (p *PendingInputs) TryRotateHold() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.holdCounts[1-p.hold] > 0 {
		return false
	}
	p.hold = 1 - p.hold
	return true
}

// WatchPending reports whether the bolt has tuples to settle. If so, bell is nudged when that may have changed.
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

// Acked counts the inputs that the bolt has worked off. Any goroutine may call it.
func (p *PendingInputs) Acked() (n int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, s := range p.streams {
		n += s.acked(s.executed.Load())
	}
	return n
}

func (s *inputStream) acked(executed int64) int64 {
	return max(executed-s.failed.Load()-s.postponed.Load()-s.keptAndFailed-s.kept+s.awaitingRetry, 0)
}

// FailKept fails every tuple that the bolt keeps. why is nil if none of them is to blame.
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
