package topology

import "github.com/gale/gale/internal/engine/flow"

// Bolt works on tuples. It may also be an [Opener], a [Closer], a [Ticker] and a [Flusher].
//
// What Execute emits is anchored to its input. The input is acked when Execute
// returns nil; an error fails it and is reported. That is all that most bolts
// need. One that joins, batches or hands work to other goroutines calls
// [Tuple.Keep], and acks later.
//
// A panic in any method, or an error from any but Execute, crashes the task:
// its tuples fail at once, and a new instance starts after a pause.
type Bolt interface {
	Execute(in Tuple, out *Collector) error
}

// BoltFunc is a bolt without state.
type BoltFunc func(in Tuple, out *Collector) error

// Execute calls f.
func (f BoltFunc) Execute(in Tuple, out *Collector) error { return f(in, out) }

// Ticker is a bolt that is called at the interval of [BoltSpec.TickEvery], or
// of topology.tick.tuple.freq.secs.
type Ticker interface {
	Tick(out *Collector) error
}

// Flusher is a bolt that holds something back. Flush is called when all of its
// inputs have ended, and before the worker stops. If more input comes, such as
// a replay, it is called again.
type Flusher interface {
	Flush(out *Collector) error
}

// Collector takes a bolt's emits and acks. It belongs to the task's goroutine;
// other goroutines use [Collector.Async].
//
// An emit waits while its receiver is behind. It panics if the stream is not
// declared, or has another number of fields.
type Collector flow.Outbox

// Emit sends a tuple on the default stream. Within Execute it is anchored to the input.
func (c *Collector) Emit(values ...Value) {
	(*flow.Outbox)(c).Emit((*flow.Outbox)(c).DefaultRoute(), 0, engineValues(values))
}

// EmitAnchored sends a tuple on the default stream, anchored to just these
// tuples. With none it is not tracked.
func (c *Collector) EmitAnchored(anchors []Tuple, values ...Value) {
	o := (*flow.Outbox)(c)
	o.EmitAnchored(o.DefaultRoute(), 0, engineTuples(anchors), engineValues(values))
}

// Stream returns a named stream to emit on.
func (c *Collector) Stream(name string) Stream {
	o := (*flow.Outbox)(c)
	return Stream{outbox: o, route: o.Route(name)}
}

// Ack says that the work on a kept tuple is done.
func (c *Collector) Ack(kept Tuple) { (*flow.Outbox)(c).SendAck(flow.Ack, flow.Tuple(kept)) }

// Fail fails a kept tuple, and so every tree that it belongs to.
func (c *Collector) Fail(kept Tuple) { (*flow.Outbox)(c).SendAck(flow.Fail, flow.Tuple(kept)) }

// ResetTimeout gives the trees of a tuple, kept or not, their whole time again.
func (c *Collector) ResetTimeout(t Tuple) {
	(*flow.Outbox)(c).SendAck(flow.ResetTimeout, flow.Tuple(t))
}

// Reject stores a tuple among the topology's dead letters, with the reason and its source position.
// The bolt then acks it as usual: Execute returns nil, or a kept one goes to Ack. It waits while the store is full.
func (c *Collector) Reject(t Tuple, reason error) {
	(*flow.Outbox)(c).Reject(flow.Tuple(t), flow.Rejected, reason)
}

// Async returns the collector for the bolt's other goroutines.
func (c *Collector) Async() *Async { return (*Async)((*flow.Outbox)(c).Async()) }

// Async is a collector that is safe for concurrent use. It takes only kept
// tuples. Where a Collector would panic, it crashes the task. Once the bolt's
// [Task.Context] has ended, it does nothing.
type Async flow.AsyncHandle

// EmitAnchored is [Collector.EmitAnchored].
func (a *Async) EmitAnchored(anchors []Tuple, values ...Value) {
	a.Stream(DefaultStream).EmitAnchored(anchors, values...)
}

// Stream returns a named stream to emit on.
func (a *Async) Stream(name string) Stream {
	return Stream{async: (*flow.AsyncHandle)(a), route: (*flow.AsyncHandle)(a).Route(name)}
}

// Ack is [Collector.Ack].
func (a *Async) Ack(kept Tuple) { (*flow.AsyncHandle)(a).SendAck(flow.Ack, flow.Tuple(kept)) }

// Fail is [Collector.Fail].
func (a *Async) Fail(kept Tuple) { (*flow.AsyncHandle)(a).SendAck(flow.Fail, flow.Tuple(kept)) }

// ResetTimeout is [Collector.ResetTimeout].
func (a *Async) ResetTimeout(kept Tuple) {
	(*flow.AsyncHandle)(a).SendAck(flow.ResetTimeout, flow.Tuple(kept))
}

// Reject is [Collector.Reject].
func (a *Async) Reject(kept Tuple, reason error) {
	(*flow.AsyncHandle)(a).Reject(flow.Tuple(kept), flow.Rejected, reason)
}

// Stream is an output of a bolt. Its emits return the ids of the tasks that get
// the tuple. Do not change that slice; a Collector reuses it at its next emit.
type Stream struct {
	outbox *flow.Outbox
	async  *flow.AsyncHandle
	route  *flow.Route
	task   int
}

// To addresses a direct stream to one task. If that task does not subscribe, the tuple goes nowhere.
func (s Stream) To(task int) Stream {
	s.task = task
	return s
}

// Emit is [Collector.Emit]. On a stream of an Async, the tuple is not anchored.
func (s Stream) Emit(values ...Value) []int {
	if s.async != nil {
		return s.EmitAnchored(nil, values...)
	}
	return s.outbox.Emit(s.route, s.task, engineValues(values))
}

// EmitAnchored is [Collector.EmitAnchored].
func (s Stream) EmitAnchored(anchors []Tuple, values ...Value) []int {
	if s.async != nil {
		return s.async.EmitAnchored(s.route, s.task, engineTuples(anchors), engineValues(values))
	}
	return s.outbox.EmitAnchored(s.route, s.task, engineTuples(anchors), engineValues(values))
}
