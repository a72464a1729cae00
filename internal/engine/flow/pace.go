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
	paceGap   = int64(50 * time.Microsecond)
	maxStride = 1024
	// A stride below leastHeld holds nothing back, so two tuples that come close by chance do not delay a third.
	leastHeld = 8
	// A producer that never runs out of work holds its batches for linger, plus
	// lingerPerLane for each: some twenty times what it costs to hand one over.
	linger        = int64(100 * time.Microsecond)
	lingerPerLane = int64(50 * time.Microsecond)
	maxLinger     = int64(20 * time.Millisecond)
	// The watcher looks after firstPatience, and at a stalled outbox ever more rarely.
	firstPatience, lastPatience = time.Millisecond, time.Second
)

type pacer struct {
	events    int64
	paceAt    atomic.Int64
	stride    int64
	pacedAt   Counter
	heldSince int64
	// eager outboxes never hold anything.
	eager bool
	// gathers overrides that: see Async.Gather.
	gathers bool
	// sample asks a spout to time its next tree.
	sample bool
}

// Operations counts emits and acks. A spout whose Next leaves it unchanged had nothing.
func (o *Outbox) Operations() int64 { return o.events }

// SentSince reports whether there were more than these Events, and all have left.
func (o *Outbox) SentSince(events int64) bool { return o.events != events && len(o.open) == 0 }

// counted follows every emit and ack.
func (o *Outbox) counted() {
	o.events++
	if o.events >= o.paceAt.Load() {
		o.pace()
	}
}

func (o *Outbox) pace() {
	if o.gathers {
		o.gather()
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
	case gap > 2*paceGap:
		o.stride = max(o.stride*paceGap/gap, 1)
	case gap < paceGap/2:
		o.stride = min(2*o.stride, maxStride)
	}
	o.pacedAt.set(now)
	o.sample = true
	slow := o.stride < leastHeld
	if slow {
		o.paceAt.Store(o.events + 1)
	} else {
		o.paceAt.Store(o.events + o.stride)
	}
	if o.heldSince == 0 {
		o.heldSince = now
	}
	if slow || now-o.heldSince > o.linger() {
		wide := len(o.open) > 1
		o.Flush()
		if wide {
			o.pacedAt.set(Now()) // or the flush would look like slowness, and cause the next
		}
	} else if len(o.open) > 0 {
		o.mu.Lock()
		o.watch(firstPatience)
		o.mu.Unlock()
	}
}

// expect tells the pacer that a batch of n tuples begins now, so that the wait for it does not look like slowness.
func (o *Outbox) expect(n int, now int64) {
	if len(o.open) == 0 && n > 1 {
		o.stride = max(o.stride, int64(n))
		o.pacedAt.set(now)
		o.heldSince = now
		o.paceAt.Store(o.events + o.stride)
	}
}

// NoteAckWork tells the pacer that a spout is busy with acks, and not slow.
func (o *Outbox) NoteAckWork() {
	if len(o.open) == 0 {
		return
	}
	now := Now()
	o.pacedAt.set(now)
	if o.heldSince == 0 {
		o.heldSince = now
	} else if now-o.heldSince > o.linger() {
		o.Flush()
	}
}

// NoteResumed tells the pacer that its task was held back, and not slow.
func (o *Outbox) NoteResumed() { o.expect(int(o.stride), Now()) }

func (o *Outbox) linger() int64 { return min(linger+lingerPerLane*int64(len(o.open)), maxLinger) }

// watch makes sure that the watcher runs. The caller holds mu.
func (o *Outbox) watch(patience time.Duration) {
	if o.patience != 0 {
		return
	}
	o.patience = patience
	if o.watcher == nil {
		o.watcher = time.AfterFunc(o.patience, o.look)
	} else {
		o.watcher.Reset(o.patience)
	}
}

// look is the watcher. It goes on until the owner flushes, because the owner
// can miss the request to do so for a tuple that it is publishing just now.
func (o *Outbox) look() {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.patience == 0 {
		return
	}
	if o.gathers || Now()-o.pacedAt.Load() >= int64(firstPatience)/2 {
		o.stalled.Store(true)
		o.paceAt.Store(0)
		o.rescue()
		o.patience = min(2*o.patience, lastPatience)
	}
	o.watcher.Reset(o.patience)
}

// rescue sends what the owner has published. The caller holds mu, and may be any goroutine.
func (o *Outbox) rescue() {
	for _, l := range o.open {
		o.send(l, l.rescue(o.links.net.Graph))
	}
}
