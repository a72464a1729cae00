package flow

import (
	"sync/atomic"
	"time"
)

// Batches must fill when tuples come quickly and leave at once when they do
// not, and the clock costs more than an emit. So an outbox reads it once per
// stride of tuples, and fits the stride to their rate. A slow producer has a
// short stride and holds nothing back. When a quick one suddenly blocks in
// user code, a timer, the watcher, sends what it holds.
const (
	paceInterval = int64(50 * time.Microsecond)
	maxStride    = 1024
	// A stride below leastHeld holds nothing back, so two tuples that come close by chance do not delay a third.
	minBufferingStride = 8
	// A producer that never runs out of work holds its batches for linger, plus
	// lingerPerLane for each: some twenty times what it costs to hand one over.
	baseLinger      = int64(100 * time.Microsecond)
	lingerPerBuffer = int64(50 * time.Microsecond)
	maxLinger       = int64(20 * time.Millisecond)
	// The watcher looks after firstPatience, and at a stalled outbox ever more rarely.
	minFlushDelay, maxFlushDelay = time.Millisecond, time.Second
)

type pacer struct {
	operations    int64
	paceAt        atomic.Int64
	stride        int64
	pacedAt       Counter
	bufferedSince int64
	// eager outboxes never hold anything.
	eager bool
	// batching overrides that: see Async.Gather.
	batching bool
	// timeNextTree asks a spout to time its next tree.
	timeNextTree bool
}

// Operations counts emits and acks. A spout whose Next leaves it unchanged had nothing.
func (o *Outbox) Operations() int64 { return o.operations }

// SentSince reports whether there were more than these Events, and all have left.
func (o *Outbox) SentSince(operations int64) bool {
	return o.operations != operations && len(o.open) == 0
}

// countOperation follows every emit and ack.
func (o *Outbox) countOperation() {
	o.operations++
	if o.operations >= o.paceAt.Load() {
		o.pace()
	}
}

func (o *Outbox) pace() {
	if o.batching {
		o.paceBatched()
		return
	}
	if o.eager {
		o.Flush()
		return
	}
	now := Now()
	switch gap := now - o.pacedAt.n; {
	case o.stalled.Load() && o.stalled.Swap(false):
		o.stride = 1
	case gap > 2*paceInterval:
		o.stride = max(o.stride*paceInterval/gap, 1)
	case gap < paceInterval/2:
		o.stride = min(2*o.stride, maxStride)
	}
	o.pacedAt.set(now)
	o.timeNextTree = true
	slow := o.stride < minBufferingStride
	if slow {
		o.paceAt.Store(o.operations + 1)
	} else {
		o.paceAt.Store(o.operations + o.stride)
	}
	if o.bufferedSince == 0 {
		o.bufferedSince = now
	}
	if slow || now-o.bufferedSince > o.linger() {
		several := len(o.open) > 1
		o.Flush()
		if several {
			o.pacedAt.set(Now()) // or the flush would look like slowness, and cause the next
		}
	} else if len(o.open) > 0 {
		o.mu.Lock()
		o.armFlushTimer(minFlushDelay)
		o.mu.Unlock()
	}
}

// expectBatch tells the pacer that a batch of n tuples begins now, so that the wait for it does not look like slowness.
func (o *Outbox) expectBatch(n int, now int64) {
	if len(o.open) == 0 && n > 1 {
		o.stride = max(o.stride, int64(n))
		o.pacedAt.set(now)
		o.bufferedSince = now
		o.paceAt.Store(o.operations + o.stride)
	}
}

// NoteAckWork tells the pacer that a spout is busy with acks, and not slow.
func (o *Outbox) NoteAckWork() {
	if len(o.open) == 0 {
		return
	}
	now := Now()
	o.pacedAt.set(now)
	if o.bufferedSince == 0 {
		o.bufferedSince = now
	} else if now-o.bufferedSince > o.linger() {
		o.Flush()
	}
}

// NoteResumed tells the pacer that its task was held back, and not slow.
func (o *Outbox) NoteResumed() { o.expectBatch(int(o.stride), Now()) }

func (o *Outbox) linger() int64 { return min(baseLinger+lingerPerBuffer*int64(len(o.open)), maxLinger) }
