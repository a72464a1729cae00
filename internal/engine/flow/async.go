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
	taskOutbox *Outbox

	emitMu, ackMu sync.Mutex
	once          sync.Once
	ready         Counter
	emits, acks   *Outbox

	emitted atomic.Int64
	awaited atomic.Bool
}

// NewAsyncCollector returns the companion of a bolt's outbox. It costs little until it is used.
func NewAsyncCollector(taskOutbox *Outbox) *AsyncCollector {
	return &AsyncCollector{taskOutbox: taskOutbox}
}

func (c *AsyncCollector) ensureOutboxes() {
	c.once.Do(func() {
		gate := c.taskOutbox.gate
		c.emits = newOutbox(gate, gate.asyncNotifier)
		c.acks = &Outbox{gate: gate, ackBuffers: map[int]*outputBuffer{}, ackBuffer: &outputBuffer{}}
		c.emits.eager, c.acks.eager = true, true
		c.emits.attempt, c.acks.attempt = c.taskOutbox.attempt, c.taskOutbox.attempt
		c.ready.Add(1)
	})
}

// Exclusively calls f on the task'c goroutine while no other goroutine is within an emit or an ack.
func (c *AsyncCollector) Exclusively(f func()) {
	c.emitMu.Lock()
	defer c.emitMu.Unlock()
	c.ackMu.Lock()
	defer c.ackMu.Unlock()
	f()
}

// SetAttempt is Outbox.SetRun for all of a bolt'c outboxes.
func (c *AsyncCollector) SetAttempt(attempt int64) {
	c.Exclusively(func() {
		if c.ready.Load() > 0 {
			c.emits.SetAttempt(attempt)
			c.acks.SetAttempt(attempt)
		}
		c.taskOutbox.SetAttempt(attempt)
	})
}

// WatchEmits returns the number of emits so far. The next one nudges the task'c bell.
func (c *AsyncCollector) WatchEmits() int64 {
	c.awaited.Store(true)
	return c.emitted.Load()
}

// AsyncHandle is one bolt instance'c use of Shared. It does nothing once that instance has ended.
type AsyncHandle struct {
	collector *AsyncCollector
	instance  context.Context
	crash     func(recovered any)
}

// Attach makes the outbox hand out a handle for a new instance of the bolt.
// A misuse on another goroutine must not end the worker, so it goes to crash.
func (c *AsyncCollector) Attach(instance context.Context, crash func(recovered any)) {
	c.taskOutbox.async = &AsyncHandle{collector: c, instance: instance, crash: crash}
}

// Async returns the handle for the bolt'c other goroutines.
func (o *Outbox) Async() *AsyncHandle {
	o.async.collector.ensureOutboxes()
	return o.async
}

func (a *AsyncHandle) recoverToCrash() {
	if recovered := recover(); recovered != nil {
		a.crash(recovered)
	}
}

// Backpressured reports whether an emit waits for credit.
func (a *AsyncHandle) Backpressured() bool { return a.collector.taskOutbox.gate.Backpressured() }

// Route is Outbox.Route.
func (a *AsyncHandle) Route(name string) *Route { return a.collector.emits.Route(name) }

// EmitAnchored is Outbox.EmitAnchored, but its result stays valid.
func (a *AsyncHandle) EmitAnchored(r *Route, direct int, anchors []Tuple, values []value.Value) []int {
	defer a.recoverToCrash()
	c := a.collector
	c.emitMu.Lock()
	defer c.emitMu.Unlock()
	if a.instance.Err() != nil {
		return nil
	}
	// What the task'c own goroutine emitted before must stay ahead.
	c.taskOutbox.mu.Lock()
	c.taskOutbox.sendPublished()
	c.taskOutbox.mu.Unlock()
	tasks := c.emits.EmitAnchored(r, direct, anchors, values)
	c.emitted.Add(1)
	if c.awaited.Load() && c.awaited.Swap(false) {
		c.taskOutbox.notifier.Wake()
	}
	if len(tasks) == 1 {
		return c.emits.buffers[tasks[0]].to[:]
	}
	return slices.Clone(tasks)
}

// SendAck is Outbox.Settle.
func (a *AsyncHandle) SendAck(kind AckKind, t Tuple) { a.sendAck(kind, t, errFailed) }

// Fail fails a kept tuple for a reason.
func (a *AsyncHandle) Fail(t Tuple, why error) { a.sendAck(Fail, t, why) }

func (a *AsyncHandle) sendAck(kind AckKind, t Tuple, why error) {
	defer a.recoverToCrash()
	c := a.collector
	c.ackMu.Lock()
	defer c.ackMu.Unlock()
	if a.instance.Err() == nil {
		c.acks.sendAck(kind, t, why)
	}
}

// Reject is Outbox.Reject.
func (a *AsyncHandle) Reject(t Tuple, kind DeadLetterKind, why error) {
	defer a.recoverToCrash()
	c := a.collector
	c.emitMu.Lock()
	defer c.emitMu.Unlock()
	if a.instance.Err() == nil {
		c.emits.Reject(t, kind, why)
	}
}
