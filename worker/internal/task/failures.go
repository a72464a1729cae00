package task

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/gale/gale/internal/engine/flow"
	"github.com/gale/gale/topology"
	"github.com/gale/gale/worker/internal/checkpointing"
)

const (
	// reducedMaxFailures replaces the usual limit where retries hold something up: in an exactly-once topology, where
	// a barrier waits for them, and for a tuple that others wait behind, once the bolt has had poison.
	reducedMaxFailures = 3
	// Retries give way to new input after retryTimeSlice.
	retryTimeSlice = int64(10 * time.Millisecond)
	// Tuples are compared with the suspects only for an attempt's first suspectCheckpoints. By then the replay has
	// passed them.
	suspectCheckpoints = 5
)

// failureHandler decides what becomes of the tuples that fail in one instance of a bolt, while checkpoints are on.
//
//   - A spout that is no Replayer is told of the fail, if its replay would produce the tuple again.
//   - Otherwise the bolt executes the tuple again after a pause (retries.go), provided that the failed call has had
//     no effects, or that a rollback is not possible.
//   - Otherwise the topology rolls back (suspects.go). An exactly-once topology does so for every failure, unless the
//     bolt has recently had poison.
//
// flow/poison.go says when a tuple that keeps failing becomes a dead letter.
type failureHandler struct {
	*bolt
	instanceCtx context.Context
	attempt     *checkpointing.Attempt
	traits      checkpointing.Traits
	// behindState has the input streams that come from a stateful bolt, directly or not. A replay would not produce
	// their tuples again, since that state has the replayed input already.
	behindState map[*flow.Stream]bool
	exactlyOnce bool
	// canRollBack says that every spout is a Replayer, so a rollback loses nothing. transactional says that the bolt
	// is a Committer.
	canRollBack, transactional bool
	queue                      retryQueue
	alarm                      alarm
	// arrivals numbers the parked tuples.
	arrivals atomic.Int64
	// retryingHead says that the current tuple is the retry of a key's head (ordering.go), and rescheduled that it
	// has failed again.
	retryingHead, rescheduled bool
	// streak is that of the current tuple's key.
	streak   streak
	gaveUpAt atomic.Int64
	// ackedAtFailure is the bolt's count of acks when a tuple last began to fail, other than in a streak.
	ackedAtFailure atomic.Int64
	// admittedAt is when a batch was last let past a full queue.
	admittedAt int64
	// restoring counts the in-flight tuples from the checkpoint that are yet to be executed. They go before any new
	// ones.
	restoring  int
	inputEnded atomic.Bool
	// unproven counts the tuples that were given up since the bolt last acked one. ackedAtUnproven is the bolt's count
	// of acks at that time, by which a new ack is noticed.
	unproven, ackedAtUnproven atomic.Int64

	// skipped has the suspects that this attempt must not execute, by fingerprint. trials has the tuples that were
	// skipped on trial.
	skipped   map[uint64]suspect
	hasPoison bool
	trials    []flow.Tuple
	// ackedAtTrial is the bolt's count of acks when it skipped the last of the trials.
	ackedAtTrial int64
}

func newFailureHandler(instanceCtx context.Context, b *bolt, instance any, restored []flow.InFlightTuple) *failureHandler {
	f := &failureHandler{
		bolt: b, instanceCtx: instanceCtx, attempt: b.attempt, traits: b.attempt.Traits(), behindState: map[*flow.Stream]bool{},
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
	f.queue.waiting = map[string][]retry{}
	for _, t := range restored {
		parked := b.pendingInputs.Restore(t)
		parked.SetRetryHistory(flow.RetryHistory{Arrival: f.arrivals.Add(1), Failures: t.Failures, FirstFailedAt: flow.Now(), AckedBefore: b.pendingInputs.Acked()})
		f.queue.add(newRetry(parked))
		b.needsFlush, b.needsFinalFlush = true, true
	}
	f.skipped, f.hasPoison = b.suspects().toSkip()
	return f
}

// comesFromReplayer reports whether any of the tuple's trees belongs to a Replayer that matches.
func (f *failureHandler) comesFromReplayer(t flow.Tuple, matches func(*flow.Component) bool) bool {
	return slices.ContainsFunc(t.Roots(), func(root flow.RootID) bool {
		spout := f.env.Net.Graph.ComponentOf(root.Task())
		return spout != nil && slices.Contains(f.traits.Replayers, spout.ID) && matches(spout)
	})
}

func (f *failureHandler) hasNoReplay(t flow.Tuple) bool {
	return f.behindState[t.Stream()] || len(t.Roots()) == 0
}

func anySpout(*flow.Component) bool { return true }

// spoutRetries reports whether a failure is left to the tuple's spouts. A Replayer must not emit a tuple again, since
// state on the tree's other paths would count it twice.
func (f *failureHandler) spoutRetries(t flow.Tuple) bool {
	return !f.exactlyOnce && !f.hasNoReplay(t) && !f.comesFromReplayer(t, anySpout)
}

// checkpointActionFor says what a checkpoint does with a kept tuple. It saves the tuple if no spout would send it
// again after a restore.
func (f *failureHandler) checkpointActionFor(t flow.Tuple) flow.CheckpointAction {
	switch {
	case t.RetryHistory().Failures > 0 && len(t.Roots()) == 1 && f.comesFromReplayer(t, (*flow.Component).HasDeadStreamReader):
		return flow.SaveWithoutAck
	case f.hasNoReplay(t) || f.comesFromReplayer(t, anySpout):
		return flow.SaveAndAck
	}
	return flow.LeaveToSpout
}

// effects returns a count that rises with each emit, ack and change of state.
func (f *failureHandler) effects() int64 { return f.out.Operations() + f.store.Edits }

// mayWithhold reports whether there are suspects or blocked keys, whose tuples must not be executed.
func (f *failureHandler) mayWithhold() bool { return len(f.skipped)+len(f.queue.waiting) > 0 }

// execute reports whether the tuple was executed without an error.
func (f *failureHandler) execute(code topology.Bolt, in flow.Tuple) bool {
	if len(f.skipped) > 0 && f.skipIfSuspect(in) || len(f.queue.waiting) > 0 && !f.retryingHead && f.parkIfBlocked(in) {
		return false
	}
	before := f.effects()
	err := code.Execute(topology.Tuple(in), (*topology.Collector)(f.cursor))
	if err != nil {
		f.executeFailed(in, err, before)
	}
	return err == nil
}

// executeFailed takes the count of effects from before the call.
func (f *failureHandler) executeFailed(in flow.Tuple, why error, before int64) {
	hadEffects := f.effects() != before || f.transactional
	switch {
	case f.instanceCtx.Err() != nil:
		f.cursor.Fail(nil)
		return
	case f.spoutRetries(in):
		f.cursor.Fail(why)
	case hadEffects && f.canRollBack || f.exactlyOnce && !f.hasPoison:
		f.rollBackFor(in, why)
	default:
		key := f.orderKey(in)
		f.queue.blockKey(key)
		f.schedule(f.cursor.KeepForRetry(), why, key)
		f.rescheduled = true
	}
	f.errors.Report(why)
}

// KeptFailed implements flow.FailureHandler.
func (f *failureHandler) KeptFailed(t flow.Tuple, why error) bool {
	switch {
	case f.spoutRetries(t):
		return false
	case f.exactlyOnce || t.Anchored() && f.canRollBack:
		f.rollBackFor(t, why)
	default:
		f.schedule(f.pendingInputs.ReplaceForRetry(t), why, "")
	}
	return true
}

// Refused implements flow.FailureHandler. A retry would be refused too, so the input is given up at once.
func (f *failureHandler) Refused(out *flow.Outbox, anchors []flow.Tuple, why error) bool {
	switch {
	// An emit outside Execute is anchored to no tuple.
	case len(anchors) == 0 || !anchors[0].IsKept() && !f.executing:
		f.deadLetters.add(flow.DeadLetter{Kind: flow.Rejected, Reason: why})
	case f.spoutRetries(anchors[0]):
		return false
	case anchors[0].IsKept():
		out.Reject(anchors[0], flow.Poison, why)
	default:
		out.Reject(f.cursor.Current(), flow.Poison, why)
	}
	return true
}

func (f *failureHandler) rollBackFor(t flow.Tuple, why error) {
	f.suspects().recordRollback(t, why)
	f.rollBack(fmt.Errorf("a tuple has failed in %v: %w", f.Task, why))
}

// rollBack fails the attempt. Nothing is saved after that, so the task only has to be interrupted.
func (f *failureHandler) rollBack(why error) {
	f.attempt.Fail(why)
	f.notifier.Interrupt()
}
