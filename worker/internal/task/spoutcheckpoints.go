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

// pausePatience is how long a final barrier waits for a call of Next to return.
const pausePatience = 200 * time.Millisecond

// spoutBarriers is a spout's part in the checkpoints of one run. The task's goroutine attends to it if
// the spout can go back. Otherwise the settler's does, since Next may block and need not be asked anything.
type spoutBarriers struct {
	*spout
	life context.Context
	run  *checkpointing.Run
	// replayer is nil if the spout cannot go back.
	replayer topology.Replayer
	// barrier is the last that was sent. part is not nil until it is saved.
	barrier int64
	part    *checkpoint.TaskSnapshot
	// positions are those of the barrier. uncommitted says that its checkpoint is not known to be complete.
	positions    map[string]topology.Value
	uncommitted  bool
	writeLetters func(state.ChunkWriter) error
	// endTold says that the run knows of the end of the input.
	endTold  bool
	finalAt  int64
	patience alarm
}

// restoreSpout returns the positions of the run's base.
func (s *spout) restoreSpout(life context.Context, run *checkpointing.Run) (map[string]topology.Value, error) {
	s.letters.enterRun(run)
	positions, own := map[string]topology.Value{}, s.newPart()
	for _, part := range run.PartsOf(s.component.ID) {
		if err := s.restoreChunks(life, run, part, part.Index%own.Tasks == own.Index); err != nil {
			return nil, err
		}
		for name, data := range part.Positions {
			v, err := valuewire.Decode(data)
			if err != nil {
				return nil, err
			}
			positions[name] = topology.Value(v)
		}
	}
	return positions, nil
}

func (s *spout) restoreChunks(life context.Context, run *checkpointing.Run, part checkpoint.TaskSnapshot, inherits bool) error {
	if part.Transaction != nil {
		return s.unclaimed(run, "a bolt's state")
	}
	for _, chunk := range part.Chunks {
		if chunk.Table != checkpoint.DeadLettersTable {
			return s.unclaimed(run, "a bolt's state")
		} else if !inherits {
			continue
		}
		records, err := run.BaseLog.ReadChunk(life, run.Base.ID, chunk)
		if err == nil {
			err = s.letters.restore(records)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// attend follows the orders of the run. It comes after the settler has applied the acks.
func (r *spoutBarriers) attend() error {
	// A barrier implies that the checkpoint before it is complete, so it is read first.
	due := r.run.Barrier()
	if r.uncommitted && r.run.Complete() >= r.barrier {
		if err := r.commit(); err != nil {
			return err
		}
	}
	if !r.endTold && r.inputEnded.Load() {
		r.endTold = true
		r.run.Ended()
	}
	if due > r.barrier && r.hasPaused(due) {
		if err := r.begin(due); err != nil {
			return err
		}
	}
	if r.part == nil {
		return nil
	}
	if status := r.trees.CheckpointStatus(); status.Undecided == 0 {
		r.part.Ended = r.part.Ended && status.Uncovered == 0 && r.endMarkedAfter.Load() == status.Failures
		return r.finish()
	}
	return nil
}

// hasPaused keeps a final barrier behind the last emit, unless Next does not return.
func (r *spoutBarriers) hasPaused(due int64) bool {
	if r.replayer != nil || !r.run.Final() || r.pausedFor.Load() == due {
		return true
	}
	if r.finalAt == 0 {
		r.finalAt = flow.Now()
		r.patience.set(pausePatience, r.settler.bell)
	}
	return flow.Now()-r.finalAt >= int64(pausePatience)
}

func (r *spoutBarriers) begin(id int64) (err error) {
	r.barrier, r.finalAt, r.part = id, 0, new(r.newPart())
	r.part.Ended = r.endMarkedAfter.Load() >= 0
	if r.source != nil {
		r.source.BeginCheckpoint()
	} else if err := r.takePositions(); err != nil {
		return err
	}
	r.trees.BeginCheckpoint(id, func() {
		r.writeLetters = r.letters.prepare()
		r.out.SendBarrier(id)
	})
	return nil
}

func (r *spoutBarriers) takePositions() error {
	if r.replayer == nil {
		return nil
	}
	positions, err := r.replayer.Positions()
	if err != nil {
		return fmt.Errorf("in Positions: %w", err)
	}
	r.positions, r.part.Positions = maps.Collect(maps.All(positions)), map[string][]byte{}
	size := 0
	for name, v := range positions {
		r.part.Positions[name] = valuewire.Append(nil, value.Value(v))
		size += len(name) + len(r.part.Positions[name])
	}
	return checkInline("positions", size)
}

// finish saves the part, now that it is known which trees the checkpoint covers.
func (r *spoutBarriers) finish() error {
	if r.source != nil {
		if err := r.takePositions(); err != nil {
			return err
		}
	}
	if r.env.Net.Graph.FeedsAssigner(r.component) {
		r.part.Unprocessed = r.trees.EarliestUnprocessed().Checkpoint
	}
	writeLetters := r.writeLetters
	r.save(r.life, r.run, r.barrier, *r.part, func(_ *checkpoint.TaskSnapshot, sink state.ChunkWriter) error { return writeLetters(sink) })
	r.letters.saved(r.barrier)
	r.part, r.uncommitted = nil, true
	return nil
}

func (r *spoutBarriers) commit() error {
	if listener, ok := r.replayer.(topology.CheckpointListener); ok {
		if err := listener.Checkpointed(r.positions); err != nil {
			return fmt.Errorf("in Checkpointed: %w", err)
		}
	}
	r.uncommitted = false
	r.letters.commit()
	r.trees.ReleaseAcks()
	if err := r.settler.passOn(); err != nil {
		return err
	}
	r.run.Committed(r.barrier)
	return nil
}

// runFollower takes a spout that cannot go back from run to run. It belongs to the settler's goroutine.
type runFollower struct {
	*spout
	life     context.Context
	run      *checkpointing.Run
	barriers *spoutBarriers
}

func (f *runFollower) attend() error {
	run := f.env.Recovery.Run()
	if run != f.run {
		f.run, f.barriers = run, nil
		f.restore()
	}
	if run == nil || !run.Going() {
		return nil
	}
	if f.barriers == nil {
		f.trees.RollBack(run.Base.ID, func() {
			f.inbox.SetAttempt(run.ID)
			f.out.SwitchAttempt(run.ID)
			f.endMarkedAfter.Store(-1)
		})
		f.barriers = &spoutBarriers{spout: f.spout, life: f.life, run: run}
		f.going.Store(run)
		f.bell.Interrupt()
		if err := f.settler.passOn(); err != nil {
			return err
		}
	}
	return f.barriers.attend()
}

func (f *runFollower) restore() {
	if f.run == nil {
		return
	}
	positions, err := f.restoreSpout(f.run.Context, f.run)
	if err == nil && len(positions) > 0 {
		err = f.unclaimed(f.run, "a Replayer's positions")
	}
	if err == nil {
		f.run.Restored(checkpointing.Traits{})
	} else if f.run.Context.Err() == nil {
		// The spout itself is sound, so it lives on.
		f.errors.report(err)
		f.run.Fail(err)
	}
}
