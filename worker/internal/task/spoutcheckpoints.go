package task

import (
	"context"
	"fmt"
	"maps"
	"time"

	"github.com/gale/gale/internal/engine/checkpoint"
	"github.com/gale/gale/internal/engine/flow"
	"github.com/gale/gale/internal/engine/state"
	"github.com/gale/gale/internal/engine/value"
	"github.com/gale/gale/internal/engine/valuewire"
	"github.com/gale/gale/topology"
	"github.com/gale/gale/worker/internal/checkpointing"
)

// maxPauseWait is how long a final barrier waits for a call of Next to return.
const maxPauseWait = 200 * time.Millisecond

// spoutCheckpointer is a spout's part in the checkpoints of one attempt. It sends the barriers, saves the positions,
// and releases the held acks (see flow/treecheckpoints.go).
//
// For a Replayer it runs on the task's goroutine, since Positions must be called between calls of Next. For any other
// spout it runs on the ackDispatcher's goroutine, since Next may block, and the spout need not be asked anything.
type spoutCheckpointer struct {
	*spout
	instanceCtx context.Context
	attempt     *checkpointing.Attempt
	// replayer is nil if the spout is none.
	replayer topology.Replayer
	// barrier is the last one that was sent. snapshot belongs to it, and is nil once it has been saved.
	barrier  int64
	snapshot *checkpoint.TaskSnapshot
	// positions are those at the barrier. uncommitted says that its checkpoint is not known to be complete.
	positions    map[string]topology.Value
	uncommitted  bool
	writeLetters func(state.ChunkWriter) error
	// endReported says that the attempt was told of the end of the input.
	endReported bool
	finalAt     int64
	pauseAlarm  alarm
}

// advance does what the coordinator's latest command asks for. It is called after the acks have been applied.
func (c *spoutCheckpointer) advance() error {
	// A barrier implies that the checkpoint before it is complete. Reading the barrier first makes sure that the
	// commit below is not missed.
	due := c.attempt.Barrier()
	if c.uncommitted && c.attempt.Complete() >= c.barrier {
		if err := c.commit(); err != nil {
			return err
		}
	}
	if !c.endReported && c.inputEnded.Load() {
		c.endReported = true
		c.attempt.ReportInputEnded()
	}
	if due > c.barrier && c.checkPaused(due) {
		if err := c.sendBarrier(due); err != nil {
			return err
		}
	}
	if c.snapshot == nil {
		return nil
	}
	if status := c.tracker.CheckpointStatus(); status.Undecided == 0 {
		c.snapshot.Ended = c.snapshot.Ended && status.Uncovered == 0 && c.failuresAtEnd.Load() == status.Failures
		return c.completeSnapshot()
	}
	return nil
}

// checkPaused reports whether the barrier may be sent. A final barrier waits until the spout has paused, so that it
// is behind the last emit, but no longer than maxPauseWait. The first call starts that wait.
func (c *spoutCheckpointer) checkPaused(due int64) bool {
	if c.replayer != nil || !c.attempt.Final() || c.pausedFor.Load() == due {
		return true
	}
	if c.finalAt == 0 {
		c.finalAt = flow.Now()
		c.pauseAlarm.set(maxPauseWait, c.dispatcher.notifier)
	}
	return flow.Now()-c.finalAt >= int64(maxPauseWait)
}

func (c *spoutCheckpointer) sendBarrier(id int64) (err error) {
	c.barrier = id
	c.finalAt = 0
	c.snapshot = new(c.newSnapshot())
	c.snapshot.Ended = c.failuresAtEnd.Load() >= 0
	if c.source != nil {
		c.source.BeginCheckpoint()
	} else if err := c.takePositions(); err != nil {
		return err
	}
	c.tracker.BeginCheckpoint(id, func() {
		c.writeLetters = c.deadLetters.prepare()
		c.out.SendBarrier(id)
	})
	return nil
}

func (c *spoutCheckpointer) takePositions() error {
	if c.replayer == nil {
		return nil
	}
	positions, err := c.replayer.Positions()
	if err != nil {
		return fmt.Errorf("in Positions: %w", err)
	}
	c.positions = maps.Collect(maps.All(positions))
	c.snapshot.Positions = map[string][]byte{}
	size := 0
	for name, v := range positions {
		c.snapshot.Positions[name] = valuewire.Append(nil, value.Value(v))
		size += len(name) + len(c.snapshot.Positions[name])
	}
	return checkInline("positions", size)
}

// completeSnapshot saves the snapshot, now that it is known which trees the checkpoint covers.
func (c *spoutCheckpointer) completeSnapshot() error {
	if c.source != nil {
		if err := c.takePositions(); err != nil {
			return err
		}
	}
	if c.env.Net.Graph.FeedsAssigner(c.component) {
		c.snapshot.Unprocessed = c.tracker.EarliestUnprocessed().Checkpoint
	}
	writeLetters := c.writeLetters
	c.saveSnapshot(c.instanceCtx, c.attempt, c.barrier, *c.snapshot, func(_ *checkpoint.TaskSnapshot, writeChunk state.ChunkWriter) error { return writeLetters(writeChunk) })
	c.deadLetters.markSaved(c.barrier)
	c.snapshot, c.uncommitted = nil, true
	return nil
}

// commit is called when the checkpoint of the last barrier is complete.
func (c *spoutCheckpointer) commit() error {
	if listener, ok := c.replayer.(topology.CheckpointListener); ok {
		if err := listener.Checkpointed(c.positions); err != nil {
			return fmt.Errorf("in Checkpointed: %w", err)
		}
	}
	c.uncommitted = false
	c.deadLetters.commit()
	c.tracker.ReleaseAcks()
	if err := c.dispatcher.dispatchResults(); err != nil {
		return err
	}
	c.attempt.ReportCommitted(c.barrier)
	return nil
}
