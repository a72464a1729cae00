package flow

// A bolt may forget to ack a kept tuple, and watermarks and barriers must not wait for it for ever.
const (
	// A tracked tuple is released well after its trees have timed out.
	trackedReleaseTicks = 2 * TicksPerTimeout
	// An untracked tuple has no time-out, so it gets much longer, unless more than maxKept tuples are kept.
	untrackedReleaseTicks = 20 * TicksPerTimeout
	maxKept               = 1 << 20
	// maxKeptIfNoneFinished replaces maxKept for a bolt that has not acked or failed any kept tuple.
	maxKeptIfNoneFinished = 1 << 16
)

// Expire releases the tuples that the bolt seems to have forgotten, and counts the untracked ones among them.
//
// No spout would replay a tuple that a checkpoint has saved. So when such a tuple times out, Expire returns a copy
// of it that awaits a retry.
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

// TryForget releases a kept tuple without an ack or a fail, and reports whether it did. It refuses a tuple that is
// listed, since a tree or a checkpoint depends on that one.
func (t Tuple) TryForget() (forgotten bool) {
	t.withLock(func(k *keptState) {
		forgotten = !k.listed
		if forgotten {
			t.rec.inputs.release(t.rec)
		}
	})
	return forgotten
}
