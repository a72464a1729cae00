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

// settler applies a spout task's acks, and tells one instance of the outcomes.
// Each happens between the instance's other calls, or on a goroutine of its own.
type settler struct {
	spout      *spout
	acker      topology.Acker
	failer     topology.Failer
	concurrent topology.ConcurrentSettler

	batches   []*flow.Batch
	next      int // in batches
	results   []flow.Result
	notices   []flow.Notice
	expiredAt uint32
	failure   atomic.Bool

	// bell is nil unless the settler has its own goroutine.
	bell *flow.Notifier
	// tellsApart says that this goroutine also tells the instance. follower is set if it attends to checkpoints.
	tellsApart bool
	follower   *runFollower
	busy       atomic.Bool
	stopping   atomic.Bool
	done       chan struct{}
}

func newSettler(s *spout, instance any, follower *runFollower) *settler {
	t := &settler{spout: s, follower: follower}
	t.acker, _ = instance.(topology.Acker)
	t.failer, _ = instance.(topology.Failer)
	t.concurrent, _ = instance.(topology.ConcurrentSettler)
	t.tellsApart = t.concurrent != nil && !conf.SpoutSingleThread.Get(s.conf)
	return t
}

func (t *settler) start() {
	apart := t.tellsApart || t.follower != nil
	t.spout.trees.SetConcurrent(apart)
	if apart {
		t.bell, t.done = flow.NewNotifier(), make(chan struct{})
		t.spout.inbox.SetNotifier(t.bell)
		go t.run(t.spout.crash)
	}
}

func (t *settler) run(crash func(error)) {
	defer close(t.done)
	for !t.stopping.Load() {
		t.busy.Store(true)
		if err := guard(t.settle); err != nil {
			crash(err)
			return
		}
		t.busy.Store(false)
		// This frees an emitter that is parked, and leaves Next alone.
		t.spout.bell.Wake()
		t.bell.Wait()
		t.bell.ClearInterrupt()
	}
}

func (t *settler) stop() {
	if t.bell != nil {
		t.stopping.Store(true)
		t.bell.Interrupt()
		<-t.done
		t.spout.inbox.SetNotifier(t.spout.bell)
	}
	for _, batch := range t.batches[t.next:] {
		t.spout.inbox.Done(batch)
	}
}

func (t *settler) betweenCalls() error {
	switch {
	case t.tellsApart:
		return nil
	case t.bell != nil:
		return t.tell()
	}
	return t.settle()
}

// unsettled counts the trees of which the instance has yet to hear, or the emitter has yet to see a fail. It also says how many there may be.
func (t *settler) unsettled() (n, limit int) {
	n, limit = t.spout.trees.Outstanding()
	if n == 0 && t.telling() {
		return 1, limit
	}
	return n, limit
}

func (t *settler) telling() bool { return t.tellsApart && t.busy.Load() || t.failure.Load() }

// takeFailure reports whether a tree has failed since the last call.
func (t *settler) takeFailure() bool { return t.failure.Load() && t.failure.Swap(false) }

func (t *settler) settle() error {
	s := t.spout
	t.batches, t.next = s.inbox.Take(t.batches), 0
	// Each batch's outcomes are told while they are in the cache.
	for _, batch := range t.batches {
		s.trees.Apply(batch)
		s.inbox.Done(batch)
		t.next++
		if err := t.passOn(); err != nil {
			return err
		}
		if t.bell == nil {
			s.out.NoteAckWork()
		}
	}
	if now := s.env.Clock.Now(); now != t.expiredAt && s.expires {
		t.expiredAt = now
		s.trees.Expire()
	}
	if err := t.passOn(); err != nil || t.follower == nil {
		return err
	}
	return t.follower.attend()
}

// passOn has the instance told of the trees that have ended, on the goroutine that may do so.
func (t *settler) passOn() error {
	if t.bell == nil || t.tellsApart {
		return t.tell()
	}
	if t.spout.trees.HasUpdates() {
		t.spout.bell.Interrupt()
	}
	return nil
}

func (t *settler) notice(n flow.Notice) {
	s := t.spout
	switch n.Kind {
	case flow.LocateRecord, flow.LocatePoisonRecord:
		position := fmt.Sprintf("message id %.200v", topology.Value(n.ID))
		if s.source != nil {
			position = s.source.Locate(n.ID)
		}
		s.letters.locate(n.Root, position)
		if n.Kind == flow.LocatePoisonRecord {
			s.errors.report(fmt.Errorf("the record at %s keeps failing, and becomes a dead letter", position))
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

// tell passes on the outcomes of the trees that have ended.
func (t *settler) tell() error {
	s := t.spout
	t.notices = s.trees.TakeNotices(t.notices)
	for _, n := range t.notices {
		t.notice(n)
	}
	t.results = s.trees.TakeResults(t.results)
	out := (*topology.SpoutCollector)(s.out)
	for _, result := range t.results {
		id, acked := topology.Value(result.ID), result.Outcome == flow.Acked
		var err error
		switch {
		case t.concurrent != nil:
			err = t.concurrent.Settle(id, acked)
		case acked && t.acker != nil:
			err = t.acker.Ack(id, out)
		case !acked && t.failer != nil:
			err = t.failer.Fail(id, out)
		}
		if err != nil {
			return fmt.Errorf("in the ack or fail of %v: %w", id, err)
		}
		if !acked {
			t.failure.Store(true)
		}
	}
	return nil
}
