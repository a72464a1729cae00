package flow

// With checkpoints on, a tuple that has failed cannot always be left to its spout. The runtime then keeps it, and
// has the bolt execute it again (Cursor.Retry). Such a tuple awaits a retry. Package task decides when.

// RetryHistory is what the runtime remembers of a tuple's failures.
type RetryHistory struct {
	Failures int
	// FirstFailedAt is the time of the first failure, by Now. AckedBefore is what PendingInputs.Acked returned
	// then.
	FirstFailedAt, AckedBefore int64
	// Checkpoint is the first checkpoint whose barrier has followed the tuple, or 0 if the tuple was restored from
	// one.
	Checkpoint int64
	// Arrival orders the tuples of a task that await a retry.
	Arrival int64
}

func (p *PendingInputs) markForRetry(t *record) {
	p.mu.Lock()
	defer p.mu.Unlock()
	t.kept.awaitsRetry = true
	t.source.awaitingRetry++
}

// ReplaceForRetry takes over a kept tuple that has failed, and returns a copy that awaits a retry. Acks of the
// original are ignored from then on.
func (p *PendingInputs) ReplaceForRetry(t Tuple) Tuple {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.replace(t.rec)
}

// replace is ReplaceForRetry for a caller that holds mu.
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

// RetryHistory returns the history of a kept tuple.
func (t Tuple) RetryHistory() RetryHistory { return t.rec.kept.history }

// SetRetryHistory replaces the history of a tuple that awaits a retry.
func (t Tuple) SetRetryHistory(h RetryHistory) { t.withLock(func(k *keptState) { k.history = h }) }

// Anchored reports whether a kept tuple has children.
func (t Tuple) Anchored() (anchored bool) {
	t.withLock(func(k *keptState) { anchored = k.anchored })
	return anchored
}

// MarkSuspect notes that a kept tuple may become a dead letter. Its source position must then be stored before a
// checkpoint acks its trees.
func (t Tuple) MarkSuspect() { t.withLock(func(k *keptState) { k.suspect = true }) }

// RetryTimeoutResets returns a ResetTimeout for each tree of each tuple that awaits a retry. Any goroutine may
// call it.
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
