package running

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/engine/blueprint"
	"github.com/gale/gale/internal/model/workerlink"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/worker/internal/checkpointing"
	"github.com/gale/gale/worker/internal/task"
)

// joinCheckpoints gives the worker its Participant. It does nothing if the topology cannot have state, has turned
// checkpoints off, has Java code, or has no tasks here.
func (w *Worker) joinCheckpoints(spec *workerlink.Spec, code *blueprint.Blueprint, opts checkpointing.Options) (err error) {
	exactlyOnce := conf.ExactlyOnce.Get(spec.Conf)
	opts.Stateful = exactlyOnce || opts.Storage.Checkpoint > 0 || cmp.Or(opts.Storage.From, conf.CheckpointFrom.Get(spec.Conf)) != ""
	for _, c := range code.Components() {
		opts.Stateful = opts.Stateful || c.NeedsCheckpoints
		if c.MayHaveState {
			opts.MayHaveState = append(opts.MayHaveState, c.ID)
		}
	}
	if spec.Host != nil || len(w.tasks) == 0 || !opts.Stateful && len(opts.MayHaveState) == 0 || !exactlyOnce && !conf.CheckpointsEnabled.Get(spec.Conf) {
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

// Savepoint requests a savepoint. A request without a label withdraws the previous one. The result appears in the
// statistics of the coordinator's worker.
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
