// Package errorspool carries the errors of workers to ZooKeeper, where the UI and the CLI read them.
//
// An error is first written to a file, and [Spool.Run] stores the files in order. So errors survive an outage of
// ZooKeeper and a restart of the supervisor, and whoever reports one never waits for ZooKeeper. A file is deleted
// only after its errors are stored, so a crash in between stores them twice, and loses none.
package errorspool

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gale/gale/internal/backoff"
	"github.com/gale/gale/internal/cluster"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/internal/thrift/storm"
	"github.com/gale/gale/supervisor/internal/crash"
	"github.com/gale/gale/supervisor/internal/localdir"
	"github.com/gale/gale/supervisor/internal/worker"
)

const (
	// maxFiles bounds the reports that wait. Each has at most 100 errors of 16 KiB.
	maxFiles = 1024
	// retryDelay is the pause after the store did not answer.
	retryDelay = time.Second
	// finalFlushTimeout is how long a supervisor that stops goes on storing errors.
	finalFlushTimeout = 2 * time.Second
)

// A batch is the content of one file. The next release reads it, so its JSON names must not change.
type batch struct {
	TopologyID string           `json:"topologyId"`
	Port       int32            `json:"port"`
	Errors     []gale.TaskError `json:"errors"`
}

// Options are what a [Spool] needs.
type Options struct {
	Dir          string
	NodeID, Host string
	State        *cluster.State
	// NextSerial returns rising numbers, which name the files.
	NextSerial func() int64
	Log        *slog.Logger
}

// Spool is the queue of errors on disk. It is safe for concurrent use.
type Spool struct {
	Options
	added chan struct{}
}

// New returns the spool in a directory that exists. It may hold the files of an earlier supervisor.
func New(o Options) *Spool { return &Spool{Options: o, added: make(chan struct{}, 1)} }

// Add queues errors of a slot's tasks. When it returns they are on disk, or else in the supervisor's log.
func (s *Spool) Add(a worker.Assignment, errs ...gale.TaskError) {
	if len(errs) == 0 {
		return
	}
	err := fmt.Errorf("%d reports already wait for the store", maxFiles)
	if waiting, _ := os.ReadDir(s.Dir); len(waiting) < maxFiles {
		err = localdir.WriteJSON(filepath.Join(s.Dir, fmt.Sprintf("%020d.json", s.NextSerial())), batch{a.Work.ID, a.Port, errs})
	}
	select {
	case s.added <- struct{}{}:
	default:
	}
	if err != nil {
		for _, e := range errs {
			s.Log.Warn("an error is only logged", "topology", a.Work.ID, "component", e.Component, "text", e.Message, "cause", err)
		}
	}
}

// AddWorkerError logs and queues an error of a whole worker. what continues a
// sentence that starts with "the worker", such as "exited with code 2".
func (s *Spool) AddWorkerError(a worker.Assignment, what string, cause crash.Report) {
	s.Log.Warn("a worker "+what, "topology", a.Work.ID, "port", a.Port)
	cause = cause.Sanitized(a.Work.Tasks)
	// Lists of errors show only the first line, so a known cause goes there.
	separator := "\n"
	if cause.HasCause {
		separator = ": "
	}
	e := gale.TaskError{
		Component: cause.Component,
		TimeSecs:  time.Now().Unix(),
		Message:   strings.TrimSpace(fmt.Sprintf(cluster.WorkerErrorPrefix+"%s:%d %s%s%s", s.Host, a.Port, what, separator, cause.Excerpt)),
	}
	if e.Component == "" {
		e.Component = s.fallbackComponent(a)
		e.Message = cluster.AsWorkerError(e.Message)
	}
	s.Add(a, e)
}

// fallbackComponent chooses the component under which an error of a whole worker is stored, since Storm stores
// errors only by component. It is one of the user's components, and if possible one that runs in this worker.
func (s *Spool) fallbackComponent(a worker.Assignment) (id string) {
	for _, c := range a.Work.Tasks {
		if strings.HasPrefix(c.Component, "__") {
			continue
		}
		id = c.Component
		for _, e := range a.Slot(s.NodeID).Executors {
			if c.First <= e.First && e.First <= c.Last {
				return id
			}
		}
	}
	return id
}

// Run stores errors as they are added. When ctx ends, it tries once more for a short time.
func (s *Spool) Run(ctx context.Context) {
	writing, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	context.AfterFunc(ctx, func() {
		backoff.Sleep(writing, finalFlushTimeout)
		cancel()
	})
	for ctx.Err() == nil {
		var retry <-chan time.Time
		if !s.flush(writing) {
			retry = time.After(retryDelay)
		}
		select {
		case <-s.added:
		case <-retry:
		case <-ctx.Done():
		}
	}
	s.flush(writing)
}

// flush stores the files, oldest first, and reports whether it has stored them all.
func (s *Spool) flush(ctx context.Context) bool {
	entries, _ := os.ReadDir(s.Dir)
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), ".") {
			continue // The file is still being written.
		}
		var b batch
		file := filepath.Join(s.Dir, entry.Name())
		if err := localdir.ReadJSON(file, &b); err != nil {
			s.Log.Warn("dropping a damaged file of errors", "file", file, "error", err)
		}
		for i, e := range b.Errors {
			if !s.store(ctx, b, e) {
				b.Errors = b.Errors[i:]
				if i > 0 {
					_ = localdir.WriteJSON(file, b) // At worst, the earlier errors are stored twice.
				}
				return false
			}
		}
		if err := os.Remove(file); err != nil {
			s.Log.Warn("cannot delete stored errors", "error", err)
		}
	}
	return true
}

// store writes one error. It returns false if the store does not answer, and the error should be tried again later.
// An error that a working store refuses twice is logged and dropped, so that it does not hold up the rest.
func (s *Spool) store(ctx context.Context, b batch, e gale.TaskError) bool {
	info := storm.ErrorInfo{Error: e.Message, ErrorTimeSecs: int32(e.TimeSecs), Host: s.Host, Port: b.Port}
	var err error
	for range 2 {
		if err = s.State.Errors.Report(ctx, b.TopologyID, e.Component, info); err == nil {
			return true
		}
		if !s.State.Errors.Reachable(ctx) {
			return false
		}
	}
	s.Log.Warn("cannot store an error", "topology", b.TopologyID, "component", e.Component, "text", e.Message, "error", err)
	return true
}
