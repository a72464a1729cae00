package flow

import (
	"sync"
	"sync/atomic"
	"time"
)

// Credit is sized by the time that its receiver takes to drain it, as by Flink's buffer debloating.
//
// The sender measures that time. It notes when a batch leaves and how many tuples are then
// in flight, and reads the clock again when all of those have come back. So the time
// includes the other senders' tuples, the receiver's own waits for credit, and the network.
//
// A window starts at one tuple, and gains one for every growthDivisor that come back in
// time. TCP's doubling would fail here: any bolt is quick while it fills the window of a
// slow one, so each hop would take in as much as all later hops hold together.
const (
	growthDivisor = 8
	// drainTime is long enough for a distant or a crowded host.
	drainTime = int64(250 * time.Millisecond)
	// Where barriers flow, a window of more than minBarrierWidth must drain within
	// barrierDrainTime of its best round trip. A sudden slowdown multiplies a barrier's wait.
	barrierDrainTime = int64(20 * time.Millisecond)
	minBarrierLimit  = 16
	// A quick receiver empties maxTrackedWidth before its sender has woken up. So a window
	// of untracked tuples is wider, as far as it drains within wideDrainTime.
	maxTrackedLimit    = 8192
	untrackedDrainTime = int64(10 * time.Millisecond)
	// Tuples for another worker are copied, and past this they cost the collector more than the width gains.
	untrackedRemoteBytes = 1 << 20
	// Under a fields grouping a full window stops the sender, and the other tasks starve.
	// So it keeps keyedWidth, but where barriers flow only as much as drains in keyedDrainTime.
	keyedLimit     = 8
	keyedDrainTime = int64(time.Second)
)

// creditPolicy decides the width of one window. It reads no clock.
type creditPolicy struct {
	ceiling                 int64
	remote, keyed, barriers bool
	// fastest is the shortest drain so far, and earned the tuples that count toward the next growth.
	fastest, earned int64
}

// drainSample is one measurement of a window.
type drainSample struct {
	// queued tuples took so many nanoseconds to come back.
	queued, took int64
	tupleBytes   int64
	// throughput is how many tuples have lately come back in wideDrainTime.
	throughput int64
	// busy says that half of the width was in use, and tracked that the window has carried a tracked tuple.
	busy, tracked bool
}

func (p *creditPolicy) initialLimit() int64 {
	if p.keyed && !p.barriers {
		return min(keyedLimit, p.ceiling)
	}
	return 1
}

// target returns the widest that the window should be.
func (p *creditPolicy) target(s drainSample) int64 {
	drainedIn := func(span int64) int64 { return s.queued * span / s.took }
	limit := min(drainedIn(drainTime), maxTrackedLimit)
	if p.barriers {
		limit = min(limit, max(drainedIn(p.fastest+barrierDrainTime), minBarrierLimit))
	}
	if p.keyed {
		limit = max(limit, min(drainedIn(keyedDrainTime), keyedLimit))
	}
	// The drain of a nearly empty queue is mostly the receiver's wake-up, so the throughput counts too.
	if untracked := max(drainedIn(untrackedDrainTime), s.throughput); !s.tracked && p.remote {
		limit = max(limit, min(untracked, untrackedRemoteBytes/max(s.tupleBytes, 1)))
	} else if !s.tracked {
		limit = max(limit, untracked)
	}
	return min(max(limit, p.initialLimit()), p.ceiling)
}

// nextLimit returns the limit after a measurement.
func (p *creditPolicy) nextLimit(limit int64, s drainSample) int64 {
	s.took = max(s.took, 1)
	if p.fastest == 0 || s.took < p.fastest {
		p.fastest = s.took
	}
	switch target := p.target(s); {
	case target < limit && target < s.queued:
		return target
	case target < limit:
		// A nearly empty queue says little of a full one.
		return max(target, limit-max(limit/growthDivisor, 1))
	case s.busy || limit >= maxTrackedLimit:
		p.earned += s.queued
		limit, p.earned = limit+p.earned/growthDivisor, p.earned%growthDivisor
		return min(limit, target)
	}
	return limit
}

// debloater measures a window, one batch at a time, and sets its limit.
type debloater struct {
	account *creditAccount
	// probeEnd is the count of returned tuples that ends the present measurement, or 0 if there is none.
	probeEnd      atomic.Int64
	busy, tracked atomic.Bool

	mu               sync.Mutex
	policy           creditPolicy
	queued, probedAt int64
	// throughput was measured until countedAt, when counted tuples had come back.
	throughput, counted, countedAt int64
}

func (d *debloater) noteSpent(spent int64, c Cost) {
	queued := spent - d.account.returned.Load()
	if !d.busy.Load() && 2*queued >= d.account.limit.Load() {
		d.busy.Store(true)
	}
	if c.Tuples == 0 || d.probeEnd.Load() != 0 {
		return
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.queued, d.probedAt = queued, Now()
	d.probeEnd.Store(spent)
}

func (d *debloater) noteReturn(returned int64, c Cost) {
	end := d.probeEnd.Load()
	if end == 0 || returned < end {
		return
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if !d.probeEnd.CompareAndSwap(end, 0) {
		return
	}
	now := Now()
	if span := now - d.countedAt; span >= untrackedDrainTime {
		d.throughput = (returned - d.counted) * untrackedDrainTime / span
		d.counted, d.countedAt = returned, now
	}
	d.account.limit.Store(d.policy.nextLimit(d.account.limit.Load(), drainSample{
		queued: d.queued, took: now - d.probedAt, tupleBytes: c.Bytes / max(c.Tuples, 1), throughput: d.throughput,
		busy: d.busy.Swap(false), tracked: d.tracked.Load(),
	}))
}

// restart makes the window small again, since the tuples that a rollback drops come back in no time.
func (d *debloater) restart(barriers bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.policy.barriers, d.policy.fastest = barriers, 0
	d.throughput, d.counted, d.countedAt = 0, d.account.returned.Load(), Now()
	d.probeEnd.Store(0)
	d.account.limit.Store(d.policy.initialLimit())
}
