package sink

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/gale/gale/connector/internal/part"
	"github.com/gale/gale/internal/flow"
	"github.com/gale/gale/internal/pause"
	"github.com/gale/gale/topology"
)

// The wait before a batch is written again doubles each time.
const firstRetry, lastRetry = 50 * time.Millisecond, 5 * time.Second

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

// write returns once each tuple is settled or rejected, or the instance has ended. It reports whether the store has taken any.
func (b *bolt[R]) write(tuples []topology.Tuple, rows []R) (refused []rejected[R], taken bool) {
	ctx := b.task.Context()
	for wait := firstRetry; ctx.Err() == nil && len(rows) > 0; wait = min(2*wait, lastRetry) {
		faults := make([]error, len(rows))
		err := b.store.Write(ctx, rows, faults)
		switch half := len(rows) / 2; {
		case ctx.Err() != nil:
			return nil, false
		case is[fatality](err):
			b.task.Crash(err)
			return nil, false
		case is[rejection](err) && half > 0:
			first, firstTaken := b.write(tuples[:half], rows[:half])
			second, secondTaken := b.write(tuples[half:], rows[half:])
			return slices.Concat(refused, first, second), taken || firstTaken || secondTaken
		case is[rejection](err):
			faults[0], err = err, nil
		}
		if err == nil {
			taken = taken || slices.Contains(faults, nil)
			if tuples, rows, err = b.settle(tuples, rows, faults, &refused); err == nil {
				break
			}
		}
		b.task.Metric("retries").Add(1)
		b.task.ReportError(fmt.Errorf("%d tuples wait for the store: %w", len(rows), err))
		pause.For(ctx, wait)
	}
	return refused, taken
}

// settle returns the rows that must be written again, and why. It adds to refused those that are rejected, and that no bolt takes.
func (b *bolt[R]) settle(tuples []topology.Tuple, rows []R, faults []error, refused *[]rejected[R]) (left []topology.Tuple, again []R, why error) {
	defer (*flow.Async)(b.out).Flush()
	for i, t := range tuples {
		switch fault := faults[i]; {
		case fault == nil && b.asker != nil:
			b.answer(t, rows[i])
		case fault == nil:
		case is[rejection](fault) && b.deadIsRead:
			b.emitDead(t, fault, b.out.Stream)
		case is[rejection](fault):
			*refused = append(*refused, rejected[R]{t, new(rows[i]), fault})
			continue
		default:
			left, again, why = append(left, t), append(again, rows[i]), cmp.Or(why, fault)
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
		if values[i], answered = b.asker.Answer(row, field); !answered {
			if !slices.Contains(part.Names(in), field) {
				b.task.Crash(fmt.Errorf("the look-up is to emit %q, which is neither in its answer nor among the fields %q", field, part.Names(in)))
				return
			}
			values[i] = in.Field(field)
		}
	}
	b.out.EmitAnchored([]topology.Tuple{in}, values...)
}
