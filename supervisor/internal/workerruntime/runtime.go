// Package workerruntime is the interface between the supervisor's core and the kinds of worker that it runs.
//
// The core treats all workers alike: it fetches their code, starts a process, watches its heartbeats, and stops it.
// Whatever differs between kinds is a method of [Runtime]. The implementations are the packages native, hosted and
// stock below this one. To add a kind, implement Runtime and pass it to [NewSet] in package daemon. A kind that
// extends another can embed it, and override what differs.
package workerruntime

import (
	"context"
	"io"
	"os"
	"time"

	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/internal/thrift/storm"
	"github.com/gale/gale/supervisor/internal/account"
	"github.com/gale/gale/supervisor/internal/code"
	"github.com/gale/gale/supervisor/internal/crash"
	"github.com/gale/gale/supervisor/internal/worker"
)

// A Runtime is one kind of worker. It never starts, signals or waits for a worker's process. Its methods
// are safe for concurrent use, and are also called for workers that an earlier supervisor started.
//
// For one worker, the calls are: Environment and Command at its launch; LastHeartbeat, UpdateBlobs and Dump while
// it runs; RemoveFiles and, if it has failed, ReadCrash after its end. A launch that fails in or after Command
// also gets RemoveFiles, so that method must cope with files that were never made.
type Runtime interface {
	// Handles reports whether a topology's runtime name, such as native or storm@2.8.3, is of this kind.
	// That does not depend on what is installed.
	Handles(name string) bool
	// Offered returns the runtime names that this host can run now. The scheduler places only those here.
	Offered() []string

	// Environment returns a worker's complete environment, and installs what the worker needs. Calls for one version
	// of a topology never overlap. An error is reported as the topology's, and the launch is tried again.
	Environment(context.Context, Setup) ([]string, error)
	// Command lays out the files of a worker whose record has been saved, and returns the command that starts it.
	Command(context.Context, Launch) (Command, error)
	// UpdateBlobs passes new versions of a topology's blobs, which are in the code cache, on to a running worker.
	UpdateBlobs(workerID string, a worker.Assignment, topology *code.Topology) error

	// UsesLink reports whether the workers call the supervisor over the worker link. Their ids must then be secret.
	UsesLink() bool
	// LastHeartbeat returns the time of a worker's latest heartbeat on disk, or zero if it has written none.
	LastHeartbeat(workerID string, a worker.Assignment) time.Time
	// RequestedTimeout returns the heartbeat time-out that an adopted worker was started with, or zero for the host's.
	RequestedTimeout(*worker.Worker) time.Duration
	// LogsToRotate names the files in the log directory that the worker does not rotate itself.
	LogsToRotate(worker.Record) []string
	// Dump gets a stack or heap dump from a worker, and returns the name of its file in the log directory.
	// If ctx ends first, Dump returns the context's cause.
	Dump(context.Context, *worker.Worker, DumpRequest) (file string, err error)

	// ReadCrash returns what the logs of a worker that has ended say about the cause.
	ReadCrash(worker.Record) crash.Report
	// RemoveFiles deletes what Command has made outside the worker's own directory.
	RemoveFiles(workerID string, a worker.Assignment) error
}

// Setup is the input of [Runtime.Environment]. The worker has no id or directory yet.
type Setup struct {
	Topology *code.Topology
	// Slot has the executors and resources of the worker that is about to start.
	Slot gale.Slot
	// Owner runs the worker, and OwnerDir is for the files that the owner's topologies share.
	Owner    *account.Account
	OwnerDir string
	// Log is the worker's log.
	Log io.Writer
	// Env is the worker's environment so far, as NAME=value. Of two values for one name, the later wins.
	Env []string
	// KeepAlive reports the topology's workers on this host to Nimbus as alive, until done is called.
	// It is for a step that may take longer than nimbus.task.launch.secs, and that has a time-out of its own.
	KeepAlive func() (done func())
}

// TopologyEnvironment returns the variables of topology.environment, as NAME=value.
func (s Setup) TopologyEnvironment() (env []string) {
	for name, value := range conf.TopologyEnvironment.Get(s.Topology.Conf) {
		env = append(env, name+"="+value)
	}
	return env
}

// Launch is the input of [Runtime.Command].
type Launch struct {
	// Worker is registered, and has its Timeouts but no Process yet.
	Worker   *worker.Worker
	Topology *code.Topology
	// Owner and OwnerDir are as in [Setup].
	Owner    *account.Account
	OwnerDir string
	// Log is the worker's log.
	Log *os.File
	// OpenLog opens another file in the log directory. The launch closes it.
	OpenLog func(name string) (*os.File, error)
}

// Command says how to start a worker's process.
type Command struct {
	Program string
	Args    []string
	// Dir is the working directory.
	Dir string
	// Env is added to the result of [Runtime.Environment].
	Env    []string
	Stderr *os.File
}

// DumpRequest is the input of [Runtime.Dump].
type DumpRequest struct {
	// Action is storm.DumpStacks or storm.DumpHeap.
	Action storm.ProfileAction
	// FilePrefix is how the name of such a dump's file starts.
	FilePrefix string
	// Time is when the request arrived.
	Time time.Time
	// Reported is closed when the worker reports over the link that it has handled the request.
	Reported <-chan struct{}
}

// Set is the runtimes of one supervisor.
type Set struct {
	// runtimes starts with the fallback.
	runtimes []Runtime
}

// NewSet returns a set of runtimes. The fallback also gets the topologies that no runtime handles.
func NewSet(fallback Runtime, others ...Runtime) Set {
	return Set{append([]Runtime{fallback}, others...)}
}

// For returns the runtime of an assignment's topology.
func (s Set) For(a worker.Assignment) Runtime {
	for _, r := range s.runtimes {
		if r.Handles(a.Work.Runtime) {
			return r
		}
	}
	return s.runtimes[0]
}

// Offered returns the runtime names that this host can run now.
func (s Set) Offered() (names []string) {
	for _, r := range s.runtimes {
		names = append(names, r.Offered()...)
	}
	return names
}
