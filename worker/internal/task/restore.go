package task

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/gale/gale/internal/engine/checkpoint"
	"github.com/gale/gale/internal/engine/eventtime"
	"github.com/gale/gale/internal/engine/flow"
	"github.com/gale/gale/internal/engine/state"
	"github.com/gale/gale/internal/engine/valuewire"
	"github.com/gale/gale/topology"
)

// restorer gives a bolt's instance its share of the run's base.
type restorer struct {
	*bolt
	life      context.Context
	committer topology.Committer
	own       checkpoint.TaskSnapshot
	inFlight  []flow.InFlightTuple
}

// restore returns the tuples that were in flight.
func (b *bolt) restore(life context.Context, instance any) ([]flow.InFlightTuple, error) {
	r := &restorer{bolt: b, life: life, own: b.newPart()}
	r.committer, _ = instance.(topology.Committer)
	parts := b.run.PartsOf(b.component.ID)
	b.unfinished = len(parts) == 0 || slices.ContainsFunc(parts, func(p checkpoint.TaskSnapshot) bool { return !p.Ended })
	for _, part := range parts {
		if err := r.restorePart(part); err != nil {
			return nil, err
		}
	}
	if watermark := &b.store.Times[state.EventTime]; eventtime.IsAhead(*watermark, b.maxAhead()) {
		b.errors.report(fmt.Errorf("checkpoint %d has the watermark %v, which is ahead of the clock and is dropped", b.run.Base.ID, watermark.Time()))
		*watermark = 0
	}
	if r.committer != nil {
		if err := r.committer.Abort(b.run.Base.ID, b.run.ID); err != nil {
			return nil, fmt.Errorf("in Abort: %w", err)
		}
	}
	return r.inFlight, nil
}

// restorePart takes this task's share of what one task has saved.
func (r *restorer) restorePart(part checkpoint.TaskSnapshot) error {
	if part.Tasks == r.own.Tasks && part.Hash == r.own.Hash && part.Index != r.own.Index {
		return nil
	}
	if len(part.Positions) > 0 {
		return r.unclaimed(r.run, "a spout's positions")
	}
	r.store.Times[state.EventTime] = max(r.store.Times[state.EventTime], part.Watermark)
	// What has no key goes to one task.
	inherits := part.Index%r.own.Tasks == r.own.Index
	for _, chunk := range part.Chunks {
		if chunk.Table == checkpoint.DeadLettersTable && !inherits {
			continue
		}
		if err := r.load(chunk); err != nil {
			return err
		}
	}
	if part.Transaction == nil || !inherits {
		return nil
	}
	if r.committer == nil {
		return r.unclaimed(r.run, "a transaction")
	}
	v, err := valuewire.Decode(part.Transaction)
	if err != nil {
		return err
	}
	return commit(r.committer, topology.Value(v))
}

func (r *restorer) load(chunk checkpoint.Chunk) error {
	if chunk.Table != checkpoint.DeadLettersTable && chunk.Table != checkpoint.InFlightTable && !r.store.HasTable(chunk.Table) {
		return r.unclaimed(r.run, fmt.Sprintf("the state %q", chunk.Table))
	}
	if err := context.Cause(r.life); err != nil {
		return err
	}
	records, err := r.run.BaseLog.ReadChunk(r.life, r.run.Base.ID, chunk)
	switch {
	case err != nil:
		return err
	case chunk.Table == checkpoint.DeadLettersTable:
		return r.letters.restore(records)
	case chunk.Table == checkpoint.InFlightTable:
		return state.EachRecord(records, r.loadInFlight)
	}
	return r.store.Load(chunk.Table, records, r.own.Index, r.own.Tasks, r.own.Hash)
}

func (r *restorer) loadInFlight(record state.Record) error {
	if record.Task(r.own.Tasks, r.own.Hash) != r.own.Index {
		return nil
	}
	t, err := decodeInFlight(record.Value, r.component)
	if errors.Is(err, errUnreadStream) {
		return r.unclaimed(r.run, "tuples in flight on a stream that has changed")
	} else if err == nil {
		r.inFlight = append(r.inFlight, t)
	}
	return err
}

func commit(committer topology.Committer, transaction topology.Value) error {
	if transaction.Kind() != topology.KindNull {
		if err := committer.Commit(transaction); err != nil {
			return fmt.Errorf("in Commit: %w", err)
		}
	}
	return nil
}
