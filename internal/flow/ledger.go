package flow

import (
	"fmt"
	"slices"
	"sync"

	"github.com/gale/gale/internal/plan"
	"github.com/gale/gale/thrift/gale"
)

// source counts what a bolt task does with one input stream.
type source struct {
	stream           *Stream
	executed, failed Counter
	// key lists the fields of a fields grouping. split marks a partial key grouping.
	key   []int
	split bool
	// Guarded by Ledger.mu.
	kept, keptAndFailed int64

	_ linePad
}

// keeping is the part of a kept tuple that its ledger guards, as it does record.children.
type keeping struct {
	older, newer *record
	listed       bool
	settled      bool
	life, era    int
	tick         uint32
}

// Ledger counts a bolt task's inputs, and lists the tracked tuples that it
// keeps, so that they can be failed at once when the task crashes.
type Ledger struct {
	graph   *Graph
	sources []*source
	clock   *Clock
	// index is the task's place in its bolt.
	index int

	mu             sync.Mutex
	oldest, newest *record
	// life counts the task's crashes. Tuples of an earlier life are failed already.
	life int
	// The kept tuples are counted by era: this one and the one before.
	era   int
	byEra [2]int
	// awaited is nudged when no tuple is kept any more.
	awaited *Bell
}

// NewLedger returns the ledger for a task of bolt.
func NewLedger(g *Graph, bolt *Component, task int, clock *Clock) *Ledger {
	l := &Ledger{graph: g, clock: clock, index: task - bolt.First}
	for _, stream := range g.Streams {
		if sub := stream.subscriptionOf(bolt); sub != nil {
			s := &source{stream: stream, split: sub.grouping == plan.PartialKey}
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

func (l *Ledger) source(stream uint32) *source {
	return l.sources[slices.IndexFunc(l.sources, func(s *source) bool { return s.stream.Index == stream })]
}

func (l *Ledger) add(t *record) {
	l.mu.Lock()
	defer l.mu.Unlock()
	t.kept.life, t.kept.era = l.life, l.era
	l.byEra[l.era]++
	t.source.kept++
	l.list(t)
}

func (l *Ledger) list(t *record) {
	if t.root == 0 {
		return
	}
	now := l.clock.Now()
	// A tuple that a bolt has forgotten must not stay for ever. Its tree has timed out.
	for l.oldest != nil && now-l.oldest.kept.tick > 2*TicksPerTimeout {
		l.unlist(l.oldest)
	}
	t.kept.listed, t.kept.tick, t.kept.older = true, now, l.newest
	if l.newest == nil {
		l.oldest = t
	} else {
		l.newest.kept.newer = t
	}
	l.newest = t
}

func (l *Ledger) unlist(t *record) {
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
func (l *Ledger) addChild(t *record, edge uint64) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !t.kept.settled && t.kept.life == l.life {
		t.children ^= edge
	}
	return !t.kept.settled
}

// settle records a verdict, and reports whether t's trees must hear of it.
func (l *Ledger) settle(t *record, v Verdict) (bool, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case t.kept.life != l.life, t.kept.settled && v == Renew:
		return false, nil
	case t.kept.settled:
		return false, fmt.Errorf("a tuple from %v was acked or failed twice; only the first counts", t.source.stream)
	}
	l.unlist(t)
	if v == Renew {
		l.list(t)
		return true, nil
	}
	t.kept.settled = true
	l.byEra[t.kept.era]--
	if t.source.kept--; t.source.kept == 0 && l.awaited != nil {
		l.awaited.Nudge()
		l.awaited = nil
	}
	if v == Fail {
		t.source.keptAndFailed++
	}
	return true, nil
}

func (l *Ledger) isOpen(t *record) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return t.kept.life == l.life && !t.kept.settled
}

// TurnEra begins a new era, if all tuples that were kept before the last turn are settled.
func (l *Ledger) TurnEra() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.byEra[1-l.era] > 0 {
		return false
	}
	l.era = 1 - l.era
	return true
}

// Keeps reports whether the bolt has tuples to settle. If so, bell is nudged when that may have changed.
func (l *Ledger) Keeps(bell *Bell) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.awaited = bell
	return slices.ContainsFunc(l.sources, func(s *source) bool { return s.kept > 0 })
}

// Executed counts the task's inputs. Any goroutine may call it.
func (l *Ledger) Executed() (n int64) {
	for _, s := range l.sources {
		n += s.executed.Load()
	}
	return n
}

// FailKept fails every tuple that the bolt keeps.
func (o *Outbox) FailKept() {
	l := o.ledger
	l.mu.Lock()
	var listed []*record
	for l.oldest != nil {
		listed = append(listed, l.oldest)
		l.unlist(l.oldest)
	}
	l.life++
	clear(l.byEra[:])
	for _, s := range l.sources {
		s.keptAndFailed, s.kept = s.keptAndFailed+s.kept, 0
	}
	l.mu.Unlock()
	for _, t := range listed {
		o.judge(Fail, t)
	}
}

// AddStats adds the counts of the inputs to s. Any goroutine may call it.
func (l *Ledger) AddStats(s *gale.TaskStats) {
	l.mu.Lock()
	defer l.mu.Unlock()
	const mostOverdue = 1000
	now := l.clock.Now()
	recent := l.newest != nil && now-l.newest.kept.tick <= 2*TicksPerTimeout
	for t := l.oldest; recent && t != nil && now-t.kept.tick >= TicksPerTimeout && s.Overdue < mostOverdue; t = t.kept.newer {
		s.Overdue++
	}
	for _, src := range l.sources {
		failed := src.failed.Load() + src.keptAndFailed
		executed := src.executed.Load()
		s.Unacked += src.kept
		s.Inputs = append(s.Inputs, gale.InputStats{
			Component: src.stream.Source.ID, Stream: src.stream.ID,
			Executed: executed, Acked: max(executed-failed-src.kept, 0), Failed: failed,
		})
	}
}
