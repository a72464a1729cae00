// Package cleanup deletes what workers leave behind: their files and cgroups when
// they end ([Cleaner]), and their logs when those are old or too large ([RunLogCleaner]).
package cleanup

import (
	"errors"
	"log/slog"
	"os"

	"github.com/gale/gale/supervisor/internal/code"
	"github.com/gale/gale/supervisor/internal/isolation"
	"github.com/gale/gale/supervisor/internal/localdir"
	"github.com/gale/gale/supervisor/internal/worker"
	"github.com/gale/gale/supervisor/internal/workerruntime"
)

// Cleaner cleans up after workers that have ended. It logs what it cannot delete, and goes on.
type Cleaner struct {
	Dir       localdir.Dir
	Workers   *worker.Registry
	Runtimes  workerruntime.Set
	Isolation *isolation.Policy
	Code      *code.Cache
	Log       *slog.Logger
}

// RemoveWorker unregisters a worker that has ended or could not start, and deletes its cgroup and its files.
// The topology's code goes too, unless it is still assigned or in use. The logs stay.
func (c *Cleaner) RemoveWorker(w *worker.Worker) {
	c.Workers.Remove(w)
	if err := errors.Join(c.removeOutsideDir(w.ID, w.Assignment()), os.RemoveAll(w.Dir), c.Code.Prune()); err != nil {
		w.Log.Warn("cannot delete a worker's files", "error", err)
	}
}

// RemoveRemains deletes the cgroup and the runtime's files of a worker that ended
// under an earlier supervisor. The caller deletes the worker's own directory.
func (c *Cleaner) RemoveRemains(workerID string, a worker.Assignment) {
	if err := c.removeOutsideDir(workerID, a); err != nil {
		c.Log.Warn("cannot delete a worker's files", "error", err)
	}
}

func (c *Cleaner) removeOutsideDir(workerID string, a worker.Assignment) error {
	return errors.Join(c.Isolation.RemoveCgroup(a.Port), c.Runtimes.For(a).RemoveFiles(workerID, a))
}
