package sink

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/gale/gale/internal/backoff"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/engine/flow"
	"github.com/gale/gale/internal/engine/value"
	"github.com/gale/gale/topology"
)

// Held tuples
//
// If a store rejects every row, the error probably lies in the store, as when a column has the wrong type. Making dead
// letters of all those tuples would empty the stream into the dead-letter store. So a rejected tuple is held, unacked,
// until one of these is true:
//
//   - The store has accepted another row, which proves that it works. The held rows are then written once more, in
//     case the store was repaired meanwhile, and those that still fail become dead letters.
//   - The rejections since the last accepted row are within the limit (withinLimit). They become dead letters after
//     rejectLinger. A tuple with a Suspect error never leaves in this way.
//
// Above the limit, the writer reports an error, and tries the oldest and the newest held row every rejectRetry (probe).
// New batches are still written, because any new row may provide the proof.
//
// Holding a row must not let it overwrite a newer row of the same key. So the oldest held row is tried before each new
// batch, and if it is accepted, the others follow before that batch (retryHeldFirst). If the store is repaired in the
// middle of a batch, the newer rows have gone in first, and are written again afterwards (rewriteAccepted).
//
// Tuples that Encode has rejected are held in the same way, but have no row to retry. If a bolt reads the dead stream,
// only the tuples with an unproven Suspect error are held.

const (
	// maxInitialRejects replaces the default limit of consecutive rejections until the store has accepted its first
	// row.
	maxInitialRejects = 5
	// Tuples within the limit are held for rejectLinger, to see whether more follow. Above the limit, they are retried
	// every rejectRetry.
	rejectLinger, rejectRetry = 2 * time.Second, 5 * time.Second
	// Execute blocks while this many tuples or bytes are held.
	maxHeld, maxHeldBytes = 10_000, 64 << 20
)

// rejected is a held tuple. Its row is nil if Encode has failed for it.
type rejected[R any] struct {
	tuple  topology.Tuple
	row    *R
	reason error
	// unproven is set if the error is [Suspect], and the store has accepted no row since the first such error.
	unproven bool
	history  suspectHistory
}

func (r rejected[R]) isUnproven() bool { return r.unproven }

// rejects holds the rejected tuples that have neither gone to the dead stream nor become dead letters yet. The bolt's
// mu guards it.
type rejects[R any] struct {
	maxConsecutive int
	wake           func()

	held  []rejected[R]
	bytes int
	// hasUnproven is set if any held tuple is unproven.
	hasUnproven bool
	// consecutive counts the dead letters since the store last accepted a row. everAccepted is set once it has accepted
	// any.
	consecutive  int
	everAccepted bool
	// takenByWriter is set from takeAll until the writer has dealt with the tuples. Flush and Drain wait for that.
	takenByWriter bool
	dueAt         time.Time
	timer         *time.Timer
}

func (r *rejects[R]) add(one rejected[R]) {
	flow.Tuple(one.tuple).MarkSuspect()
	r.hasUnproven = r.hasUnproven || one.unproven
	for _, v := range one.tuple.Values() {
		r.bytes += value.Value(v).Size()
	}
	r.held = append(r.held, one)
	if len(r.held) == 1 {
		r.setDue(rejectLinger)
	}
}

func (r *rejects[R]) setDue(wait time.Duration) {
	r.stop()
	r.dueAt, r.timer = time.Now().Add(wait), time.AfterFunc(wait, r.wake)
}

func (r *rejects[R]) stop() {
	if r.timer != nil {
		r.timer.Stop()
	}
}

func (r *rejects[R]) full() bool {
	return len(r.held) >= max(maxHeld, r.maxConsecutive+1) || r.bytes >= maxHeldBytes && !r.withinLimit()
}

// MaxConsecutiveRejects returns how many rows in a row a store may reject before the error counts as the store's own.
// It is gale.dead.letters.max.consecutive. If that key has its default value and everAccepted is false, it is 5.
//
// The kit applies this limit to the results of Write. A store that rejects rows in Commit must apply it itself.
func MaxConsecutiveRejects(task *topology.Task, everAccepted bool) int {
	return maxConsecutiveRejects(conf.DeadLettersMaxInARow.Get(task.Conf()), everAccepted)
}

// maxConsecutiveRejects lowers the default limit for a store that has not accepted any row yet.
func maxConsecutiveRejects(configured int, everAccepted bool) int {
	if !everAccepted && configured == conf.DeadLettersMaxInARow.Get(nil) {
		return maxInitialRejects
	}
	return configured
}

// withinLimit reports whether the held tuples may become dead letters without proof that the store works.
func (r *rejects[R]) withinLimit() bool {
	return !r.hasUnproven && r.consecutive+len(r.held) <= maxConsecutiveRejects(r.maxConsecutive, r.everAccepted)
}

// isDue reports whether the writer must deal with the held tuples now, even if it has no batch to write.
func (r *rejects[R]) isDue(flushing bool, now time.Time) bool {
	return len(r.held) > 0 && (!now.Before(r.dueAt) || flushing && r.withinLimit())
}

// holdError explains why tuples are being held. It returns nil if there are none.
func (r *rejects[R]) holdError() error {
	if len(r.held) == 0 {
		return nil
	} else if r.hasUnproven {
		return fmt.Errorf("%d tuples wait for the store, and are tried again; they are diverted only if it takes others: %w", len(r.held), r.held[len(r.held)-1].reason)
	}
	return fmt.Errorf("the store has rejected %d tuples in a row, so they are held and tried again; mend the store or the sink, or raise %s to make dead letters of them: %w",
		r.consecutive+len(r.held), conf.DeadLettersMaxInARow.Name, r.held[len(r.held)-1].reason)
}

// takeAll removes the held tuples, and hands them to the writer.
func (r *rejects[R]) takeAll() []rejected[R] {
	held := r.held
	r.held, r.bytes, r.hasUnproven, r.takenByWriter = nil, 0, false, true
	return held
}

// processBatch writes a batch, which may be empty. It then decides whether the held tuples are retried, become dead
// letters, or stay held.
func (b *bolt[R]) processBatch(tuples []topology.Tuple, rows []R) {
	if len(rows) > 0 {
		b.retryHeldFirst()
	}
	fresh, accepted := b.write(tuples, rows, suspectHistory{})
	writtenAhead := acceptedRows(tuples, rows, fresh)
	b.mu.Lock()
	r := &b.rejects
	if len(fresh)+len(r.held) == 0 {
		if accepted {
			r.everAccepted, r.consecutive = true, 0
		}
		b.mu.Unlock()
		return
	}
	if !accepted {
		for _, one := range fresh {
			r.add(one)
		}
		fresh = nil
		if !r.isDue(b.flushing, time.Now()) {
			b.mu.Unlock()
			return
		}
	}
	withinLimit, held := r.withinLimit(), r.takeAll()
	// Unless the store was known to work, it may have been repaired in the middle of this batch. The rows that it has
	// just rejected then get another attempt too.
	if len(held) > 0 || !r.everAccepted || r.consecutive > 0 || slices.ContainsFunc(fresh, rejected[R].isUnproven) {
		held, fresh = append(held, fresh...), nil
	}
	b.mu.Unlock()

	if !accepted && !withinLimit {
		held, writtenAhead, accepted = b.probe(held)
	}
	if accepted {
		// The store may have been repaired since it rejected these rows.
		var repaired bool
		held, repaired = b.retryHeld(held)
		if repaired {
			b.rewriteAccepted(writtenAhead)
		}
	}
	var unproven []rejected[R]
	if accepted || withinLimit {
		unproven = b.storeDeadLetters(append(held, fresh...))
	}

	b.mu.Lock()
	defer b.mu.Unlock()
	r.takenByWriter = false
	switch {
	case accepted:
		r.everAccepted, r.consecutive = true, 0
		r.putBack(unproven)
	case withinLimit:
		r.consecutive += len(held)
	default:
		r.putBack(held)
		r.setDue(rejectRetry)
		b.task.ReportError(r.holdError())
	}
}

// retryHeldFirst tries the oldest held row, and if the store accepts it, all others. It runs before a new batch, so
// that the held rows do not overwrite newer rows of their keys.
func (b *bolt[R]) retryHeldFirst() {
	b.mu.Lock()
	r := &b.rejects
	if len(r.held) == 0 {
		b.mu.Unlock()
		return
	}
	dueAt, held := r.dueAt, r.takeAll()
	b.mu.Unlock()

	left, repaired := b.retryHeld(held[:1])
	held = append(left, held[1:]...)
	if repaired {
		held, _ = b.retryHeld(held)
		held = b.storeDeadLetters(held)
	}

	b.mu.Lock()
	defer b.mu.Unlock()
	r.putBack(held)
	if repaired {
		r.everAccepted, r.consecutive = true, 0
	} else {
		r.setDue(time.Until(dueAt))
	}
}

// putBack undoes takeAll for the tuples that stay held. They go before any that Execute has added meanwhile.
func (r *rejects[R]) putBack(held []rejected[R]) {
	for _, one := range slices.Concat(held, r.takeAll()) {
		r.add(one)
	}
	r.takenByWriter = false
}

func acceptedRows[R any](tuples []topology.Tuple, rows []R, rejections []rejected[R]) []R {
	if len(rejections) == 0 {
		return rows
	}
	isRejected := map[topology.Tuple]bool{}
	for _, one := range rejections {
		isRejected[one.tuple] = true
	}
	var accepted []R
	for i, t := range tuples {
		if !isRejected[t] {
			accepted = append(accepted, rows[i])
		}
	}
	return accepted
}

// probe tests whether the store works again, by retrying the oldest held row and then the newest. It returns the tuples
// that are still rejected. If only the newest row was accepted, it is returned in writtenAhead.
func (b *bolt[R]) probe(held []rejected[R]) (left []rejected[R], writtenAhead []R, accepted bool) {
	first, accepted := b.retryHeld(held[:1])
	if accepted || len(held) == 1 {
		return append(first, held[1:]...), nil, accepted
	}
	newest := held[len(held)-1]
	last, accepted := b.retryHeld([]rejected[R]{newest})
	if accepted {
		writtenAhead = []R{*newest.row}
	}
	return slices.Concat(first, held[1:len(held)-1], last), writtenAhead, accepted
}

// rewriteAccepted writes rows a second time, because older rows have been written after them and may have overwritten
// them. It does nothing for an accumulator, a lookup or a transaction, where a second write would be a duplicate or has
// no use.
func (b *bolt[R]) rewriteAccepted(rows []R) {
	if a, ok := b.store.(Accumulator); ok && a.Accumulates() {
		return
	}
	for ctx := b.task.Context(); len(rows) > 0 && b.lookup == nil && b.transactional == nil; {
		rowErrs := make([]error, len(rows))
		err := b.store.Write(ctx, rows, rowErrs)
		if err = cmp.Or(err, cmp.Or(rowErrs...)); err == nil || MayBeRowError(err) || !backoff.Sleep(ctx, writeBackoff.Max) {
			return
		}
	}
}

// retryHeld writes the rows of held tuples again, and returns the tuples that are still rejected.
func (b *bolt[R]) retryHeld(held []rejected[R]) (left []rejected[R], accepted bool) {
	for chunk := range slices.Chunk(held, b.BatchSize) {
		var tuples []topology.Tuple
		var rows []R
		var history suspectHistory
		for _, one := range chunk {
			history = suspectHistory{max(history.attempts, one.history.attempts), max(history.acceptedWrites, one.history.acceptedWrites)}
			if one.row == nil {
				left = append(left, one)
			} else {
				tuples, rows = append(tuples, one.tuple), append(rows, *one.row)
			}
		}
		again, anyAccepted := b.write(tuples, rows, history)
		left, accepted = append(left, again...), accepted || anyAccepted
	}
	return left, accepted
}

// storeDeadLetters makes dead letters of the tuples, and acks them. It returns the unproven ones, which must stay held.
func (b *bolt[R]) storeDeadLetters(held []rejected[R]) (unproven []rejected[R]) {
	defer (*flow.AsyncHandle)(b.out).Flush()
	for _, one := range held {
		if one.unproven {
			unproven = append(unproven, one)
			continue
		}
		b.task.Metric("dead").Add(1)
		b.task.ReportError(fmt.Errorf("a tuple becomes a dead letter: %w", one.reason))
		b.out.Reject(one.tuple, one.reason)
		b.out.Ack(one.tuple)
	}
	return unproven
}
