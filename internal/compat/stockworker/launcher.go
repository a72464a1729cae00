// Package stockworker runs the stock workers of Storm 1 and 2 and of JStorm 2, from the files that their own supervisors keep.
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

// NewLauncher returns the launcher for the family of stock workers that the cluster runs.
// The directories that cfg names must be absolute.
func NewLauncher(cfg conf.Config) jvm.Launcher {
	if conf.IsJStorm(cfg) {
		return NewJStorm(cfg)
	}
	return New(cfg)
}

// Launcher is the [jvm.Launcher] of Storm.
type Launcher struct {
	cfg conf.Config
	// dir is storm.local.dir.
	dir string
	// mu guards the supervisor's state, and the files that workers share.
	mu sync.Mutex
}

// New returns the launcher of a supervisor whose storm.local.dir and storm.log.dir are absolute.
func New(cfg conf.Config) *Launcher { return &Launcher{cfg: cfg, dir: conf.StormLocalDir.Get(cfg)} }

// Family implements [jvm.Launcher].
func (*Launcher) Family() string { return jvm.Storm }

func (l *Launcher) identity() localState {
	return localState(filepath.Join(l.dir, "supervisor", "isupervisor"))
}

func (l *Launcher) state() localState {
	return localState(filepath.Join(l.dir, "supervisor", "localstate"))
}

func (l *Launcher) workerDir(id string) string { return filepath.Join(l.dir, "workers", id) }

func (l *Launcher) userFile(id string) string { return filepath.Join(l.dir, "workers-users", id) }

// A roll says which worker has which port, and what runs there.
type roll struct {
	snapshot
	workers map[string]int32
	ports   map[int32]localAssignment
}

func (l *Launcher) readRoll() (roll, error) {
	s, err := l.state().read()
	workers, workersErr := approvedWorkers.get(s)
	ports, portsErr := assignedPorts.get(s)
	return roll{s, maps.Collect(maps.All(workers)), maps.Collect(maps.All(ports))}, errors.Join(err, workersErr, portsErr)
}

func (l *Launcher) writeRoll(r roll) error {
	if err := errors.Join(approvedWorkers.set(r.snapshot, r.workers), assignedPorts.set(r.snapshot, r.ports)); err != nil {
		return err
	}
	return l.state().write(r.snapshot)
}

// Survey implements [jvm.Launcher].
func (l *Launcher) Survey() (estate jvm.Estate, _ error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	identity, err := l.identity().read()
	if err == nil {
		estate.Node, err = supervisorID.get(identity)
	}
	r, rollErr := l.readRoll()
	for _, id := range slices.Sorted(maps.Keys(r.workers)) {
		port := r.workers[id]
		assigned, ok := r.ports[port]
		if !ok || !isName(id) {
			continue
		}
		found := jvm.Found{Worker: jvm.Worker{ID: id, Work: gale.TopologyWork{ID: assigned.TopologyID}, Slot: gale.Slot{Node: estate.Node, Port: port}}}
		for _, e := range assigned.Executors {
			found.Slot.Executors = append(found.Slot.Executors, model.Executor{First: e.TaskStart, Last: e.TaskEnd})
		}
		found.Pids = l.pids(id)
		estate.Workers = append(estate.Workers, found)
	}
	return estate, errors.Join(err, rollErr)
}

// pids returns the ids that a worker has noted: its own and its children's.
func (l *Launcher) pids(id string) (pids []int) {
	files, _ := os.ReadDir(filepath.Join(l.workerDir(id), "pids"))
	for _, file := range files {
		if pid, err := strconv.Atoi(file.Name()); err == nil {
			pids = append(pids, pid)
		}
	}
	return pids
}

func isName(name string) bool {
	return filepath.IsLocal(name) && filepath.Base(name) == name && name != "."
}

// Place implements [jvm.Launcher]. The roll comes first, so that a later Remove finds what a crash leaves.
func (l *Launcher) Place(w jvm.Worker, code jvm.Code) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := errors.Join(l.claim(w.Slot.Node), l.enrol(w)); err != nil {
		return err
	}
	if err := l.placeTopology(w.Work, code); err != nil {
		return err
	}
	return l.placeWorker(w, code)
}

// claim leaves the supervisor's id where Storm's would look for its own.
func (l *Launcher) claim(node string) error {
	s, err := l.identity().read()
	if _, known := s.Parts[supervisorID.key]; known || err != nil {
		return err
	}
	if err := supervisorID.set(s, node); err != nil {
		return err
	}
	return l.identity().write(s)
}

func (l *Launcher) enrol(w jvm.Worker) error {
	r, err := l.readRoll()
	if _, enrolled := r.workers[w.ID]; enrolled || err != nil {
		return err
	}
	maps.DeleteFunc(r.workers, func(_ string, port int32) bool { return port == w.Slot.Port })
	assigned := localAssignment{TopologyID: w.Work.ID, Resources: w.Slot.Resources, Owner: w.Work.Owner}
	for _, e := range w.Slot.Executors {
		assigned.Executors = append(assigned.Executors, storm.ExecutorInfo{TaskStart: e.First, TaskEnd: e.Last})
	}
	r.workers[w.ID], r.ports[w.Slot.Port] = w.Slot.Port, assigned
	return l.writeRoll(r)
}

// LastBeat implements [jvm.Launcher].
func (l *Launcher) LastBeat(w jvm.Worker) time.Time {
	versions, _ := localState(filepath.Join(l.workerDir(w.ID), "heartbeats")).versions()
	if len(versions) == 0 {
		return time.Time{}
	}
	return time.UnixMilli(slices.Max(versions))
}

// Remove implements [jvm.Launcher].
func (l *Launcher) Remove(w jvm.Worker) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	r, err := l.readRoll()
	if err != nil {
		return err
	}
	err = errors.Join(os.RemoveAll(l.workerDir(w.ID)), os.RemoveAll(l.userFile(w.ID)))
	port, enrolled := r.workers[w.ID]
	if !enrolled {
		return err
	}
	delete(r.workers, w.ID)
	delete(r.ports, port)
	if !slices.ContainsFunc(slices.Collect(maps.Values(r.ports)), func(a localAssignment) bool { return a.TopologyID == w.Work.ID }) {
		err = errors.Join(err, l.removeTopology(w.Work.ID))
	}
	return errors.Join(err, l.writeRoll(r))
}
