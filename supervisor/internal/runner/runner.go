package runner

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/gale/gale/internal/backoff"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/model/workerlink"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/supervisor/internal/crash"
	"github.com/gale/gale/supervisor/internal/launch"
	"github.com/gale/gale/supervisor/internal/process"
	"github.com/gale/gale/supervisor/internal/profiling"
	"github.com/gale/gale/supervisor/internal/slot"
	"github.com/gale/gale/supervisor/internal/worker"
	"github.com/gale/gale/supervisor/internal/workerlog"
)

// A runner carries out what one slot's machine decides.
type runner struct {
	*Options
	goroutines *sync.WaitGroup
	draining   <-chan struct{}
	wakeUp     chan struct{}
	profiles   profiling.Tracker

	// mu guards machine and wanted. While it is held, a Worker's or the Tracker's lock may be taken, but no I/O is done.
	mu      sync.Mutex
	machine slot.Machine
	wanted  worker.Assignment

	// The rest belongs to the runner's goroutine.

	// worker is nil unless a process is being watched.
	worker *worker.Worker
	// timedOut says that worker was killed for missing its heartbeat deadline.
	timedOut    bool
	abortLaunch context.CancelFunc
	// stepDone delivers the continuation of the background step. It is nil if no step is under way.
	stepDone   chan func()
	blobUpdate *blobUpdate
	// keptState is the assignment whose last worker's state may be set aside, or nil.
	keptState *worker.Assignment
}

func newRunner(o *Options, goroutines *sync.WaitGroup, draining <-chan struct{}) *runner {
	r := &runner{
		Options:    o,
		goroutines: goroutines,
		draining:   draining,
		wakeUp:     make(chan struct{}, 1),
		machine:    slot.Machine{Jitter: backoff.Jitter},
	}
	r.profiles = profiling.Tracker{Runtimes: o.Runtimes, Go: goroutines.Go, OnDumpDone: r.wake}
	return r
}

// These methods are for other goroutines.

func (r *runner) wake() {
	select {
	case r.wakeUp <- struct{}{}:
	default:
	}
}

func (r *runner) assign(a worker.Assignment) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.wanted = a
	r.machine.Want(a.Job())
	r.wake()
}

func (r *runner) assignment() worker.Assignment {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.wanted
}

// heartbeat counts a heartbeat, and calls also unless it is nil. It does neither if the worker has been removed.
func (r *runner) heartbeat(w *worker.Worker, also func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if w.Removed() {
		return
	}
	if also != nil {
		also()
	}
	r.machine.Heartbeat(time.Now())
	r.wake()
}

func (r *runner) advanceProfiles() (finished []gale.ReportProfileArgs) {
	r.mu.Lock()
	defer r.mu.Unlock()
	outcomes, mustRestart := r.profiles.Advance(r.wanted)
	if mustRestart {
		r.machine.Restart()
		r.wake()
	}
	for _, outcome := range outcomes {
		finished = append(finished, gale.ReportProfileArgs{ID: r.wanted.Work.ID, Outcome: outcome})
	}
	return finished
}

// The remaining methods run on the runner's goroutine.

func (r *runner) run(ctx context.Context) {
	defer r.cancelBlobUpdate()
	for ctx.Err() == nil {
		// The action and the assignment are read together, so that a launch is for the job that the machine expects.
		r.mu.Lock()
		action, deadline := r.machine.Next(time.Now())
		wanted := r.wanted
		idle := r.machine.Empty() && wanted.Job() == slot.Job{}
		r.mu.Unlock()
		wanted = r.profiles.SyncDumps(ctx, wanted, r.worker)
		if r.keptState != nil && r.keptState.Job() != wanted.Job() {
			r.Cleaner.DropState(r.keptState.Port)
			r.keptState = nil
		}

		switch action {
		case slot.Launch:
			r.launch(ctx, wanted)
		case slot.Abort:
			r.abortLaunch()
		case slot.Terminate:
			r.worker.Log.Info("stopping a worker")
			r.worker.Process.Terminate()
		case slot.Kill, slot.KillTimedOut:
			r.timedOut = action == slot.KillTimedOut
			r.worker.Process.Kill()
		case slot.Wait:
			if r.worker != nil && r.worker.Assignment().Job() == wanted.Job() {
				r.forwardDirective(wanted)
				if restarting := r.updateBlobs(ctx, wanted); restarting {
					continue
				}
			}
			if !r.wait(ctx, deadline, idle) {
				return
			}
		}
	}
	if r.stepDone != nil {
		<-r.stepDone
	}
}

// wait blocks until the next event or the deadline, unless that is zero. It returns false if the slot has drained.
func (r *runner) wait(ctx context.Context, deadline time.Time, idle bool) bool {
	var due <-chan time.Time
	if !deadline.IsZero() {
		due = time.After(time.Until(deadline))
	}
	var draining <-chan struct{}
	if idle {
		draining = r.draining
	}
	select {
	case <-draining:
		return false
	case continuation := <-r.stepDone:
		r.stepDone = nil
		if ctx.Err() == nil {
			continuation()
		}
	case <-due:
		if time.Since(deadline) > time.Second {
			// The supervisor itself was suspended, and could not have received a heartbeat.
			r.withMachine(func(m *slot.Machine) { m.Heartbeat(time.Now()) })
		}
	case <-r.wakeUp:
	case <-ctx.Done():
	}
	return true
}

func (r *runner) withMachine(f func(*slot.Machine)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	f(&r.machine)
}

// startStep runs step in the background. The continuation that step returns is then run on the runner's goroutine.
func (r *runner) startStep(step func() (continuation func())) {
	done := make(chan func(), 1)
	r.stepDone = done
	go func() { done <- step() }()
}

func (r *runner) launch(ctx context.Context, a worker.Assignment) {
	attempt, abort := context.WithCancel(ctx)
	r.abortLaunch = abort
	r.startStep(func() func() {
		defer abort()
		w, err := r.Launcher.Launch(attempt, a)
		return func() {
			if err == nil {
				w.Log.Info("started a worker", "pid", w.Process.Pid)
				r.watch(ctx, w)
			} else if failed := r.markEnded(); failed {
				r.reportFailure(ctx, a, "could not start: "+err.Error(), crash.Report{}, errors.Is(err, launch.ErrPortTaken))
			}
		}
	})
}

// watch makes a running worker the slot's, and starts the step that waits for its end.
func (r *runner) watch(ctx context.Context, w *worker.Worker) {
	r.worker = w
	r.timedOut = false
	record := w.Record()
	r.withMachine(func(m *slot.Machine) { m.Started(time.Now(), record.Job(), w.Timeouts) })
	stopMaintaining := workerlog.Maintain(ctx, r.Conf, w, r.Runtimes.For(record.Assignment).LogsToRotate(record))
	r.startStep(func() func() {
		defer stopMaintaining()
		exit, _ := w.Process.Wait(ctx) // It fails only when ctx ends, and then the continuation is not run.
		return func() { r.reap(ctx, w, exit) }
	})
}

// reap cleans up after a worker whose process has ended, and reports the end if it was a failure.
func (r *runner) reap(ctx context.Context, w *worker.Worker, exit process.Exit) {
	r.worker = nil
	r.cancelBlobUpdate()
	record := w.Record()
	// The unsent errors and the cgroup's counters are read before the cleaner deletes them.
	r.Errors.Add(record.Assignment, worker.ReadUnsentErrors(w.Dir)...)
	if r.Isolation.OOMKilled(w.Port) {
		exit.Reason += ", after its control group ran out of memory (see " + conf.CgroupMemoryMB.Name + ")"
	}
	if record.Job() == r.assignment().Job() && r.Cleaner.KeepState(w) {
		r.keptState = &record.Assignment
	}
	r.Cleaner.RemoveWorker(w)
	if r.timedOut {
		exit.Reason = fmt.Sprintf("was killed because it sent no heartbeat in time (see %s and %s)",
			conf.SupervisorWorkerStartTimeoutSecs.Name, conf.SupervisorWorkerTimeoutSecs.Name)
	}
	r.profiles.FailDumps(w.Process.Pid, exit.Reason)
	if failed := r.markEnded(); failed && exit.Code != workerlink.ExitReplaced {
		r.reportFailure(ctx, record.Assignment, exit.Reason, r.Runtimes.For(record.Assignment).ReadCrash(record), false)
	} else {
		w.Log.Info("a worker " + exit.Reason)
	}
}

// markEnded empties the slot, and reports whether the end of its worker or launch was a failure.
func (r *runner) markEnded() (failed bool) {
	r.withMachine(func(m *slot.Machine) { failed = m.Ended(time.Now()) })
	return failed
}

// reportFailure makes a worker's end an error of its topology, and tells Nimbus in the background.
func (r *runner) reportFailure(ctx context.Context, a worker.Assignment, reason string, cause crash.Report, move bool) {
	r.Errors.AddWorkerError(a, reason, cause)
	r.goroutines.Go(func() { r.Nimbus.SendExit(ctx, a, reason, move) })
}

// forwardDirective passes a changed directive or changed controls on to the running worker.
func (r *runner) forwardDirective(wanted worker.Assignment) {
	current := r.worker.Assignment()
	old, next := current.Work.Directive, wanted.Work.Directive
	if old.Active == next.Active && old.Assignment.Epoch == next.Assignment.Epoch && current.Controls().Digest == wanted.Controls().Digest {
		return
	}
	// The record keeps naming the code and the blobs that the worker really has.
	work := wanted.Work
	work.Jar, work.Code, work.Conf = current.Work.Jar, current.Work.Code, current.Work.Conf
	work.Files = current.Work.Files
	r.worker.SetWork(work)
}
