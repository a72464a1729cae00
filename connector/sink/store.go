// Package sink is the kit for writing a bolt that sends rows to an external store in batches, or looks them up there.
//
// A connector implements [Store] and calls [Add]. The kit batches the tuples, retries failed writes, applies
// backpressure, and acks each tuple once the store has confirmed it. It diverts the tuples that the store rejects to
// [connector.DeadStream], or to the dead letters. The store chooses between retrying and diverting by marking its
// errors with [Rejected], [Suspect] or [Fatal].
//
// A store can also implement [Lookup] to emit results, [Transactional] to write exactly once, and [Accumulator] if its
// writes are not idempotent.
//
// docs/writing-connectors.md is the guide, and examples/ownconnector has a complete sink. To read the implementation,
// start with "Batching and retries" in bolt.go.
package sink

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/gale/gale/connector"
	"github.com/gale/gale/internal/engine/blueprint"
	"github.com/gale/gale/topology"
)

// Store is one task's client of an external system. R is the store's own type for a row, which is whatever it needs to
// write one tuple. A store should connect on first use, so that a task can start while the system is down.
type Store[R any] interface {
	// Encode converts a tuple to a row, and returns the row's approximate size for batching. An error rejects the
	// tuple. Encode is called on the task's goroutine, and may run concurrently with Write.
	Encode(in topology.Tuple) (row R, bytes int, err error)
	// Write sends a batch, and returns once the store has confirmed it. Calls come from one goroutine, and never
	// overlap. Write either returns an error for the whole batch, or returns nil and sets rowErrs[i] for each rows[i]
	// that has failed.
	//
	// Rows with a plain error are written again until they succeed. A row with a [Rejected] error is diverted. If the
	// whole batch has a Rejected or [Suspect] error, the kit splits it until it has found the bad rows, so such a batch
	// must have had no effect.
	Write(ctx context.Context, rows []R, rowErrs []error) error
	// Close releases the connections. It is called after the last Write has returned.
	Close() error
}

// Lookup is a store that reads. Its Write runs the queries and saves each result in its row, so R is usually a pointer.
// The kit then emits one tuple for each row, with the fields of [Options.Emits].
type Lookup[R any] interface {
	// Result returns a field of the result that Write has saved in the row. If the store has no field of that name, it
	// returns false, and the kit takes the field from the input tuple.
	Result(row R, field string) (topology.Value, bool)
}

// Accumulator is a store whose writes may add to the stored data instead of replacing it, as a counter does. The kit
// sometimes writes an accepted row a second time to restore the order of rows, but never for an accumulator.
type Accumulator interface {
	// Accumulates reports whether writing a row twice has a different effect than writing it once.
	Accumulates() bool
}

// Transactional is a store that writes exactly once, with a two-phase commit. Return one only if [ExactlyOnce] is true.
// Its methods are called on the task's goroutine, and only Commit can run concurrently with Write.
type Transactional = topology.Committer

type rejectedError struct{ error }

func (r rejectedError) Unwrap() error { return r.error }

// Rejected marks an error that is caused by the row's content, so that a retry would fail too. err must not be nil.
func Rejected(err error) error { return rejectedError{err} }

// IsRejected reports whether err, or an error that it wraps, was marked by [Rejected].
func IsRejected(err error) bool { return is[rejectedError](err) }

type suspectError struct{ error }

func (s suspectError) Unwrap() error { return s.error }

// Suspect marks an error that could be caused by the row or by an outage, such as an error code that the connector does
// not know. After three such errors, the kit writes the other rows separately. It diverts a row only if that row fails
// again after the store has accepted another. err must not be nil.
func Suspect(err error) error { return suspectError{err} }

// IsSuspect reports whether err, or an error that it wraps, was marked by [Suspect].
func IsSuspect(err error) bool { return is[suspectError](err) }

// MayBeRowError reports whether err is [Rejected] or [Suspect]. Any other error counts as an outage.
func MayBeRowError(err error) bool { return IsRejected(err) || IsSuspect(err) }

type fatalError struct{ error }

func (f fatalError) Unwrap() error { return f.error }

// Fatal marks an error after which a transaction cannot continue. If Write returns it for the whole batch, the task
// crashes, and the topology rolls back to its last checkpoint.
func Fatal(err error) error { return fatalError{err} }

func is[E error](err error) bool {
	_, ok := errors.AsType[E](err)
	return ok
}

// Options say how a sink batches its tuples, and which fields it reads and emits.
type Options struct {
	connector.Batching
	// Linger is how long a batch may wait to fill, counted from its first tuple. With 0, a batch is written as soon as
	// the previous one is done.
	Linger time.Duration
	// Reads lists the fields that every input stream must have. This is checked at the submit. Empty names are ignored.
	Reads []string
	// Emits lists the fields that a [Lookup] emits. Each comes from the lookup's result, or else from the input tuple.
	Emits []string
	// Invalid is an error in the connector's own settings, or nil. It is reported when the topology is run or
	// submitted.
	Invalid error
}

// Add adds a sink bolt with this id to the topology, and declares its [connector.DeadStream]. Each task calls open when
// it starts, and again after each restart or rollback.
func Add[R any](t *topology.Topology, id string, o Options, open func(*topology.Task) (Store[R], error)) *topology.BoltSpec {
	if o.BatchSize < 0 || o.BatchBytes < 0 || o.Linger < 0 {
		o.Invalid = errors.New("the size and the time of a batch cannot be negative")
	}
	(*blueprint.Blueprint)(t).AddConnectorError(id, o.Invalid)
	o.BatchSize, o.BatchBytes = cmp.Or(o.BatchSize, 1000), cmp.Or(o.BatchBytes, 4<<20)
	spec := t.Bolt(id, func() topology.Bolt { return &bolt[R]{Options: o, open: open} }).Stream(connector.DeadStream, deadFields...)
	(*blueprint.Blueprint)(t).Component(id).Reads = o.Reads
	if len(o.Emits) > 0 {
		spec.Emits(o.Emits...)
	}
	return spec
}

var deadFields = []string{"tuple", "error"}
