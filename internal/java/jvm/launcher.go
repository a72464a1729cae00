package jvm

import (
	"time"

	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/thrift/gale"
)

// A Launcher keeps the files of one family's stock workers in storm.local.dir, exactly as that family's Java
// supervisor would, so that either supervisor can take over the other's workers. It starts and signals no process.
// Its methods are safe for concurrent use.
type Launcher interface {
	// Family returns [Storm] or [JStorm].
	Family() string
	// ReadLocalState returns what the last supervisor, gale's or the Java one, has recorded. After an error, the
	// launcher must not be used.
	ReadLocalState() (LocalState, error)
	// RestrictAccess takes other users' permissions away from the topology files that the last supervisor left
	// open.
	RestrictAccess() error
	// Localize lays out the files that a worker needs. It is called again when there are new versions of its
	// blobs.
	Localize(Worker, Code) error
	// Command returns the command that starts a worker. Localize must have been called first.
	Command(Worker, Code, Install) (Command, error)
	// LastHeartbeat returns the time of the latest heartbeat file that a worker has written, or zero.
	LastHeartbeat(Worker) time.Time
	// Remove deletes the files of a worker that has ended, and its topology's files if no other worker uses them.
	Remove(Worker) error
}

// LocalState is what a supervisor has recorded in storm.local.dir.
type LocalState struct {
	// Node is the supervisor's id, or empty if no supervisor has used the directory.
	Node string
	// Workers lists the workers that it started. They may have ended since.
	Workers []RecordedWorker
}

// RecordedWorker is a worker in a [LocalState]. Of its Work, only the topology's ID is known.
type RecordedWorker struct {
	Worker
	// Pids are the process ids that the worker has noted, for itself and its children. The worker is the process
	// that has the worker's ID among its arguments.
	Pids []int
}

// Worker describes one stock worker.
type Worker struct {
	// ID is unique to the process, and must be one of its arguments.
	ID   string
	Work gale.TopologyWork
	Slot gale.Slot
	// SupervisorPort is the port of the supervisor's Thrift service.
	SupervisorPort int32
}

// Code is the supervisor's copy of a topology.
type Code struct {
	// Dir holds stormjar.jar, stormcode.ser, stormconf.ser, the directory resources,
	// and a link for each of the work's files.
	Dir  string
	Conf conf.Config
}

// Command starts a worker with the Java of its install.
type Command struct {
	// Dir is the working directory.
	Dir string
	// Options are the JVM's options. The supervisor passes them through [FilterGCFlags].
	Options []string
	// Args are the main class and its arguments.
	Args []string
	// Env adds variables, as NAME=value.
	Env []string
	// Reads and Writes are the paths that the worker must be able to read and write if it runs as another user. If
	// Writes is nil, the worker cannot run as another user.
	Reads, Writes []string
}
