// Package takeover lets gale replace a Java supervisor while that supervisor's workers keep running.
//
// It takes three steps, in this order:
//
//  1. [ReadPredecessor] reads the Java supervisor's local state from storm.local.dir. gale takes the same
//     supervisor id, so that the existing assignments stay valid.
//  2. [Predecessor.CheckStopped] makes sure that the Java supervisor no longer runs, since two supervisors
//     would kill and restart each other's workers.
//  3. [Takeover.AdoptWorkers] adopts the workers. That waits for Nimbus's first answer, because the local state has a
//     worker's topology and executors, but not its epoch or blobs. It must come before the slots get their assignments, or
//     they would launch second workers on the same ports.
//
// Each worker then gets a record like any other, so after later restarts package adopt finds it. gale also keeps the
// local state up to date for the stock workers that it starts, so the steps run at every start, and skip known workers.
package takeover

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"time"

	"github.com/gale/gale/internal/backoff"
	"github.com/gale/gale/internal/cluster"
	"github.com/gale/gale/internal/compat/stockworker"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/java/jvm"
	"github.com/gale/gale/internal/model"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/supervisor/internal/isolation"
	"github.com/gale/gale/supervisor/internal/localdir"
	"github.com/gale/gale/supervisor/internal/process"
	"github.com/gale/gale/supervisor/internal/runner"
	"github.com/gale/gale/supervisor/internal/worker"
	"github.com/gale/gale/supervisor/internal/workerruntime"
)

// Predecessor is what is known of the Java supervisor that has used storm.local.dir, if there was one.
type Predecessor struct {
	// NodeID is the id that this supervisor is to use.
	NodeID string
	// Launcher manages the local state from now on. It is nil if that state is unreadable, or belongs to another id.
	Launcher jvm.Launcher

	cfg conf.Config
	// sharesID says that a Java supervisor started from this directory would have the id NodeID too.
	sharesID bool
	// workers are those in the local state that have not been looked at yet.
	workers []jvm.RecordedWorker
}

// ReadPredecessor reads the local state, and settles this supervisor's id.
func ReadPredecessor(cfg conf.Config, dir localdir.Dir, log *slog.Logger) (*Predecessor, error) {
	launcher := stockworker.NewLauncher(cfg)
	if err := launcher.RestrictAccess(); err != nil {
		log.Warn("cannot close the files of an earlier supervisor to other users", "error", err)
	}
	state, err := launcher.ReadLocalState()
	if err != nil {
		log.Warn("cannot use the files of an earlier supervisor, so no workers of its family run here; move them away, or choose another "+
			conf.StormLocalDir.Name, "family", launcher.Family(), "error", err)
		launcher, state = nil, jvm.LocalState{}
	}
	id, err := dir.LoadOrCreateID(state.Node)
	if err != nil {
		return nil, err
	}
	if state.Node != "" && state.Node != id {
		log.Warn("a Java supervisor with another id has used this folder, so no workers of its family run here; to take its place, delete "+
			dir.IDFile(), "family", launcher.Family(), "id", state.Node)
		launcher, state = nil, jvm.LocalState{}
	}
	return &Predecessor{NodeID: id, Launcher: launcher, cfg: cfg, sharesID: state.Node == id, workers: state.Workers}, nil
}

// CheckStopped returns an error if a Java supervisor with this supervisor's id is still running. The ZooKeeper node
// of one that was killed lingers until its session expires, so the test is whether the node's heartbeat changes.
func (p *Predecessor) CheckStopped(ctx context.Context, state *cluster.State) error {
	if !p.sharesID {
		return nil
	}
	first, err := state.Supervisors.JavaHeartbeat(ctx, p.NodeID)
	deadline := time.Now().Add(2*conf.SupervisorHeartbeatFrequencySecs.Duration(p.cfg) + time.Second)
	for last := first; err == nil && last != 0 && time.Now().Before(deadline) && backoff.Sleep(ctx, 200*time.Millisecond); {
		last, err = state.Supervisors.JavaHeartbeat(ctx, p.NodeID)
		if last != 0 && last != first {
			return fmt.Errorf("the Java supervisor %s still runs from %s: stop it, but not its workers, and then start this one",
				p.NodeID, conf.StormLocalDir.Get(p.cfg))
		}
	}
	if ctx.Err() != nil {
		return nil
	}
	return err
}

// Takeover adopts a predecessor's workers.
type Takeover struct {
	From      *Predecessor
	Conf      conf.Config
	Dir       localdir.Dir
	Workers   *worker.Registry
	Runtimes  workerruntime.Set
	Isolation *isolation.Policy
	Slots     *runner.Pool
	Log       *slog.Logger
}

// AdoptWorkers gives each of the predecessor's running workers a record, and a runner that lasts until ctx ends.
// A worker that is no longer assigned is adopted too, so that its slot stops it. Only the first call does anything.
// It must be called on the goroutine that calls [runner.Pool.Assign].
func (t *Takeover) AdoptWorkers(ctx context.Context, topologies []gale.TopologyWork) {
	for _, recorded := range t.From.workers {
		if t.Workers.Get(recorded.ID) == nil {
			t.adopt(ctx, recorded, t.assignmentOf(recorded, topologies))
		}
	}
	t.From.workers = nil
}

func (t *Takeover) adopt(ctx context.Context, recorded jvm.RecordedWorker, a worker.Assignment) {
	group := findProcess(recorded, t.Dir.Worker(recorded.ID))
	if group == nil {
		if err := t.Runtimes.For(a).RemoveFiles(recorded.ID, a); err != nil {
			t.Log.Warn("cannot delete a worker's files", "error", err)
		}
		return
	}
	if t.Slots.HasRunner(a.Port) {
		t.Log.Warn("a worker of the Java supervisor shares its port with one of ours, and is left alone", "pid", group.Pid, "port", a.Port)
		return
	}
	record := worker.Record{Version: worker.RecordVersion, Assignment: a, Incarnation: t.Workers.NextSerial()}
	w := t.Workers.Add(recorded.ID, record, t.Isolation.LazyOwner(a))
	w.Process = group
	w.Timeouts = worker.Timeouts(t.Conf, 0)
	// The identity is saved first. This process has no mark, so a record without an identity would pass for a dead worker's.
	if err := errors.Join(os.MkdirAll(w.Dir, 0o700), w.SaveIdentity(), w.SaveRecord()); err != nil {
		w.Log.Warn("cannot store a worker's assignment", "error", err)
	}
	w.Log.Info("adopted a worker of the Java supervisor", "pid", group.Pid)
	t.Slots.Adopt(ctx, w)
}

// findProcess returns the process of a recorded worker, or nil if it has ended.
// A worker that was still starting when the local state was read had not noted its process id yet.
func findProcess(w jvm.RecordedWorker, mark string) *process.Group {
	if len(w.Pids) == 0 {
		return process.Find("-Dworker.id="+w.ID, mark)
	}
	return process.FindAmong(w.Pids, w.ID, mark)
}

// assignmentOf returns the current assignment whose executors a worker runs.
// If there is none, it returns an assignment with no epoch, which no slot wants.
func (t *Takeover) assignmentOf(w jvm.RecordedWorker, topologies []gale.TopologyWork) worker.Assignment {
	family := t.From.Launcher.Family()
	sorted := func(executors []model.Executor) []model.Executor {
		return slices.SortedFunc(slices.Values(executors), func(a, b model.Executor) int { return cmp.Compare(a.First, b.First) })
	}
	for _, work := range topologies {
		a := worker.Assignment{Work: work, Port: w.Slot.Port}
		assigned := a.Slot(t.From.NodeID)
		if work.ID == w.Work.ID && jvm.Family(work.Runtime) == family && slices.Equal(sorted(assigned.Executors), sorted(w.Slot.Executors)) {
			a.Since = assigned.Since
			return a
		}
	}
	return worker.Assignment{Work: gale.TopologyWork{ID: w.Work.ID, Runtime: family}, Port: w.Slot.Port}
}
