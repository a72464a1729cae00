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

func (h *Host) credentials() map[string]string { return *h.env.Info.Credentials.Load() }

// reportOwn shows an error of the worker as that of its first task.
func (h *Host) reportOwn(err error) {
	if len(h.tasks) > 0 {
		h.byID[slices.Min(slices.Collect(maps.Keys(h.byID)))].Report(err)
	}
}

// openStorage prepares the checkpoints and the dead letters. Neither touches a store until it is needed.
func (h *Host) openStorage(spec *workerlink.Spec, code *blueprint.Blueprint) error {
	h.nimbus = workerlink.NewNimbus(spec, h.credentials, h.reportOwn)
	open := func(location string, below ...string) (*checkpoint.Log, error) {
		opener := checkpoint.Opener{Credentials: h.credentials()}
		if len(spec.Nimbuses) > 0 {
			opener.Nimbus = nimbusfiles.Opener(h.nimbus, spec.TopologyID)
		}
		return opener.Open(location, below...)
	}
	storage, dir := spec.Controls.Storage, spec.CheckpointDir
	if storage.OnNimbus {
		dir = checkpoint.NimbusScheme
	}
	dir = cmp.Or(conf.CheckpointDir.Get(spec.Conf), dir)
	name := conf.TopologyName.Get(spec.Conf)
	h.env.DeadLetters = deadletter.NewWriter(deadletter.WriterOptions{
		Open: func() (checkpoint.FileStore, error) {
			log, err := open(storage.DeadLetters)
			if err != nil {
				return nil, fmt.Errorf("they have no place, since the daemons are older than the topology's program: %w", err)
			}
			return log.FileStore(), nil
		},
		MaxBytes: int64(conf.DeadLettersMaxMB.Get(spec.Conf)) << 20, Topology: name, Report: h.reportOwn,
		Stored: func(number int64) {
			for _, t := range h.tasks {
				t.DeadLettersStored(number)
			}
		},
	})
	opts := checkpointing.Options{
		TopologyID: spec.TopologyID, Conf: spec.Conf, Graph: h.env.Net.Graph, Tasks: slices.Sorted(maps.Keys(h.byID)),
		Dir: dir, Storage: storage, Open: open, Tell: h.transport.Tell, Ring: h.ring, Report: h.reportOwn, Logger: h.env.Logger,
	}
	return h.joinCheckpoints(spec, code, opts)
}

// joinCheckpoints does nothing if the topology cannot have state, or has no tasks here.
func (h *Host) joinCheckpoints(spec *workerlink.Spec, code *blueprint.Blueprint, opts checkpointing.Options) (err error) {
	exactlyOnce := conf.ExactlyOnce.Get(spec.Conf)
	opts.Stateful = exactlyOnce || opts.Storage.Checkpoint > 0 || cmp.Or(opts.Storage.From, conf.CheckpointFrom.Get(spec.Conf)) != ""
	for _, c := range code.Components() {
		opts.Stateful = opts.Stateful || c.HasWindows
		if c.MayHaveState {
			opts.MayHaveState = append(opts.MayHaveState, c.ID)
		}
	}
	if len(h.tasks) == 0 || !opts.Stateful && len(opts.MayHaveState) == 0 || !exactlyOnce && !conf.CheckpointsEnabled.Get(spec.Conf) {
		return nil
	}
	h.env.StopEndsInput = spec.Temporary && !exactlyOnce
	h.env.Stuck = h.giveUpOn
	h.env.Recovery, err = checkpointing.NewMember(opts)
	// This must come before the first assignment, which lets the coordinator take a checkpoint.
	if request := spec.Controls.Savepoint; request != nil {
		h.Savepoint(*request)
	}
	return err
}

// giveUpOn ends the worker, which is the only way to end a goroutine that does not return.
func (h *Host) giveUpOn(t *task.Task, waited time.Duration) {
	err := fmt.Errorf("%v has not returned for %v since a rollback, so its worker ends; user code must heed its task's context", t, waited)
	if s := ownStack(stacksByTask()[t.ID()]); s != nil {
		err = fmt.Errorf("%w; it is in %s", err, s.lastCall())
	}
	t.Report(err)
	h.fail(err)
}

func (h *Host) noted(note []byte) {
	if h.env.Recovery != nil {
		h.env.Recovery.Hear(note)
	}
}

func (h *Host) lost() {
	if h.env.Recovery != nil {
		h.env.Recovery.Fail(errors.New("tuples were lost with a connection"))
	}
}

// Savepoint asks for one, or ends the request before if it has no label. The answer comes in the statistics of the worker that coordinates.
func (h *Host) Savepoint(request gale.SavepointRequest) {
	if h.env.Recovery != nil {
		h.env.Recovery.Savepoint(request)
	}
}

// ExpectCheckpoint passes on the number of a checkpoint that Nimbus knows of.
func (h *Host) ExpectCheckpoint(id int64) {
	if h.env.Recovery != nil {
		h.env.Recovery.Expect(id)
	}
}
