package running

import (
	"context"
	"slices"
	"time"

	"github.com/gale/gale/internal/backoff"
)

// Finished reports whether all input of these workers has ended and has been processed.
func Finished(workers ...*Worker) bool {
	if slices.ContainsFunc(workers, func(w *Worker) bool { return w.env.Checkpointed() }) {
		return !slices.ContainsFunc(workers, func(w *Worker) bool {
			return w.env.Checkpoints != nil && !w.env.Checkpoints.Finished() || !w.env.DeadLetters.Idle()
		})
	}
	// A tuple could move from a task that is yet to be checked to one that has been. So check twice, and make sure
	// that no task has woken in between.
	first, ok := quiescent(workers)
	if !ok {
		return false
	}
	second, ok := quiescent(workers)
	return ok && first == second
}

// quiescent reports whether no task, transport or dead-letter writer has anything left to do. sum changes whenever a
// task has woken.
func quiescent(workers []*Worker) (sum int64, ok bool) {
	for _, w := range workers {
		if w.host != nil {
			progress, ok := w.host.Quiescent()
			if !ok {
				return 0, false
			}
			sum += progress
		}
		for _, t := range w.tasks {
			idleCount, ok := t.Quiescent()
			if !ok {
				return 0, false
			}
			sum += idleCount
		}
		if !w.transport.Idle() || !w.env.DeadLetters.Idle() {
			return 0, false
		}
	}
	return sum, true
}

// Poll returns true as soon as done does, and false when ctx ends first.
func Poll(ctx context.Context, done func() bool) bool {
	polls := backoff.Exponential{Min: time.Millisecond, Max: 20 * time.Millisecond}
	for retry := 0; !done(); retry++ {
		if !polls.Wait(ctx, retry) {
			return false
		}
	}
	return true
}
