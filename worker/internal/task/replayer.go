package task

import (
	"context"
	"fmt"
	"maps"

	"github.com/gale/gale/internal/flow"
	"github.com/gale/gale/internal/value"
	"github.com/gale/gale/internal/valuewire"
	"github.com/gale/gale/topology"
)

// replayer is a spout instance's part in checkpoints.
type replayer struct {
	*spout
	code topology.Replayer
	// barrier is the last that was sent. untold has its positions, until its checkpoint is complete.
	barrier int64
	untold  map[string]topology.Value
	// endTold says that the run knows of the end of the input.
	endTold bool
}

func newReplayer(life context.Context, s *spout, instance any) (*replayer, error) {
	code, ok := instance.(topology.Replayer)
	if !ok {
		return nil, fmt.Errorf("%T is no topology.Replayer, which every spout of an exactly-once topology must be", instance)
	}
	positions := map[string]topology.Value{}
	for _, part := range s.run.PartsOf(s.component.ID) {
		if len(part.Chunks) > 0 || part.Transaction != nil {
			if err := s.unclaimed("a bolt's state"); err != nil {
				return nil, err
			}
		}
		for name, data := range part.Positions {
			v, err := valuewire.Decode(data)
			if err != nil {
				return nil, err
			}
			positions[name] = topology.Value(v)
		}
	}
	if err := code.Resume(positions); err != nil {
		return nil, fmt.Errorf("in Resume: %w", err)
	}
	return &replayer{spout: s, code: code}, s.awaitGo(life)
}

// attend follows the orders of the run.
func (r *replayer) attend() error {
	// A barrier implies that the checkpoint before it is complete, so it is read first.
	due := r.run.Barrier()
	if r.untold != nil && r.run.Complete() >= r.barrier {
		if listener, ok := r.code.(topology.CheckpointListener); ok {
			if err := listener.Checkpointed(r.untold); err != nil {
				return fmt.Errorf("in Checkpointed: %w", err)
			}
		}
		r.untold = nil
		r.run.Committed(r.barrier)
	}
	if r.ended {
		if r.markEnd(0); !r.endTold {
			r.endTold = true
			r.run.Ended()
		}
	}
	if due <= r.barrier {
		return nil
	}
	positions, err := r.code.Positions()
	if err != nil {
		return fmt.Errorf("in Positions: %w", err)
	}
	part, size := r.newPart(), 0
	part.Positions, part.Ended = map[string][]byte{}, r.ended
	r.barrier, r.untold = due, map[string]topology.Value{}
	maps.Copy(r.untold, positions)
	for name, v := range positions {
		part.Positions[name] = valuewire.Append(nil, value.Value(v))
		size += len(name) + len(part.Positions[name])
	}
	if err := checkInline("positions", size); err != nil {
		return err
	}
	r.out.Mark(flow.Mark{Kind: flow.Barrier, Arg: due})
	r.run.Saved(due, part)
	return nil
}
