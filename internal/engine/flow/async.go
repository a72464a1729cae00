package flow

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/gale/gale/internal/engine/value"
)

// AsyncCollector lets a bolt's other goroutines emit and ack. It has two outboxes of its own, which spend the same
// credit as the task's outbox. The goroutine that holds emitMu owns the outbox emits, and the one that holds ackMu
// owns acks.
//
// Acks have a separate outbox so that they never wait behind an emit that waits for credit. Both outboxes flush
// after every operation, unless AsyncHandle.EnableBatching was called.
type AsyncCollector struct {
	taskOutbox *Outbox

	emitMu, ackMu sync.Mutex
	once          sync.Once
	// ready is 1 once emits and acks exist.
	ready       Counter
	emits, acks *Outbox

	// emitted and awaited serve WatchEmits.
	emitted atomic.Int64
	awaited atomic.Bool
}

// NewAsyncCollector returns the AsyncCollector that goes with a bolt's outbox. It makes its own outboxes only when
// the bolt asks for them.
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

// Exclusively calls f while no other goroutine is within an emit or an ack. Call it on the task's goroutine.
func (c *AsyncCollector) Exclusively(f func()) {
	c.emitMu.Lock()
	defer c.emitMu.Unlock()
	c.ackMu.Lock()
	defer c.ackMu.Unlock()
	f()
}

// SetAttempt is Outbox.SetAttempt for all of a bolt's outboxes.
func (c *AsyncCollector) SetAttempt(attempt int64) {
	c.Exclusively(func() {
		if c.ready.Load() > 0 {
			c.emits.SetAttempt(attempt)
			c.acks.SetAttempt(attempt)
		}
		c.taskOutbox.SetAttempt(attempt)
	})
}

// WatchEmits returns the number of asynchronous emits so far. The next one wakes the task.
func (c *AsyncCollector) WatchEmits() int64 {
	c.awaited.Store(true)
	return c.emitted.Load()
}

// AsyncHandle is one bolt instance's access to the AsyncCollector, and the inside of topology.Async. Its emits and
// acks do nothing once that instance has ended, so that goroutines which outlive it cannot disturb the next.
type AsyncHandle struct {
	collector *AsyncCollector
	instance  context.Context
	crash     func(recovered any)
}

// Attach makes Outbox.Async return a handle for a new instance of the bolt, which lasts as long as the context. A
// panic within the handle must not end the worker, so it goes to crash.
func (c *AsyncCollector) Attach(instance context.Context, crash func(recovered any)) {
	c.taskOutbox.async = &AsyncHandle{collector: c, instance: instance, crash: crash}
}

// Async returns the handle for the bolt's other goroutines.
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
	return a.emit(r, direct, anchors, values)
}

// TryEmit is EmitAnchored, but returns a Misuse as its error.
func (a *AsyncHandle) TryEmit(r *Route, direct int, anchors []Tuple, values []value.Value) (tasks []int, err error) {
	defer a.recoverToCrash()
	defer CatchMisuse(&err)
	return a.emit(r, direct, anchors, values), nil
}

func (a *AsyncHandle) emit(r *Route, direct int, anchors []Tuple, values []value.Value) []int {
	c := a.collector
	c.emitMu.Lock()
	defer c.emitMu.Unlock()
	if a.instance.Err() != nil {
		return nil
	}
	// What the task's own goroutine has emitted before must stay ahead of this tuple.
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

// SendAck is Outbox.SendAck.
func (a *AsyncHandle) SendAck(kind AckKind, t Tuple) { a.sendAck(kind, t, errFailed) }

// Fail fails a kept tuple, and gives the reason.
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
