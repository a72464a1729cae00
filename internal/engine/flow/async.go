package flow

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/gale/gale/internal/engine/value"
)

// AsyncCollector lets other goroutines emit and ack for a bolt task. Unless it gathers, it holds
// nothing back, and acks have an outbox of their own, so that they never wait behind an
// emit that waits for credit.
type AsyncCollector struct {
	own *Outbox

	emitMu, ackMu sync.Mutex
	once          sync.Once
	ready         Counter
	emits, acks   *Outbox

	emitted atomic.Int64
	awaited atomic.Bool
}

// NewAsyncCollector returns the companion of a bolt's outbox. It costs little until it is used.
func NewAsyncCollector(own *Outbox) *AsyncCollector { return &AsyncCollector{own: own} }

func (s *AsyncCollector) prepare() {
	s.once.Do(func() {
		links := s.own.links
		s.emits = newOutbox(links, links.sharedBell)
		s.acks = &Outbox{links: links, ackLanes: map[int]*lane{}, ackLane: &lane{}}
		s.emits.eager, s.acks.eager, s.emits.run, s.acks.run = true, true, s.own.run, s.own.run
		s.ready.Add(1)
	})
}

// Exclusively calls f on the task's goroutine while no other goroutine is within an emit or an ack.
func (s *AsyncCollector) Exclusively(f func()) {
	s.emitMu.Lock()
	defer s.emitMu.Unlock()
	s.ackMu.Lock()
	defer s.ackMu.Unlock()
	f()
}

// SetAttempt is Outbox.SetRun for all of a bolt's outboxes.
func (s *AsyncCollector) SetAttempt(run int64) {
	s.Exclusively(func() {
		if s.ready.Load() > 0 {
			s.emits.SetAttempt(run)
			s.acks.SetAttempt(run)
		}
		s.own.SetAttempt(run)
	})
}

// WatchEmits returns the number of emits so far. The next one nudges the task's bell.
func (s *AsyncCollector) WatchEmits() int64 {
	s.awaited.Store(true)
	return s.emitted.Load()
}

// AsyncHandle is one bolt instance's use of Shared. It does nothing once that instance has ended.
type AsyncHandle struct {
	shared *AsyncCollector
	life   context.Context
	crash  func(recovered any)
}

// Attach makes the outbox hand out a handle for a new instance of the bolt.
// A misuse on another goroutine must not end the worker, so it goes to crash.
func (s *AsyncCollector) Attach(life context.Context, crash func(recovered any)) {
	s.own.async = &AsyncHandle{shared: s, life: life, crash: crash}
}

// Async returns the handle for the bolt's other goroutines.
func (o *Outbox) Async() *AsyncHandle {
	o.async.shared.prepare()
	return o.async
}

func (a *AsyncHandle) catch() {
	if recovered := recover(); recovered != nil {
		a.crash(recovered)
	}
}

// Backpressured reports whether an emit waits for credit.
func (a *AsyncHandle) Backpressured() bool { return a.shared.own.links.Backpressured() }

// Route is Outbox.Route.
func (a *AsyncHandle) Route(name string) *Route { return a.shared.emits.Route(name) }

// EmitAnchored is Outbox.EmitAnchored, but its result stays valid.
func (a *AsyncHandle) EmitAnchored(r *Route, direct int, anchors []Tuple, values []value.Value) []int {
	defer a.catch()
	s := a.shared
	s.emitMu.Lock()
	defer s.emitMu.Unlock()
	if a.life.Err() != nil {
		return nil
	}
	// What the task's own goroutine emitted before must stay ahead.
	s.own.mu.Lock()
	s.own.rescue()
	s.own.mu.Unlock()
	tasks := s.emits.EmitAnchored(r, direct, anchors, values)
	s.emitted.Add(1)
	if s.awaited.Load() && s.awaited.Swap(false) {
		s.own.bell.Wake()
	}
	if len(tasks) == 1 {
		return s.emits.lanes[tasks[0]].to[:]
	}
	return slices.Clone(tasks)
}

// SendAck is Outbox.Settle.
func (a *AsyncHandle) SendAck(v AckKind, t Tuple) { a.settle(v, t, errFailed) }

// Fail fails a kept tuple for a reason.
func (a *AsyncHandle) Fail(t Tuple, why error) { a.settle(Fail, t, why) }

func (a *AsyncHandle) settle(v AckKind, t Tuple, why error) {
	defer a.catch()
	s := a.shared
	s.ackMu.Lock()
	defer s.ackMu.Unlock()
	if a.life.Err() == nil {
		s.acks.settle(v, t, why)
	}
}

// Reject is Outbox.Reject.
func (a *AsyncHandle) Reject(t Tuple, kind DeadLetterKind, why error) {
	defer a.catch()
	s := a.shared
	s.emitMu.Lock()
	defer s.emitMu.Unlock()
	if a.life.Err() == nil {
		s.emits.Reject(t, kind, why)
	}
}
