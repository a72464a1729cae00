package jvm

import (
	"time"

	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/thrift/gale"
)

// A Launcher keeps one family's files in storm.local.dir as that family's own
// supervisor would, so that either can take over the other's workers. It starts
// and signals no process. Its methods are safe for concurrent use.
type Launcher interface {
	Family() string
	// ReadLocalState returns what the last supervisor, of either make, has left. After an error, the launcher is not used.
	ReadLocalState() (LocalState, error)
	// RestrictAccess closes to other accounts the topologies' files that the last supervisor has left open.
	RestrictAccess() error
	// Localize lays out the files of a worker. It is called again when the worker has new versions of its blobs.
	Localize(Worker, Code) error
	// Command returns what starts a worker that has been placed.
	Command(Worker, Code, Install) (Command, error)
	// LastHeartbeat returns the time of a worker's latest heartbeat, or zero.
	LastHeartbeat(Worker) time.Time
	// Remove deletes what only this worker needed. The worker has ended.
	Remove(Worker) error
}

// LocalState is what a supervisor has left in storm.local.dir.
type LocalState struct {
	// Node is its id, or empty if there has been none.
	Node string
	// Workers may have ended since.
	Workers []RecordedWorker
}

// RecordedWorker is a worker that a supervisor has started. Of its Work, only the ID is known.
type RecordedWorker struct {
	Worker
	// Pids are only candidates. The worker is the one that has its ID among its arguments.
	Pids []int
}

// Worker is one JVM.
type Worker struct {
	// ID is unique to the process, and must be one of its arguments.
	ID   string
	Work gale.TopologyWork
	Slot gale.Slot
	// SupervisorPort is that of the supervisor's Thrift service.
	SupervisorPort int32
}

// Code is the supervisor's copy of a topology.
type Code struct {
	// Dir holds stormjar.jar, stormcode.ser, stormconf.ser, the folder resources,
	// and a link for each of the work's files.
	Dir  string
	Conf conf.Config
}

// Command starts a worker with the Java of its install.
type Command struct {
	// Dir is the working directory.
	Dir string
	// Options are the JVM's. The supervisor leaves out collector flags that it lacks.
	Options []string
	// Args are the main class and its arguments.
	Args []string
	// Env adds variables, as NAME=value.
	Env []string
	// Reads and Writes are the files and folders that the worker needs if it runs as another user. With no Writes, it cannot.
	Reads, Writes []string
}
