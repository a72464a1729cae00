package supervisor

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/google/renameio/v2"

	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/model/workerlink"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/supervisor/internal/account"
	"github.com/gale/gale/supervisor/internal/process"
	"github.com/gale/gale/supervisor/internal/slot"
)

// The files in a worker's folder.
const (
	recordFile   = "worker.json"
	identityFile = "pid.json"
	specFile     = "spec.json"
	heldFile     = pidsFolder + "/errors.json"
	// checkpointsFolder is the supervisor's. It is never cleaned up, since a topology can start again from it.
	checkpointsFolder = "checkpoints"
	pidsFolder        = "pids"
)

const recordVersion = 1

// record is what the next supervisor needs to adopt a worker. It is written before the worker starts.
type record struct {
	Version int `json:"version"`
	order
	Incarnation int64 `json:"incarnation"`
	// LogStart is the size that the slot's log had when this worker started.
	LogStart int64 `json:"logStart"`
	// StderrStart is the same for a JVM's stderr. It is nil for a JVM that Storm or an earlier release has started.
	StderrStart *int64   `json:"stderrStart,omitempty"`
	Spouts      []string `json:"spouts"`
	// Silence is the patience that a stock worker's topology has asked for.
	Silence time.Duration `json:"silence,omitempty"`
}

type worker struct {
	// The record's order is changed by the worker's runner alone, under node.mu.
	record
	id, dir     string
	log         *slog.Logger
	limits      slot.Timeouts
	group       *process.Group
	releaseCode func()
	// owner is not set for a worker that was adopted.
	owner *account.Account
	// account returns who runs the worker, also if it was adopted.
	account func() (*account.Account, error)

	// Guarded by node.mu.
	// heard says that a stock worker has sent a heartbeat.
	heard bool
	stats *gale.WorkerStats
	// redirected is closed and replaced when the work changes.
	redirected chan struct{}
}

// register makes a worker known to the link. It is undone by forget.
func (n *node) register(id string, r record) *worker {
	w := &worker{
		record:      r,
		id:          id,
		dir:         n.workerDir(id),
		log:         n.log.With("topology", r.Work.ID, "port", r.Port),
		releaseCode: n.code.Hold(r.Work),
		redirected:  make(chan struct{}),
	}
	w.account = sync.OnceValues(func() (*account.Account, error) {
		if w.owner != nil {
			return w.owner, nil
		}
		ctx, cancel := context.WithTimeout(context.Background(), callTimeout)
		defer cancel()
		return n.lookUpOwner(ctx, r.order)
	})
	n.mu.Lock()
	defer n.mu.Unlock()
	n.workers[id] = w
	n.serial = max(n.serial, r.Incarnation)
	return w
}

func (n *node) forget(w *worker) {
	n.mu.Lock()
	delete(n.workers, w.id)
	close(w.redirected) // or its last question would hold a connection for the rest of the long poll
	n.mu.Unlock()
	w.releaseCode()
	if err := errors.Join(n.cgroups.Remove(cgroupName(w.Port)), n.removeStock(w.id, w.order), os.RemoveAll(w.dir), n.code.Prune()); err != nil {
		w.log.Warn("cannot delete a worker's files", "error", err)
	}
}

func (n *node) workerDir(id string) string { return filepath.Join(n.dir, workersFolder, id) }

// limits lets a topology ask for more patience than the host's, as in Storm.
func (n *node) limits(topology conf.Config) slot.Timeouts {
	silence := conf.SupervisorWorkerTimeoutSecs.Duration(n.cfg)
	if own, ok := conf.TopologyWorkerTimeoutSecs.Lookup(topology); ok {
		silence = max(silence, time.Duration(own)*time.Second)
	}
	return slot.Timeouts{
		Start:     conf.SupervisorWorkerStartTimeoutSecs.Duration(n.cfg),
		Heartbeat: silence,
		Grace:     conf.SupervisorWorkerShutdownSleepSecs.Duration(n.cfg),
	}
}

// redirect passes a new directive and new controls on to a worker.
func (n *node) redirect(w *worker, o order) {
	old, d := w.Work.Directive, o.Work.Directive
	if old.Active == d.Active && old.Assignment.Epoch == d.Assignment.Epoch && w.controls().Digest == o.controls().Digest {
		return
	}
	work := o.Work
	work.Jar, work.Code, work.Conf, work.Files = w.Work.Jar, w.Work.Code, w.Work.Conf, w.Work.Files
	n.amend(w, work)
}

// amend stores a worker's work before the worker sees it, so that the next
// supervisor never hands out older orders.
func (n *node) amend(w *worker, work gale.TopologyWork) {
	r := w.record
	r.Work = work
	if err := writeJSON(filepath.Join(w.dir, recordFile), r); err != nil {
		w.log.Warn("cannot store a worker's orders", "error", err)
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	w.Work = work
	close(w.redirected)
	w.redirected = make(chan struct{})
}

func unknownWorker(id string) error { return fmt.Errorf("this supervisor has no worker %.100q", id) }

// Directive implements workerlink.Supervisor.
func (n *node) Directive(id string) (gale.Directive, workerlink.Controls, <-chan struct{}, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	// A JVM never asks, and all users can read its id among its arguments.
	w := n.workers[id]
	if w == nil || w.isStock() {
		return gale.Directive{}, workerlink.Controls{}, nil, unknownWorker(id)
	}
	return w.Work.Directive, w.controls(), w.redirected, nil
}

// Report implements workerlink.Supervisor.
func (n *node) Report(report workerlink.Report) error {
	n.mu.Lock()
	w := n.workers[report.WorkerID]
	if w == nil || w.isStock() {
		n.mu.Unlock()
		return unknownWorker(report.WorkerID)
	}
	w.stats = &report.Stats
	o, r := w.order, n.runners[w.Port]
	r.noteProfiled(report.Profiled)
	r.machine.Heartbeat(time.Now())
	wake(r.changed)
	n.mu.Unlock()
	n.spool(o, report.Errors...)
	return nil
}

func writeJSON(file string, v any) error {
	data, err := json.Marshal(v)
	if err != nil {
		return err
	}
	return renameio.WriteFile(file, data, 0o600, renameio.WithTempDir(filepath.Dir(file)))
}

func readJSON(file string, v any) error {
	data, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	return json.Unmarshal(data, v)
}
