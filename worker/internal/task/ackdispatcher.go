package task

import (
	"fmt"
	"sync/atomic"

	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/engine/flow"
	"github.com/gale/gale/internal/engine/instant"
	"github.com/gale/gale/internal/engine/taskinfo"
	"github.com/gale/gale/topology"
)

// ackDispatcher applies the acks in a spout's inbox to its AckTracker, and calls Ack, Fail or Settle of one instance.
//
// Usually the task's goroutine does both, between calls of Next. The dispatcher has a goroutine of its own in two
// cases. For a ConcurrentSettler, that goroutine does both. For a spout that takes part in checkpoints and is no
// Replayer, it applies the acks and sends the barriers, and leaves the calls to the task's goroutine.
type ackDispatcher struct {
	spout      *spout
	acker      topology.Acker
	failer     topology.Failer
	concurrent topology.ConcurrentSettler
	buffer     taskinfo.AckBuffer

	batches   []*flow.Batch
	next      int // in batches
	results   []flow.Result
	notices   []flow.Notice
	expiredAt uint32
	failure   atomic.Bool

	// notifier is nil unless the dispatcher has its own goroutine.
	notifier *flow.Notifier
	// callsConcurrently says that this goroutine also calls the instance. follower is set if it takes part in
	// checkpoints.
	callsConcurrently bool
	follower          *attemptFollower
	busy              atomic.Bool
	stopping          atomic.Bool
	done              chan struct{}
}

func newAckDispatcher(s *spout, instance any, follower *attemptFollower) *ackDispatcher {
	d := &ackDispatcher{spout: s, follower: follower}
	d.acker, _ = instance.(topology.Acker)
	d.failer, _ = instance.(topology.Failer)
	d.concurrent, _ = instance.(topology.ConcurrentSettler)
	d.buffer, _ = instance.(taskinfo.AckBuffer)
	d.callsConcurrently = d.concurrent != nil && !conf.SpoutSingleThread.Get(s.conf)
	return d
}

func (d *ackDispatcher) start() {
	concurrent := d.callsConcurrently || d.follower != nil
	d.spout.tracker.SetConcurrent(concurrent)
	if concurrent {
		d.notifier, d.done = flow.NewNotifier(), make(chan struct{})
		d.spout.inbox.SetNotifier(d.notifier)
		go d.run(d.spout.crash)
	}
}

func (d *ackDispatcher) run(crash func(error)) {
	defer close(d.done)
	for !d.stopping.Load() {
		d.busy.Store(true)
		if err := catchPanic(d.processAcks); err != nil {
			crash(err)
			return
		}
		d.busy.Store(false)
		// This wakes the task's goroutine if it is parked, and does not cancel a call of Next.
		d.spout.notifier.Wake()
		d.notifier.Wait()
		d.notifier.ClearInterrupt()
	}
}

func (d *ackDispatcher) stop() {
	if d.notifier != nil {
		d.stopping.Store(true)
		d.notifier.Interrupt()
		<-d.done
		d.spout.inbox.SetNotifier(d.spout.notifier)
	}
	for _, batch := range d.batches[d.next:] {
		d.spout.inbox.Done(batch)
	}
}

// betweenCalls does the part of the work that belongs to the task's goroutine.
func (d *ackDispatcher) betweenCalls() error {
	switch {
	case d.callsConcurrently:
		return nil
	case d.notifier != nil:
		return d.deliverResults()
	}
	return d.processAcks()
}

// outstanding returns the number of trees whose outcome the instance has yet to get, and the limit of that number. It
// returns at least 1 while a delivery is under way, or the task's goroutine has yet to see a fail.
func (d *ackDispatcher) outstanding() (n, limit int) {
	n, limit = d.spout.tracker.Outstanding()
	if n == 0 && d.isDelivering() {
		return 1, limit
	}
	return n, limit
}

func (d *ackDispatcher) isDelivering() bool {
	return d.callsConcurrently && d.busy.Load() || d.failure.Load()
}

// takeFailure reports whether a tree has failed since the last call.
func (d *ackDispatcher) takeFailure() bool { return d.failure.Load() && d.failure.Swap(false) }

func (d *ackDispatcher) processAcks() error {
	s := d.spout
	d.batches, d.next = s.inbox.Take(d.batches), 0
	// Each batch's outcomes are delivered while they are in the CPU's cache.
	for _, batch := range d.batches {
		s.tracker.Apply(batch)
		s.inbox.Done(batch)
		d.next++
		if err := d.dispatchResults(); err != nil {
			return err
		}
		if d.notifier == nil {
			s.out.NoteAckWork()
		}
	}
	if now := s.env.TimeoutClock.Now(); now != d.expiredAt && s.expires {
		d.expiredAt = now
		s.tracker.Expire()
	}
	if err := d.dispatchResults(); err != nil || d.follower == nil {
		return err
	}
	return d.follower.advance()
}

// dispatchResults delivers the outcomes if this goroutine may call the instance, and otherwise interrupts the one
// that may.
func (d *ackDispatcher) dispatchResults() error {
	if d.notifier == nil || d.callsConcurrently {
		return d.deliverResults()
	}
	if d.spout.tracker.HasUpdates() {
		d.spout.notifier.Interrupt()
	}
	return nil
}

func (d *ackDispatcher) handleNotice(n flow.Notice) {
	s := d.spout
	switch n.Kind {
	case flow.LocateRecord, flow.LocatePoisonRecord:
		position := fmt.Sprintf("message id %.200v", topology.Value(n.ID))
		if s.source != nil {
			position = s.source.Locate(n.ID)
		}
		s.deadLetters.storePosition(n.Root, position)
		if n.Kind == flow.LocatePoisonRecord {
			s.errors.Report(fmt.Errorf("the record at %s keeps failing, and becomes a dead letter", position))
		}
	case flow.FailReason, flow.FailPermanently, flow.TransientFailReason:
		if s.source != nil {
			s.source.Explain(n.ID, taskinfo.Failure{
				Reason: n.Reason, Final: n.Kind == flow.FailPermanently, Transient: n.Kind == flow.TransientFailReason, Task: n.From, Acked: int64(n.Arg),
			})
		}
	case flow.AssignedTime:
		if s.source != nil {
			s.source.AssignTime(n.ID, instant.T(n.Arg))
		}
	default:
	}
}

// deliverResults calls the instance with the outcome of each tree that has ended.
func (d *ackDispatcher) deliverResults() error {
	s := d.spout
	d.notices = s.tracker.TakeNotices(d.notices)
	for _, n := range d.notices {
		d.handleNotice(n)
	}
	d.results = s.tracker.TakeResults(d.results)
	out := (*topology.SpoutCollector)(s.out)
	for _, result := range d.results {
		id, acked := topology.Value(result.ID), result.Outcome == flow.Acked
		var err error
		switch {
		case d.concurrent != nil:
			err = d.concurrent.Settle(id, acked)
		case acked && d.acker != nil:
			err = d.acker.Ack(id, out)
		case !acked && d.failer != nil:
			err = d.failer.Fail(id, out)
		}
		if err != nil {
			return fmt.Errorf("in the ack or fail of %v: %w", id, err)
		}
		if !acked {
			d.failure.Store(true)
		}
	}
	if d.buffer == nil || len(d.results) == 0 {
		return nil
	}
	return d.buffer.FlushAcks(s.out)
}
