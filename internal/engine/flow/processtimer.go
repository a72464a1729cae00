package flow

import (
	"time"
)

// A bolt times about one kept tuple in each timingGap, and at least one in maxTimingStride.
const (
	timingInterval  = int64(time.Millisecond)
	maxTimingStride = 64
)

// processTimer sums the times from Keep to the ack. Ledger.mu guards it.
// Reading the clock costs a good part of a Keep, so an untimed tuple counts with the time of the last timed one.
type processTimer struct {
	stride, skip int
	timedAt      int64
	latest       int64
	sumNanos     float64
}

// start returns the time at which a tuple is kept, or 0 if it is not timed.
func (p *processTimer) start() int64 {
	if p.skip > 0 {
		p.skip--
		return 0
	}
	now := Now()
	p.stride = min(2*p.stride+1, maxTimingStride-1)
	if now-p.timedAt > timingInterval {
		p.stride = 0
	}
	p.skip, p.timedAt = p.stride, now
	return now
}

// finish takes what start has returned for a tuple that is now acked.
func (p *processTimer) finish(started int64) {
	if started != 0 {
		p.latest = Now() - started
	}
	p.sumNanos += float64(p.latest)
}

// CountExecutedByChild counts a kept tuple that a shell bolt's child has worked off. One goroutine at a time calls it for a task.
func (t Tuple) CountExecutedByChild() { t.rec.source.executedByChild.Add(1) }
