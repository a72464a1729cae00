package worker

import (
	"path/filepath"
	"time"

	"github.com/gale/gale/internal/model/workerlink"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/supervisor/internal/localdir"
	"github.com/gale/gale/supervisor/internal/process"
)

// The files in a worker's directory.
const (
	// RecordFile holds the [Record].
	RecordFile = "worker.json"
	// IdentityFile holds the [process.Identity]. It is written just after the process has started.
	IdentityFile = "pid.json"
	// SpecFile holds the [workerlink.Spec] of a worker that uses the link.
	SpecFile = "spec.json"
	// PidsDir is the one part of the directory that the worker may write to.
	PidsDir = "pids"
	// UnsentErrorsFile is where a worker leaves the errors that it could not report before it ended.
	UnsentErrorsFile = PidsDir + "/errors.json"
)

// RecordVersion is the version of the records that this release writes. It refuses to adopt from a higher one.
const RecordVersion = 1

// Record is what the next supervisor needs to adopt a worker. It is on disk before the worker starts.
// Supervisors of other releases read it, so its JSON names must not change.
type Record struct {
	Version int `json:"version"`
	Assignment
	// Incarnation is higher for each new worker on this host, so that peers can refuse a replaced one.
	Incarnation int64 `json:"incarnation"`
	// LogStart is the size that the slot's log had when this worker started.
	LogStart int64 `json:"logStart"`
	// StderrStart is the same for a JVM's stderr. It is nil for a JVM that a Java supervisor or an earlier release started.
	StderrStart *int64   `json:"stderrStart,omitempty"`
	Spouts      []string `json:"spouts"`
	// HeartbeatTimeout is stored for a worker that has no SpecFile to read it from.
	HeartbeatTimeout time.Duration `json:"silence,omitempty"`
}

// ReadRecord reads the record in a worker's directory.
func ReadRecord(dir string) (r Record, err error) {
	err = localdir.ReadJSON(filepath.Join(dir, RecordFile), &r)
	return r, err
}

// ReadUnsentErrors returns the errors that a worker which has ended left in its directory.
func ReadUnsentErrors(dir string) []gale.TaskError {
	return workerlink.ReadUnsentErrors(filepath.Join(dir, UnsentErrorsFile))
}

// FindProcess returns the live process of the worker that has this directory, or nil.
func FindProcess(dir string) *process.Group {
	var id process.Identity
	if localdir.ReadJSON(filepath.Join(dir, IdentityFile), &id) != nil {
		id = process.Identity{}
	}
	return process.Adopt(id, dir)
}
