// Package sink is the bolt for any store that takes rows in batches, or answers questions.
package sink

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/gale/gale/connector"
	"github.com/gale/gale/connector/internal/part"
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
	// If the whole is, it is halved until the guilty rows are found.
	Write(ctx context.Context, rows []R, faults []error) error
	Close() error
}

// Asker is a store whose Write looks its rows up.
type Asker[R any] interface {
	// Answer returns a field of what was found for a row, and false if the name is none of the store's.
	Answer(row R, field string) (topology.Value, bool)
}

// Transactional is a store that takes part in checkpoints. Its methods are called in
// exactly-once topologies alone, on the task's goroutine. Only Commit can overlap with Write.
type Transactional = topology.Committer

type rejection struct{ error }

func (r rejection) Unwrap() error { return r.error }

// Rejected marks an error that the row is to blame for, so that trying again is of no use.
func Rejected(err error) error { return rejection{err} }

// IsRejected reports whether err is so marked.
func IsRejected(err error) bool { return is[rejection](err) }

type fatality struct{ error }

func (f fatality) Unwrap() error { return f.error }

// Fatal marks an error after which a transaction cannot go on. It crashes the task, and so rolls the topology back.
func Fatal(err error) error { return fatality{err} }

func is[E error](err error) bool {
	_, ok := errors.AsType[E](err)
	return ok
}

// Options say how a bolt batches, and what it emits.
type Options struct {
	connector.Batching
	// Linger is how long a batch waits to fill.
	Linger time.Duration
	// Emits are the fields of a look-up's output. Each is one of the answer, or else of the input.
	Emits []string
	// Mistake is what is wrong with the store's own settings.
	Mistake error
}

// Add adds a bolt, whose tasks each open a store.
func Add[R any](t *topology.Topology, id string, o Options, open func(*topology.Task) (Store[R], error)) *topology.BoltSpec {
	if o.BatchSize < 0 || o.BatchBytes < 0 || o.Linger < 0 {
		o.Mistake = errors.New("the size and the time of a batch cannot be negative")
	}
	part.Refuse(t, id, o.Mistake)
	o.BatchSize, o.BatchBytes = cmp.Or(o.BatchSize, 1000), cmp.Or(o.BatchBytes, 4<<20)
	spec := t.Bolt(id, func() topology.Bolt { return &bolt[R]{Options: o, open: open} }).Stream(connector.DeadStream, deadFields...)
	if len(o.Emits) > 0 {
		spec.Emits(o.Emits...)
	}
	return spec
}

var deadFields = []string{"tuple", "error"}
