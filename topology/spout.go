package topology

import (
	"context"
	"errors"
	"math"

	"github.com/gale/gale/internal/engine/flow"
	"github.com/gale/gale/internal/engine/value"
)

// Spout brings tuples into a topology. It may also be an [Opener], a [Closer], an [Acker], a [Failer], an
// [Activator], a [ConcurrentSettler] and a [Replayer].
//
// Next is called again and again while the topology is active, and neither backpressure nor
// topology.max.spout.pending holds the spout back. Unlike Storm's nextTuple, it should block until it has something
// to emit or ctx ends. A spout's methods never overlap, so ctx ends whenever an ack, a fail or a stop is waiting.
// Next should then return ctx.Err() or nil, and is called again later with a new context. If it returns at once with
// nothing emitted, the task pauses for up to 10 ms.
//
// A panic or any other error, in any method, crashes the task. A new instance starts after a pause, and gets no acks
// or fails for the old one's tuples.
type Spout interface {
	Next(ctx context.Context, out *SpoutCollector) error
}

// SpoutFunc is a function that serves as a spout with no method but Next.
type SpoutFunc func(ctx context.Context, out *SpoutCollector) error

// Next calls f.
func (f SpoutFunc) Next(ctx context.Context, out *SpoutCollector) error { return f(ctx, out) }

// ErrEnd is what Next returns when the spout's input has ended. The bolts downstream are then flushed, and their
// windows close. Acks and fails still come, and after a fail Next is called again.
var ErrEnd = errors.New("end of input")

// Acker is a spout that is told when the whole tree of a tracked tuple has been acked. id is the one that it gave to
// [SpoutCollector.Track]. In a topology with checkpoints, the call waits until a checkpoint has the tuple's effects.
//
// This is Storm's ISpout.ack, and has nothing to do with Storm's acker tasks.
type Acker interface {
	Ack(id Value, out *SpoutCollector) error
}

// Failer is a spout that is told when the tree of a tracked tuple has failed or timed out. It may emit the tuple
// again, in Fail or in a later Next.
type Failer interface {
	Fail(id Value, out *SpoutCollector) error
}

// Activator is a spout that is told when the calls of Next begin and when they pause, as at gale deactivate or a
// stop.
type Activator interface {
	Activate(out *SpoutCollector) error
	Deactivate(out *SpoutCollector) error
}

// ConcurrentSettler is a spout that gets its acks and fails on a second goroutine, while Next runs, as on JStorm. Use
// it when Next cannot heed its context. Settle is called in place of Ack and Fail, and must synchronize with Next. If
// spout.single.thread is set, it is called between calls of Next instead.
type ConcurrentSettler interface {
	Settle(id Value, acked bool) error
}

// SpoutCollector takes a spout's emits. It belongs to the task's goroutine. An
// emit panics if the stream is not declared, or has another number of fields.
type SpoutCollector flow.Outbox

// Emit sends a tuple on the default stream, and does not track it.
func (c *SpoutCollector) Emit(values ...Value) {
	(*flow.Outbox)(c).Emit((*flow.Outbox)(c).DefaultRoute(), 0, engineValues(values))
}

// Track returns the default stream, set to emit a tracked tuple. The spout's Ack or Fail later gets id, which Storm
// calls the message id:
//
//	out.Track(topology.Int(offset)).Emit(topology.String(line))
func (c *SpoutCollector) Track(id Value) SpoutStream {
	return SpoutStream{route: (*flow.Outbox)(c).DefaultRoute(), id: id, address: flow.EmitOptions{Tracked: true}}
}

// Reject stores a record that the spout cannot emit among the topology's dead letters. position says where the record
// is in the source. Reject waits while the store of dead letters is full.
func (c *SpoutCollector) Reject(position string, record Value, reason error) {
	c.Stream(DefaultStream).Reject(position, record, reason)
}

// Stream returns a named stream to emit on.
func (c *SpoutCollector) Stream(name string) SpoutStream {
	return SpoutStream{route: (*flow.Outbox)(c).Route(name)}
}

// SpoutStream is an output stream of a spout.
type SpoutStream struct {
	// Four words are the most that the compiler keeps in registers.
	route   *flow.Route
	id      Value
	address flow.EmitOptions
}

// Track returns the stream, set to emit a tracked tuple. The spout's Ack or Fail later gets id.
func (s SpoutStream) Track(id Value) SpoutStream {
	s.id, s.address.Tracked = id, true
	return s
}

// To is [Stream.To].
func (s SpoutStream) To(task int) SpoutStream {
	s.address.Direct = int32(min(max(task, -1), math.MaxInt32))
	return s
}

// Emit sends a tuple, and returns the ids of the tasks that get it. Do not
// change that slice; the next emit reuses it.
func (s SpoutStream) Emit(values ...Value) []int {
	return s.route.EmitFromSpout(s.address, value.Value(s.id), engineValues(values))
}

// Reject is [SpoutCollector.Reject]. After Track, the spout's Ack is called once the record is stored.
func (s SpoutStream) Reject(position string, record Value, reason error) {
	s.route.RejectFromSpout(s.address, value.Value(s.id), flow.DeadLetter{Kind: flow.Rejected, Reason: reason, Record: value.Value(record), Position: position})
}
