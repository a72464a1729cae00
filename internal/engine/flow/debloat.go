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
	minBarrierWidth  = 16
	// A quick receiver empties maxTrackedWidth before its sender has woken up. So a window
	// of untracked tuples is wider, as far as it drains within wideDrainTime.
	maxTrackedWidth = 8192
	wideDrainTime   = int64(10 * time.Millisecond)
	// Tuples for another worker are copied, and past this they cost the collector more than the width gains.
	wideRemoteBytes = 1 << 20
	// Under a fields grouping a full window stops the sender, and the other tasks starve.
	// So it keeps keyedWidth, but where barriers flow only as much as drains in keyedDrainTime.
	keyedWidth     = 8
	keyedDrainTime = int64(time.Second)
)

// creditPolicy decides the width of one window. It reads no clock.
type creditPolicy struct {
	limit                   int64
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

func (p *creditPolicy) initialWidth() int64 {
	if p.keyed && !p.barriers {
		return min(keyedWidth, p.limit)
	}
	return 1
}

// target returns the widest that the window should be.
func (p *creditPolicy) target(s drainSample) int64 {
	drainedIn := func(span int64) int64 { return s.queued * span / s.took }
	width := min(drainedIn(drainTime), maxTrackedWidth)
	if p.barriers {
		width = min(width, max(drainedIn(p.fastest+barrierDrainTime), minBarrierWidth))
	}
	if p.keyed {
		width = max(width, min(drainedIn(keyedDrainTime), keyedWidth))
	}
	// The drain of a nearly empty queue is mostly the receiver's wake-up, so the throughput counts too.
	if wide := max(drainedIn(wideDrainTime), s.throughput); !s.tracked && p.remote {
		width = max(width, min(wide, wideRemoteBytes/max(s.tupleBytes, 1)))
	} else if !s.tracked {
		width = max(width, wide)
	}
	return min(max(width, p.initialWidth()), p.limit)
}

// nextWidth returns the width after a measurement.
func (p *creditPolicy) nextWidth(width int64, s drainSample) int64 {
	s.took = max(s.took, 1)
	if p.fastest == 0 || s.took < p.fastest {
		p.fastest = s.took
	}
	switch target := p.target(s); {
	case target < width && target < s.queued:
		return target
	case target < width:
		// A nearly empty queue says little of a full one.
		return max(target, width-max(width/growthDivisor, 1))
	case s.busy || width >= maxTrackedWidth:
		p.earned += s.queued
		width, p.earned = width+p.earned/growthDivisor, p.earned%growthDivisor
		return min(width, target)
	}
	return width
}

// debloater measures a window, one batch at a time, and sets its width.
type debloater struct {
	window *window
	// probeEnd is the count of returned tuples that ends the present measurement, or 0 if there is none.
	probeEnd      atomic.Int64
	busy, tracked atomic.Bool

	mu               sync.Mutex
	policy           creditPolicy
	queued, probedAt int64
	// throughput was measured until countedAt, when counted tuples had come back.
	throughput, counted, countedAt int64
}

func (d *debloater) noteLoan(lent int64, c Cost) {
	queued := lent - d.window.returned.Load()
	if !d.busy.Load() && 2*queued >= d.window.width.Load() {
		d.busy.Store(true)
	}
	if c.Tuples == 0 || d.probeEnd.Load() != 0 {
		return
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.queued, d.probedAt = queued, Now()
	d.probeEnd.Store(lent)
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
	if span := now - d.countedAt; span >= wideDrainTime {
		d.throughput, d.counted, d.countedAt = (returned-d.counted)*wideDrainTime/span, returned, now
	}
	d.window.width.Store(d.policy.nextWidth(d.window.width.Load(), drainSample{
		queued: d.queued, took: now - d.probedAt, tupleBytes: c.Bytes / max(c.Tuples, 1), throughput: d.throughput,
		busy: d.busy.Swap(false), tracked: d.tracked.Load(),
	}))
}

// restart makes the window small again, since the tuples that a rollback drops come back in no time.
func (d *debloater) restart(barriers bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.policy.barriers, d.policy.fastest = barriers, 0
	d.throughput, d.counted, d.countedAt = 0, d.window.returned.Load(), Now()
	d.probeEnd.Store(0)
	d.window.width.Store(d.policy.initialWidth())
}
