package task

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/engine/checkpoint"
	"github.com/gale/gale/internal/engine/eventtime"
	"github.com/gale/gale/internal/engine/flow"
	"github.com/gale/gale/internal/engine/lsm"
	"github.com/gale/gale/internal/engine/state"
	"github.com/gale/gale/internal/engine/valuewire"
	"github.com/gale/gale/topology"
	"github.com/gale/gale/worker/internal/checkpointing"
)

// restorer gives a bolt's instance its share of the base checkpoint.
type restorer struct {
	*bolt
	instanceCtx context.Context
	committer   topology.Committer
	own         checkpoint.TaskSnapshot
	inFlight    []flow.InFlightTuple
}

// restore loads the instance's state, commits the checkpoint's transactions again, and aborts later ones. It returns
// the tuples that were in flight.
func (b *bolt) restore(instanceCtx context.Context, instance any) ([]flow.InFlightTuple, error) {
	r := &restorer{bolt: b, instanceCtx: instanceCtx, own: b.newSnapshot()}
	r.committer, _ = instance.(topology.Committer)
	snapshots := b.attempt.SnapshotsOf(b.component.ID)
	b.needsFinalFlush = len(snapshots) == 0 || slices.ContainsFunc(snapshots, func(p checkpoint.TaskSnapshot) bool { return !p.Ended })
	b.uploader = &stateUploader{attempt: b.attempt, dir: b.store.Dir}
	if err := r.adoptFiles(snapshots); err != nil {
		return nil, err
	}
	for _, snapshot := range snapshots {
		if err := r.restoreSnapshot(snapshot); err != nil {
			return nil, err
		}
	}
	if watermark := &b.store.Times[state.EventTime]; eventtime.IsAhead(*watermark, b.maxAhead()) {
		b.errors.Report(fmt.Errorf("checkpoint %d has the watermark %v, which is ahead of the clock and is dropped", b.attempt.Base.ID, watermark.Time()))
		*watermark = 0
	}
	if r.committer != nil {
		if err := r.committer.Abort(b.attempt.Base.ID, b.attempt.ID); err != nil {
			return nil, fmt.Errorf("in Abort: %w", err)
		}
	}
	return r.inFlight, nil
}

// restoreSnapshot takes this task's share of what one task has saved. If the parallelism and the hash are unchanged,
// that is all of its own snapshot and nothing of the others.
func (r *restorer) restoreSnapshot(snapshot checkpoint.TaskSnapshot) error {
	if r.hasSameLayout(snapshot) && snapshot.Index != r.own.Index {
		return nil
	}
	if len(snapshot.Positions) > 0 {
		return r.checkDroppable(r.attempt, "a spout's positions")
	}
	r.store.Times[state.EventTime] = max(r.store.Times[state.EventTime], snapshot.Watermark)
	// Transactions and dead letters have no key, so each snapshot's go to one task.
	inherits := snapshot.Index%r.own.Tasks == r.own.Index
	for _, chunk := range snapshot.Chunks {
		if chunk.Sorted || chunk.Table == checkpoint.DeadLettersTable && !inherits {
			continue
		}
		if err := r.loadPlain(chunk); err != nil {
			return err
		}
	}
	if !r.hasSameLayout(snapshot) {
		if err := r.repartition(snapshot); err != nil {
			return err
		}
	}
	if snapshot.Transaction == nil || !inherits {
		return nil
	}
	if r.committer == nil {
		return r.checkDroppable(r.attempt, "a transaction")
	}
	v, err := valuewire.Decode(snapshot.Transaction)
	if err != nil {
		return err
	}
	return commit(r.committer, topology.Value(v))
}

func (r *restorer) hasSameLayout(snapshot checkpoint.TaskSnapshot) bool {
	return snapshot.Tasks == r.own.Tasks && snapshot.Hash == r.own.Hash
}

func (r *restorer) share() state.Share {
	return state.Share{Index: r.own.Index, Tasks: r.own.Tasks, Scheme: r.own.Hash}
}

func (r *restorer) read(chunk checkpoint.Chunk) ([]byte, error) {
	if err := context.Cause(r.instanceCtx); err != nil {
		return nil, err
	}
	return r.attempt.BaseLog.ReadChunk(r.instanceCtx, r.attempt.Base.ID, chunk)
}

func (r *restorer) loadPlain(chunk checkpoint.Chunk) error {
	if chunk.Table != checkpoint.DeadLettersTable && chunk.Table != checkpoint.InFlightTable && !r.store.HasTable(chunk.Table) {
		return r.checkDroppable(r.attempt, fmt.Sprintf("the state %q", chunk.Table))
	}
	records, err := r.read(chunk)
	switch {
	case err != nil:
		return err
	case chunk.Table == checkpoint.DeadLettersTable:
		return r.deadLetters.restore(records)
	case chunk.Table == checkpoint.InFlightTable:
		return state.EachRecord(records, r.loadInFlight)
	}
	return r.store.Load(chunk.Table, r.share(), func(each func(*lsm.Record) error) error {
		return state.EachRecord(records, func(record state.Record) error {
			return each(&lsm.Record{Key: record.Key, Value: record.Value, Due: record.Due})
		})
	})
}

func (r *restorer) loadInFlight(record state.Record) error {
	if key, err := state.ParseKey(record.Key); err != nil || !r.share().Has(key) {
		return err
	}
	t, err := decodeInFlight(record.Value, r.component)
	if errors.Is(err, errUnreadStream) {
		return r.checkDroppable(r.attempt, "tuples in flight on a stream that has changed")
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

// checkDroppable is for something in the base checkpoint that the component has no use for. It returns an error,
// unless the configuration allows dropping that.
func (t *Task) checkDroppable(attempt *checkpointing.Attempt, what string) error {
	if conf.CheckpointDropUnknown.Get(t.conf) {
		return nil
	}
	return fmt.Errorf("checkpoint %d has %s, for which %q has no use; declare it as before, set %s to drop it, or submit with --fresh to drop all state",
		attempt.Base.ID, what, t.component.ID, conf.CheckpointDropUnknown.Name)
}
