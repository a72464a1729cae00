package task

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/gale/gale/internal/engine/checkpoint"
	"github.com/gale/gale/internal/engine/flow"
	"github.com/gale/gale/internal/engine/state"
	"github.com/gale/gale/internal/engine/taskinfo"
	"github.com/gale/gale/internal/engine/value"
	"github.com/gale/gale/internal/engine/valuewire"
	"github.com/gale/gale/topology"
)

// ackPatience is how long a barrier waits for the ack of a kept tuple that has just got a child.
// A checkpoint between the two would make that child again after a restore.
const ackPatience = 100 * time.Millisecond

// barriers is a bolt instance's part in checkpoints.
//
// What a sender has sent after its barrier is held back until the barriers of all others have come.
// Credits bound that, and then stop just that sender. A barrier comes round a cycle only after it has
// passed here, so the tuples that arrive on that edge meanwhile are saved as in flight.
//
// In an exactly-once topology a barrier also waits until the bolt keeps no tuple. In any other, a
// join may keep one for a partner that is behind the barrier. So kept tuples are saved as in flight too.
type barriers struct {
	*bolt
	life      context.Context
	instance  any
	committer topology.Committer

	// senders counts the tasks whose barriers are waited for, and feedback those that close a cycle.
	senders, feedback int
	// received counts each sender's tuples, to hold against what its barrier says.
	received map[int]int64
	arrived  map[int]bool
	// aligned counts those of senders that have arrived, and alignedAt is when the bolt was drained after the last.
	aligned   int
	alignedAt int64
	alarm     alarm
	// coming is the checkpoint whose barriers are arriving, and passed the last that was sent on.
	coming, passed int64
	// uncommitted says that checkpoint passed is not known to be complete. transaction is the bolt's in it.
	uncommitted bool
	transaction topology.Value

	// inFlight gathers the tuples of checkpoint passed, until each sender in a cycle has returned its barrier.
	inFlight []flow.InFlightTuple
	returned map[int]bool
	gathered chan []flow.InFlightTuple
}

func newBarriers(life context.Context, b *bolt, instance any) (*barriers, error) {
	r := &barriers{bolt: b, life: life, instance: instance, received: map[int]int64{}, arrived: map[int]bool{}}
	r.committer, _ = instance.(topology.Committer)
	for _, source := range b.component.Sources {
		r.senders += source.Count()
	}
	for _, source := range b.component.Feedback {
		r.feedback += source.Count()
	}
	return r, r.begin(b.run.ID + 1)
}

func (r *barriers) begin(id int64) error {
	if r.committer != nil {
		if err := r.committer.Begin(id); err != nil {
			return fmt.Errorf("in Begin: %w", err)
		}
	}
	return nil
}

// holds reports whether a batch lies behind a barrier that has not passed.
func (r *barriers) holds(b *flow.Batch) bool { return len(r.arrived) > 0 && r.arrived[b.From] }

// count follows each batch.
func (r *barriers) count(b *flow.Batch) error {
	returning := r.gathered != nil && r.component.IsFeedback(b.From) && !r.returned[b.From]
	if returning {
		r.inFlight = r.env.Net.Graph.AppendTuples(r.inFlight, b)
	}
	r.received[b.From] += int64(b.Len())
	if b.Control.Kind != flow.Barrier {
		return nil
	}
	if got := r.received[b.From]; got != b.Control.Count {
		return fmt.Errorf("task %d has sent %d tuples, but %d have arrived", b.From, b.Control.Count, got)
	}
	if returning {
		r.returned[b.From] = true
		r.endGathering()
		return nil
	}
	r.arrived[b.From], r.coming = true, b.Control.Arg
	if !r.component.IsFeedback(b.From) {
		r.aligned++
	}
	return nil
}

func (r *barriers) endGathering() {
	if len(r.returned) == r.feedback {
		r.gathered <- r.inFlight
		r.gathered, r.inFlight = nil, nil
		r.letters.saved(r.passed)
	}
}

// attend commits what is complete, and lets a barrier pass if it may.
func (r *barriers) attend() error {
	if r.senders == 0 {
		r.coming = r.run.Barrier()
	}
	// A barrier implies that the checkpoint before it is complete.
	if r.uncommitted && (r.coming > r.passed || r.run.Complete() >= r.passed) {
		if err := commit(r.committer, r.transaction); err != nil {
			return err
		}
		r.letters.commit()
		r.uncommitted = false
		r.run.Committed(r.passed)
	}
	// A cycle's tuples still come, and a checkpoint must not cut one of their batches.
	if r.coming == r.passed || r.aligned < r.senders || r.loaded {
		return nil
	}
	if ready, err := r.drain(); !ready || err != nil {
		return err
	}
	return r.pass()
}

// drain gets out of the bolt what should come before the barrier, and reports whether that may pass.
func (r *barriers) drain() (ready bool, err error) {
	exactlyOnce, first := r.failures.exactlyOnce, r.alignedAt == 0
	if first {
		r.alignedAt = flow.Now()
	}
	pipelined, isPipelined := r.instance.(taskinfo.Pipelined)
	switch keeps := r.ledger.WatchPending(r.bell); {
	case r.inputEnded():
		err = r.finish(r.instance)
	// After a final checkpoint the instance ends, and its own fields with it.
	case exactlyOnce && keeps, !exactlyOnce && r.run.Final():
		err = r.flushIfNeeded(r.instance)
	case isPipelined && keeps && first:
		pipelined.Drain()
	}
	if err != nil || !r.failures.beforeBarrier(r.coming) {
		return false, err
	}
	if exactlyOnce {
		return !r.ledger.WatchPending(r.bell), nil
	}
	if wait := ackPatience - time.Duration(flow.Now()-r.alignedAt); wait > 0 && r.ledger.WatchPending(r.bell) && r.ledger.AnchoredSinceBarrier() {
		r.alarm.set(min(wait, ackPatience/20), r.bell)
		return false, nil
	}
	return true, nil
}

func (r *barriers) pass() (err error) {
	id, part := r.coming, r.newPart()
	// A run's first barrier comes before any end of stream, so the senders' ends would forget an earlier run's flush.
	part.Ended, part.Watermark = !r.unfinished, r.store.Times[state.EventTime]
	if r.env.Net.Graph.FeedsAssigner(r.component) {
		part.Unprocessed = r.failures.queue.earliest().Checkpoint
	}
	if r.clocks.assigner != nil {
		r.clocks.assigner.noteBarrier(id)
	}
	r.lastBarrier.Store(id)
	var writeLetters func(state.ChunkWriter) error
	r.out.Flush()
	r.shared.Exclusively(func() {
		if r.inputEnded() && !r.unfinished && !r.ledger.WatchPending(r.bell) {
			r.markEnd(flow.EndOfStream, r.shared.WatchEmits())
		}
		var verdicts []flow.BatchEntry
		r.inFlight, verdicts = r.ledger.Checkpoint(r.failures.custodyOf, r.holdsSpoutsTime())
		r.links.SendAcks(verdicts)
		writeLetters = r.letters.prepare()
		r.out.Broadcast(flow.ControlEvent{Kind: flow.Barrier, Arg: id})
	})
	part.Transaction, err = r.prepare()
	if err != nil {
		return err
	}
	gathered, writeState := make(chan []flow.InFlightTuple, 1), r.store.Snapshot()
	r.save(r.life, r.run, id, part, func(part *checkpoint.TaskSnapshot, sink state.ChunkWriter) error {
		if err := errors.Join(writeState(sink), writeLetters(sink)); err != nil {
			return err
		}
		select {
		case inFlight := <-gathered:
			part.Ended = part.Ended && len(inFlight) == 0
			return r.writeInFlight(inFlight, sink)
		case <-r.life.Done():
			return r.life.Err()
		}
	})
	r.passed, r.uncommitted, r.gathered, r.returned = id, true, gathered, map[int]bool{}
	for sender := range r.arrived {
		if r.component.IsFeedback(sender) {
			r.returned[sender] = true
		}
	}
	r.endGathering()
	clear(r.arrived)
	r.aligned, r.alignedAt = 0, 0
	r.backlog, r.next, r.held = append(r.held, r.backlog[r.next:]...), 0, nil
	return r.begin(id + 1)
}

// holdsSpoutsTime reports whether the spouts' watermarks should wait for the tuples that the bolt keeps, in case
// they fail later. They must not if the bolt may be keeping them until event time has moved on.
func (r *barriers) holdsSpoutsTime() bool {
	traits := r.failures.traits
	behindState := func(c *flow.Component) bool { return isBehindState(c, traits) }
	feedsState := slices.ContainsFunc(r.env.Net.Graph.Components, func(c *flow.Component) bool {
		return slices.Contains(traits.Stateful, c.ID) && slices.Contains(c.Upstream(), r.component)
	})
	return feedsState && !r.store.HasTimers(state.EventTime) && !r.store.WatermarkRead && !slices.ContainsFunc(r.component.Sources, behindState)
}

// prepare returns the encoded transaction, if there is one.
func (r *barriers) prepare() (encoded []byte, err error) {
	if r.committer == nil {
		return nil, nil
	}
	r.transaction, err = r.committer.Prepare()
	if err != nil {
		return nil, fmt.Errorf("in Prepare: %w", err)
	}
	if r.transaction.Kind() != topology.KindNull {
		encoded = valuewire.Append(nil, value.Value(r.transaction))
	}
	return encoded, checkInline("a transaction", len(encoded))
}
