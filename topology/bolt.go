package topology

import "github.com/gale/gale/internal/engine/flow"

// Bolt processes tuples. It may also be an [Opener], a [Closer], a [Ticker], a [Flusher] and a [Committer]. Its
// methods are called on the task's goroutine, one at a time.
//
// Execute is called for each input, and what it emits is anchored to that input. If it returns nil, the input is
// acked. If it returns an error, the input fails and the error is reported. That is all that most bolts need, and is
// how Storm's BaseBasicBolt works. A bolt that joins, batches or hands work to other goroutines calls [Tuple.Keep],
// and acks the kept tuple later.
//
// A panic in any method, or an error from any method but Execute, crashes the task: its tuples fail at once, and a
// new instance starts after a pause. A topology with checkpoints rolls back to the last one.
type Bolt interface {
	Execute(in Tuple, out *Collector) error
}

// BoltFunc is a function that serves as a bolt. See [Topology.BoltFunc].
type BoltFunc func(in Tuple, out *Collector) error

// Execute calls f.
func (f BoltFunc) Execute(in Tuple, out *Collector) error { return f(in, out) }

// Ticker is a bolt whose Tick is called periodically, between tuples, in place of Storm's tick tuples.
// [BoltSpec.TickEvery] or topology.tick.tuple.freq.secs sets the interval.
type Ticker interface {
	Tick(out *Collector) error
}

// Flusher is a bolt that buffers tuples or results, and emits or writes them in Flush.
//
// Flush is called when all of the bolt's inputs have ended, and before its worker stops. In an exactly-once topology
// it is also called before a checkpoint, if the bolt has kept tuples. If more input comes, such as a replay, Flush is
// called again later.
type Flusher interface {
	Flush(out *Collector) error
}

// Collector takes a bolt's emits and acks. It belongs to the task's goroutine; other goroutines use
// [Collector.Async].
//
// An emit waits while its receiver is behind, which is how backpressure works. It panics if the stream is not
// declared, or was declared with another number of fields.
type Collector flow.Outbox

// Emit sends a tuple on the default stream. Within Execute it is anchored to the input.
func (c *Collector) Emit(values ...Value) {
	(*flow.Outbox)(c).Emit((*flow.Outbox)(c).DefaultRoute(), 0, engineValues(values))
}

// EmitAnchored sends a tuple on the default stream, anchored to these tuples and no others. If the new tuple fails,
// the trees of all its anchors fail. With no anchors, it is not tracked.
func (c *Collector) EmitAnchored(anchors []Tuple, values ...Value) {
	o := (*flow.Outbox)(c)
	o.EmitAnchored(o.DefaultRoute(), 0, engineTuples(anchors), engineValues(values))
}

// Stream returns a named stream to emit on.
func (c *Collector) Stream(name string) Stream {
	o := (*flow.Outbox)(c)
	return Stream{outbox: o, route: o.Route(name)}
}

// Ack says that a tuple from [Tuple.Keep] has been processed. Ack or fail each kept tuple exactly once, after all
// emits that are anchored to it.
func (c *Collector) Ack(kept Tuple) { (*flow.Outbox)(c).SendAck(flow.Ack, flow.Tuple(kept)) }

// Fail fails a kept tuple, and so every tree that it belongs to.
func (c *Collector) Fail(kept Tuple) { (*flow.Outbox)(c).SendAck(flow.Fail, flow.Tuple(kept)) }

// ResetTimeout restarts the message time-out of every tree that a tuple belongs to. The tuple may be the current
// input or a kept one.
func (c *Collector) ResetTimeout(t Tuple) {
	(*flow.Outbox)(c).SendAck(flow.ResetTimeout, flow.Tuple(t))
}

// Reject stores a tuple among the topology's dead letters, with the reason and its source position. Use it for a
// tuple that no retry can help. The bolt must still ack the tuple as usual: return nil from Execute, or pass a kept
// tuple to Ack. Reject waits while the store of dead letters is full.
func (c *Collector) Reject(t Tuple, reason error) {
	(*flow.Outbox)(c).Reject(flow.Tuple(t), flow.Rejected, reason)
}

// Async returns the collector for the bolt's other goroutines.
func (c *Collector) Async() *Async { return (*Async)((*flow.Outbox)(c).Async()) }

// Async is a collector that is safe for concurrent use. Its anchors and acks must be tuples from [Tuple.Keep]. Where
// a [Collector] would panic, it crashes the task. Once the bolt's [Task.Context] has ended, it does nothing.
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

// Stream is an output stream of a bolt. Its emits return the ids of the tasks that get the tuple. Do not change or
// keep that slice, since a Collector reuses it at its next emit.
type Stream struct {
	outbox *flow.Outbox
	async  *flow.AsyncHandle
	route  *flow.Route
	task   int
}

// To returns the stream addressed to one task, for a stream that was declared as direct. If that task does not
// subscribe to the stream, the tuple goes nowhere.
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
