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

// The wait before a batch is written again doubles each time.

func (b *bolt[R]) writeBatches() {
	defer func() {
		if recovered := recover(); recovered != nil {
			b.task.Crash(fmt.Errorf("panic in a write: %v", recovered))
		}
	}()
	for next, ok := b.take(); ok; next, ok = b.take() {
		b.writeAndJudge(next.tuples, next.rows)
	}
}

// suspectAttempts is how often a batch must get a [Suspect] error before its rows are tried apart.
const suspectAttempts = 3

// doubt is what is known of some rows that have had a [Suspect] error. One that fails
// again after the store has taken another row is to blame, since the store evidently works.
type doubt struct {
	attempts int
	// successes is the bolt's count at the first of those errors.
	successes int64
}

func (d doubt) blames(err error) bool {
	return IsRejected(err) || d.attempts >= suspectAttempts && IsSuspect(err)
}

// noteResult counts a write's success, and its suspect errors.
func (b *bolt[R]) noteResult(d *doubt, err error, faults []error) (taken bool) {
	before := b.successes
	taken = err == nil && slices.Contains(faults, nil)
	if taken {
		b.successes++
	}
	if !IsSuspect(err) && !slices.ContainsFunc(faults, IsSuspect) {
		return taken
	}
	d.attempts++
	if d.attempts == 1 {
		// A store may break down within a batch, so only the rows behind the failed ones speak for it.
		d.successes = b.successes
		if err == nil && faults[len(faults)-1] == nil {
			d.successes = before
		}
	}
	return taken
}

// write returns once each tuple is settled or rejected, or the instance has ended. It reports whether the store has taken any.
func (b *bolt[R]) write(tuples []topology.Tuple, rows []R, d doubt) (refused []rejected[R], taken bool) {
	ctx := b.task.Context()
	for retry := 0; ctx.Err() == nil && len(rows) > 0; retry++ {
		faults := make([]error, len(rows))
		err := b.store.Write(ctx, rows, faults)
		taken = b.noteResult(&d, err, faults) || taken
		switch half := len(rows) / 2; {
		case ctx.Err() != nil:
			return nil, false
		case is[fatality](err):
			b.task.Crash(err)
			return nil, false
		case d.blames(err) && half > 0:
			first, firstTaken := b.write(tuples[:half], rows[:half], d)
			second, secondTaken := b.write(tuples[half:], rows[half:], d)
			return slices.Concat(refused, first, second), taken || firstTaken || secondTaken
		case d.blames(err):
			faults[0], err = err, nil
		}
		if err == nil {
			tuples, rows, err = b.settle(tuples, rows, faults, d, &refused)
			if err == nil {
				break
			}
		}
		b.task.Metric("retries").Add(1)
		b.task.ReportError(fmt.Errorf("%d tuples wait for the store: %w", len(rows), err))
		writeBackoff.Wait(ctx, retry)
	}
	return refused, taken
}

// settle returns the rows that must be written again, and why. It adds to refused those that are blamed, and that no bolt takes.
func (b *bolt[R]) settle(tuples []topology.Tuple, rows []R, faults []error, d doubt, refused *[]rejected[R]) (left []topology.Tuple, again []R, why error) {
	defer (*flow.AsyncHandle)(b.out).Flush()
	for i, t := range tuples {
		fault := faults[i]
		unproven := IsSuspect(fault) && d.successes == b.successes
		switch {
		case fault == nil && b.lookup != nil:
			b.answer(t, rows[i])
		case fault == nil:
		case !d.blames(fault):
			left, again, why = append(left, t), append(again, rows[i]), cmp.Or(why, fault)
			continue
		case b.deadIsRead && !unproven:
			b.emitDead(t, fault, b.out.Stream)
		default:
			*refused = append(*refused, rejected[R]{tuple: t, row: new(rows[i]), why: fault, doubt: d, unproven: unproven})
			continue
		}
		b.out.Ack(t)
	}
	return left, again, why
}

func (b *bolt[R]) answer(in topology.Tuple, row R) {
	values := make([]topology.Value, len(b.Emits))
	for i, field := range b.Emits {
		var answered bool
		values[i], answered = b.lookup.Answer(row, field)
		if !answered {
			if !slices.Contains(in.Fields(), field) {
				b.task.Crash(fmt.Errorf("the look-up is to emit %q, which is neither in its answer nor among the fields %q", field, in.Fields()))
				return
			}
			values[i] = in.Field(field)
		}
	}
	b.out.EmitAnchored([]topology.Tuple{in}, values...)
}
