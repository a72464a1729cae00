package supervisor

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/gale/gale/internal/backoff"
	"github.com/gale/gale/internal/model/artifacts"
	"github.com/gale/gale/internal/observe/logfile"
	"github.com/gale/gale/supervisor/internal/account"
)

// markInterval is the precision of the times of lines that have no stamp.
const markInterval = 100 * time.Millisecond

// tendLogs looks after a worker's logs until stop is called, and then a last time.
func (n *node) tendLogs(ctx context.Context, w *worker) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var tending sync.WaitGroup
	dir, ownsOutput := artifacts.Dir(n.cfg, w.Work.ID, w.Port), w.StderrStart != nil
	// Only the first of a run of failures is logged.
	repeat := func(interval time.Duration, step func(*account.Account) error) {
		tending.Go(func() {
			for due, failing := true, false; due; {
				due = backoff.Sleep(ctx, interval)
				owner, err := w.account()
				if err == nil {
					err = step(owner)
				}
				if err != nil && !failing {
					w.log.Warn("cannot tend a worker's logs", "error", err)
				}
				failing = err != nil
			}
		})
	}
	var indexers []logfile.Indexer
	for _, name := range artifacts.Logs() {
		indexers = append(indexers, logfile.Indexer{Log: filepath.Join(dir, name), File: filepath.Join(dir, artifacts.IndexOf(name))})
	}
	repeat(markInterval, func(owner *account.Account) (err error) {
		for i := range indexers {
			err = errors.Join(err, indexers[i].Mark(owner.Do))
		}
		return err
	})
	repeat(time.Second, func(owner *account.Account) error {
		return owner.Do(func() error {
			// A native worker rotates its own output. A JVM cannot.
			if policy := logfile.PolicyOf(n.cfg); ownsOutput {
				return errors.Join(policy.CopyTruncate(filepath.Join(dir, artifacts.Stdout)), policy.CopyTruncate(filepath.Join(dir, artifacts.JVMStderr)), shareLogs(dir))
			}
			return shareLogs(dir)
		})
	})
	return func() {
		cancel()
		tending.Wait()
	}
}

// shareLogs lets the group read what a worker has made under a strict umask, as Log4j does at each roll.
func shareLogs(dir string) (err error) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if !artifacts.IsOwn(entry.Name()) || strings.HasSuffix(entry.Name(), partSuffix) {
			continue
		}
		if failure := logfile.LetGroupRead(filepath.Join(dir, entry.Name())); !errors.Is(failure, fs.ErrNotExist) {
			err = errors.Join(err, failure)
		}
	}
	return err
}
