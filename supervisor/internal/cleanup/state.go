package cleanup

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/gale/gale/internal/model/workerlink"
	"github.com/gale/gale/supervisor/internal/worker"
)

// A worker that ends leaves the files of its keyed state to the next worker of the same job, which then need not fetch
// them from the checkpoint. They are only a cache, so an error here is no failure.

func stateDirOf(w *worker.Worker) string {
	return filepath.Join(w.Dir, worker.PidsDir, workerlink.StateDir)
}

// KeepState sets the state of a worker aside, and reports whether it had any. Call it before RemoveWorker.
func (c *Cleaner) KeepState(w *worker.Worker) bool {
	kept := c.Dir.KeptState(w.Port)
	c.DropState(w.Port)
	return c.move(stateDirOf(w), kept, os.MkdirAll(filepath.Dir(kept), 0o700))
}

// ReturnState gives a worker that is about to start what KeepState has set aside for its port.
func (c *Cleaner) ReturnState(w *worker.Worker) { c.move(c.Dir.KeptState(w.Port), stateDirOf(w), nil) }

// DropState deletes what KeepState has set aside.
func (c *Cleaner) DropState(port int32) {
	if err := os.RemoveAll(c.Dir.KeptState(port)); err != nil {
		c.Log.Warn("cannot delete a worker's files", "error", err)
	}
}

func (c *Cleaner) move(from, to string, err error) bool {
	if err == nil {
		err = os.Rename(from, to)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		c.Log.Warn("cannot keep the local files of keyed state; they will be fetched from the checkpoint", "error", err)
	}
	return err == nil
}
