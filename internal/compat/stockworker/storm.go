package stockworker

import (
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/java/jvm"
	"github.com/gale/gale/internal/model"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/internal/thrift/storm"
)

// Storm is the [jvm.Launcher] of Storm.
type Storm struct {
	cfg conf.Config
	// dir is storm.local.dir.
	dir string
	// mu guards the supervisor's local state on disk, and the files that workers share.
	mu sync.Mutex
}

// NewStorm returns the launcher of a supervisor whose storm.local.dir and storm.log.dir are absolute.
func NewStorm(cfg conf.Config) *Storm { return &Storm{cfg: cfg, dir: conf.StormLocalDir.Get(cfg)} }

// Family implements [jvm.Launcher].
func (*Storm) Family() string { return jvm.Storm }

func (l *Storm) identity() versionedStore {
	return versionedStore(filepath.Join(l.dir, "supervisor", "isupervisor"))
}

func (l *Storm) state() versionedStore {
	return versionedStore(filepath.Join(l.dir, "supervisor", "localstate"))
}

func (l *Storm) workerDir(id string) string { return filepath.Join(l.dir, "workers", id) }

func (l *Storm) userFile(id string) string { return filepath.Join(l.dir, "workers-users", id) }

// A workerTable is the part of Storm's local state that says which worker has which port, and what is assigned
// there.
type workerTable struct {
	snapshot
	workers map[string]int32
	ports   map[int32]localAssignment
}

func (l *Storm) readWorkerTable() (workerTable, error) {
	s, err := l.state().read()
	workers, workersErr := approvedWorkers.get(s)
	ports, portsErr := assignedPorts.get(s)
	return workerTable{s, maps.Collect(maps.All(workers)), maps.Collect(maps.All(ports))}, errors.Join(err, workersErr, portsErr)
}

func (l *Storm) writeWorkerTable(r workerTable) error {
	if err := errors.Join(approvedWorkers.set(r.snapshot, r.workers), assignedPorts.set(r.snapshot, r.ports)); err != nil {
		return err
	}
	return l.state().write(r.snapshot)
}

// ReadLocalState implements [jvm.Launcher].
func (l *Storm) ReadLocalState() (state jvm.LocalState, _ error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	identity, err := l.identity().read()
	if err == nil {
		state.Node, err = supervisorID.get(identity)
	}
	r, tableErr := l.readWorkerTable()
	for _, id := range slices.Sorted(maps.Keys(r.workers)) {
		port := r.workers[id]
		assigned, ok := r.ports[port]
		if !ok || !isName(id) {
			continue
		}
		found := jvm.RecordedWorker{Worker: jvm.Worker{ID: id, Work: gale.TopologyWork{ID: assigned.TopologyID}, Slot: gale.Slot{Node: state.Node, Port: port}}}
		for _, e := range assigned.Executors {
			found.Slot.Executors = append(found.Slot.Executors, model.Executor{First: e.TaskStart, Last: e.TaskEnd})
		}
		found.Pids = l.pids(id)
		state.Workers = append(state.Workers, found)
	}
	return state, errors.Join(err, tableErr)
}

// pids returns the process ids that a worker has noted in its pids directory: its own and its children's.
func (l *Storm) pids(id string) (pids []int) {
	files, _ := os.ReadDir(filepath.Join(l.workerDir(id), "pids"))
	for _, file := range files {
		if pid, err := strconv.Atoi(file.Name()); err == nil {
			pids = append(pids, pid)
		}
	}
	return pids
}

// isName reports whether name is safe to use as one element of a path.
func isName(name string) bool {
	return filepath.IsLocal(name) && filepath.Base(name) == name && name != "."
}

// Localize implements [jvm.Launcher]. It records the worker before it writes the worker's files, so that Remove
// finds them after a crash.
func (l *Storm) Localize(w jvm.Worker, code jvm.Code) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := errors.Join(l.storeSupervisorID(w.Slot.Node), l.approveWorker(w)); err != nil {
		return err
	}
	if err := l.localizeTopology(w.Work, code); err != nil {
		return err
	}
	return l.localizeWorker(w, code)
}

// storeSupervisorID writes the supervisor's id where Storm's supervisor looks for its own, unless one is there.
func (l *Storm) storeSupervisorID(node string) error {
	s, err := l.identity().read()
	if _, known := s.Parts[supervisorID.key]; known || err != nil {
		return err
	}
	if err := supervisorID.set(s, node); err != nil {
		return err
	}
	return l.identity().write(s)
}

// approveWorker adds a worker to the table, in place of any other on its port. Storm's supervisor kills workers
// that are not approved.
func (l *Storm) approveWorker(w jvm.Worker) error {
	r, err := l.readWorkerTable()
	if _, approved := r.workers[w.ID]; approved || err != nil {
		return err
	}
	maps.DeleteFunc(r.workers, func(_ string, port int32) bool { return port == w.Slot.Port })
	assigned := localAssignment{TopologyID: w.Work.ID, Resources: w.Slot.Resources, Owner: w.Work.Owner}
	for _, e := range w.Slot.Executors {
		assigned.Executors = append(assigned.Executors, storm.ExecutorInfo{TaskStart: e.First, TaskEnd: e.Last})
	}
	r.workers[w.ID] = w.Slot.Port
	r.ports[w.Slot.Port] = assigned
	return l.writeWorkerTable(r)
}

// LastHeartbeat implements [jvm.Launcher].
func (l *Storm) LastHeartbeat(w jvm.Worker) time.Time {
	versions, _ := versionedStore(filepath.Join(l.workerDir(w.ID), "heartbeats")).versions()
	if len(versions) == 0 {
		return time.Time{}
	}
	return time.UnixMilli(slices.Max(versions))
}

// Remove implements [jvm.Launcher].
func (l *Storm) Remove(w jvm.Worker) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	r, err := l.readWorkerTable()
	if err != nil {
		return err
	}
	err = errors.Join(os.RemoveAll(l.workerDir(w.ID)), os.RemoveAll(l.userFile(w.ID)))
	port, approved := r.workers[w.ID]
	if !approved {
		return err
	}
	delete(r.workers, w.ID)
	delete(r.ports, port)
	if !slices.ContainsFunc(slices.Collect(maps.Values(r.ports)), func(a localAssignment) bool { return a.TopologyID == w.Work.ID }) {
		err = errors.Join(err, l.removeTopology(w.Work.ID))
	}
	return errors.Join(err, l.writeWorkerTable(r))
}
