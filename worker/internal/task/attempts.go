package task

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/gale/gale/internal/backoff"
	"github.com/gale/gale/internal/engine/flow"
	"github.com/gale/gale/topology"
	"github.com/gale/gale/worker/internal/checkpointing"
)

// errCheckpointsBegin ends an instance that has started without checkpoints, when another bolt turns out to have
// state.
var errCheckpointsBegin = errors.New("the topology has begun to take checkpoints")

// minRollbackTimeout is how long user code may keep a rollback waiting, unless the message time-out is longer.
const minRollbackTimeout = 30 * time.Second

// joinAttempt waits until it is known whether checkpoints are on, and if so makes the instance part of an attempt. It
// returns early if the worker closes. The caller must call the returned functions when the instance has ended.
func (t *Task) joinAttempt(instanceCtx context.Context, end context.CancelCauseFunc, instance any) ([]func() bool, error) {
	participant := t.env.Checkpoints
	if participant == nil {
		return nil, nil
	}
	_, replays := instance.(topology.Replayer)
	// A spout that is no Replayer must outlive a rollback, so that it can be told which of its tuples have failed.
	outlivesAttempts := t.component.IsSpout() && !replays
	if outlivesAttempts && t.env.exactlyOnce() {
		return nil, fmt.Errorf("%T is no topology.Replayer, which every spout of an exactly-once topology must be", instance)
	}
	t.await(instanceCtx, func() bool {
		if participant.Mode() == checkpointing.On && !outlivesAttempts {
			t.attempt = participant.Attempt()
			return t.attempt != nil
		}
		return participant.Mode() != checkpointing.Undecided
	})
	switch {
	case t.attempt != nil:
		t.inbox.SetAttempt(t.attempt.ID)
		t.role.enterAttempt()
		t.operationsAtEnd = -1
		return []func() bool{context.AfterFunc(t.attempt.Context, func() { end(nil) }), t.watchRollback(instanceCtx)}, nil
	case outlivesAttempts:
		return nil, context.Cause(instanceCtx)
	}
	return []func() bool{context.AfterFunc(participant.Enabled(), func() { end(errCheckpointsBegin) })}, context.Cause(instanceCtx)
}

// hasJoined reports whether joinAttempt got its answer, and did not return early.
func (t *Task) hasJoined() bool {
	return t.env.Checkpoints == nil || t.attempt != nil || t.env.Checkpoints.Mode() == checkpointing.Off
}

// await parks until done, or until the instance or the worker ends.
func (t *Task) await(instanceCtx context.Context, done func() bool) {
	for t.notifier.ClearInterrupt(); instanceCtx.Err() == nil && !done() && t.env.Phase() < Closing; t.notifier.ClearInterrupt() {
		t.parkFor(&t.times.down, false)
	}
}

// watchRollback reports an instance that does not return from user code once it has ended. Go cannot stop its
// goroutine.
func (t *Task) watchRollback(instanceCtx context.Context) (stop func() bool) {
	timeout := max(minRollbackTimeout, t.env.Info.MessageTimeout)
	open, closed := context.WithCancel(t.env.Halt)
	context.AfterFunc(instanceCtx, func() {
		for backoff.Sleep(open, timeout) {
			// A task that waits for credit is freed when its receiver is, so it is not the one to blame.
			if !t.gate.Backpressured() {
				t.env.OnStuck(t, timeout)
				return
			}
		}
	})
	return func() bool {
		closed()
		return true
	}
}

// leaveAttempt drops all tuples that the instance had in hand, and waits for the next attempt.
func (t *Task) leaveAttempt() {
	// Senders that wait for credit can leave the attempt only once this task has released their batches.
	t.inbox.SetAttempt(noAttempt)
	t.role.leaveAttempt()
	t.attempt = nil
	t.await(t.env.Halt, func() bool { return t.env.Checkpoints.Attempt() != nil })
}

// noAttempt matches no batch, so an inbox that is set to it drops them all.
const noAttempt = -1

// awaitStart reports that this task has restored, and waits until all others have.
func (t *Task) awaitStart(instanceCtx context.Context, traits checkpointing.Traits) error {
	for t.attempt.ReportRestored(traits); !t.attempt.Started() && instanceCtx.Err() == nil; t.notifier.ClearInterrupt() {
		t.parkFor(&t.times.down, false)
	}
	return context.Cause(instanceCtx)
}

// isBehindState reports whether a component has state, or gets tuples from one that has.
func isBehindState(c *flow.Component, traits checkpointing.Traits) bool {
	return slices.ContainsFunc(append(c.Upstream(), c), func(u *flow.Component) bool { return slices.Contains(traits.Stateful, u.ID) })
}
