package flow

import (
	"sync/atomic"
	"time"
)

// The pacer decides when the owner of an outbox sends its part-filled batches.
//
// Batches should fill when tuples come quickly, and leave at once when they do not. Telling the two apart takes
// the clock, but reading it costs more than an emit. So the pacer reads it once per stride of operations (emits
// and acks), and fits the stride to their rate. A slow producer gets a short stride, and flushes after every
// operation. For a fast producer that suddenly blocks, see outputbuffer.go.
const (
	// paceInterval is about how long a stride should take.
	paceInterval = int64(50 * time.Microsecond)
	maxStride    = 1024
	// With a stride below minBufferingStride nothing is buffered, so two tuples that come close together by chance
	// do not delay a third.
	minBufferingStride = 8
	// A producer that never runs out of work flushes after baseLinger, plus lingerPerBuffer for each buffer in
	// use. That is some twenty times what it costs to deliver a batch.
	baseLinger      = int64(100 * time.Microsecond)
	lingerPerBuffer = int64(50 * time.Microsecond)
	maxLinger       = int64(20 * time.Millisecond)
	// The flush timer first fires after minFlushDelay. The delay doubles for as long as the owner is stalled.
	minFlushDelay, maxFlushDelay = time.Millisecond, time.Second
)

// pacer is the part of an Outbox that measures the rate of its operations.
type pacer struct {
	operations int64
	// paceAt is the count of operations at which pace runs next. The flush timer clears it.
	paceAt atomic.Int64
	stride int64
	// pacedAt is when the owner was last seen at work. The flush timer reads it.
	pacedAt Counter
	// bufferedSince is when the pacer first ran after the last Flush, or 0.
	bufferedSince int64
	// eager makes the outbox flush after every operation.
	eager bool
	// batching overrides eager. See AsyncHandle.EnableBatching.
	batching bool
	// timeNextTree asks a spout to measure the latency of its next tree, so one tree in each stride is sampled.
	timeNextTree bool
}

// Operations counts the outbox's emits and acks. If a call of Next leaves it unchanged, the spout had nothing to
// emit.
func (o *Outbox) Operations() int64 { return o.operations }

// SentSince reports whether Operations has risen from this value, and everything has been flushed since.
func (o *Outbox) SentSince(operations int64) bool {
	return o.operations != operations && len(o.open) == 0
}

// countOperation follows every emit and ack, and runs the pacer at the end of a stride.
func (o *Outbox) countOperation() {
	o.operations++
	if o.operations >= o.paceAt.Load() {
		o.pace()
	}
}

// pace fits the stride to the time that the last one took, and then either flushes or arms the flush timer.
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
			// Otherwise the time of the flush would look like a slow producer, and cause the next flush.
			o.pacedAt.set(Now())
		}
	} else if len(o.open) > 0 {
		o.mu.Lock()
		o.armFlushTimer(minFlushDelay)
		o.mu.Unlock()
	}
}

// expectBatch tells the pacer that work on n tuples begins now, so that the wait for them does not look like a
// slow producer.
func (o *Outbox) expectBatch(n int, now int64) {
	if len(o.open) == 0 && n > 1 {
		o.stride = max(o.stride, int64(n))
		o.pacedAt.set(now)
		o.bufferedSince = now
		o.paceAt.Store(o.operations + o.stride)
	}
}

// NoteAckWork tells the pacer that a spout is busy with acks, and not slow. It flushes if the buffered tuples have
// lingered long enough.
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

// NoteResumed tells the pacer that the task has been waiting for credit or for its pending limit, and is not slow.
func (o *Outbox) NoteResumed() { o.expectBatch(int(o.stride), Now()) }

func (o *Outbox) linger() int64 { return min(baseLinger+lingerPerBuffer*int64(len(o.open)), maxLinger) }
