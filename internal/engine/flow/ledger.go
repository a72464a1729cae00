package flow

import (
	"fmt"
	"slices"
	"sync"

	"github.com/gale/gale/internal/model"
)

// source counts what a bolt task does with one input stream.
type source struct {
	stream           *Stream
	executed, failed Counter
	// postponed counts the tuples that were parked before they were executed.
	postponed Counter
	// executedByChild counts those that a shell bolt's child has worked off. executed also has those that wait for it.
	executedByChild Counter
	// key lists the fields of a fields grouping. split marks a partial key grouping.
	key   []int
	split bool
	// Guarded by Ledger.mu.
	kept, keptAndAcked, keptAndFailed int64
	// parked counts those of the kept tuples that wait for a retry.
	parked int64

	_ linePad
}

// keeping is the part of a kept tuple that its ledger guards, as it does record.children.
type keeping struct {
	older, newer *record
	listed       bool
	settled      bool
	// released says that nothing waits for the tuple any more, though the bolt may still settle it.
	released bool
	// parked says that the runtime has the tuple, to retry it. replaced says that a parked copy has taken its place.
	parked, replaced bool
	// anchored says that it has children, and anchoredLately that one is newer than the last barrier.
	anchored, anchoredLately bool
	// suspect says that it may become a dead letter.
	suspect   bool
	life, era int
	tick      uint32
	// since is when it was kept, or 0 if it is not timed.
	since int64
	// origins are its trees, once a checkpoint has taken it over.
	origins []RootID
	history RetryHistory
}

// PendingInputs counts a bolt task's inputs, and lists the tracked tuples that it keeps, so that
// they can be failed at once when the task crashes. With checkpoints it lists all.
type PendingInputs struct {
	graph   *Graph
	sources []*source
	clock   *TimeoutClock
	// index is the task's place in its bolt.
	index int

	mu             sync.Mutex
	oldest, newest *record
	listsAll       bool
	// life counts the task's crashes. Tuples of an earlier life are failed already.
	life int
	// The kept tuples that are not released are counted by era: this one and the one before.
	era   int
	byEra [2]int
	// hasSettled says that the bolt has acked or failed a kept tuple in this life.
	hasSettled bool
	// awaited is nudged when no tuple is kept any more.
	awaited    *Notifier
	processing processing
}

// NewPendingInputs returns the ledger for a task of bolt.
func NewPendingInputs(g *Graph, bolt *Component, task int, clock *TimeoutClock) *PendingInputs {
	l := &PendingInputs{graph: g, clock: clock, index: task - bolt.First}
	for _, stream := range g.Streams {
		if sub := stream.subscriptionOf(bolt); sub != nil {
			s := &source{stream: stream, split: sub.grouping == model.PartialKey}
			if !s.split {
				s.key = sub.key
			}
			l.sources = append(l.sources, s)
		}
	}
	return l
}

// Feeds reports whether bolt subscribes to the stream.
func (s *Stream) Feeds(bolt *Component) bool { return s.subscriptionOf(bolt) != nil }

func (s *Stream) subscriptionOf(bolt *Component) *subscription {
	for _, sub := range s.subscriptions {
		if sub.bolt == bolt {
			return sub
		}
	}
	return nil
}

func (l *PendingInputs) source(stream uint32) *source {
	return l.sources[slices.IndexFunc(l.sources, func(s *source) bool { return s.stream.Index == stream })]
}

// add takes a kept tuple. One that was kept in a retry stands for the tuple that was retried.
func (l *PendingInputs) add(t, retried *record) {
	l.mu.Lock()
	defer l.mu.Unlock()
	t.kept.life, t.kept.era, t.kept.since = l.life, l.era, l.processing.start()
	if retried != nil {
		t.kept.era, t.kept.origins, t.kept.history = retried.kept.era, retried.kept.origins, retried.kept.history
	}
	l.byEra[t.kept.era]++
	t.source.kept++
	l.list(t)
}

func (l *PendingInputs) list(t *record) {
	if t.root == 0 && !l.listsAll || t.kept.released {
		return
	}
	t.kept.listed, t.kept.tick, t.kept.older = true, l.clock.Now(), l.newest
	if l.newest == nil {
		l.oldest = t
	} else {
		l.newest.kept.newer = t
	}
	l.newest = t
}

func (l *PendingInputs) unlist(t *record) {
	k := t.kept
	if !k.listed {
		return
	}
	if k.older == nil {
		l.oldest = k.newer
	} else {
		k.older.kept.newer = k.newer
	}
	if k.newer == nil {
		l.newest = k.older
	} else {
		k.newer.kept.older = k.older
	}
	k.listed, k.older, k.newer = false, nil, nil
}

// addChild returns false if t is settled, and so can have no more children.
func (l *PendingInputs) addChild(t *record, edge uint64) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !t.kept.settled && t.kept.life == l.life {
		t.children ^= edge
		t.kept.anchored, t.kept.anchoredLately = true, true
	}
	return !t.kept.settled
}

// settle records a verdict, and reports whether t's trees must hear of it.
func (l *PendingInputs) settle(t *record, v AckKind) (bool, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case t.kept.life != l.life, t.kept.replaced, t.kept.settled && v == ResetTimeout:
		return false, nil
	case t.kept.settled:
		return false, fmt.Errorf("a tuple from %v was acked or failed twice; only the first counts", t.source.stream)
	}
	l.unlist(t)
	if v == ResetTimeout {
		l.list(t)
		return true, nil
	}
	l.release(t)
	t.kept.settled = true
	t.source.kept--
	if t.kept.parked {
		t.source.parked--
	} else {
		l.hasSettled = true
	}
	if v == Fail {
		t.source.keptAndFailed++
	} else if !t.kept.parked {
		t.source.keptAndAcked++
		l.processing.finish(t.kept.since)
	}
	return true, nil
}

// release lets watermarks and barriers pass a tuple. It needs mu.
func (l *PendingInputs) release(t *record) {
	if t.kept.released || t.kept.life != l.life {
		return
	}
	l.unlist(t)
	t.kept.released = true
	l.byEra[t.kept.era]--
	if l.byEra[t.kept.era] == 0 && l.awaited != nil {
		l.awaited.Wake()
		l.awaited = nil
	}
}

func (l *PendingInputs) isOpen(t *record) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return t.kept.life == l.life && !t.kept.settled && !t.kept.replaced
}

// TryRotateHold begins a new era, if all tuples that were kept before the last turn are settled.
func (l *PendingInputs) TryRotateHold() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.byEra[1-l.era] > 0 {
		return false
	}
	l.era = 1 - l.era
	return true
}

// WatchPending reports whether the bolt has tuples to settle. If so, bell is nudged when that may have changed.
func (l *PendingInputs) WatchPending(bell *Notifier) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.awaited = bell
	return l.byEra[0]+l.byEra[1] > 0
}

// Executed counts the task's inputs. Any goroutine may call it.
func (l *PendingInputs) Executed() (n int64) {
	for _, s := range l.sources {
		n += s.executed.Load()
	}
	return n
}

// Acked counts the inputs that the bolt has worked off. Any goroutine may call it.
func (l *PendingInputs) Acked() (n int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, s := range l.sources {
		n += s.acked(s.executed.Load())
	}
	return n
}

func (s *source) acked(executed int64) int64 {
	return max(executed-s.failed.Load()-s.postponed.Load()-s.keptAndFailed-s.kept+s.parked, 0)
}

// FailKept fails every tuple that the bolt keeps. why is nil if none of them is to blame.
func (o *Outbox) FailKept(why error) {
	l := o.ledger
	l.mu.Lock()
	var listed []*record
	for l.oldest != nil {
		listed = append(listed, l.oldest)
		l.unlist(l.oldest)
	}
	l.life, l.hasSettled = l.life+1, false
	clear(l.byEra[:])
	for _, s := range l.sources {
		s.keptAndFailed, s.kept, s.parked = s.keptAndFailed+s.kept-s.parked, 0, 0
	}
	l.mu.Unlock()
	for _, t := range listed {
		if why != nil {
			o.links.SendFailReason(Tuple{rec: t}, why)
		}
		o.judge(Fail, t)
	}
}
