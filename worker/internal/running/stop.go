package running

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/gale/gale/worker/internal/checkpointing"
	"github.com/gale/gale/worker/internal/task"
)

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
