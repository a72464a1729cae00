package flow

import (
	"sync"
	"sync/atomic"
	"time"
)

// An account's limit follows the time that its receiver takes to drain it, as in Flink's buffer debloating.
//
// The sender's side measures that time. It notes when a batch leaves and how many tuples are then in flight, and
// reads the clock again when the credit for all of them has come back. So the time includes the tuples of other
// senders, the receiver's own waits for credit, and the network.
//
// A limit starts at one tuple, and gains one for every growthDivisor tuples that come back in time. TCP's doubling
// would fail here. Any bolt looks fast while it fills the credit of a slow one, so each hop would take in as much
// as all later hops hold together. The limit does double for a crowded bolt that feeds no other: it has no later
// hop, and each of its many senders would otherwise send small batches for a long time.
const (
	growthDivisor = 8
	// drainTime is the most work that may wait for a receiver. It is long enough for a distant or a busy host.
	drainTime = int64(250 * time.Millisecond)
	// Where barriers flow, a limit above minBarrierLimit must drain within barrierDrainTime of the best round
	// trip. The margin is small because a sudden slowdown multiplies the time that a barrier waits.
	barrierDrainTime = int64(20 * time.Millisecond)
	minBarrierLimit  = 16
	// A fast receiver consumes maxTrackedLimit tuples before its sender has woken up. So an account that carries
	// only untracked tuples may grow further, to what drains within untrackedDrainTime.
	maxTrackedLimit    = 8192
	untrackedDrainTime = int64(10 * time.Millisecond)
	// Tuples for another worker are copied. Past untrackedRemoteBytes, the copies cost more in garbage collection
	// than the higher limit gains.
	untrackedRemoteBytes = 1 << 20
	// Under a fields grouping one exhausted account stops the sender, and the bolt's other tasks starve. So such
	// an account keeps at least keyedLimit tuples. Where barriers flow, it keeps only as many of them as drain
	// within keyedDrainTime.
	keyedLimit     = 8
	keyedDrainTime = int64(time.Second)
)

// creditPolicy decides the limit of one account. It reads no clock.
type creditPolicy struct {
	// ceiling is the highest limit allowed.
	ceiling int64
	// These say that the receiver is in another worker, that a fields grouping chooses it, and that checkpoints
	// are on.
	remote, keyed, barriers bool
	// doubles says that the limit may double with each measurement.
	doubles bool
	// fastest is the shortest drain time so far. earned counts the returned tuples that have not yet raised the
	// limit.
	fastest, earned int64
}

// drainSample is one measurement of an account.
type drainSample struct {
	// queued tuples were in flight, and their credit took that many nanoseconds to come back.
	queued, took int64
	tupleBytes   int64
	// throughput is how many tuples have lately come back per untrackedDrainTime.
	throughput int64
	// busy says that at least half of the limit was in use. tracked says that a batch of the account has ever
	// needed entries, as tracked tuples do.
	busy, tracked bool
}

func (p *creditPolicy) initialLimit() int64 {
	if p.keyed && !p.barriers {
		return min(keyedLimit, p.ceiling)
	}
	return 1
}

// target returns the highest limit that the measurement justifies.
func (p *creditPolicy) target(s drainSample) int64 {
	drainedIn := func(span int64) int64 { return s.queued * span / s.took }
	limit := min(drainedIn(drainTime), maxTrackedLimit)
	if p.barriers {
		limit = min(limit, max(drainedIn(p.fastest+barrierDrainTime), minBarrierLimit))
	}
	if p.keyed {
		limit = max(limit, min(drainedIn(keyedDrainTime), keyedLimit))
	}
	// The drain time of a nearly empty queue is mostly the receiver's wake-up, so the throughput counts too.
	if untracked := max(drainedIn(untrackedDrainTime), s.throughput); !s.tracked && p.remote {
		limit = max(limit, min(untracked, untrackedRemoteBytes/max(s.tupleBytes, 1)))
	} else if !s.tracked {
		limit = max(limit, untracked)
	}
	return min(max(limit, p.initialLimit()), p.ceiling)
}

// nextLimit returns the limit after a measurement. It falls at once, and rises only if the credit is used.
func (p *creditPolicy) nextLimit(limit int64, s drainSample) int64 {
	s.took = max(s.took, 1)
	if p.fastest == 0 || s.took < p.fastest {
		p.fastest = s.took
	}
	switch target := p.target(s); {
	case target < limit && target < s.queued:
		return target
	case target < limit:
		// A nearly empty queue says little about a full one, so the limit falls by one step only.
		return max(target, limit-max(limit/growthDivisor, 1))
	case s.busy && p.doubles:
		return min(limit+s.queued, target)
	case s.busy || limit >= maxTrackedLimit:
		p.earned += s.queued
		limit, p.earned = limit+p.earned/growthDivisor, p.earned%growthDivisor
		return min(limit, target)
	}
	return limit
}

// debloater measures the drain time of an account, with one measurement under way at a time, and sets its limit.
type debloater struct {
	account *creditAccount
	// probeEnd is the count of returned tuples that ends the present measurement, or 0 if there is none.
	probeEnd      atomic.Int64
	busy, tracked atomic.Bool

	mu               sync.Mutex
	policy           creditPolicy
	queued, probedAt int64
	// throughput was last computed at countedAt, when counted tuples had come back in all.
	throughput, counted, countedAt int64
}

// noteSpent follows each send, and starts a measurement if none is under way.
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

// noteReturn follows each return of credit, and sets the limit if that ends the measurement.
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

// restart goes back to the initial limit for a new attempt. The tuples that a rollback drops come back at once,
// which would look like a very fast receiver.
func (d *debloater) restart(barriers bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.policy.barriers, d.policy.fastest = barriers, 0
	d.throughput, d.counted, d.countedAt = 0, d.account.returned.Load(), Now()
	d.probeEnd.Store(0)
	d.account.limit.Store(d.policy.initialLimit())
}
