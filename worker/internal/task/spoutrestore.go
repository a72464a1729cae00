package task

import (
	"context"

	"github.com/gale/gale/internal/engine/checkpoint"
	"github.com/gale/gale/internal/engine/valuewire"
	"github.com/gale/gale/topology"
	"github.com/gale/gale/worker/internal/checkpointing"
)

// restoreSpout restores the task's dead letters, and returns the positions of all of the spout's tasks in the base
// checkpoint.
func (s *spout) restoreSpout(instanceCtx context.Context, attempt *checkpointing.Attempt) (map[string]topology.Value, error) {
	s.deadLetters.enterAttempt(attempt)
	positions, own := map[string]topology.Value{}, s.newSnapshot()
	for _, snapshot := range attempt.SnapshotsOf(s.component.ID) {
		if err := s.restoreChunks(instanceCtx, attempt, snapshot, snapshot.Index%own.Tasks == own.Index); err != nil {
			return nil, err
		}
		for name, data := range snapshot.Positions {
			v, err := valuewire.Decode(data)
			if err != nil {
				return nil, err
			}
			positions[name] = topology.Value(v)
		}
	}
	return positions, nil
}

func (s *spout) restoreChunks(instanceCtx context.Context, attempt *checkpointing.Attempt, snapshot checkpoint.TaskSnapshot, inherits bool) error {
	if snapshot.Transaction != nil {
		return s.checkDroppable(attempt, "a bolt's state")
	}
	for _, chunk := range snapshot.Chunks {
		if chunk.Table != checkpoint.DeadLettersTable {
			return s.checkDroppable(attempt, "a bolt's state")
		} else if !inherits {
			continue
		}
		records, err := attempt.BaseLog.ReadChunk(instanceCtx, attempt.Base.ID, chunk)
		if err == nil {
			err = s.deadLetters.restore(records)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
