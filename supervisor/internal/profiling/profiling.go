// Package profiling follows the profiling requests of one slot: stack dumps, heap dumps, profiles and restarts.
//
// A request stays in the slot's assignment until Nimbus has learnt its outcome and withdraws it. A [Tracker] sees
// to it that each is carried out once in the meantime. It takes dumps through the worker's runtime. Other
// profiles are taken by the worker, which finds the requests among its controls and reports them when done.
package profiling

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/gale/gale/internal/model/workerlink"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/internal/thrift/storm"
	"github.com/gale/gale/supervisor/internal/worker"
	"github.com/gale/gale/supervisor/internal/workerruntime"
)

// dumpKinds lists the requests that are dumps.
var dumpKinds = map[storm.ProfileAction]struct {
	filePrefix string
	timeout    time.Duration
}{
	storm.DumpStacks: {"jstack-", 15 * time.Second},
	storm.DumpHeap:   {"heap-", 10 * time.Minute},
}

// A dump is bound to the process that was running when the request arrived, and fails if that process ends. The
// replacement never sees the request, since its dump would be mistaken for the state of the worker that hung.
type dump struct {
	// done is closed when file or err is set.
	done chan struct{}
	file string
	err  error
	// reported is closed when the worker reports that it has handled the request.
	reported chan struct{}
	cancel   context.CancelCauseFunc
}

// A restart identifies a request to restart the worker of one assignment.
type restart struct {
	worker  gale.WorkerID
	request workerlink.Profile
}

// Tracker holds the state of one slot's profiling requests. It is safe for concurrent use.
type Tracker struct {
	Runtimes workerruntime.Set
	// Go runs a dump on a goroutine that the supervisor waits for when it stops.
	Go func(func())
	// OnDumpDone is called, with no lock held, when a dump has succeeded or failed.
	OnDumpDone func()

	// mu guards the fields below. No other lock is taken while it is held.
	mu    sync.Mutex
	dumps map[workerlink.Profile]*dump
	// reported lists the requests that the worker last reported as handled.
	reported []workerlink.Profile
	// restarted holds the restart requests that have been passed on, and that Nimbus has not withdrawn yet.
	restarted map[restart]bool
}

// SyncDumps starts the dumps that are new in a, and cancels those that Nimbus has withdrawn. w is the running
// worker, or nil. It returns a without the dumps that are over, which is what a worker may see.
func (t *Tracker) SyncDumps(ctx context.Context, a worker.Assignment, w *worker.Worker) worker.Assignment {
	t.mu.Lock()
	defer t.mu.Unlock()
	var pending []storm.ProfileRequest
	dumps := map[workerlink.Profile]*dump{}
	for _, request := range a.Work.Profiles {
		profile, forThisSlot := workerlink.ProfileFor(request, a.Port)
		if _, isDump := dumpKinds[profile.Action]; forThisSlot && isDump {
			dumps[profile] = t.dumps[profile]
			if dumps[profile] == nil {
				dumps[profile] = t.startDump(ctx, w, profile.Action)
			}
			if isClosed(dumps[profile].done) {
				continue
			}
		}
		pending = append(pending, request)
	}
	for profile, d := range t.dumps {
		if dumps[profile] == nil {
			d.cancel(errors.New("the request was withdrawn"))
		}
	}
	t.dumps = dumps
	a.Work.Profiles = pending
	return a
}

func (t *Tracker) startDump(ctx context.Context, w *worker.Worker, action storm.ProfileAction) *dump {
	ctx, cancel := context.WithCancelCause(ctx)
	d := &dump{done: make(chan struct{}), reported: make(chan struct{}), cancel: cancel}
	if w == nil {
		d.err = errors.New("no worker runs in that slot just now; see the topology's errors, and ask again")
		close(d.done)
		return d
	}
	kind := dumpKinds[action]
	request := workerruntime.DumpRequest{Action: action, FilePrefix: kind.filePrefix, Time: time.Now(), Reported: d.reported}
	t.Go(func() {
		defer t.OnDumpDone()
		defer close(d.done)
		ctx, cancel := context.WithTimeoutCause(ctx, kind.timeout, fmt.Errorf("process %d has not answered in %v, and may be frozen", w.Process.Pid, kind.timeout))
		defer cancel()
		d.file, d.err = t.Runtimes.For(w.Assignment()).Dump(ctx, w, request)
	})
	return d
}

// SetReported records which requests the worker reports as handled.
func (t *Tracker) SetReported(handled []workerlink.Profile) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.reported = handled
	for profile, d := range t.dumps {
		if slices.Contains(handled, profile) && !isClosed(d.reported) {
			close(d.reported)
		}
	}
}

// FailDumps fails the unfinished dumps of a worker that has ended, and waits until they are over.
func (t *Tracker) FailDumps(pid int, reason string) {
	t.mu.Lock()
	dumps := slices.Collect(maps.Values(t.dumps))
	t.mu.Unlock()
	for _, d := range dumps {
		d.cancel(fmt.Errorf("process %d has not answered, and %s", pid, reason))
		<-d.done
	}
}

// Advance returns the outcomes of those requests in a that are finished. mustRestart is true once
// for each restart request: the caller restarts the worker, and the request counts as finished.
func (t *Tracker) Advance(a worker.Assignment) (finished []gale.ProfileOutcome, mustRestart bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	restarted := map[restart]bool{}
	for _, request := range a.Work.Profiles {
		profile, forThisSlot := workerlink.ProfileFor(request, a.Port)
		if !forThisSlot {
			continue
		}
		outcome := gale.ProfileOutcome{Request: request}
		switch d := t.dumps[profile]; {
		case profile.Action == storm.RestartWorker:
			key := restart{a.NimbusID(), profile}
			restarted[key] = true
			mustRestart = mustRestart || !t.restarted[key]
		case d == nil && !slices.Contains(t.reported, profile), d != nil && !isClosed(d.done):
			continue
		case d != nil && d.err != nil:
			outcome.Failure = d.err.Error()
		case d != nil:
			outcome.File = d.file
		}
		finished = append(finished, outcome)
	}
	t.restarted = restarted
	return finished, mustRestart
}

func isClosed(c chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
