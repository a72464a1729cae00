package supervisor

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/gale/gale/internal/backoff"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/model/workerlink"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/supervisor/internal/process"
	"github.com/gale/gale/supervisor/internal/slot"
)

// runner carries out what one slot's machine decides.
type runner struct {
	node    *node
	changed chan struct{}

	// Guarded by node.mu.
	machine slot.Machine
	wanted  order
	// profiled is what the worker last reported.
	profiled []workerlink.Profile
	// dumps are changed by the runner's goroutine alone.
	dumps map[workerlink.Profile]*dump

	// The rest belongs to the runner's goroutine.
	worker *worker
	abort  context.CancelFunc
	// outcome brings what follows from the one launch or wait that is under way.
	outcome chan func()
	silent  bool
	refresh *refresh
}

// startRunner gives a port a runner, if it has none. adopted may be nil.
func (n *node) startRunner(ctx context.Context, port int32, adopted *worker) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.runners[port] != nil {
		return
	}
	r := &runner{node: n, machine: slot.Machine{Jitter: backoff.Jitter}, changed: make(chan struct{}, 1)}
	n.runners[port] = r
	if adopted != nil {
		r.wanted = adopted.order
		r.machine.Want(adopted.job())
	}
	n.running.Go(func() {
		if adopted != nil {
			r.watch(ctx, adopted)
		}
		r.run(ctx)
	})
}

func (r *runner) run(ctx context.Context) {
	defer r.endRefresh()
	for ctx.Err() == nil {
		r.node.mu.Lock()
		action, deadline := r.machine.Next(time.Now())
		wanted, idle := r.startDumps(ctx), r.machine.Empty() && r.wanted.job() == slot.Job{}
		r.node.mu.Unlock()

		switch action {
		case slot.Launch:
			r.launch(ctx, wanted)
		case slot.Abort:
			r.abort()
		case slot.Terminate:
			r.worker.log.Info("stopping a worker")
			r.worker.group.Terminate()
		case slot.Kill, slot.KillTimedOut:
			r.silent = action == slot.KillTimedOut
			r.worker.group.Kill()
		case slot.Wait:
			if r.worker != nil && r.worker.job() == wanted.job() {
				r.node.redirect(r.worker, wanted)
				if r.refreshFiles(ctx, wanted) {
					continue
				}
			}
			if !r.wait(ctx, deadline, idle) {
				return
			}
		}
	}
	if r.outcome != nil {
		<-r.outcome
	}
}

// wait reports false if the runner is done.
func (r *runner) wait(ctx context.Context, deadline time.Time, idle bool) bool {
	var due <-chan time.Time
	if !deadline.IsZero() {
		due = time.After(time.Until(deadline))
	}
	var draining <-chan struct{}
	if idle {
		draining = r.node.draining
	}
	select {
	case <-draining:
		return false
	case follow := <-r.outcome:
		r.outcome = nil
		if ctx.Err() == nil {
			follow()
		}
	case <-due:
		if time.Since(deadline) > time.Second {
			// This process was suspended, and could not have heard a heartbeat.
			r.update(func(m *slot.Machine) { m.Heartbeat(time.Now()) })
		}
	case <-r.changed:
	case <-ctx.Done():
	}
	return true
}

func (r *runner) update(f func(*slot.Machine)) {
	r.node.mu.Lock()
	defer r.node.mu.Unlock()
	f(&r.machine)
}

// await runs step beside the runner, and then what it returns on the runner's goroutine.
func (r *runner) await(step func() func()) {
	outcome := make(chan func(), 1)
	r.outcome = outcome
	go func() { outcome <- step() }()
}

func (r *runner) launch(ctx context.Context, o order) {
	attempt, abort := context.WithCancel(ctx)
	r.abort = abort
	r.await(func() func() {
		defer abort()
		w, err := r.node.launch(attempt, o)
		return func() {
			if err == nil {
				w.log.Info("started a worker", "pid", w.group.Pid)
				r.watch(ctx, w)
			} else if r.ended() {
				r.node.reportExit(ctx, o, "could not start: "+err.Error(), crash{}, errors.Is(err, errPortTaken))
			}
		}
	})
}

func (r *runner) watch(ctx context.Context, w *worker) {
	r.worker, r.silent = w, false
	r.update(func(m *slot.Machine) { m.Started(time.Now(), w.job(), w.limits) })
	stopTending := r.node.tendLogs(ctx, w)
	r.await(func() func() {
		defer stopTending()
		exit, _ := w.group.Wait(ctx) // its only error is ctx's, and then nothing follows
		return func() { r.bury(ctx, w, exit) }
	})
}

func (r *runner) bury(ctx context.Context, w *worker, exit process.Exit) {
	r.worker = nil
	r.endRefresh()
	r.node.spool(w.order, workerlink.ReadHeld(filepath.Join(w.dir, heldFile))...)
	if r.node.cgroups.OOMKilled(cgroupName(w.Port)) {
		exit.Reason += ", after its control group ran out of memory (see " + conf.CgroupMemoryMB.Name + ")"
	}
	r.node.forget(w)
	if r.silent {
		exit.Reason = fmt.Sprintf("was killed because it sent no heartbeat in time (see %s and %s)",
			conf.SupervisorWorkerStartTimeoutSecs.Name, conf.SupervisorWorkerTimeoutSecs.Name)
	}
	r.endDumps(w.group.Pid, exit.Reason)
	if r.ended() && exit.Code != workerlink.ExitReplaced {
		r.node.reportExit(ctx, w.order, exit.Reason, r.node.readCrash(w.record), false)
	} else {
		w.log.Info("a worker " + exit.Reason)
	}
}

func (r *runner) ended() (fault bool) {
	r.update(func(m *slot.Machine) { fault = m.Ended(time.Now()) })
	return fault
}

// reportExit makes a worker's end an error of its topology, and tells Nimbus.
func (n *node) reportExit(ctx context.Context, o order, reason string, c crash, move bool) {
	n.reportFault(o, reason, c)
	n.running.Go(func() {
		ctx, cancel := context.WithTimeout(ctx, callTimeout)
		defer cancel()
		if _, err := gale.ReportExit.Call(ctx, n.nimbus, gale.ExitArgs{Node: n.id, Worker: o.workerID(), Reason: reason, Move: move}); err != nil {
			n.log.Debug("cannot tell Nimbus of an exit", "error", err)
		}
	})
}

// component chooses the one under which the errors of a whole worker are stored, since Storm
// has errors by component only. It prefers the user's, and then the worker's own.
func (o order) component(node string) (id string) {
	for _, c := range o.Work.Tasks {
		if strings.HasPrefix(c.Component, "__") {
			continue
		}
		id = c.Component
		for _, e := range o.executors(node) {
			if c.First <= e.First && e.First <= c.Last {
				return id
			}
		}
	}
	return id
}
