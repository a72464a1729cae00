package running

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/gale/gale/worker/internal/checkpointing"
	"github.com/gale/gale/worker/internal/task"
)

// The drain at a stop
//
// A worker has a grace period between SIGTERM and SIGKILL. It uses that to finish the tuples in flight, so that a
// planned stop causes no time-outs and loses nothing that a bolt holds back. Each step ends as soon as its condition
// holds, and at the latest at a fixed percentage of the period. So a step that hangs cannot take the time of the
// later ones.
//
// Without checkpoints:
//
//  1. Draining, until 40%. The spouts are no longer asked for tuples, and send Stop. They still get their acks. A
//     bolt whose senders have all ended or stopped is flushed, and passes the Stop on.
//  2. Isolated, until 55%. Other workers may run on and never send a Stop, so the bolts now wait only for senders in
//     this worker.
//
// With checkpoints, those steps would emit open windows that the next attempt goes on with, and so emit them twice.
// The worker asks for a final checkpoint instead, and waits until 60% for the attempt to end. Only if nothing will
// restore the state (Env.StopEndsInput) does the stop first count as the end of the input.
//
// In both cases:
//
//  3. Closing, until 70%. Each task leaves its loop, and closes its instance. A component host closes its tasks
//     after that, until 85%, so that its spouts get the last acks.
//  4. Halt, until 85%. The contexts of all instances end, and emits stop waiting for credit.
//  5. Until 95%, the transport writes the last acks and credits, the dead letters are stored, and the consumers of
//     metrics get the final counts.
//
// Stop is not EndOfStream. A bolt in a worker that runs on must not close its windows because a sender is being
// moved. And cancelling all contexts at once would be simpler, but would leave every open tree to its time-out.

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

	if w.host != nil {
		w.host.Drain()
	}
	enter(task.Draining)
	switch participant := w.env.Checkpoints; {
	case w.env.Checkpointed():
		// A drain would flush what the next attempt goes on with. A final checkpoint keeps it instead.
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
	if w.host != nil {
		w.host.Close()
		await(85, w.host.Ended)
	}
	w.halt()
	await(85, closed)
	if w.host != nil {
		await(90, w.host.Ended)
	}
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

// LifecycleErrors returns the errors of the tasks whose latest instance has failed to open or to close.
func (w *Worker) LifecycleErrors() (err error) {
	for _, t := range w.tasks {
		err = errors.Join(err, t.LifecycleError())
	}
	return err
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
