package flow

// RetryHistory is what the runtime remembers of a tuple's failures.
type RetryHistory struct {
	Failures int
	// FirstFailedAt is by Now. AckedBefore is what Ledger.Acked was then.
	FirstFailedAt, AckedBefore int64
	// Checkpoint is the first whose barrier has followed the tuple, or 0 if it comes from one.
	Checkpoint int64
	// Arrival orders the parked tuples of a task.
	Arrival int64
}

func (p *PendingInputs) markForRetry(t *record) {
	p.mu.Lock()
	defer p.mu.Unlock()
	t.kept.awaitsRetry = true
	t.source.awaitingRetry++
}

// ReplaceForRetry takes a kept tuple that has failed from the bolt, and returns the copy that stands for it.
func (p *PendingInputs) ReplaceForRetry(t Tuple) Tuple {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.replace(t.rec)
}

// replace needs mu.
func (p *PendingInputs) replace(old *record) Tuple {
	rec, was := *old, old.kept
	rec.kept = &keptState{awaitsRetry: true, instance: p.instance, hold: was.hold, originalRoots: was.originalRoots, history: was.history}
	if was.released {
		rec.kept.hold = p.hold
	}
	p.holdCounts[rec.kept.hold]++
	p.list(&rec)
	p.release(old)
	was.replaced = true
	old.source.keptAndFailed++
	old.source.awaitingRetry++
	return Tuple{rec: &rec}
}

// RetryHistory returns that of a parked tuple.
func (t Tuple) RetryHistory() RetryHistory { return t.rec.kept.history }

// SetRetryHistory replaces the history of a parked tuple.
func (t Tuple) SetRetryHistory(h RetryHistory) { t.withLock(func(k *keptState) { k.history = h }) }

// Anchored reports whether a kept tuple has children.
func (t Tuple) Anchored() (anchored bool) {
	t.withLock(func(k *keptState) { anchored = k.anchored })
	return anchored
}

// MarkSuspect says that a kept tuple may become a dead letter, so its source position must outlast its trees.
func (t Tuple) MarkSuspect() { t.withLock(func(k *keptState) { k.suspect = true }) }

// RetryTimeoutResets returns a Renew for the trees of all parked tuples. Any goroutine may call it.
func (p *PendingInputs) RetryTimeoutResets() (resets []BatchEntry) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for rec := p.oldest; rec != nil; rec = rec.kept.newer {
		if !rec.kept.awaitsRetry || rec.root == 0 {
			continue
		}
		resets = append(resets, BatchEntry{Root: rec.root, Stream: uint32(ResetTimeout)})
		for _, extra := range rec.extraTrees {
			resets = append(resets, BatchEntry{Root: extra.root, Stream: uint32(ResetTimeout)})
		}
	}
	return resets
}
