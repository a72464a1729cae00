package task

import (
	"cmp"
	"fmt"
	"time"

	"github.com/gale/gale/internal/engine/flow"
	"github.com/gale/gale/topology"
)

// schedule queues a tuple that has just failed. blocksKey is the key whose later tuples must wait behind it, or "".
func (f *failureHandler) schedule(parked flow.Tuple, why error, blocksKey string) {
	r, now, acked := newRetry(f.assignArrival(parked)), flow.Now(), f.pendingInputs.Acked()
	if blocksKey != "" {
		r.streak = f.streak
	}
	h := parked.RetryHistory()
	h.Failures++
	if h.Failures == 1 && r.streak.length > 0 {
		h.FirstFailedAt, h.AckedBefore = r.streak.since, f.ackedAtFailure.Load()
	} else if h.Failures == 1 {
		h.FirstFailedAt, h.AckedBefore = now, acked
		f.ackedAtFailure.Store(acked)
	}
	parked.SetRetryHistory(h)
	r.why = why
	r.blocksKey = blocksKey
	r.due = now + int64(tupleBackoff.Ceiling(h.Failures-1))
	switch exhausted := f.isExhausted(r); {
	// A barrier waits for the retries under exactly-once, so a tuple that cannot be given up yet causes a rollback.
	case f.exactlyOnce && h.Failures >= reducedMaxFailures && (!exhausted || acked <= h.AckedBefore):
		f.rollBackFor(parked, why)
	// An ack since the tuple's first failure shows that the bolt works.
	case exhausted && (acked > h.AckedBefore || f.tryGiveUpUnproven(h, acked)):
		r.isPoison, r.due = true, now
	}
	f.queue.add(r)
	f.notifier.Interrupt()
}

// isExhausted reports whether a tuple has failed as often as it may.
func (f *failureHandler) isExhausted(r retry) bool {
	maxFailures := cmp.Or(f.traits.MaxFailures, flow.DefaultMaxFailures)
	if at := f.gaveUpAt.Load(); f.exactlyOnce || r.blocksKey != "" && at != 0 && flow.Now()-at < suspectMemory {
		maxFailures = reducedMaxFailures
	}
	if r.streak.length >= flow.MaxUnproven {
		maxFailures = 1
	}
	h := r.tuple.RetryHistory()
	return h.Failures >= maxFailures && !flow.InGracePeriod(r.why, h.FirstFailedAt)
}

// tryGiveUpUnproven is for an exhausted tuple, when the bolt has acked no other since it first failed. It reports
// whether the tuple is poison all the same, and if so counts it.
func (f *failureHandler) tryGiveUpUnproven(h flow.RetryHistory, acked int64) bool {
	if f.ackedAtUnproven.Swap(acked) != acked {
		f.unproven.Store(0)
	}
	failing := f.queue.len() + 1 // The tuple itself is not queued yet.
	if !flow.MayGiveUpUnproven(int(f.unproven.Load()), failing) || !f.inputEnded.Load() && flow.Now()-h.FirstFailedAt < minUnprovenWait {
		return false
	}
	f.unproven.Add(1)
	return true
}

// giveUp makes a dead letter of a tuple.
func (f *failureHandler) giveUp(t flow.Tuple, why error) {
	f.errors.Report(fmt.Errorf("a tuple from %q keeps failing, and becomes a dead letter: %w", t.Stream().Source.ID, why))
	f.out.RejectPoison(t, why)
	f.gaveUpAt.Store(flow.Now())
}

// runDueRetries is called between batches. It executes the retries that are due, and sets the alarm for the next.
func (f *failureHandler) runDueRetries(code topology.Bolt) {
	f.inputEnded.Store(f.ends.ended())
	if f.rollBackIfTrialsPassed() || f.queue.len() == 0 {
		return
	}
	for began := flow.Now(); f.attempt.Context.Err() == nil && f.instanceCtx.Err() == nil; {
		now := flow.Now()
		if now-began > retryTimeSlice {
			f.notifier.Interrupt()
			return
		}
		r, ok := f.queue.takeDue(now)
		if !ok {
			break
		}
		f.restoring = max(f.restoring-1, 0)
		f.retry(code, r)
	}
	if due, ok := f.queue.next(); ok {
		f.alarm.set(time.Duration(due-flow.Now()), f.notifier)
	}
}

func (f *failureHandler) retry(code topology.Bolt, r retry) {
	exhausted := r.blocksKey != "" && r.why != nil && f.isExhausted(r)
	f.rescheduled, f.streak = false, r.streak
	if r.isPoison {
		f.giveUp(r.tuple, r.why)
	} else {
		f.executing = true
		f.needsFlush = true
		f.needsFinalFlush = true
		f.retryingHead = r.blocksKey != ""
		if f.execute(code, f.cursor.Retry(r.tuple)) && f.exactlyOnce && r.why != nil {
			f.rollBack(errOutOfOrder)
		}
		f.cursor.Finish()
		f.executing, f.retryingHead = false, false
	}
	h := r.tuple.RetryHistory()
	f.out.SendAck(flow.Ack, r.tuple)
	f.streak = streak{}
	switch {
	case r.blocksKey == "":
	case r.isPoison:
		f.queue.promote(r.blocksKey, streak{r.streak.length + 1, h.FirstFailedAt})
	case !f.rescheduled:
		f.queue.promote(r.blocksKey, streak{})
	// Once a later tuple of the key has succeeded, the head must not, or it would overwrite that result.
	case exhausted && f.probe(code, r.blocksKey, h.Failures):
		f.queue.markHeadPoison(r.blocksKey)
	}
}

// tryAdmitBatch reports whether the bolt may begin a new batch. A full retry queue lets one in now and then, since
// only new tuples can show that the bolt works.
func (f *failureHandler) tryAdmitBatch() bool {
	if f.restoring > 0 {
		return false
	} else if !f.queue.exceeds(1) {
		return true
	}
	now := flow.Now()
	if f.queue.exceeds(2) || f.admittedAt != 0 && now-f.admittedAt < int64(tupleBackoff.Max) {
		return false
	}
	f.admittedAt = now
	return true
}

// hasRetries reports whether a parked tuple is yet to be executed.
func (f *failureHandler) hasRetries() bool { return len(f.trials) > 0 || f.queue.len() > 0 }
