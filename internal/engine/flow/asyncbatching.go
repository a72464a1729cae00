package flow

import "time"

// batchingDelay is when the flush timer first sends the tuples and acks of a batching AsyncHandle.
const batchingDelay = 4 * time.Millisecond

// EnableBatching buffers emits and acks until Flush, or until the flush timer fires. It is for a caller that knows
// when it is about to block, as a shell bolt does. Waking the receiver for each tuple would cost that more than
// the child's whole message does.
func (a *AsyncHandle) EnableBatching() {
	a.eachOutbox(func(o *Outbox) {
		o.mu.Lock()
		defer o.mu.Unlock()
		o.batching = true
	})
}

// Flush sends the buffered emits and acks.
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

// paceBatched is pace for a batching outbox. It leaves the operation to the flush timer, or flushes if that has
// fired.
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

// sendPublished sends the asynchronous emits so far, to keep them ahead of a control event. It does not take
// emitMu, which an emit may hold while it waits for credit.
func (c *AsyncCollector) sendPublished() {
	if c.ready.Load() > 0 {
		c.emits.mu.Lock()
		defer c.emits.mu.Unlock()
		c.emits.sendPublished()
	}
}
