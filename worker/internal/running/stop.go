package running

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/gale/gale/internal/backoff"
	"github.com/gale/gale/worker/internal/checkpointing"
	"github.com/gale/gale/worker/internal/task"
)

// Finished reports whether all input of these workers has ended and been worked off.
func Finished(workers ...*Worker) bool {
	if slices.ContainsFunc(workers, func(w *Worker) bool { return w.env.Checkpointed() }) {
		return !slices.ContainsFunc(workers, func(w *Worker) bool {
			return w.env.Checkpoints != nil && !w.env.Checkpoints.Finished() || !w.env.DeadLetters.Idle()
		})
	}
	// A tuple could slip from a task not yet seen to one already seen, so look twice.
	first, ok := quiescent(workers)
	if !ok {
		return false
	}
	second, ok := quiescent(workers)
	return ok && first == second
}

func quiescent(workers []*Worker) (sum int64, ok bool) {
	for _, w := range workers {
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

// Stop drains the worker and closes every task, within grace. The error names
// the tasks that were stuck in user code, whose goroutines are left behind.
func (w *Worker) Stop(grace time.Duration) error {
	began := time.Now()
	await := func(percent int, done func() bool) {
		ctx, cancel := context.WithDeadline(context.Background(), began.Add(grace/100*time.Duration(percent)))
		defer cancel()
		Poll(ctx, done)
	}
	enter := func(phase task.Phase) {
		w.env.SetPhase(phase)
		w.interruptTasks()
	}
	finished := func() bool { return Finished(w) }
	closed := func() bool { return len(w.unfinishedTasks()) == 0 }

	enter(task.Draining)
	switch participant := w.env.Checkpoints; {
	case w.env.Checkpointed():
		// A drain would flush what the next run goes on with. A final checkpoint keeps it instead.
		if w.env.StopEndsInput {
			await(40, func() bool { return participant.Finished() || w.Failed.Err() != nil })
		}
		participant.BeginStop()
		await(60, func() bool { return participant.Attempt() == nil })
	case participant == nil || participant.Mode() == checkpointing.Off:
		await(40, finished)
		enter(task.Isolated)
		await(55, finished)
	}
	if w.env.Checkpoints != nil {
		w.env.Checkpoints.Close()
	}
	enter(task.Closing)
	await(70, closed)
	w.halt()
	await(85, closed)
	w.consumers.end()
	await(90, func() bool { return w.transport.Idle() && w.env.DeadLetters.Idle() })
	await(95, w.consumers.ended)
	w.stopTimeoutTicks()
	w.env.DeadLetters.Close()
	w.nimbus.Close()
	w.transport.Close()
	if stuck := w.unfinishedTasks(); len(stuck) > 0 {
		return fmt.Errorf("%s did not return within %v of the stop; user code must heed its task's context", strings.Join(stuck, ", "), grace)
	}
	return nil
}

func (w *Worker) unfinishedTasks() (names []string) {
	for i, done := range w.done {
		select {
		case <-done:
		default:
			names = append(names, w.tasks[i].String())
		}
	}
	return names
}
