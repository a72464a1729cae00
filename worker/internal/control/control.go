// Package control applies what an operator asks of a running worker: log levels, tuple sampling, profiles,
// credentials and savepoints. It also rotates the worker's logs. Start reading at [ControlledWorker.Control].
package control

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"github.com/gale/gale/internal/model/artifacts"
	"github.com/gale/gale/internal/model/workerlink"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/worker/internal/running"
)

// ControlledWorker is a running worker with its controls. It implements [workerlink.Worker].
type ControlledWorker struct {
	*running.Worker
	spec     *workerlink.Spec
	log      *slog.Logger
	levels   *Levels
	events   *eventLog
	profiler *profiler
}

// New applies the controls of the spec.
func New(worker *running.Worker, spec *workerlink.Spec, levels *Levels, log *slog.Logger) *ControlledWorker {
	var subject profiled = &goProcess{children: childSamplesIn(spec.PidDir)}
	if host := worker.Host(); host != nil {
		subject = hostProcess{host}
	}
	w := &ControlledWorker{worker, spec, log, levels, newEventLog(spec, log), newProfiler(subject, spec.LogDir, log)}
	w.Control(spec.Controls)
	return w
}

// Control implements [workerlink.Worker].
func (w *ControlledWorker) Control(c workerlink.Controls) {
	w.levels.Set(c.LogLevels)
	if host := w.Host(); host != nil {
		host.SetLogLevels(c.LogLevels)
	}
	w.SetCredentials(c.Credentials)
	w.Savepoint(*cmp.Or(c.Savepoint, &gale.SavepointRequest{}))
	w.ExpectCheckpoint(c.Storage.Checkpoint)
	w.SetSampling(w.events.sample(c.Sampling))
	w.profiler.request(c.Profiles)
}

// Profiled implements [workerlink.Worker].
func (w *ControlledWorker) Profiled() []workerlink.Profile { return w.profiler.finished() }

// Run ends the profiles that are due and rotates the logs, once a second until ctx ends. It then writes out the open
// profile and the event log.
func (w *ControlledWorker) Run(ctx context.Context) {
	ticker, policy, failing := time.NewTicker(time.Second), w.spec.LogPolicy, false
	defer ticker.Stop()
	defer w.events.close()
	defer w.profiler.close()
	for {
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
		w.profiler.expire()
		err := errors.Join(w.events.flushAndRotate(),
			policy.RotateIfDue(os.Stdout, filepath.Join(w.spec.LogDir, artifacts.Stdout)),
			policy.RotateIfDue(os.Stderr, filepath.Join(w.spec.LogDir, w.spec.StderrFile())))
		if err != nil && !failing {
			w.log.Warn("cannot write or rotate a log", "error", err)
		}
		failing = err != nil
	}
}
