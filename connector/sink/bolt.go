package sink

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/gale/gale/connector"
	"github.com/gale/gale/internal/backoff"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/engine/flow"
	"github.com/gale/gale/internal/engine/taskinfo"
	"github.com/gale/gale/topology"
)

// bolt fills one batch while a second goroutine writes the one before.
type bolt[R any] struct {
	Options
	open func(*topology.Task) (Store[R], error)

	task  *topology.Task
	store Store[R]
	// lookup and transactional are the store, if it is one.
	lookup           Lookup[R]
	transactional    Transactional
	deadStreamIsRead bool
	background       sync.WaitGroup
	// acceptedWrites counts the writes of which the store has taken a row. It belongs to the goroutine that writes.
	acceptedWrites int64

	mu      sync.Mutex
	changed sync.Cond
	out     *topology.Async
	filling batch[R]
	// writing is the other batch. flushing says that the task waits for both.
	writing  batch[R]
	flushing bool
	rejects  rejects[R]
}

var _ taskinfo.Pipelined = (*bolt[int])(nil)

type batch[R any] struct {
	tuples    []topology.Tuple
	rows      []R
	bytes     int
	startedAt time.Time
}

func (b *bolt[R]) Open(task *topology.Task) (err error) {
	b.task, b.changed.L, b.deadStreamIsRead = task, &b.mu, info(task).IsRead(connector.DeadStream)
	if fields := info(task).OutputFields(connector.DeadStream); b.deadStreamIsRead && !slices.Equal(fields, deadFields) {
		return fmt.Errorf("the stream %q must have the fields %q, not %q", connector.DeadStream, deadFields, fields)
	}
	// Another client than gale submit has checked nothing.
	if err := info(task).Topology.RequireFields(info(task).Component, b.Reads); err != nil {
		return err
	}
	b.store, err = b.open(task)
	if err != nil {
		return err
	}
	b.rejects.maxConsecutive, b.rejects.wake = conf.DeadLettersMaxInARow.Get(task.Conf()), b.wake
	b.transactional, _ = b.store.(Transactional)
	b.lookup, _ = b.store.(Lookup[R])
	if b.lookup != nil {
		b.Emits = info(task).OutputFields(topology.DefaultStream)
		if b.Emits == nil {
			return errors.Join(errors.New("a look-up needs the fields that it is to emit"), b.store.Close())
		}
	}
	context.AfterFunc(task.Context(), b.wake)
	b.background.Go(b.writeBatches)
	b.background.Go(b.extendTimeouts)
	return nil
}

func (b *bolt[R]) wake() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.changed.Broadcast()
}

// waitUntil needs mu. It reports false if the instance has ended.
func (b *bolt[R]) waitUntil(done func() bool) bool {
	for !done() && b.task.Context().Err() == nil {
		b.changed.Wait()
	}
	return done()
}

func (b *bolt[R]) full() bool {
	return len(b.filling.rows) >= b.BatchSize || b.filling.bytes >= b.BatchBytes
}

// Execute waits while both batches are full, which holds the stream back.
func (b *bolt[R]) Execute(in topology.Tuple, out *topology.Collector) error {
	row, bytes, err := b.store.Encode(in)
	if err != nil && b.task.Context().Err() != nil {
		return context.Cause(b.task.Context()) // Encode was waiting for something, and the tuple is not to blame.
	} else if err != nil && b.deadStreamIsRead {
		b.emitDead(in, err, out.Stream)
		return nil
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.out == nil {
		b.out = out.Async()
		(*flow.AsyncHandle)(b.out).EnableBatching()
	}
	hasRoom := func() bool { return !b.full() && !b.rejects.full() }
	if !hasRoom() && !b.waitUntil(hasRoom) {
		return context.Cause(b.task.Context())
	}
	if err != nil {
		b.rejects.add(rejected[R]{tuple: in.Keep(), reason: err})
		b.changed.Broadcast()
		return nil
	}
	f := &b.filling
	f.tuples, f.rows, f.bytes = append(f.tuples, in.Keep()), append(f.rows, row), f.bytes+bytes
	if len(f.rows) == 1 {
		f.startedAt = time.Now()
	}
	if len(f.rows) == 1 || b.full() {
		b.changed.Broadcast()
	}
	return nil
}

// Flush waits for held tuples as for any others, or the end of the input would lose them.
// In an exactly-once topology it fails instead: a barrier would wait for them, and keep
// out the good tuple that could show the store to be sound.
func (b *bolt[R]) Flush(*topology.Collector) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.flushing = true
	b.changed.Broadcast()
	exactlyOnce := ExactlyOnce(b.task)
	flushed := b.waitUntil(func() bool {
		held := len(b.rejects.held) > 0 && (!exactlyOnce || b.rejects.isDue(true, time.Now()))
		return len(b.filling.rows)+len(b.writing.rows) == 0 && !held && !b.rejects.takenByWriter
	})
	b.flushing = false
	if flushed {
		return b.rejects.holdError()
	}
	return nil
}

// maxSavedBytes of a batch that is meant to linger go into a checkpoint, which so does not end every file.
const maxSavedBytes = 1 << 20

// Drain implements taskinfo.Pipelined.
func (b *bolt[R]) Drain() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.flushing = b.Linger == 0 || b.filling.bytes > maxSavedBytes
	b.changed.Broadcast()
	b.waitUntil(func() bool {
		return len(b.writing.rows) == 0 && !b.rejects.takenByWriter && (!b.flushing || len(b.filling.rows) == 0)
	})
	b.flushing = false
}

// nextBatch ends the batch that was written, and waits for the next. That is empty if only rejected tuples are due.
func (b *bolt[R]) nextBatch() (batch[R], bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.writing = batch[R]{}
	b.changed.Broadcast()
	if !b.waitUntil(func() bool { return len(b.filling.rows) > 0 || b.rejects.isDue(b.flushing, time.Now()) }) {
		return b.writing, false
	} else if len(b.filling.rows) == 0 {
		return b.writing, true
	}
	if b.Linger > 0 {
		due := b.filling.startedAt.Add(b.Linger)
		defer time.AfterFunc(time.Until(due), b.wake).Stop()
		b.waitUntil(func() bool { return b.full() || b.flushing || !time.Now().Before(due) })
	}
	n := len(b.filling.rows)
	b.writing, b.filling = b.filling, batch[R]{tuples: make([]topology.Tuple, 0, n), rows: make([]R, 0, n)}
	b.changed.Broadcast()
	return b.writing, b.task.Context().Err() == nil
}

// extendTimeouts keeps the trees of both batches from timing out, so that a slow store gets nothing twice.
func (b *bolt[R]) extendTimeouts() {
	interval := info(b.task).MessageTimeout / 4
	for backoff.Sleep(b.task.Context(), interval) {
		var old []topology.Tuple
		b.mu.Lock()
		for _, held := range []batch[R]{b.writing, b.filling} {
			if time.Since(held.startedAt) > interval {
				old = append(old, held.tuples...)
			}
		}
		for _, r := range b.rejects.held {
			old = append(old, r.tuple)
		}
		out, stuck := b.out, len(b.writing.rows) > 0 && time.Since(b.writing.startedAt) > b.Linger+2*interval
		b.mu.Unlock()
		for _, t := range old {
			out.ResetTimeout(t)
		}
		if stuck {
			b.task.ReportError(fmt.Errorf("the store has not confirmed a batch in %v; the stream is held back", 2*interval))
		}
	}
}

// emitDead passes a rejected tuple to the bolts that read the dead stream.
func (b *bolt[R]) emitDead(in topology.Tuple, reason error, stream func(string) topology.Stream) {
	b.task.Metric("dead").Add(1)
	b.task.ReportError(fmt.Errorf("a tuple goes to the stream %q: %w", connector.DeadStream, reason))
	stream(connector.DeadStream).EmitAnchored([]topology.Tuple{in}, in.AsMap(), topology.String(reason.Error()))
}

func (b *bolt[R]) Close() error {
	b.background.Wait()
	b.rejects.stop()
	return b.store.Close()
}

// WorksWithoutCheckpoints lets the bolt start in a topology that has none.
func (b *bolt[R]) WorksWithoutCheckpoints() {}

func (b *bolt[R]) Begin(checkpoint int64) error {
	if b.transactional == nil {
		return nil
	}
	return b.transactional.Begin(checkpoint)
}

func (b *bolt[R]) Prepare() (topology.Value, error) {
	if b.transactional == nil {
		return topology.Value{}, nil
	}
	return b.transactional.Prepare()
}

func (b *bolt[R]) Commit(transaction topology.Value) error {
	if b.transactional == nil {
		return errors.New("the checkpoint has a transaction of another kind of sink; give this one another id")
	}
	return b.transactional.Commit(transaction)
}

func (b *bolt[R]) Abort(after, through int64) error {
	if b.transactional == nil {
		return nil
	}
	return b.transactional.Abort(after, through)
}
