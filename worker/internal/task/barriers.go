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

// Aligned barriers
//
// A checkpoint must cut all streams consistently: a task's snapshot has the effect of every tuple that was sent
// before the barrier, and of none that was sent after it. Package checkpointing describes the protocol as a whole.
// This is a bolt's part in it, and all of it runs on the task's goroutine.
//
// Invariants:
//
//  1. Batches from one task to another keep their order, and a barrier has its place among them.
//  2. Nothing that a sender has sent after its barrier is executed before the bolt has passed that barrier on.
//  3. One checkpoint is under way at a time, so the next barrier proves that the last checkpoint is complete.
//  4. A barrier tells how many tuples its sender has sent in this attempt. If another number has arrived, the task
//     fails the attempt, so no checkpoint has a gap or a repeat.
//
// Steps:
//
//  1. When a sender's barrier has arrived (observe), its later batches go to bolt.heldBatches (blocks). They keep
//     their credit, so the held data is bounded, and only that sender is paused.
//  2. When the barriers of all senders have arrived, drain finishes what belongs before them. Under exactly once, a
//     bolt that keeps tuples is flushed, and the barrier waits until it keeps none. Under at least once the barrier
//     cannot wait for that, since a join may keep a tuple for a partner that is behind the barrier. There the kept
//     tuples are saved as in flight, or left to their spouts (failureHandler.checkpointActionFor).
//  3. passBarrier broadcasts the barrier, while the AsyncCollector is locked so that no other goroutine emits or acks
//     in between. It then prepares the transaction and takes a snapshot of the state, which another goroutine writes
//     out. The held batches return to the head of the backlog, and the next transaction begins.
//  4. When the checkpoint is complete, advance commits the transaction and the dead letters.
//
// A cycle needs an exception. A barrier comes round it only after it has passed here, so waiting for the senders that
// close the cycle would deadlock. The tuples that arrive from them between step 3 and their barrier are executed as
// usual, and are also saved as in flight. The snapshot is complete when all their barriers have returned.
//
// The simpler designs fail. A snapshot at the first barrier would miss tuples of the other senders that no spout
// replays. A snapshot at the last barrier, with nothing held back, would have tuples that the spouts do replay, and
// count them twice. Pausing the whole topology for each checkpoint would be correct, but costs a full drain each
// time.

// maxAckWait is how long a barrier waits for the ack of a kept tuple to which an emit has just been anchored. A
// checkpoint between that emit and the ack would repeat the emit after a restore.
const maxAckWait = 100 * time.Millisecond

// barrierAligner is a bolt instance's part in checkpoints.
type barrierAligner struct {
	*bolt
	instanceCtx context.Context
	instance    any
	committer   topology.Committer

	// senders counts the tasks whose barriers are waited for, and feedback the tasks that close a cycle.
	senders, feedback int
	// received counts each sender's tuples, to compare with the count in its barrier.
	received map[int]int64
	// arrived has the senders whose barrier has arrived and has not been passed on.
	arrived map[int]bool
	// aligned counts those of them that close no cycle. alignedAt is when drain was first called after the last one.
	aligned   int
	alignedAt int64
	alarm     alarm
	// arriving is the checkpoint whose barriers are arriving, and passed the last one whose barrier was sent on.
	arriving, passed int64
	// uncommitted says that checkpoint passed is not known to be complete. transaction is the bolt's transaction in
	// it.
	uncommitted bool
	transaction topology.Value

	// inFlight collects the in-flight tuples of checkpoint passed, until every sender in a cycle has returned its
	// barrier. They then go through inFlightDone to the goroutine that writes the snapshot.
	inFlight     []flow.InFlightTuple
	returned     map[int]bool
	inFlightDone chan []flow.InFlightTuple
}

func newBarrierAligner(instanceCtx context.Context, b *bolt, instance any) (*barrierAligner, error) {
	a := &barrierAligner{
		bolt:        b,
		instanceCtx: instanceCtx,
		instance:    instance,
		received:    map[int]int64{},
		arrived:     map[int]bool{},
	}
	a.committer, _ = instance.(topology.Committer)
	for _, source := range b.component.Sources {
		a.senders += source.Count()
	}
	for _, source := range b.component.Feedback {
		a.feedback += source.Count()
	}
	return a, a.beginTransaction(b.attempt.ID + 1)
}

func (a *barrierAligner) beginTransaction(id int64) error {
	if a.committer != nil {
		if err := a.committer.Begin(id); err != nil {
			return fmt.Errorf("in Begin: %w", err)
		}
	}
	return nil
}

// blocks reports whether a batch lies behind a barrier that has not been passed on.
func (a *barrierAligner) blocks(b *flow.Batch) bool { return len(a.arrived) > 0 && a.arrived[b.From] }

// observe is called after each batch has been executed.
func (a *barrierAligner) observe(b *flow.Batch) error {
	returning := a.inFlightDone != nil && a.component.IsFeedback(b.From) && !a.returned[b.From]
	if returning {
		a.inFlight = a.env.Net.Graph.AppendTuples(a.inFlight, b)
	}
	a.received[b.From] += int64(b.Len())
	if b.Control.Kind != flow.Barrier {
		return nil
	}
	if got := a.received[b.From]; got != b.Control.Count {
		return fmt.Errorf("task %d has sent %d tuples, but %d have arrived", b.From, b.Control.Count, got)
	}
	if returning {
		a.returned[b.From] = true
		a.completeInFlight()
		return nil
	}
	a.arrived[b.From], a.arriving = true, b.Control.Arg
	if !a.component.IsFeedback(b.From) {
		a.aligned++
	}
	return nil
}

// completeInFlight hands the in-flight tuples to the snapshot's writer, once all barriers have come round the cycles.
func (a *barrierAligner) completeInFlight() {
	if len(a.returned) == a.feedback {
		a.inFlightDone <- a.inFlight
		a.inFlightDone, a.inFlight = nil, nil
		a.deadLetters.markSaved(a.passed)
	}
}

// advance commits the last checkpoint if it is complete, and passes the next barrier on if it is aligned.
func (a *barrierAligner) advance() error {
	if a.senders == 0 {
		a.arriving = a.attempt.Barrier()
	}
	// A barrier implies that the checkpoint before it is complete.
	if a.uncommitted && (a.arriving > a.passed || a.attempt.Complete() >= a.passed) {
		if err := commit(a.committer, a.transaction); err != nil {
			return err
		}
		a.deadLetters.commit()
		a.uncommitted = false
		a.attempt.ReportCommitted(a.passed)
	}
	// Tuples still come round a cycle, and a checkpoint must not cut one of their batches.
	if a.arriving == a.passed || a.aligned < a.senders || a.loaded {
		return nil
	}
	if ready, err := a.drain(); !ready || err != nil {
		return err
	}
	return a.passBarrier()
}

// drain makes the bolt emit what belongs before the barrier, and reports whether the barrier may pass.
func (a *barrierAligner) drain() (ready bool, err error) {
	exactlyOnce, first := a.failures.exactlyOnce, a.alignedAt == 0
	if first {
		a.alignedAt = flow.Now()
	}
	pipelined, isPipelined := a.instance.(taskinfo.Pipelined)
	switch keeps := a.pendingInputs.WatchPending(a.notifier); {
	case a.inputEnded():
		err = a.flushAtEnd(a.instance)
	// After a final checkpoint the instance ends, and what it holds in its own fields would be lost.
	case exactlyOnce && keeps, !exactlyOnce && a.attempt.Final():
		err = a.flushIfNeeded(a.instance)
	case isPipelined && keeps && first:
		pipelined.Drain()
	}
	if err != nil || !a.failures.beforeBarrier(a.arriving) {
		return false, err
	}
	if exactlyOnce {
		return !a.pendingInputs.WatchPending(a.notifier), nil
	}
	if wait := maxAckWait - time.Duration(flow.Now()-a.alignedAt); wait > 0 && a.pendingInputs.WatchPending(a.notifier) && a.pendingInputs.AnchoredSinceBarrier() {
		a.alarm.set(min(wait, maxAckWait/20), a.notifier)
		return false, nil
	}
	return true, nil
}

func (a *barrierAligner) passBarrier() (err error) {
	if external, ok := a.instance.(taskinfo.ExternalState); ok {
		if err := external.SaveState(); err != nil {
			return err
		}
	}
	id, snapshot := a.arriving, a.newSnapshot()
	// The snapshot records whether the bolt has had its final flush, so that a restore does not repeat it. The ends of
	// the senders cannot tell, since they arrive anew in each attempt, after its first barrier.
	snapshot.Ended = !a.needsFinalFlush
	snapshot.Watermark = a.store.Times[state.EventTime]
	if a.env.Net.Graph.FeedsAssigner(a.component) {
		snapshot.Unprocessed = a.failures.queue.earliest().Checkpoint
	}
	if a.timers.assigner != nil {
		a.timers.assigner.recordBarrier(id)
	}
	a.lastBarrier.Store(id)
	var writeLetters func(state.ChunkWriter) error
	a.out.Flush()
	a.async.Exclusively(func() {
		if a.inputEnded() && !a.needsFinalFlush && !a.pendingInputs.WatchPending(a.notifier) {
			a.passEnd(flow.EndOfStream)
		}
		var acks []flow.BatchEntry
		a.inFlight, acks = a.pendingInputs.Checkpoint(a.failures.checkpointActionFor, a.holdsSpoutWatermarks())
		a.gate.SendAcks(acks)
		writeLetters = a.deadLetters.prepare()
		a.out.Broadcast(flow.ControlEvent{Kind: flow.Barrier, Arg: id})
	})
	snapshot.Transaction, err = a.prepareTransaction()
	if err != nil {
		return err
	}
	inFlightDone, flushState := make(chan []flow.InFlightTuple, 1), a.store.Snapshot()
	a.saveSnapshot(a.instanceCtx, a.attempt, id, snapshot, func(snapshot *checkpoint.TaskSnapshot, writeChunk state.ChunkWriter) error {
		tables, err := flushState()
		if err == nil {
			err = a.uploader.upload(a.instanceCtx, id, tables, snapshot)
		}
		if err := errors.Join(err, writeLetters(writeChunk)); err != nil {
			return err
		}
		select {
		case inFlight := <-inFlightDone:
			snapshot.Ended = snapshot.Ended && len(inFlight) == 0
			return a.writeInFlight(inFlight, writeChunk)
		case <-a.instanceCtx.Done():
			return a.instanceCtx.Err()
		}
	})
	a.passed = id
	a.uncommitted = true
	a.inFlightDone = inFlightDone
	a.returned = map[int]bool{}
	for sender := range a.arrived {
		if a.component.IsFeedback(sender) {
			a.returned[sender] = true
		}
	}
	a.completeInFlight()
	clear(a.arrived)
	a.aligned, a.alignedAt = 0, 0
	a.backlog = append(a.heldBatches, a.backlog[a.next:]...)
	a.next = 0
	a.heldBatches = nil
	return a.beginTransaction(id + 1)
}

// holdsSpoutWatermarks reports whether the spouts' watermarks should wait for the tuples that the bolt keeps, in case
// those fail later. They must not wait if the bolt may be keeping the tuples until event time has moved on.
func (a *barrierAligner) holdsSpoutWatermarks() bool {
	traits := a.failures.traits
	behindState := func(c *flow.Component) bool { return isBehindState(c, traits) }
	feedsState := slices.ContainsFunc(a.env.Net.Graph.Components, func(c *flow.Component) bool {
		return slices.Contains(traits.Stateful, c.ID) && slices.Contains(c.Upstream(), a.component)
	})
	return feedsState && !a.store.HasTimers(state.EventTime) && !a.store.WatermarkRead && !slices.ContainsFunc(a.component.Sources, behindState)
}

// prepareTransaction returns the encoded transaction, if there is one.
func (a *barrierAligner) prepareTransaction() (encoded []byte, err error) {
	if a.committer == nil {
		return nil, nil
	}
	a.transaction, err = a.committer.Prepare()
	if err != nil {
		return nil, fmt.Errorf("in Prepare: %w", err)
	}
	if a.transaction.Kind() != topology.KindNull {
		encoded = valuewire.Append(nil, value.Value(a.transaction))
	}
	return encoded, checkInline("a transaction", len(encoded))
}
