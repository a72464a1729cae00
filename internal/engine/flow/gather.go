package flow

import "time"

// gatherTime is the longest that a gathered tuple or ack waits.
const gatherTime = 4 * time.Millisecond

// EnableBatching lets emits and acks wait for one another, until Flush or for gatherTime.
// It is for a caller that knows when it is about to block. Waking the receiver
// of each tuple costs a shell component more than its whole message does.
func (a *AsyncHandle) EnableBatching() {
	a.eachOutbox(func(o *Outbox) {
		o.mu.Lock()
		defer o.mu.Unlock()
		o.gathers = true
	})
}

// Flush sends what was gathered.
func (a *AsyncHandle) Flush() { a.eachOutbox((*Outbox).Flush) }

func (a *AsyncHandle) eachOutbox(f func(*Outbox)) {
	s := a.shared
	s.emitMu.Lock()
	f(s.emits)
	s.emitMu.Unlock()
	s.ackMu.Lock()
	f(s.acks)
	s.ackMu.Unlock()
}

// gather leaves a tuple to the watcher.
func (o *Outbox) gather() {
	if o.stalled.Load() && o.stalled.Swap(false) {
		o.Flush()
		return
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	if len(o.open) > 0 {
		o.watch(gatherTime)
	}
}

// sendGathered keeps the emits so far ahead of a mark. It does not wait for one that waits for credit.
func (s *AsyncCollector) sendGathered() {
	if s.ready.Load() > 0 {
		s.emits.mu.Lock()
		defer s.emits.mu.Unlock()
		s.emits.rescue()
	}
}
