package running

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/gale/gale/internal/cluster/nimbusfiles"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/engine/blueprint"
	"github.com/gale/gale/internal/engine/checkpoint"
	"github.com/gale/gale/internal/engine/deadletter"
	"github.com/gale/gale/internal/model/workerlink"
	"github.com/gale/gale/worker/internal/checkpointing"
)

func (w *Worker) credentials() map[string]string { return *w.env.Info.Credentials.Load() }

// reportWorkerError shows an error of the worker as that of its first task.
func (w *Worker) reportWorkerError(err error) {
	if len(w.tasks) > 0 {
		w.byID[slices.Min(slices.Collect(maps.Keys(w.byID)))].Report(err)
	} else if w.host != nil {
		w.host.Report(err)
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
