package task

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/gale/gale/internal/backoff"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/engine/checkpoint"
	"github.com/gale/gale/internal/engine/flow"
	"github.com/gale/gale/internal/engine/state"
	"github.com/gale/gale/topology"
	"github.com/gale/gale/worker/internal/checkpointing"
)

// errCheckpointsBegin ends an instance that has started without checkpoints, when another turns out to have state.
var errCheckpointsBegin = errors.New("the topology has begun to take checkpoints")

// leastRollbackPatience is how long user code may keep a rollback waiting, unless the message time-out is longer.
const leastRollbackPatience = 30 * time.Second

// join waits until it is known whether checkpoints are on, and if so makes the instance part of a run.
// It returns early if the worker closes. The functions that it returns stop its watchers.
func (t *Task) join(life context.Context, end context.CancelCauseFunc, instance any) ([]func() bool, error) {
	member := t.env.Recovery
	if member == nil {
		return nil, nil
	}
	_, replays := instance.(topology.Replayer)
	// A spout that cannot go back must outlive a rollback, to hear its tuples fail.
	outlivesRuns := t.component.IsSpout() && !replays
	if outlivesRuns && t.env.exactlyOnce() {
		return nil, fmt.Errorf("%T is no topology.Replayer, which every spout of an exactly-once topology must be", instance)
	}
	t.await(life, func() bool {
		if member.Mode() == checkpointing.On && !outlivesRuns {
			t.run = member.Run()
			return t.run != nil
		}
		return member.Mode() != checkpointing.Undecided
	})
	switch {
	case t.run != nil:
		t.inbox.SetAttempt(t.run.ID)
		t.role.enterRun()
		t.markedAt = -1
		return []func() bool{context.AfterFunc(t.run.Context, func() { end(nil) }), t.watchRollback(life)}, nil
	case outlivesRuns:
		return nil, context.Cause(life)
	}
	return []func() bool{context.AfterFunc(member.Enabled(), func() { end(errCheckpointsBegin) })}, context.Cause(life)
}

// hasJoined reports whether join has come to its end.
func (t *Task) hasJoined() bool {
	return t.env.Recovery == nil || t.run != nil || t.env.Recovery.Mode() == checkpointing.Off
}

// await parks until done, or until the instance or the worker ends.
func (t *Task) await(life context.Context, done func() bool) {
	for t.bell.ClearInterrupt(); life.Err() == nil && !done() && t.env.Phase() < Closing; t.bell.ClearInterrupt() {
		t.parkFor(&t.times.down, false)
	}
}

// watchRollback reports an instance that does not return once it has ended. Go cannot stop its goroutine.
func (t *Task) watchRollback(life context.Context) (stop func() bool) {
	patience := max(leastRollbackPatience, t.env.Info.MessageTimeout)
	open, closed := context.WithCancel(t.env.Halt)
	context.AfterFunc(life, func() {
		for backoff.Sleep(open, patience) {
			// One that waits for credit is freed when its receiver is.
			if !t.links.Backpressured() {
				t.env.Stuck(t, patience)
				return
			}
		}
	})
	return func() bool {
		closed()
		return true
	}
}

// leaveRun drops all that the instance had in hand, and waits until there is a run for the next.
func (t *Task) leaveRun() {
	// Senders that wait for credit can end their run only once this task has let go of their batches.
	t.inbox.SetAttempt(noRun)
	t.role.leaveRun()
	t.run = nil
	t.await(t.env.Halt, func() bool { return t.env.Recovery.Run() != nil })
}

// noRun is that of no batch.
const noRun = -1

// awaitGo waits until all tasks have restored.
func (t *Task) awaitGo(life context.Context, traits checkpointing.Traits) error {
	for t.run.Restored(traits); !t.run.Going() && life.Err() == nil; t.bell.ClearInterrupt() {
		t.parkFor(&t.times.down, false)
	}
	return context.Cause(life)
}

// writeChunks returns what adds the chunks of a checkpoint to a part.
func (t *Task) writeChunks(life context.Context, run *checkpointing.Run, id int64, part *checkpoint.TaskSnapshot) state.ChunkWriter {
	return func(table string, records []byte, keys int) error {
		if err := cmp.Or(context.Cause(life), run.Context.Err()); err != nil {
			return err
		}
		ctx, cancel := context.WithCancel(run.Context)
		defer cancel()
		defer context.AfterFunc(life, cancel)()
		chunk, err := run.Log.WriteChunk(ctx, id, t.id, len(part.Chunks), table, records, keys)
		part.Chunks = append(part.Chunks, chunk)
		return err
	}
}

// save writes a task's part of a checkpoint while the task runs on.
func (t *Task) save(life context.Context, run *checkpointing.Run, id int64, part checkpoint.TaskSnapshot, write func(*checkpoint.TaskSnapshot, state.ChunkWriter) error) {
	t.saving.Go(func() {
		err := guard(func() error { return write(&part, t.writeChunks(life, run, id, &part)) })
		if err == nil {
			run.Saved(id, part)
		} else if life.Err() == nil && run.Context.Err() == nil {
			err = fmt.Errorf("cannot save checkpoint %d: %w", id, err)
			t.errors.report(err)
			run.Fail(err)
		}
	})
}

func (t *Task) newPart() checkpoint.TaskSnapshot {
	return checkpoint.TaskSnapshot{Component: t.component.ID, Index: t.id - t.component.First, Tasks: t.component.Count(), Hash: t.env.Net.FieldsHash}
}

// unclaimed refuses to lose something that a checkpoint has, unless it was told to.
func (t *Task) unclaimed(run *checkpointing.Run, what string) error {
	if conf.CheckpointDropUnknown.Get(t.conf) {
		return nil
	}
	return fmt.Errorf("checkpoint %d has %s, for which %q has no use; declare it as before, set %s to drop it, or submit with --fresh to drop all state",
		run.Base.ID, what, t.component.ID, conf.CheckpointDropUnknown.Name)
}

// isBehindState reports whether a component has state, or gets tuples from one that has.
func isBehindState(c *flow.Component, traits checkpointing.Traits) bool {
	return slices.ContainsFunc(append(c.Upstream(), c), func(u *flow.Component) bool { return slices.Contains(traits.Stateful, u.ID) })
}

func checkInline(what string, size int) error {
	if size > checkpoint.MaxInlineBytes {
		return fmt.Errorf("%s of %d bytes would pass the limit of %d; return a reference to the data", what, size, checkpoint.MaxInlineBytes)
	}
	return nil
}
