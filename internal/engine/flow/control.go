package flow

// ControlEvent is a signal, such as a watermark or a barrier, that keeps its place among the tuples from one task
// to another.
type ControlEvent struct {
	Kind ControlKind
	// Arg is the time of a watermark, or the checkpoint of a barrier. In EndOfStream and Stop it is the latest event time that
	// the sender knows of, or 0.
	Arg int64
	// Count is how many tuples the sender has sent to this task in this attempt. At a barrier, the receiver checks
	// by it that none was lost.
	Count int64
}

// ControlKind says what a control event signals. A task ignores kinds that it does not know.
type ControlKind uint8

// The kinds of control event. The numbers are sent between workers.
const (
	NoControl ControlKind = iota
	// EndOfStream says that the sender's input has ended.
	EndOfStream
	// Watermark promises that no later tuple has an event time before Arg, which is an instant.T.
	Watermark
	// Idle is a Watermark whose sender has nothing for now, and should not be waited for.
	Idle
	// Barrier separates what checkpoint Arg includes from what it does not.
	Barrier
	// Stop says that the sender's worker is stopping. Its input has not ended, and goes on after a restart.
	Stop
)

// Broadcast sends event to every task downstream, behind all tuples emitted so far. It reports false if the caller
// must repeat it: a task has too many watermarks queued, or the attempt has changed.
func (o *Outbox) Broadcast(event ControlEvent) (sentToAll bool) {
	o.Flush()
	if o.async != nil {
		o.async.collector.sendPublished()
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	// An event that the owner has computed in one attempt does not hold in the next.
	return o.acceptedAttempt == o.attempt && o.broadcastLocked(event)
}

// SendBarrier broadcasts a barrier behind the published tuples. Any goroutine may call it, also while the owner is
// blocked in user code.
func (o *Outbox) SendBarrier(checkpoint int64) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.sendPublished()
	o.broadcastLocked(ControlEvent{Kind: Barrier, Arg: checkpoint})
}

// broadcastLocked sends event in a batch of its own to each task. Only barriers go round a cycle. The caller holds
// mu.
func (o *Outbox) broadcastLocked(event ControlEvent) (sentToAll bool) {
	// Control events do not wait for credit, so those that are repeated must not pile up before a stalled task.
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

// SetAttempt flushes the outbox, and begins an attempt.
func (o *Outbox) SetAttempt(attempt int64) {
	o.Flush()
	o.SwitchAttempt(attempt)
	o.AcceptAttempt()
}

// SwitchAttempt begins an attempt without a flush, so any goroutine may call it. The owner's control events are
// dropped until it calls AcceptAttempt.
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

// AcceptAttempt lets the owner take note of the current attempt, and reports whether that has changed since the
// last call.
func (o *Outbox) AcceptAttempt() (changed bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	changed = o.acceptedAttempt != o.attempt
	o.acceptedAttempt = o.attempt
	return changed
}
