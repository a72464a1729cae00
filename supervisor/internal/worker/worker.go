// Package worker is the supervisor's view of its workers: what a slot is to run ([Assignment]), what is saved
// about a worker ([Record]), its state in memory ([Worker]), and the set of all workers on the host ([Registry]).
// It decides nothing: package runner starts and stops the workers.
package worker

import (
	"log/slog"
	"os"
	"path/filepath"
	"sync"

	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/supervisor/internal/account"
	"github.com/gale/gale/supervisor/internal/localdir"
	"github.com/gale/gale/supervisor/internal/process"
	"github.com/gale/gale/supervisor/internal/slot"
)

// Worker is one worker process, from just before its start until its files are deleted. A restart makes a new Worker.
type Worker struct {
	// ID is unique to the process. A native worker authenticates itself on the link with it.
	ID   string
	Dir  string
	Port int32
	Log  *slog.Logger
	// Owner returns the account that runs the worker. For an adopted worker, the first call looks it up.
	Owner func() (*account.Account, error)

	// Timeouts and Process are set by whoever launches or adopts the worker, before it is handed to its
	// slot's runner. Only the runner, and goroutines that it starts, may read them.
	Timeouts slot.Timeouts
	Process  *process.Group

	releaseCode func()

	// mu guards the fields below. No other lock is taken, and no I/O is done, while it is held.
	mu     sync.Mutex
	record Record
	stats  *gale.WorkerStats
	// changed is closed and replaced when the record changes, and closed for good when the worker is removed.
	changed          chan struct{}
	hasHeartbeatFile bool
	removed          bool
}

// Record returns a copy of the worker's record.
func (w *Worker) Record() Record {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.record
}

// Assignment returns the work that the worker currently follows.
func (w *Worker) Assignment() Assignment { return w.Record().Assignment }

// WatchAssignment returns the worker's assignment, and a channel that is closed
// when the assignment may have changed or the worker has been removed.
func (w *Worker) WatchAssignment() (Assignment, <-chan struct{}) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.record.Assignment, w.changed
}

// SaveRecord creates the worker's directory, and writes the record there.
func (w *Worker) SaveRecord() error {
	if err := os.MkdirAll(w.Dir, 0o700); err != nil {
		return err
	}
	return localdir.WriteJSON(filepath.Join(w.Dir, RecordFile), w.Record())
}

// SaveIdentity writes the identity of the worker's process to its directory.
func (w *Worker) SaveIdentity() error {
	return localdir.WriteJSON(filepath.Join(w.Dir, IdentityFile), w.Process.Identity)
}

// UpdateRecord changes the record, first on disk and then in memory. In that order the worker never
// sees an assignment that the next supervisor would replace with an older one. If the file cannot be
// written, the change still takes effect in memory, and the error is returned.
//
// Only the worker's launch, and after it the worker's runner, may call it.
func (w *Worker) UpdateRecord(change func(*Record)) error {
	r := w.Record()
	change(&r)
	err := localdir.WriteJSON(filepath.Join(w.Dir, RecordFile), r)
	w.mu.Lock()
	defer w.mu.Unlock()
	w.record = r
	close(w.changed)
	w.changed = make(chan struct{})
	return err
}

// SetWork passes changed work on to the running worker. Only the worker's runner may call it.
func (w *Worker) SetWork(work gale.TopologyWork) {
	if err := w.UpdateRecord(func(r *Record) { r.Work = work }); err != nil {
		w.Log.Warn("cannot store a worker's assignment", "error", err)
	}
}

// Stats returns the statistics that the worker last reported, or nil if it has reported none.
func (w *Worker) Stats() *gale.WorkerStats {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.stats
}

// SetStats keeps the statistics of a report. They must not be changed afterwards.
func (w *Worker) SetStats(stats *gale.WorkerStats) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.stats = stats
}

// HasHeartbeatFile reports whether a heartbeat of the worker has been seen on disk, which shows that it has finished starting.
func (w *Worker) HasHeartbeatFile() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.hasHeartbeatFile
}

// NoteHeartbeatFile records that a heartbeat of the worker has been seen on disk.
func (w *Worker) NoteHeartbeatFile() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.hasHeartbeatFile = true
}

// Removed reports whether the worker has been removed from the registry.
func (w *Worker) Removed() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.removed
}

func (w *Worker) markRemoved() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.removed = true
	close(w.changed) // Otherwise the worker's last long poll would hold a connection until it timed out.
}
