package sink

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/gale/gale/internal/backoff"
	"github.com/gale/gale/internal/engine/flow"
	"github.com/gale/gale/topology"
)

var writeBackoff = backoff.Exponential{Min: 50 * time.Millisecond, Max: 5 * time.Second}

// writeBatches is the writer's goroutine. It runs until the task's context ends.
func (b *bolt[R]) writeBatches() {
	defer func() {
		if recovered := recover(); recovered != nil {
			b.task.Crash(fmt.Errorf("panic in a write: %v", recovered))
		}
	}()
	for next, ok := b.nextBatch(); ok; next, ok = b.nextBatch() {
		b.processBatch(next.tuples, next.rows)
	}
}

// suspectAttempts is how many [Suspect] errors a batch must get before its rows are tried separately.
const suspectAttempts = 3

// suspectHistory records the [Suspect] errors of a set of rows. If one of them fails again after the store has accepted
// another row, the store evidently works, and so the error lies in that row.
type suspectHistory struct {
	attempts int
	// acceptedWrites is the value that the bolt's counter had at the first of those errors.
	acceptedWrites int64
}

// isRowError reports whether err should now be treated as caused by the rows, and no longer as an outage.
func (history suspectHistory) isRowError(err error) bool {
	return IsRejected(err) || history.attempts >= suspectAttempts && IsSuspect(err)
}

// recordResult counts a write if it has accepted any row, and adds its Suspect errors to the history.
func (b *bolt[R]) recordResult(history *suspectHistory, err error, rowErrs []error) (accepted bool) {
	before := b.acceptedWrites
	accepted = err == nil && slices.Contains(rowErrs, nil)
	if accepted {
		b.acceptedWrites++
	}
	if !IsSuspect(err) && !slices.ContainsFunc(rowErrs, IsSuspect) {
		return accepted
	}
	history.attempts++
	if history.attempts == 1 {
		// A store may break down in the middle of a batch. So this write proves that it works only if a row after the
		// failed ones was accepted.
		history.acceptedWrites = b.acceptedWrites
		if err == nil && rowErrs[len(rowErrs)-1] == nil {
			history.acceptedWrites = before
		}
	}
	return accepted
}

// write retries until each tuple is acked or rejected, or the task's context ends. It returns the rejected tuples that
// must be held, and reports whether the store has accepted any row.
func (b *bolt[R]) write(tuples []topology.Tuple, rows []R, history suspectHistory) (rejections []rejected[R], accepted bool) {
	ctx := b.task.Context()
	for retry := 0; ctx.Err() == nil && len(rows) > 0; retry++ {
		rowErrs := make([]error, len(rows))
		err := b.store.Write(ctx, rows, rowErrs)
		accepted = b.recordResult(&history, err, rowErrs) || accepted
		switch half := len(rows) / 2; {
		case ctx.Err() != nil:
			return nil, false
		case is[fatalError](err):
			b.task.Crash(err)
			return nil, false
		case history.isRowError(err) && half > 0:
			first, firstAccepted := b.write(tuples[:half], rows[:half], history)
			second, secondAccepted := b.write(tuples[half:], rows[half:], history)
			return slices.Concat(rejections, first, second), accepted || firstAccepted || secondAccepted
		case history.isRowError(err):
			rowErrs[0], err = err, nil
		}
		if err == nil {
			tuples, rows, err = b.handleRowResults(tuples, rows, rowErrs, history, &rejections)
			if err == nil {
				break
			}
		}
		b.task.Metric("retries").Add(1)
		b.task.ReportError(fmt.Errorf("%d tuples wait for the store: %w", len(rows), err))
		writeBackoff.Wait(ctx, retry)
	}
	return rejections, accepted
}

// handleRowResults acks the tuples that the store has accepted, and diverts the bad ones to the dead stream. If no bolt
// reads that, or the error is unproven, it adds them to rejections instead. It returns the tuples and rows that must be
// written again, with the first of their errors.
func (b *bolt[R]) handleRowResults(tuples []topology.Tuple, rows []R, rowErrs []error, history suspectHistory, rejections *[]rejected[R]) (left []topology.Tuple, again []R, reason error) {
	defer (*flow.AsyncHandle)(b.out).Flush()
	for i, t := range tuples {
		rowErr := rowErrs[i]
		unproven := IsSuspect(rowErr) && history.acceptedWrites == b.acceptedWrites
		switch {
		case rowErr == nil && b.lookup != nil:
			b.emitResult(t, rows[i])
		case rowErr == nil:
		case !history.isRowError(rowErr):
			left, again, reason = append(left, t), append(again, rows[i]), cmp.Or(reason, rowErr)
			continue
		case b.deadStreamIsRead && !unproven:
			b.emitDead(t, rowErr, b.out.Stream)
		default:
			*rejections = append(*rejections, rejected[R]{tuple: t, row: new(rows[i]), reason: rowErr, history: history, unproven: unproven})
			continue
		}
		b.out.Ack(t)
	}
	return left, again, reason
}

// emitResult emits a lookup's output for one input tuple.
func (b *bolt[R]) emitResult(in topology.Tuple, row R) {
	values := make([]topology.Value, len(b.Emits))
	for i, field := range b.Emits {
		var found bool
		values[i], found = b.lookup.Result(row, field)
		if !found {
			if !slices.Contains(in.Fields(), field) {
				b.task.Crash(fmt.Errorf("the look-up is to emit %q, which is neither in its answer nor among the fields %q", field, in.Fields()))
				return
			}
			values[i] = in.Field(field)
		}
	}
	b.out.EmitAnchored([]topology.Tuple{in}, values...)
}
