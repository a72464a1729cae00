package flow

import "time"

// batchingDelay is the longest that a gathered tuple or ack waits.
const batchingDelay = 4 * time.Millisecond

// EnableBatching lets emits and acks wait for one another, until Flush or for gatherTime.
// It is for a caller that knows when it is about to block. Waking the receiver
// of each tuple costs a shell component more than its whole message does.
func (a *AsyncHandle) EnableBatching() {
	a.eachOutbox(func(o *Outbox) {
		o.mu.Lock()
		defer o.mu.Unlock()
		o.batching = true
	})
}

// Flush sends what was gathered.
func (a *AsyncHandle) Flush() { a.eachOutbox((*Outbox).Flush) }

func (a *AsyncHandle) eachOutbox(f func(*Outbox)) {
	c := a.collector
	c.emitMu.Lock()
	f(c.emits)
	c.emitMu.Unlock()
	c.ackMu.Lock()
	f(c.acks)
	c.ackMu.Unlock()
}

// paceBatched leaves a tuple to the watcher.
func (o *Outbox) paceBatched() {
	if o.stalled.Load() && o.stalled.Swap(false) {
		o.Flush()
		return
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	if len(o.open) > 0 {
		o.armFlushTimer(batchingDelay)
	}
}

// sendPublished keeps the emits so far ahead of a mark. It does not wait for one that waits for credit.
func (c *AsyncCollector) sendPublished() {
	if c.ready.Load() > 0 {
		c.emits.mu.Lock()
		defer c.emits.mu.Unlock()
		c.emits.sendPublished()
	}
}
