// Package workerlog opens the log files of a worker that is about to start ([Opener]),
// and indexes and rotates them while it runs ([Maintain]). Package cleanup deletes the old ones.
package workerlog

import (
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/gale/gale/internal/backoff"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/model/artifacts"
	"github.com/gale/gale/internal/observe/logfile"
	"github.com/gale/gale/supervisor/internal/account"
	"github.com/gale/gale/supervisor/internal/worker"
)

// PartSuffix marks a file in a log directory that is still being written, such as a heap dump.
const PartSuffix = ".part"

// indexInterval is how often the logs' sizes are noted, and so the precision of the times of lines that have no timestamp.
const indexInterval = 100 * time.Millisecond

// Opener opens the logs for one launch, as the worker's account.
type Opener struct {
	Conf  conf.Config
	Owner *account.Account
	Dir   string
	Log   *slog.Logger

	opened []*os.File
}

// Open opens a log for appending. A worker writes to files and not to pipes, which would break when the supervisor ends.
// The log is rotated first if it is full, since a worker in a crash loop may never get as far as rotating it.
func (o *Opener) Open(name string) (f *os.File, err error) {
	err = o.Owner.Do(func() error {
		f, err = logfile.Open(filepath.Join(o.Dir, name))
		if err != nil {
			return err
		}
		o.opened = append(o.opened, f)
		if err := logfile.PolicyOf(o.Conf).RotateIfDue(f, f.Name()); err != nil {
			o.Log.Warn("cannot rotate a log", "error", err)
		}
		return nil
	})
	return f, err
}

// Close closes every log that Open has returned. A worker that has started has its own descriptors.
func (o *Opener) Close() {
	for _, f := range o.opened {
		_ = f.Close()
	}
}

// Maintain indexes a worker's logs, keeps them readable for the log viewer, and rotates those named
// in rotate. It goes on until ctx ends or stop is called, and then does each step a last time.
func Maintain(ctx context.Context, cfg conf.Config, w *worker.Worker, rotate []string) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	dir := w.Assignment().LogDir(cfg)
	var indexers []logfile.Indexer
	for _, name := range artifacts.Logs() {
		indexers = append(indexers, logfile.Indexer{Log: filepath.Join(dir, name), File: filepath.Join(dir, artifacts.IndexOf(name))})
	}
	index := func(owner *account.Account) (err error) {
		for i := range indexers {
			err = errors.Join(err, indexers[i].Update(owner.Do))
		}
		return err
	}
	rotateAndShare := func(owner *account.Account) error {
		return owner.Do(func() (err error) {
			for _, name := range rotate {
				err = errors.Join(err, logfile.PolicyOf(cfg).CopyTruncate(filepath.Join(dir, name)))
			}
			return errors.Join(err, letGroupRead(dir))
		})
	}
	var loops sync.WaitGroup
	loops.Go(func() { repeat(ctx, w, indexInterval, index) })
	loops.Go(func() { repeat(ctx, w, time.Second, rotateAndShare) })
	return func() {
		cancel()
		loops.Wait()
	}
}

// repeat runs step at an interval, and once more when ctx ends. It logs only the first of consecutive failures.
func repeat(ctx context.Context, w *worker.Worker, interval time.Duration, step func(*account.Account) error) {
	for again, failing := true, false; again; {
		again = backoff.Sleep(ctx, interval)
		owner, err := w.Owner()
		if err == nil {
			err = step(owner)
		}
		if err != nil && !failing {
			w.Log.Warn("cannot tend a worker's logs", "error", err)
		}
		failing = err != nil
	}
}

// letGroupRead lets the group read the files that a worker has created under a strict umask, as Log4j does at each rotation.
func letGroupRead(dir string) (err error) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if !artifacts.IsWorkerFile(entry.Name()) || strings.HasSuffix(entry.Name(), PartSuffix) {
			continue
		}
		if failure := logfile.LetGroupRead(filepath.Join(dir, entry.Name())); !errors.Is(failure, fs.ErrNotExist) {
			err = errors.Join(err, failure)
		}
	}
	return err
}
