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
func Finished(hosts ...*Host) bool {
	if slices.ContainsFunc(hosts, func(h *Host) bool { return h.env.Checkpointed() }) {
		return !slices.ContainsFunc(hosts, func(h *Host) bool {
			return h.env.Recovery != nil && !h.env.Recovery.Finished() || !h.env.DeadLetters.Idle()
		})
	}
	// A tuple could slip from a task not yet seen to one already seen, so look twice.
	first, ok := rest(hosts)
	if !ok {
		return false
	}
	second, ok := rest(hosts)
	return ok && first == second
}

func rest(hosts []*Host) (sum int64, resting bool) {
	for _, h := range hosts {
		for _, t := range h.tasks {
			stamp, ok := t.Rest()
			if !ok {
				return 0, false
			}
			sum += stamp
		}
		if !h.transport.Idle() || !h.env.DeadLetters.Idle() {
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
func (h *Host) Stop(grace time.Duration) error {
	began := time.Now()
	await := func(percent int, done func() bool) {
		ctx, cancel := context.WithDeadline(context.Background(), began.Add(grace/100*time.Duration(percent)))
		defer cancel()
		Poll(ctx, done)
	}
	enter := func(phase task.Phase) {
		h.env.Enter(phase)
		h.ring()
	}
	finished := func() bool { return Finished(h) }
	closed := func() bool { return len(h.stuck()) == 0 }

	enter(task.Draining)
	switch member := h.env.Recovery; {
	case h.env.Checkpointed():
		// A drain would flush what the next run goes on with. A final checkpoint keeps it instead.
		if h.env.StopEndsInput {
			await(40, func() bool { return member.Finished() || h.Failed.Err() != nil })
		}
		member.BeginStop()
		await(60, func() bool { return member.Run() == nil })
	case member == nil || member.Mode() == checkpointing.Off:
		await(40, finished)
		enter(task.Isolated)
		await(55, finished)
	}
	if h.env.Recovery != nil {
		h.env.Recovery.Close()
	}
	enter(task.Closing)
	await(70, closed)
	h.halt()
	await(85, closed)
	h.consumers.end()
	await(90, func() bool { return h.transport.Idle() && h.env.DeadLetters.Idle() })
	await(95, h.consumers.ended)
	h.stopClock()
	h.env.DeadLetters.Close()
	h.nimbus.Close()
	h.transport.Close()
	if stuck := h.stuck(); len(stuck) > 0 {
		return fmt.Errorf("%s did not return within %v of the stop; user code must heed its task's context", strings.Join(stuck, ", "), grace)
	}
	return nil
}

func (h *Host) stuck() (names []string) {
	for i, done := range h.done {
		select {
		case <-done:
		default:
			names = append(names, h.tasks[i].String())
		}
	}
	return names
}
