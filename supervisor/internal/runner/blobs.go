package runner

import (
	"context"
	"slices"
	"time"

	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/supervisor/internal/code"
	"github.com/gale/gale/supervisor/internal/crash"
	"github.com/gale/gale/supervisor/internal/slot"
	"github.com/gale/gale/supervisor/internal/worker"
)

// blobRetryDelay is the least time between a failed download of a blob's new version and the next attempt.
const blobRetryDelay = 10 * time.Second

// A blobUpdate downloads new versions of a running worker's blobs, in the background.
type blobUpdate struct {
	files  []gale.File
	cancel context.CancelFunc
	done   chan struct{}
	// err and ended are set before done is closed.
	err   error
	ended time.Time
}

func (u *blobUpdate) isDone() bool {
	select {
	case <-u.done:
		return true
	default:
		return false
	}
}

// updateBlobs takes the next step towards giving the worker the wanted versions of its blobs: it starts,
// retries or applies a blobUpdate. It reports whether it has asked the machine to restart the worker.
func (r *runner) updateBlobs(ctx context.Context, wanted worker.Assignment) (restarting bool) {
	last := r.blobUpdate
	switch {
	case last == nil && slices.Equal(r.worker.Assignment().Work.Files, wanted.Work.Files):
		// The worker is up to date.
	case last == nil || !slices.Equal(last.files, wanted.Work.Files):
		r.startBlobUpdate(ctx, wanted, false)
	case !last.isDone():
		// The update wakes the runner when it is done.
	case last.err == nil:
		return r.applyBlobs(last.files)
	case time.Since(last.ended) > blobRetryDelay:
		r.startBlobUpdate(ctx, wanted, true)
	}
	return false
}

// startBlobUpdate replaces the update that is under way, if any. The failure of a retry is not reported again.
func (r *runner) startBlobUpdate(ctx context.Context, wanted worker.Assignment, isRetry bool) {
	r.cancelBlobUpdate()
	ctx, cancel := context.WithCancel(ctx)
	update := &blobUpdate{files: wanted.Work.Files, cancel: cancel, done: make(chan struct{})}
	r.blobUpdate = update
	workerID := r.worker.ID
	go func() {
		defer r.wake()
		defer close(update.done)
		defer cancel()
		_, update.err = r.Code.Fetch(ctx, wanted.Work, func(t *code.Topology) error {
			return r.Runtimes.For(wanted).UpdateBlobs(workerID, wanted, t)
		})
		update.ended = time.Now()
		if update.err != nil && ctx.Err() == nil && !isRetry {
			r.Errors.AddWorkerError(wanted, "keeps the old version of a blob: "+update.err.Error(), crash.Report{})
		}
	}()
}

// cancelBlobUpdate ends the current update, if any, and waits for its goroutine.
func (r *runner) cancelBlobUpdate() {
	if r.blobUpdate != nil {
		r.blobUpdate.cancel()
		<-r.blobUpdate.done
		r.blobUpdate = nil
	}
}

// applyBlobs records that the worker has these versions, or restarts it if a changed blob asks for that.
func (r *runner) applyBlobs(files []gale.File) (restarting bool) {
	work := r.worker.Assignment().Work
	if slices.ContainsFunc(files, func(f gale.File) bool { return f.WorkerRestart && !slices.Contains(work.Files, f) }) {
		// The record keeps the old versions, so that the next supervisor would restart the worker too.
		r.withMachine(func(m *slot.Machine) { restarting = m.Restart() })
		return restarting
	}
	r.worker.Log.Info("a worker has new versions of its blobs")
	work.Files = files
	r.worker.SetWork(work)
	r.cancelBlobUpdate()
	return false
}
