package flow

import (
	"time"
)

// A bolt times at least one kept tuple in each maxTimingStride, and every one if they come further apart than
// timingInterval.
const (
	timingInterval  = int64(time.Millisecond)
	maxTimingStride = 64
)

// processTimer sums the times from Keep to the ack, which Storm calls the process latency. Reading the clock costs
// a good part of a Keep, so a tuple that is not timed counts with the time of the last one that was.
// PendingInputs.mu guards it.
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

// finish adds the time of a tuple that is now acked. started is what start returned for it.
func (p *processTimer) finish(started int64) {
	if started != 0 {
		p.latest = Now() - started
	}
	p.sumNanos += float64(p.latest)
}

// CountExecutedByChild counts a kept tuple that a shell bolt's child has processed. For one task, only one
// goroutine at a time may call it.
func (t Tuple) CountExecutedByChild() { t.rec.source.executedByChild.Add(1) }
