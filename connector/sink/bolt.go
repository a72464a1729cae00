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

// Batching and retries
//
// A sink's task has three goroutines. The task's own goroutine encodes each tuple and appends it to the filling batch
// (Execute). The writer swaps that batch for an empty one and writes it to the store (writeBatches). A third goroutine
// keeps the waiting tuples from timing out (extendTimeouts). The mutex mu guards what they share, and is never held
// during a call to the store.
//
// Invariants:
//
//  1. A tuple is acked only after the store has confirmed its row, or after it was emitted on the dead stream or
//     handed over as a dead letter. The sink fails no tuple while its task runs.
//  2. Only one Write runs at a time. The next batch starts only when each row of the current one has been accepted,
//     diverted or held (rejects.go). So a retry after an outage is never overtaken by a later batch.
//  3. Memory is bounded. Execute blocks while the filling batch is full or too many tuples are held, and that is the
//     sink's backpressure.
//
// Steps for one batch (write):
//
//  1. The writer takes whatever has accumulated, at once unless Options.Linger is set. So an idle sink has batches of
//     one tuple and low latency, and a busy sink has large batches.
//  2. Rows that the store accepts are acked. A lookup first emits its result.
//  3. Rows with a plain error are written again, with back-off and without a limit.
//  4. If the whole batch is Rejected, each half is written on its own, until the bad rows are alone.
//  5. A Suspect error counts as a plain error for the first two times, and then as in step 4. Such a row is diverted
//     only if it fails again after the store has accepted another row (suspectHistory).
//  6. A bad row goes to the dead stream if a bolt reads that. Otherwise it is held, and rejects.go decides whether it
//     becomes a dead letter.
//
// In an exactly-once topology, the runtime calls Flush before a barrier if any tuple is waiting. So no Write is running
// when Prepare and the next Begin are called, and each row lies in the transaction of its own checkpoint.
//
// The simpler designs fail. Writing inside Execute would cost a round trip for each tuple. Failing the tuples during an
// outage would make the spout replay them: that repeats the work of every bolt before the sink, changes the order of
// the rows, and uses up the attempts of good records. Concurrent writes could reorder two updates of one key.

// bolt is the sink that Add adds to a topology.
type bolt[R any] struct {
	Options
	open func(*topology.Task) (Store[R], error)

	task  *topology.Task
	store Store[R]
	// lookup and transactional are the store again, if it implements those interfaces, and otherwise nil.
	lookup           Lookup[R]
	transactional    Transactional
	deadStreamIsRead bool
	background       sync.WaitGroup
	// acceptedWrites counts the writes in which the store has accepted at least one row. Only the writer uses it.
	acceptedWrites int64

	mu      sync.Mutex
	changed sync.Cond
	out     *topology.Async
	filling batch[R]
	// writing is the batch that the writer has taken. flushing is set while the task waits for both batches to be
	// written.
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
	b.task = task
	b.changed.L = &b.mu
	b.deadStreamIsRead = info(task).IsRead(connector.DeadStream)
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
	b.rejects.maxConsecutive = conf.DeadLettersMaxInARow.Get(task.Conf())
	b.rejects.wake = b.wake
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

// waitUntil blocks until done returns true. It returns false if the task's context ends first. The caller holds mu.
func (b *bolt[R]) waitUntil(done func() bool) bool {
	for !done() && b.task.Context().Err() == nil {
		b.changed.Wait()
	}
	return done()
}

func (b *bolt[R]) full() bool {
	return len(b.filling.rows) >= b.BatchSize || b.filling.bytes >= b.BatchBytes
}

// Execute adds a tuple to the filling batch. It blocks while there is no room, which applies backpressure.
func (b *bolt[R]) Execute(in topology.Tuple, out *topology.Collector) error {
	row, bytes, err := b.store.Encode(in)
	if err != nil && b.task.Context().Err() != nil {
		return context.Cause(b.task.Context()) // The task has ended while Encode was waiting, so the tuple is not bad.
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

// Flush waits until both batches are written. It also waits for the held tuples, because the end of the input would
// lose them. In an exactly-once topology it returns an error instead of waiting for held tuples to be retried: the
// barrier would wait too, and would keep out the good tuple that could prove that the store works.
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

// maxSavedBytes is the largest lingering batch that Drain leaves unwritten. Its tuples are saved in the checkpoint
// instead, so that a file sink does not write a small file at every checkpoint.
const maxSavedBytes = 1 << 20

// Drain implements taskinfo.Pipelined. It waits for the batches that are cheaper to write than to save in a checkpoint.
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

// nextBatch releases the batch that was just written, and waits for the next one. The batch is empty if the only work
// is to deal with held tuples. It returns false once the task's context has ended.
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
	b.writing = b.filling
	b.filling = batch[R]{tuples: make([]topology.Tuple, 0, n), rows: make([]R, 0, n)}
	b.changed.Broadcast()
	return b.writing, b.task.Context().Err() == nil
}

// extendTimeouts resets the message timeout of the tuples that wait in either batch or are held. Otherwise their spouts
// would replay them while the store is slow, and the store would get them twice.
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
		out := b.out
		stuck := len(b.writing.rows) > 0 && time.Since(b.writing.startedAt) > b.Linger+2*interval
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

// WorksWithoutCheckpoints tells the runtime that this Committer may also run in a topology that is not exactly-once.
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
