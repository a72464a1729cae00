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
		b.write(next.tuples, next.rows)
	}
}

// write returns once each tuple is settled, or the instance has ended.
func (b *bolt[R]) write(tuples []topology.Tuple, rows []R) {
	ctx := b.task.Context()
	for wait := firstRetry; ctx.Err() == nil; wait = min(2*wait, lastRetry) {
		faults := make([]error, len(rows))
		err := b.store.Write(ctx, rows, faults)
		switch half := len(rows) / 2; {
		case ctx.Err() != nil:
			return
		case is[fatality](err):
			b.task.Crash(err)
			return
		case is[rejection](err) && half > 0:
			b.write(tuples[:half], rows[:half])
			b.write(tuples[half:], rows[half:])
			return
		case is[rejection](err):
			faults[0], err = err, nil
		}
		if err == nil {
			if tuples, rows, err = b.settle(tuples, rows, faults); err == nil {
				return
			}
		}
		b.task.Metric("retries").Add(1)
		b.task.ReportError(fmt.Errorf("%d tuples wait for the store: %w", len(rows), err))
		pause.For(ctx, wait)
	}
}

// settle returns the rows that must be written again, and why.
func (b *bolt[R]) settle(tuples []topology.Tuple, rows []R, faults []error) (left []topology.Tuple, again []R, why error) {
	defer (*flow.Async)(b.out).Flush()
	for i, t := range tuples {
		switch fault := faults[i]; {
		case fault == nil && b.asker != nil:
			b.answer(t, rows[i])
		case fault == nil:
		case is[rejection](fault):
			b.divert(t, fault, b.out.Stream)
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
