package task

import (
	"context"
	"fmt"
	"slices"

	"github.com/gale/gale/internal/checkpoint"
	"github.com/gale/gale/internal/flow"
	"github.com/gale/gale/internal/state"
	"github.com/gale/gale/internal/value"
	"github.com/gale/gale/internal/valuewire"
	"github.com/gale/gale/topology"
)

// barriers is a bolt instance's part in checkpoints.
//
// What a sender has sent after its barrier is held back until the barriers of
// all others have come. Credits bound that, and then stop just that sender.
type barriers struct {
	*bolt
	life      context.Context
	instance  any
	committer topology.Committer

	senders int
	// received counts each sender's tuples, to hold against what its barrier says.
	received map[int]int64
	arrived  map[int]bool
	// coming is the checkpoint whose barriers are arriving, and passed the last that was sent on.
	coming, passed int64
	// uncommitted says that checkpoint passed is not known to be complete. transaction is the bolt's in it.
	uncommitted bool
	transaction topology.Value
}

func newBarriers(life context.Context, b *bolt, instance any) (*barriers, error) {
	r := &barriers{bolt: b, life: life, instance: instance, received: map[int]int64{}, arrived: map[int]bool{}}
	r.committer, _ = instance.(topology.Committer)
	for _, source := range b.component.Sources {
		r.senders += source.Count()
	}
	parts := b.run.PartsOf(b.component.ID)
	b.unfinished = len(parts) == 0 || slices.ContainsFunc(parts, func(p checkpoint.Part) bool { return !p.Ended })
	for _, part := range parts {
		if err := r.restore(part); err != nil {
			return nil, err
		}
	}
	if r.committer != nil {
		if err := r.committer.Abort(b.run.Base.ID, b.run.ID); err != nil {
			return nil, fmt.Errorf("in Abort: %w", err)
		}
	}
	if err := b.awaitGo(life); err != nil {
		return nil, err
	}
	return r, r.begin(b.run.ID + 1)
}

// restore takes this task's share of what one task has saved.
func (r *barriers) restore(part checkpoint.Part) error {
	own := r.newPart()
	if part.Tasks == own.Tasks && part.Hash == own.Hash && part.Index != own.Index {
		return nil
	}
	if len(part.Positions) > 0 {
		return r.unclaimed("a spout's positions")
	}
	r.store.Times[state.Event] = max(r.store.Times[state.Event], part.Watermark)
	for _, chunk := range part.Chunks {
		if err := r.load(chunk, own); err != nil {
			return err
		}
	}
	if part.Transaction == nil || part.Index%own.Tasks != own.Index {
		return nil
	}
	if r.committer == nil {
		return r.unclaimed("a transaction")
	}
	v, err := valuewire.Decode(part.Transaction)
	if err != nil {
		return err
	}
	return r.commit(topology.Value(v))
}

func (r *barriers) load(chunk checkpoint.Chunk, own checkpoint.Part) error {
	if !r.store.Has(chunk.Table) {
		return r.unclaimed(fmt.Sprintf("the state %q", chunk.Table))
	}
	if err := context.Cause(r.life); err != nil {
		return err
	}
	records, err := r.run.BaseLog.ReadChunk(r.life, r.run.Base.ID, chunk)
	if err != nil {
		return err
	}
	return r.store.Load(chunk.Table, records, own.Index, own.Tasks, own.Hash)
}

func (r *barriers) begin(id int64) error {
	if r.committer != nil {
		if err := r.committer.Begin(id); err != nil {
			return fmt.Errorf("in Begin: %w", err)
		}
	}
	return nil
}

func (r *barriers) commit(transaction topology.Value) error {
	if transaction.Kind() != topology.KindNull {
		if err := r.committer.Commit(transaction); err != nil {
			return fmt.Errorf("in Commit: %w", err)
		}
	}
	return nil
}

// holds reports whether a batch lies behind a barrier that has not passed.
func (r *barriers) holds(b *flow.Batch) bool { return len(r.arrived) > 0 && r.arrived[b.From] }

// count follows each batch.
func (r *barriers) count(b *flow.Batch) error {
	if r.received[b.From] += int64(b.Len()); b.Mark.Kind != flow.Barrier {
		return nil
	}
	if got := r.received[b.From]; got != b.Mark.Count {
		return fmt.Errorf("task %d has sent %d tuples, but %d have arrived", b.From, b.Mark.Count, got)
	}
	r.arrived[b.From], r.coming = true, b.Mark.Arg
	return nil
}

// attend commits what is complete, and lets a barrier pass if it may.
func (r *barriers) attend() error {
	if r.senders == 0 {
		r.coming = r.run.Barrier()
	}
	// A barrier implies that the checkpoint before it is complete.
	if r.uncommitted && (r.coming > r.passed || r.run.Complete() >= r.passed) {
		if err := r.commit(r.transaction); err != nil {
			return err
		}
		r.uncommitted = false
		r.run.Committed(r.passed)
	}
	if r.coming == r.passed || len(r.arrived) < r.senders {
		return nil
	}
	ended := r.ends.all(false)
	if ended {
		if err := r.finish(r.instance); err != nil {
			return err
		}
	} else if r.ledger.Keeps(r.bell) {
		if err := r.flushIfNeeded(r.instance); err != nil {
			return err
		}
	}
	if r.ledger.Keeps(r.bell) {
		return nil
	}
	return r.pass(ended)
}

func (r *barriers) pass(ended bool) (err error) {
	id, part := r.coming, r.newPart()
	// A run's first barrier comes before any end of stream, so ended would forget an earlier run's flush.
	part.Ended, part.Watermark = !r.unfinished, r.store.Times[state.Event]
	r.shared.Exclusively(func() {
		if ended {
			r.markEnd(r.shared.Await())
		}
		r.out.Mark(flow.Mark{Kind: flow.Barrier, Arg: id})
	})
	if r.committer != nil {
		if r.transaction, err = r.committer.Prepare(); err != nil {
			return fmt.Errorf("in Prepare: %w", err)
		}
		if r.transaction.Kind() != topology.KindNull {
			part.Transaction = valuewire.Append(nil, value.Value(r.transaction))
		}
		if err := checkInline("a transaction", len(part.Transaction)); err != nil {
			return err
		}
	}
	r.save(id, part)
	r.passed, r.uncommitted = id, true
	clear(r.arrived)
	r.backlog, r.next, r.held = append(r.held, r.backlog[r.next:]...), 0, nil
	return r.begin(id + 1)
}

// save writes the keyed state while the task runs on.
func (r *barriers) save(id int64, part checkpoint.Part) {
	write, run, crash := r.store.Snapshot(), r.run, r.crash
	sink := func(table string, records []byte, keys int) error {
		if err := context.Cause(r.life); err != nil {
			return err
		}
		chunk, err := run.Log.WriteChunk(r.life, id, r.id, len(part.Chunks), table, records, keys)
		part.Chunks = append(part.Chunks, chunk)
		return err
	}
	r.saving.Go(func() {
		if err := guard(func() error { return write(sink) }); err != nil {
			crash(fmt.Errorf("cannot save checkpoint %d: %w", id, err))
		} else {
			run.Saved(id, part)
		}
	})
}
