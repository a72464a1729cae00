package flow

import (
	"fmt"
	"slices"
	"sync"

	"github.com/gale/gale/thrift/gale"
)

// source counts what a bolt task does with one input stream.
type source struct {
	stream           *Stream
	executed, failed Counter
	// Guarded by Ledger.mu.
	kept, keptAndFailed int64

	_ linePad
}

// keeping is the part of a kept tuple that its ledger guards, as it does record.children.
type keeping struct {
	older, newer *record
	listed       bool
	settled      bool
	life         int
	tick         uint32
}

// Ledger counts a bolt task's inputs, and lists the tracked tuples that it
// keeps, so that they can be failed at once when the task crashes.
type Ledger struct {
	sources []*source
	clock   *Clock

	mu             sync.Mutex
	oldest, newest *record
	// life counts the task's crashes. Tuples of an earlier life are failed already.
	life int
}

// NewLedger returns the ledger for a task of bolt.
func NewLedger(g *Graph, bolt *Component, clock *Clock) *Ledger {
	l := &Ledger{clock: clock}
	for _, stream := range g.Streams {
		if stream.Feeds(bolt) {
			l.sources = append(l.sources, &source{stream: stream})
		}
	}
	return l
}

// Feeds reports whether bolt subscribes to the stream.
func (s *Stream) Feeds(bolt *Component) bool {
	return slices.ContainsFunc(s.subscriptions, func(sub *subscription) bool { return sub.bolt == bolt })
}

func (l *Ledger) source(stream uint32) *source {
	return l.sources[slices.IndexFunc(l.sources, func(s *source) bool { return s.stream.Index == stream })]
}

func (l *Ledger) add(t *record) {
	l.mu.Lock()
	defer l.mu.Unlock()
	t.kept.life = l.life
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
	t.source.kept--
	if v == Fail {
		t.source.keptAndFailed++
	}
	return true, nil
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
