package task

import (
	"fmt"
	"sync/atomic"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/internal/flow"
	"github.com/gale/gale/topology"
)

// settler applies a spout task's acks, and tells one instance of the outcomes:
// between its other calls, or on a goroutine of its own.
type settler struct {
	spout      *spout
	acker      topology.Acker
	failer     topology.Failer
	concurrent topology.ConcurrentSettler

	batches   []*flow.Batch
	next      int // in batches
	results   []flow.Result
	expiredAt uint32
	failure   atomic.Bool

	// bell is nil unless the settler has its own goroutine.
	bell     *flow.Bell
	busy     atomic.Bool
	stopping atomic.Bool
	done     chan struct{}
}

func newSettler(s *spout, instance any) *settler {
	t := &settler{spout: s}
	t.acker, _ = instance.(topology.Acker)
	t.failer, _ = instance.(topology.Failer)
	t.concurrent, _ = instance.(topology.ConcurrentSettler)
	apart := t.concurrent != nil && !conf.SpoutSingleThread.Get(s.conf)
	s.trees.SetConcurrent(apart)
	if apart {
		t.bell, t.done = flow.NewBell(), make(chan struct{})
		s.inbox.SetBell(t.bell)
		go t.run(s.crash)
	}
	return t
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
		t.spout.bell.Nudge()
		t.bell.Wait()
		t.bell.Answer()
	}
}

func (t *settler) stop() {
	if t.bell != nil {
		t.stopping.Store(true)
		t.bell.Ring()
		<-t.done
		t.spout.inbox.SetBell(t.spout.bell)
	}
	for _, batch := range t.batches[t.next:] {
		t.spout.inbox.Done(batch)
	}
}

func (t *settler) betweenCalls() error {
	if t.bell != nil {
		return nil
	}
	return t.settle()
}

// unsettled counts the trees of which the instance has yet to hear, or the emitter has yet to see a fail.
func (t *settler) unsettled() int {
	n := t.spout.trees.Unsettled()
	if n == 0 && (t.busy.Load() || t.failure.Load()) {
		return 1
	}
	return n
}

// takeFailure reports whether a tree has failed since the last call.
func (t *settler) takeFailure() bool { return t.failure.Load() && t.failure.Swap(false) }

func (t *settler) settle() error {
	s := t.spout
	t.batches, t.next = s.inbox.Take(t.batches), 0
	// Each batch's outcomes are told while they are in the cache.
	for _, batch := range t.batches {
		s.trees.Apply(batch.Entries)
		s.inbox.Done(batch)
		t.next++
		if err := t.tell(); err != nil {
			return err
		}
		if t.bell == nil {
			s.out.Progress()
		}
	}
	if now := s.env.Clock.Now(); now != t.expiredAt {
		t.expiredAt = now
		s.trees.Expire()
	}
	return t.tell()
}

// tell passes on the outcomes of the trees that have ended.
func (t *settler) tell() error {
	s := t.spout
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
