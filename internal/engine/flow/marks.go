package flow

// Broadcast sends m to every task downstream, behind all tuples so far. It reports false if it has left out a task.
func (o *Outbox) Broadcast(m ControlEvent) (sentToAll bool) {
	o.Flush()
	if o.async != nil {
		o.async.shared.sendGathered()
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	// What the owner has worked out in one run says nothing of the next.
	return o.ownRun == o.run && o.sendMark(m)
}

// SendBarrier is Mark for any goroutine, while the owner may be blocked in user code.
func (o *Outbox) SendBarrier(checkpoint int64) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.rescue()
	o.sendMark(ControlEvent{Kind: Barrier, Arg: checkpoint})
}

// sendMark needs mu.
func (o *Outbox) sendMark(m ControlEvent) (sentToAll bool) {
	// Marks need no credit, so those that are repeated must not pile up behind a stalled task.
	repeated := m.Kind == Watermark || m.Kind == Idle
	sentToAll = true
	for _, l := range o.lanes {
		switch {
		case l.closesCycle && m.Kind != Barrier:
		case repeated && l.window.watermarks.Add(1) > maxQueuedWatermarks:
			sentToAll = false
		default:
			b := NewBatch(0, 0)
			b.Control, b.Cost = m, costOf(0, 0, 0)
			o.send(l, b)
		}
	}
	return sentToAll
}

// SetAttempt begins a run.
func (o *Outbox) SetAttempt(run int64) {
	o.Flush()
	o.SwitchAttempt(run)
	o.AcceptAttempt()
}

// SwitchAttempt is SetRun for any goroutine. The owner's marks are dropped until it calls AcceptRun.
func (o *Outbox) SwitchAttempt(run int64) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.run = run
	o.links.run.Store(run)
	for _, w := range o.links.windows {
		w.sent.Store(0)
		if w.debloater != nil {
			w.debloater.restart(run != 0)
		}
	}
}

// AcceptAttempt reports whether the run has changed since the last call.
func (o *Outbox) AcceptAttempt() (changed bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	changed, o.ownRun = o.ownRun != o.run, o.run
	return changed
}
