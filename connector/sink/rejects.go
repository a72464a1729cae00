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

// A store that rejects every row is at fault itself, as when a column has the wrong type. So a rejected
// tuple becomes a dead letter only once the store has taken another, or if it is one of few. Until then
// it is held and tried again, and new tuples are still written, since any of them may show the store to be sound.
const (
	// maxInitialRejects in a row are few for a store that has yet to take any.
	maxInitialRejects = 5
	// Those few wait for rejectLinger, in which more may come. Held ones are tried again after rejectRetry.
	rejectLinger, rejectRetry = 2 * time.Second, 5 * time.Second
	// The stream waits when this much is held.
	maxHeld, maxHeldBytes = 10_000, 64 << 20
)

// rejected is a tuple that is held. It has no row if it could not be encoded.
type rejected[R any] struct {
	tuple  topology.Tuple
	row    *R
	reason error
	// unproven says that its error is [Suspect], and that the store has taken no row since the first such.
	unproven bool
	history  suspectHistory
}

func (r rejected[R]) isUnproven() bool { return r.unproven }

// rejects has the tuples that no bolt takes from a sink, and that are not yet dead letters. The bolt's mu guards it.
type rejects[R any] struct {
	maxConsecutive int
	wake           func()

	held  []rejected[R]
	bytes int
	// hasUnproven says that one of them is unproven.
	hasUnproven bool
	// consecutive counts the dead letters since the store has last taken a row, and hasTaken says that it ever has.
	consecutive  int
	everAccepted bool
	// takenByWriter says that the writer has some of them in hand.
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

// MaxConsecutiveRejects is how many rows a store may reject in a row before it counts as at fault itself.
// The kit applies it to Write. A store that rejects rows when it commits applies it itself.
func MaxConsecutiveRejects(task *topology.Task, everAccepted bool) int {
	return maxConsecutiveRejects(conf.DeadLettersMaxInARow.Get(task.Conf()), everAccepted)
}

// maxConsecutiveRejects lowers the default limit for a store that has yet to take a row.
func maxConsecutiveRejects(configured int, everAccepted bool) int {
	if !everAccepted && configured == conf.DeadLettersMaxInARow.Get(nil) {
		return maxInitialRejects
	}
	return configured
}

func (r *rejects[R]) withinLimit() bool {
	return !r.hasUnproven && r.consecutive+len(r.held) <= maxConsecutiveRejects(r.maxConsecutive, r.everAccepted)
}

// isDue reports whether the writer must look at the held tuples, though it has no batch.
func (r *rejects[R]) isDue(flushing bool, now time.Time) bool {
	return len(r.held) > 0 && (!now.Before(r.dueAt) || flushing && r.withinLimit())
}

func (r *rejects[R]) holdError() error {
	if len(r.held) == 0 {
		return nil
	} else if r.hasUnproven {
		return fmt.Errorf("%d tuples wait for the store, and are tried again; they are diverted only if it takes others: %w", len(r.held), r.held[len(r.held)-1].reason)
	}
	return fmt.Errorf("the store has rejected %d tuples in a row, so they are held and tried again; mend the store or the sink, or raise %s to make dead letters of them: %w",
		r.consecutive+len(r.held), conf.DeadLettersMaxInARow.Name, r.held[len(r.held)-1].reason)
}

// takeAll hands the held tuples to the writer.
func (r *rejects[R]) takeAll() []rejected[R] {
	held := r.held
	r.held, r.bytes, r.hasUnproven, r.takenByWriter = nil, 0, false, true
	return held
}

// processBatch writes a batch, which may be empty, and then decides about all tuples that are held.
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
	// A store that was in doubt may have been mended in the middle of this batch.
	if len(held) > 0 || !r.everAccepted || r.consecutive > 0 || slices.ContainsFunc(fresh, rejected[R].isUnproven) {
		held, fresh = append(held, fresh...), nil
	}
	b.mu.Unlock()

	if !accepted && !withinLimit {
		held, writtenAhead, accepted = b.probe(held)
	}
	if accepted {
		// The store may have been mended since it has rejected them.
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

// retryHeldFirst puts the held rows before a new batch, whose rows may replace them.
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

// putBack follows takeAll.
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

// probe writes the first of the held tuples again, and then the last. It returns all that are still rejected, and the row that has gone ahead of them.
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

// rewriteAccepted writes rows a second time, since older ones have been written after them.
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

// storeDeadLetters returns the tuples that must be held on.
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
