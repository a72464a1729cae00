package flow

// ControlEvent is a signal that keeps its place among the tuples of a task pair.
type ControlEvent struct {
	Kind ControlKind
	// Arg belongs to the kind.
	Arg int64
	// Count is how many tuples the sender has sent to this task in this run.
	Count int64
}

// ControlKind says what a mark signals. A task ignores kinds that it does not know.
type ControlKind uint8

// The kinds of mark.
const (
	NoControl ControlKind = iota
	// EndOfStream says that the sender's input has ended.
	EndOfStream
	// Watermark promises that no more event times come from before Arg, an instant.T.
	Watermark
	// Idle is a Watermark whose sender has nothing for now, and should not be waited for.
	Idle
	// Barrier separates what checkpoint Arg includes from what it does not.
	Barrier
	// Stop says that the sender's worker is stopping. Its input has not ended, and goes on after a restart.
	Stop
)

// Broadcast sends m to every task downstream, behind all tuples so far. It reports false if it has left out a task.
func (o *Outbox) Broadcast(event ControlEvent) (sentToAll bool) {
	o.Flush()
	if o.async != nil {
		o.async.collector.sendPublished()
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	// What the owner has worked out in one run says nothing of the next.
	return o.acceptedAttempt == o.attempt && o.broadcastLocked(event)
}

// SendBarrier is Mark for any goroutine, while the owner may be blocked in user code.
func (o *Outbox) SendBarrier(checkpoint int64) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.sendPublished()
	o.broadcastLocked(ControlEvent{Kind: Barrier, Arg: checkpoint})
}

// broadcastLocked needs mu.
func (o *Outbox) broadcastLocked(event ControlEvent) (sentToAll bool) {
	// Marks need no credit, so those that are repeated must not pile up behind a stalled task.
	repeated := event.Kind == Watermark || event.Kind == Idle
	sentToAll = true
	for _, buf := range o.buffers {
		switch {
		case buf.closesCycle && event.Kind != Barrier:
		case repeated && buf.credit.queuedWatermarks.Add(1) > maxQueuedWatermarks:
			sentToAll = false
		default:
			b := NewBatch(0, 0)
			b.Control, b.Cost = event, costOf(0, 0, 0)
			o.send(buf, b)
		}
	}
	return sentToAll
}

// SetAttempt begins a run.
func (o *Outbox) SetAttempt(attempt int64) {
	o.Flush()
	o.SwitchAttempt(attempt)
	o.AcceptAttempt()
}

// SwitchAttempt is SetRun for any goroutine. The owner's marks are dropped until it calls AcceptRun.
func (o *Outbox) SwitchAttempt(attempt int64) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.attempt = attempt
	o.gate.attempt.Store(attempt)
	for _, account := range o.gate.credits {
		account.sent.Store(0)
		if account.debloater != nil {
			account.debloater.restart(attempt != 0)
		}
	}
}

// AcceptAttempt reports whether the run has changed since the last call.
func (o *Outbox) AcceptAttempt() (changed bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	changed = o.acceptedAttempt != o.attempt
	o.acceptedAttempt = o.attempt
	return changed
}
