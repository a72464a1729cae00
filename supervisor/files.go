package supervisor

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/gale/gale/internal/model/workerlink"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/supervisor/internal/code"
	"github.com/gale/gale/supervisor/internal/slot"
)

// refreshRetryDelay is the pause after a new version of a blob could not be had.
const refreshRetryDelay = 10 * time.Second

// A refresh brings new versions of its blobs to a running worker.
type refresh struct {
	files  []gale.File
	cancel context.CancelFunc
	done   chan struct{}
	// err and ended are set when done closes.
	err   error
	ended time.Time
}

// refreshFiles starts, or follows up on, the refresh that the runner's worker needs.
// It reports whether the worker is now to restart.
func (r *runner) refreshFiles(ctx context.Context, wanted order) (restart bool) {
	last := r.refresh
	switch {
	case last == nil && slices.Equal(r.worker.Work.Files, wanted.Work.Files):
	case last == nil || !slices.Equal(last.files, wanted.Work.Files):
		r.startRefresh(ctx, wanted, false)
	case !isClosed(last.done):
	case last.err == nil:
		return r.applyFiles(last.files)
	case time.Since(last.ended) > refreshRetryDelay:
		r.startRefresh(ctx, wanted, true)
	}
	return false
}

func (r *runner) startRefresh(ctx context.Context, wanted order, again bool) {
	r.endRefresh()
	ctx, cancel := context.WithCancel(ctx)
	next := &refresh{files: wanted.Work.Files, cancel: cancel, done: make(chan struct{})}
	r.refresh = next
	id := r.worker.id
	go func() {
		defer wake(r.changed)
		defer close(next.done)
		defer cancel()
		_, next.err = r.node.code.Fetch(ctx, wanted.Work, func(t *code.Topology) error {
			if launcher := r.node.launcher(wanted); launcher != nil {
				return launcher.Localize(r.node.stockWorker(id, wanted), stockCode(t))
			}
			return nil
		})
		next.ended = time.Now()
		if next.err != nil && ctx.Err() == nil && !again {
			r.node.reportFault(wanted, "keeps the old version of a blob: "+next.err.Error(), crash{})
		}
	}()
}

func (r *runner) endRefresh() {
	if r.refresh != nil {
		r.refresh.cancel()
		<-r.refresh.done
		r.refresh = nil
	}
}

func (r *runner) applyFiles(files []gale.File) (restart bool) {
	w := r.worker
	if slices.ContainsFunc(files, func(f gale.File) bool { return f.WorkerRestart && !slices.Contains(w.Work.Files, f) }) {
		// Its record keeps the old versions, so that the next supervisor would restart it too.
		r.update(func(m *slot.Machine) { restart = m.Restart() })
		return restart
	}
	w.log.Info("a worker has new versions of its blobs")
	work := w.Work
	work.Files = files
	r.node.amend(w, work)
	r.endRefresh()
	return false
}

// linkFiles puts the blobs where shell children run that do not start among the resources.
func linkFiles(spec *workerlink.Spec, topology *code.Topology, files []gale.File) error {
	dir := filepath.Join(spec.PidDir, workerlink.WorkFolder)
	for _, f := range files {
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return err
		}
		if err := os.Symlink(filepath.Join(topology.Dir, f.LocalName), filepath.Join(dir, f.LocalName)); err != nil {
			return err
		}
	}
	return nil
}
