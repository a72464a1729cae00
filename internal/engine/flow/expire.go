package flow

// A bolt may forget a tuple, and nothing must wait for that one for ever.
const (
	trackedReleaseTicks = 2 * TicksPerTimeout
	// An untracked tuple has no time-out, so it gets much longer, unless there are too many.
	untrackedReleaseTicks = 20 * TicksPerTimeout
	maxKept               = 1 << 20
	// maxKeptIfNoneFinished applies instead to a bolt that has settled no tuple at all.
	maxKeptIfNoneFinished = 1 << 16
)

// Expire releases the tuples that the bolt seems to have forgotten, and says how many of those were
// untracked. It returns, parked, those that a checkpoint has taken over and that have now timed out.
func (p *PendingInputs) Expire() (timedOut []Tuple, untracked int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	now, limit := p.clock.Now(), maxKept
	if !p.hasFinished {
		limit = maxKeptIfNoneFinished
	}
	var next *record
	for rec := p.oldest; rec != nil; rec = next {
		next = rec.kept.newer
		age, crowded := now-rec.kept.tick, p.holdCounts[0]+p.holdCounts[1] > limit
		switch {
		case age <= TicksPerTimeout && !crowded:
			return timedOut, untracked
		case rec.kept.awaitsRetry:
		case rec.kept.originalRoots != nil:
			if age > TicksPerTimeout {
				timedOut = append(timedOut, p.replace(rec))
			}
		case rec.root != 0:
			if age > trackedReleaseTicks {
				p.release(rec)
			}
		case age > untrackedReleaseTicks || crowded && age > 1:
			p.release(rec)
			untracked++
		}
	}
	return timedOut, untracked
}

// HasListed reports whether there is a tuple that Expire may have to release. Any goroutine may call it.
func (p *PendingInputs) HasListed() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.oldest != nil
}

// TryForget reports whether a kept tuple can be dropped without an ack or a fail. If so, nothing waits for it any more.
func (t Tuple) TryForget() (forgotten bool) {
	t.withLock(func(k *keptState) {
		forgotten = !k.listed
		if forgotten {
			t.rec.inputs.release(t.rec)
		}
	})
	return forgotten
}
