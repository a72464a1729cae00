package host

import (
	"cmp"
	"errors"
	"log/slog"
	"maps"
	"slices"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/internal/workerlink"
	"github.com/gale/gale/thrift/gale"
	"github.com/gale/gale/worker/internal/recovery"
)

// joinCheckpoints does nothing unless the topology runs exactly once, and has tasks here.
func (h *Host) joinCheckpoints(spec *workerlink.Spec, log *slog.Logger) (err error) {
	if !conf.ExactlyOnce.Get(spec.Conf) || len(h.tasks) == 0 {
		return nil
	}
	tasks := slices.Sorted(maps.Keys(h.byID))
	h.env.Recovery, err = recovery.NewMember(recovery.Options{
		TopologyID: spec.TopologyID, Conf: spec.Conf, Graph: h.env.Net.Graph, Tasks: tasks,
		Dir:         cmp.Or(conf.CheckpointDir.Get(spec.Conf), spec.CheckpointDir),
		Credentials: func() map[string]string { return *h.env.Info.Credentials.Load() },
		Tell:        h.transport.Tell, Ring: h.ring, Report: h.byID[tasks[0]].Report, Logger: log,
	})
	// This must come before the first assignment, which lets the coordinator take a checkpoint.
	if request := spec.Controls.Savepoint; request != nil {
		h.Savepoint(*request)
	}
	return err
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

// Savepoint asks for one. The answer comes in the statistics of the worker that coordinates.
func (h *Host) Savepoint(request gale.SavepointRequest) {
	if h.env.Recovery != nil {
		h.env.Recovery.Savepoint(request)
	}
}
