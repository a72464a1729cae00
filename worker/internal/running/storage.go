package running

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/gale/gale/internal/cluster/nimbusfiles"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/engine/blueprint"
	"github.com/gale/gale/internal/engine/checkpoint"
	"github.com/gale/gale/internal/engine/deadletter"
	"github.com/gale/gale/internal/model/workerlink"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/worker/internal/checkpointing"
	"github.com/gale/gale/worker/internal/task"
)

func (w *Worker) credentials() map[string]string { return *w.env.Info.Credentials.Load() }

// reportWorkerError shows an error of the worker as that of its first task.
func (w *Worker) reportWorkerError(err error) {
	if len(w.tasks) > 0 {
		w.byID[slices.Min(slices.Collect(maps.Keys(w.byID)))].Report(err)
	}
}

// openStorage prepares the checkpoints and the dead letters. Neither touches a store until it is needed.
func (w *Worker) openStorage(spec *workerlink.Spec, code *blueprint.Blueprint) error {
	w.nimbus = workerlink.NewNimbus(spec, w.credentials, w.reportWorkerError)
	open := func(location string, below ...string) (*checkpoint.Log, error) {
		opener := checkpoint.Opener{Credentials: w.credentials()}
		if len(spec.Nimbuses) > 0 {
			opener.Nimbus = nimbusfiles.Opener(w.nimbus, spec.TopologyID)
		}
		return opener.Open(location, below...)
	}
	storage, dir := spec.Controls.Storage, spec.CheckpointDir
	if storage.OnNimbus {
		dir = checkpoint.NimbusScheme
	}
	dir = cmp.Or(conf.CheckpointDir.Get(spec.Conf), dir)
	name := conf.TopologyName.Get(spec.Conf)
	w.env.DeadLetters = deadletter.NewWriter(deadletter.WriterOptions{
		Open: func() (checkpoint.FileStore, error) {
			log, err := open(storage.DeadLetters)
			if err != nil {
				return nil, fmt.Errorf("they have no place, since the daemons are older than the topology's program: %w", err)
			}
			return log.FileStore(), nil
		},
		MaxBytes: int64(conf.DeadLettersMaxMB.Get(spec.Conf)) << 20, Topology: name, Report: w.reportWorkerError,
		Stored: func(number int64) {
			for _, t := range w.tasks {
				t.DeadLettersStored(number)
			}
		},
	})
	opts := checkpointing.Options{
		TopologyID: spec.TopologyID, Conf: spec.Conf, Graph: w.env.Net.Graph, Tasks: slices.Sorted(maps.Keys(w.byID)),
		Dir: dir, Storage: storage, Open: open, Send: w.transport.SendMessage, InterruptTasks: w.interruptTasks, Report: w.reportWorkerError, Logger: w.env.Logger,
	}
	return w.joinCheckpoints(spec, code, opts)
}

// joinCheckpoints does nothing if the topology cannot have state, or has no tasks here.
func (w *Worker) joinCheckpoints(spec *workerlink.Spec, code *blueprint.Blueprint, opts checkpointing.Options) (err error) {
	exactlyOnce := conf.ExactlyOnce.Get(spec.Conf)
	opts.Stateful = exactlyOnce || opts.Storage.Checkpoint > 0 || cmp.Or(opts.Storage.From, conf.CheckpointFrom.Get(spec.Conf)) != ""
	for _, c := range code.Components() {
		opts.Stateful = opts.Stateful || c.HasWindows
		if c.MayHaveState {
			opts.MayHaveState = append(opts.MayHaveState, c.ID)
		}
	}
	if len(w.tasks) == 0 || !opts.Stateful && len(opts.MayHaveState) == 0 || !exactlyOnce && !conf.CheckpointsEnabled.Get(spec.Conf) {
		return nil
	}
	w.env.StopEndsInput = spec.Temporary && !exactlyOnce
	w.env.OnStuck = w.failForStuckTask
	w.env.Checkpoints, err = checkpointing.NewParticipant(opts)
	// This must come before the first assignment, which lets the coordinator take a checkpoint.
	if request := spec.Controls.Savepoint; request != nil {
		w.Savepoint(*request)
	}
	return err
}

// failForStuckTask ends the worker, which is the only way to end a goroutine that does not return.
func (w *Worker) failForStuckTask(t *task.Task, waited time.Duration) {
	err := fmt.Errorf("%v has not returned for %v since a rollback, so its worker ends; user code must heed its task's context", t, waited)
	if s := taskGoroutineStack(stacksByTask()[t.ID()]); s != nil {
		err = fmt.Errorf("%w; it is in %s", err, s.lastCall())
	}
	t.Report(err)
	w.fail(err)
}

func (w *Worker) handleMessage(data []byte) {
	if w.env.Checkpoints != nil {
		w.env.Checkpoints.HandleMessage(data)
	}
}

func (w *Worker) handleLostFrames() {
	if w.env.Checkpoints != nil {
		w.env.Checkpoints.Fail(errors.New("tuples were lost with a connection"))
	}
}

// Savepoint asks for one, or ends the request before if it has no label. The answer comes in the statistics of the worker that coordinates.
func (w *Worker) Savepoint(request gale.SavepointRequest) {
	if w.env.Checkpoints != nil {
		w.env.Checkpoints.RequestSavepoint(request)
	}
}

// ExpectCheckpoint passes on the number of a checkpoint that Nimbus knows of.
func (w *Worker) ExpectCheckpoint(id int64) {
	if w.env.Checkpoints != nil {
		w.env.Checkpoints.ExpectCheckpoint(id)
	}
}
