package supervisor

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gale/gale/internal/backoff"
	"github.com/gale/gale/internal/cluster"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/internal/thrift/storm"
)

// Errors wait for the store on disk, so they outlast both its outages and this process.
const (
	faultsFolder = "errors"
	// maxSpooled bounds the reports that wait. Each has at most 100 errors of 16 KiB.
	maxSpooled = 1024
	// lastFlush is how long a supervisor that stops goes on storing them.
	lastFlush = 2 * time.Second
)

// A spooled report is one file.
type spooled struct {
	TopologyID string           `json:"topologyId"`
	Port       int32            `json:"port"`
	Errors     []gale.TaskError `json:"errors"`
}

// spool returns once the errors are safe, or else logged.
func (n *node) spool(o order, errs ...gale.TaskError) {
	if len(errs) == 0 {
		return
	}
	dir := filepath.Join(n.dir, faultsFolder)
	err := fmt.Errorf("%d reports already wait for the store", maxSpooled)
	if waiting, _ := os.ReadDir(dir); len(waiting) < maxSpooled {
		err = writeJSON(filepath.Join(dir, fmt.Sprintf("%020d.json", n.nextSerial())), spooled{o.Work.ID, o.Port, errs})
	}
	wake(n.faultSpooled)
	if err != nil {
		for _, e := range errs {
			n.log.Warn("an error is only logged", "topology", o.Work.ID, "component", e.Component, "text", e.Message, "cause", err)
		}
	}
}

// reportFault makes what befell a worker an error of its topology.
func (n *node) reportFault(o order, what string, c crash) {
	n.log.Warn("a worker "+what, "topology", o.Work.ID, "port", o.Port)
	// Lists of errors show only the first line.
	separator := "\n"
	if c.hasCause {
		separator = ": "
	}
	message := strings.TrimSpace(fmt.Sprintf(cluster.WorkerErrorPrefix+"%s:%d %s%s%s", n.host, o.Port, what, separator, c.lastWords))
	if c.component == "" {
		c.component, message = o.component(n.id), cluster.AsWorkerError(message)
	}
	n.spool(o, gale.TaskError{Component: c.component, TimeSecs: time.Now().Unix(), Message: message})
}

// storeFaults empties the spool as it fills, and a last time after ctx ends.
func (n *node) storeFaults(ctx context.Context) {
	writing, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	context.AfterFunc(ctx, func() { backoff.Sleep(writing, lastFlush); cancel() })
	for ctx.Err() == nil {
		var retry <-chan time.Time
		if !n.flushFaults(writing) {
			retry = time.After(nimbusBackoff.Max)
		}
		select {
		case <-n.faultSpooled:
		case <-retry:
		case <-ctx.Done():
		}
	}
	n.flushFaults(writing)
}

// flushFaults goes in order, and reports whether it has stored all.
func (n *node) flushFaults(ctx context.Context) bool {
	dir := filepath.Join(n.dir, faultsFolder)
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		var report spooled
		file := filepath.Join(dir, entry.Name())
		if strings.HasPrefix(entry.Name(), ".") {
			continue // it is being written
		}
		if err := readJSON(file, &report); err != nil {
			n.log.Warn("dropping a damaged file of errors", "file", file, "error", err)
		}
		for i, e := range report.Errors {
			if !n.storeFault(ctx, report, e) {
				report.Errors = report.Errors[i:]
				if i > 0 {
					_ = writeJSON(file, report) // at worst the others are stored twice
				}
				return false
			}
		}
		if err := os.Remove(file); err != nil {
			n.log.Warn("cannot delete stored errors", "error", err)
		}
	}
	return true
}

// storeFault reports false if it is worth trying later.
func (n *node) storeFault(ctx context.Context, report spooled, e gale.TaskError) bool {
	info := storm.ErrorInfo{Error: e.Message, ErrorTimeSecs: int32(e.TimeSecs), Host: n.host, Port: report.Port}
	var err error
	// What a store that answers has refused twice must not hold up the rest.
	for range 2 {
		if err = n.state.Errors.Report(ctx, report.TopologyID, e.Component, info); err == nil {
			return true
		}
		if !n.state.Errors.Reachable(ctx) {
			return false
		}
	}
	n.log.Warn("cannot store an error", "topology", report.TopologyID, "component", e.Component, "text", e.Message, "error", err)
	return true
}
