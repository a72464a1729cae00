// Package sink is the kit for a bolt that writes rows to a store in batches, or looks them up there.
//
// The kit batches, retries, holds the stream back, acks, and diverts what the store rejects.
// A connector implements [Store] and calls [Add]. docs/writing-connectors.md is the guide.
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

// Store is a client of one outside system. It should connect when it is first used, and not fail to open while that is down.
type Store[R any] interface {
	// Encode is called on the task's goroutine. An error rejects the tuple.
	Encode(in topology.Tuple) (row R, bytes int, err error)
	// Write is called on a goroutine of its own, and returns once the store has confirmed.
	// It returns the error of the whole, or sets those of single rows in faults.
	//
	// Rows with a plain error are written again until they pass. One that is [Rejected] is diverted.
	// If the whole is, it is halved until the guilty rows are found, so it must then have had no effect.
	// An error that may or may not be a row's fault is [Suspect].
	Write(ctx context.Context, rows []R, rowErrs []error) error
	Close() error
}

// Lookup is a store whose Write looks its rows up.
type Lookup[R any] interface {
	// Result returns a field of what was found for a row, and false if the name is none of the store's.
	Result(row R, field string) (topology.Value, bool)
}

// Accumulator is a store in which a row may add to what is there, and not replace it.
// The kit then never writes a row again that the store has taken, as it otherwise may to keep rows in order.
type Accumulator interface {
	Accumulates() bool
}

// Transactional is a store that takes part in checkpoints. Its methods are called in
// exactly-once topologies alone, on the task's goroutine. Only Commit can overlap with Write.
type Transactional = topology.Committer

type rejectedError struct{ error }

func (r rejectedError) Unwrap() error { return r.error }

// Rejected marks an error that the row is to blame for, so that trying again is of no use.
func Rejected(err error) error { return rejectedError{err} }

// IsRejected reports whether err is so marked.
func IsRejected(err error) bool { return is[rejectedError](err) }

type suspectError struct{ error }

func (s suspectError) Unwrap() error { return s.error }

// Suspect marks an answer of the store that is known neither as a row's fault nor as an outage. If it repeats,
// the kit writes the other rows, and diverts only those that still fail after the store has taken another.
func Suspect(err error) error { return suspectError{err} }

// IsSuspect reports whether err is so marked.
func IsSuspect(err error) bool { return is[suspectError](err) }

// MayBeRowError reports whether err is [Rejected] or [Suspect], and so not known as an outage.
func MayBeRowError(err error) bool { return IsRejected(err) || IsSuspect(err) }

type fatalError struct{ error }

func (f fatalError) Unwrap() error { return f.error }

// Fatal marks an error after which a transaction cannot go on. It crashes the task, and so rolls the topology back.
func Fatal(err error) error { return fatalError{err} }

func is[E error](err error) bool {
	_, ok := errors.AsType[E](err)
	return ok
}

// Options say how a bolt batches, and what it emits.
type Options struct {
	connector.Batching
	// Linger is how long a batch waits to fill.
	Linger time.Duration
	// Reads are the fields that every input must have. Empty names are passed over.
	Reads []string
	// Emits are the fields of a look-up's output. Each is one of the answer, or else of the input.
	Emits []string
	// Invalid is what is wrong with the store's own settings.
	Invalid error
}

// Add adds a bolt, whose tasks each open a store.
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
