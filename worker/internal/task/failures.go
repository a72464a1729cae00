package task

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/gale/gale/internal/engine/flow"
	"github.com/gale/gale/topology"
	"github.com/gale/gale/worker/internal/checkpointing"
)

const (
	// A tuple is hopeless after so many failures, if others have passed meanwhile. Exactly once, a barrier waits for that.
	// A tuple that others wait behind gets as few, once the bolt has had poison.
	defaultAttempts, fewAttempts = 10, 3
	// Retries give way to new input after retryTurn.
	retryTurn = int64(10 * time.Millisecond)
	// Tuples are held against the suspects for a run's first checkpoints, by which the replay has passed them.
	suspectCheckpoints = 5
)

// failures decides what becomes of the tuples that fail in one instance of a bolt, while checkpoints are on.
//
//   - A spout that cannot go back replays the tuple, if that makes it again.
//   - Otherwise the bolt executes it again after a pause, if the failure has had no effects.
//   - Otherwise, and at first for every failure in an exactly-once topology, the topology rolls back.
type failures struct {
	*bolt
	life   context.Context
	run    *checkpointing.Run
	traits checkpointing.Traits
	// behindState has the input streams that come from state, which has taken in what a replay would bring.
	behindState map[*flow.Stream]bool
	exactlyOnce bool
	// canRollBack says that every spout can go back, so a rollback loses nothing.
	canRollBack, transactional bool
	queue                      retryQueue
	alarm                      alarm
	// arrivals numbers the parked tuples.
	arrivals atomic.Int64
	// leading says that the current tuple is a leader's retry, and rescheduled that it has failed again.
	leading, rescheduled bool
	// streak is that of the current tuple's key.
	streak   streak
	gaveUpAt atomic.Int64
	// ackedAtFailure is what the bolt had acked when a tuple last began to fail, other than in a streak.
	ackedAtFailure atomic.Int64
	// admittedAt is when a batch was last let past a full queue.
	admittedAt int64
	// restoring counts the tuples from the checkpoint, which go before any new ones.
	restoring  int
	inputEnded atomic.Bool
	// unproven counts the tuples that were given up since the bolt had acked ackedAtUnproven.
	unproven, ackedAtUnproven atomic.Int64

	leftOut   map[uint64]suspect
	hasPoison bool
	trials    []flow.Tuple
	// ackedAtTrial is what the bolt had acked when it left the last of the trials out.
	ackedAtTrial int64
}

func newFailures(life context.Context, b *bolt, instance any, restored []flow.InFlightTuple) *failures {
	f := &failures{
		bolt: b, life: life, run: b.run, traits: b.run.Traits(), behindState: map[*flow.Stream]bool{},
		exactlyOnce: b.env.exactlyOnce(), canRollBack: true, restoring: len(restored),
	}
	_, f.transactional = instance.(topology.Committer)
	for _, source := range slices.Concat(b.component.Sources, b.component.Feedback) {
		for _, stream := range source.Outputs {
			f.behindState[stream] = isBehindState(source, f.traits)
		}
	}
	for _, c := range b.env.Net.Graph.Components {
		f.canRollBack = f.canRollBack && (!c.IsSpout() || slices.Contains(f.traits.Replayers, c.ID))
	}
	f.queue.followers = map[string][]retry{}
	for _, t := range restored {
		parked := b.ledger.Restore(t)
		parked.SetRetryHistory(flow.RetryHistory{Arrival: f.arrivals.Add(1), Failures: t.Failures, FirstFailedAt: flow.Now(), AckedBefore: b.ledger.Acked()})
		f.queue.add(newRetry(parked))
		b.unflushed, b.unfinished = true, true
	}
	f.leftOut, f.hasPoison = b.suspects().leftOut()
	return f
}

// comesFromReplayer reports whether any of the tuple's trees is that of a spout that can go back, and that matches.
func (f *failures) comesFromReplayer(t flow.Tuple, matches func(*flow.Component) bool) bool {
	return slices.ContainsFunc(t.Roots(), func(root flow.RootID) bool {
		spout := f.env.Net.Graph.ComponentOf(root.Task())
		return spout != nil && slices.Contains(f.traits.Replayers, spout.ID) && matches(spout)
	})
}

func (f *failures) hasNoReplay(t flow.Tuple) bool {
	return f.behindState[t.Stream()] || len(t.Roots()) == 0
}

func anySpout(*flow.Component) bool { return true }

// spoutRetries reports whether a failure is left to the tuple's trees. A spout that can go
// back must not emit a tuple again, since state on the tree's other paths would count it twice.
func (f *failures) spoutRetries(t flow.Tuple) bool {
	return !f.exactlyOnce && !f.hasNoReplay(t) && !f.comesFromReplayer(t, anySpout)
}

// custodyOf saves a kept tuple if no spout would send it again after a restore.
func (f *failures) custodyOf(t flow.Tuple) flow.CheckpointAction {
	switch {
	case t.RetryHistory().Failures > 0 && len(t.Roots()) == 1 && f.comesFromReplayer(t, (*flow.Component).HasDeadStreamReader):
		return flow.SaveWithoutAck
	case f.hasNoReplay(t) || f.comesFromReplayer(t, anySpout):
		return flow.SaveAndAck
	}
	return flow.LeaveToSpout
}

// effects changes with all that the bolt does to its state and its receivers.
func (f *failures) effects() int64 { return f.out.Operations() + f.store.Edits }

// execute is called for each tuple. It reports whether that has passed.
func (f *failures) execute(code topology.Bolt, in flow.Tuple) bool {
	if len(f.leftOut) > 0 && f.leavesOut(in) || len(f.queue.followers) > 0 && !f.leading && f.waitsItsTurn(in) {
		return false
	}
	before := f.effects()
	err := code.Execute(topology.Tuple(in), (*topology.Collector)(f.cursor))
	if err != nil {
		f.executeFailed(in, err, f.effects() != before || f.transactional)
	}
	return err == nil
}

func (f *failures) executeFailed(in flow.Tuple, why error, hadEffects bool) {
	switch {
	case f.life.Err() != nil:
		f.cursor.Fail(nil)
		return
	case f.spoutRetries(in):
		f.cursor.Fail(why)
	case hadEffects && f.canRollBack || f.exactlyOnce && !f.hasPoison:
		f.rollBackFor(in, why)
	default:
		key := f.orderKey(in)
		f.queue.lead(key)
		f.schedule(f.cursor.KeepForRetry(), why, key)
		f.rescheduled = true
	}
	f.errors.report(why)
}

// KeptFailed implements flow.FailureHandler.
func (f *failures) KeptFailed(t flow.Tuple, why error) bool {
	switch {
	case f.spoutRetries(t):
		return false
	case f.exactlyOnce || t.Anchored() && f.canRollBack:
		f.rollBackFor(t, why)
	default:
		f.schedule(f.ledger.ReplaceForRetry(t), why, "")
	}
	return true
}

// Refused implements flow.FailureHandler. A retry would be refused too, so the input is given up at once.
func (f *failures) Refused(out *flow.Outbox, anchors []flow.Tuple, why error) bool {
	switch {
	// An emit outside Execute is anchored to no tuple.
	case len(anchors) == 0 || !anchors[0].IsKept() && !f.executing:
		f.letters.add(flow.DeadLetter{Kind: flow.Rejected, Reason: why})
	case f.spoutRetries(anchors[0]):
		return false
	case anchors[0].IsKept():
		out.Reject(anchors[0], flow.Poison, why)
	default:
		out.Reject(f.cursor.Current(), flow.Poison, why)
	}
	return true
}

func (f *failures) rollBackFor(t flow.Tuple, why error) {
	f.suspects().note(t, why)
	f.rollBack(fmt.Errorf("a tuple has failed in %v: %w", f.Task, why))
}

// rollBack ends the run. Nothing is saved after that, so the task need only be told to look.
func (f *failures) rollBack(why error) {
	f.run.Fail(why)
	f.bell.Interrupt()
}

// schedule queues a tuple that has just failed. leads is the key of those that are to wait behind it, or "".
func (f *failures) schedule(parked flow.Tuple, why error, leads string) {
	r, now, acked := newRetry(f.numbered(parked)), flow.Now(), f.ledger.Acked()
	if leads != "" {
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
	r.why, r.leads, r.due = why, leads, now+int64(tupleBackoff.Ceiling(h.Failures-1))
	switch exhausted := f.isExhausted(r); {
	case f.exactlyOnce && h.Failures >= fewAttempts && (!exhausted || acked <= h.AckedBefore):
		f.rollBackFor(parked, why)
	case exhausted && (acked > h.AckedBefore || f.givesUpAlone(h, acked)):
		r.hopeless, r.due = true, now
	}
	f.queue.add(r)
	f.bell.Interrupt()
}

// isExhausted reports whether a tuple has had all its attempts.
func (f *failures) isExhausted(r retry) bool {
	attempts := cmp.Or(f.traits.Attempts, defaultAttempts)
	if at := f.gaveUpAt.Load(); f.exactlyOnce || r.leads != "" && at != 0 && flow.Now()-at < suspectMemory {
		attempts = fewAttempts
	}
	if r.streak.length >= maxUnproven {
		attempts = 1
	}
	h := r.tuple.RetryHistory()
	return h.Failures >= attempts && !flow.InGracePeriod(r.why, h.FirstFailedAt)
}

// givesUpAlone decides on a tuple that no other has passed since it first failed. If many fail so, the bolt is at fault.
func (f *failures) givesUpAlone(h flow.RetryHistory, acked int64) bool {
	if f.ackedAtUnproven.Swap(acked) != acked {
		f.unproven.Store(0)
	}
	if int(f.unproven.Load())+f.queue.len() >= maxUnproven || !f.inputEnded.Load() && flow.Now()-h.FirstFailedAt < lonePatience {
		return false
	}
	f.unproven.Add(1)
	return true
}

func (f *failures) giveUp(t flow.Tuple, why error) {
	f.errors.report(fmt.Errorf("a tuple from %q keeps failing, and becomes a dead letter: %w", t.Stream().Source.ID, why))
	f.out.RejectPoison(t, why)
	f.gaveUpAt.Store(flow.Now())
}

// leavesOut reports whether a tuple is a suspect that must not be executed.
func (f *failures) leavesOut(in flow.Tuple) bool {
	found, ok := f.leftOut[fingerprint(in)]
	switch {
	case !ok:
	case found.stage == poison:
		f.giveUp(in, found.why)
		f.run.SetAside()
	default:
		f.trials = append(f.trials, f.cursor.KeepForRetry())
		f.ackedAtTrial = f.ledger.Acked()
	}
	return ok
}

var (
	errTrialPassed = errors.New("the bolt works without a tuple that has kept failing, so that one is tried once more")
	errTrialOpen   = errors.New("a tuple keeps failing, and no other has come to show whether the bolt works")
	errOutOfOrder  = errors.New("a tuple that had failed has passed, and must be executed in its order")
)

// trialsHavePassed rolls back if so.
func (f *failures) trialsHavePassed() bool {
	if len(f.trials) == 0 || f.ledger.Acked() <= f.ackedAtTrial {
		return false
	}
	f.suspects().passTrials()
	f.run.SetAside()
	f.rollBack(errTrialPassed)
	return true
}

// attend does what is due between two batches.
func (f *failures) attend(code topology.Bolt) {
	f.inputEnded.Store(f.ends.ended())
	if f.trialsHavePassed() || f.queue.len() == 0 {
		return
	}
	for began := flow.Now(); f.run.Context.Err() == nil && f.life.Err() == nil; {
		now := flow.Now()
		if now-began > retryTurn {
			f.bell.Interrupt()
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
		f.alarm.set(time.Duration(due-flow.Now()), f.bell)
	}
}

func (f *failures) retry(code topology.Bolt, r retry) {
	exhausted := r.leads != "" && r.why != nil && f.isExhausted(r)
	f.rescheduled, f.streak = false, r.streak
	if r.hopeless {
		f.giveUp(r.tuple, r.why)
	} else {
		f.executing, f.unflushed, f.unfinished, f.leading = true, true, true, r.leads != ""
		if f.execute(code, f.cursor.Retry(r.tuple)) && f.exactlyOnce && r.why != nil {
			f.rollBack(errOutOfOrder)
		}
		f.cursor.Finish()
		f.executing, f.leading = false, false
	}
	h := r.tuple.RetryHistory()
	f.out.SendAck(flow.Ack, r.tuple)
	f.streak = (streak{})
	switch {
	case r.leads == "":
	case r.hopeless:
		f.queue.promote(r.leads, streak{r.streak.length + 1, h.FirstFailedAt})
	case !f.rescheduled:
		f.queue.promote(r.leads, streak{})
	// Once a follower has passed, its leader must not.
	case exhausted && f.probe(code, r.leads, h.Failures):
		f.queue.condemn(r.leads)
	}
}

// admitsBatch reports whether new tuples may come. A full queue lets a batch in now and then, since only that can show that the bolt works.
func (f *failures) admitsBatch() bool {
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

// pending reports whether a tuple is yet to be executed.
func (f *failures) pending() bool { return len(f.trials) > 0 || f.queue.len() > 0 }

// beforeBarrier ends the trials, since a checkpoint must not pass a tuple that was left out. It reports false if the run has ended.
func (f *failures) beforeBarrier(checkpoint int64) bool {
	if f.trialsHavePassed() {
		return false
	}
	var ids []uint64
	for _, t := range f.trials {
		ids = append(ids, fingerprint(t))
	}
	if len(ids) > 0 && !f.suspects().endTrials(ids, f.ends.ended()) {
		f.rollBack(errTrialOpen)
		return false
	}
	for i, t := range f.trials {
		f.giveUp(t, f.leftOut[ids[i]].why)
		f.out.SendAck(flow.Ack, t)
	}
	f.trials = nil
	if checkpoint > f.run.ID+suspectCheckpoints {
		f.leftOut = nil
	}
	return true
}
