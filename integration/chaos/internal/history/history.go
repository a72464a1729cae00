// Package history holds what a chaos run has observed, and checks it against the rules in check.go. Start at [Check].
// It does no I/O and reads no clock.
package history

import "time"

// History is all that the checker knows of a run. Times count from its start.
type History struct {
	Rounds []Round
	// Calls are the client's submits and kills, in order.
	Calls []Call
	// Streams are the outputs of the at-least-once topologies.
	Streams []Stream
	Journal Journal
	// Log is ZooKeeper's transaction log, in order.
	Log []Transaction
}

// Round is a set of simultaneous faults, their healing, and the steady state that the cluster reached afterwards.
type Round struct {
	Faults []string
	Healed time.Duration
	// Recovery is the time from the healing until each stream had caught up, or the client had submitted.
	Recovery map[string]time.Duration
	// Rework is the time that a stream may take on top of the bound. A stream that runs at its maximum rate needs it
	// to repeat the work that it did during the faults.
	Rework map[string]time.Duration
	// Exits names the daemons that ended without being killed.
	Exits    []string
	Snapshot Snapshot
}

// Never is the recovery time of a stream that did not recover.
const Never time.Duration = -1

// Snapshot has Nimbus's assignments, and the processes that actually run. No call is under way while it is taken.
type Snapshot struct {
	At time.Duration
	// Problem is set if Nimbus could not be asked, or if a daemon or the copy of a blob is missing.
	Problem string
	// Assigned has the slots, as host:port, of each topology by its name.
	Assigned  map[string][]string
	Processes []Process
}

// Process is any process on a supervisor's host, other than the supervisor.
type Process struct {
	Pid int
	// Topology and Slot are those of the worker that it is, or descends from. They are empty if that is unknown.
	Topology, Slot string
	// Dir is the worker's directory, which is the same for a worker and its descendants.
	Dir      string
	IsWorker bool
}

// Call is a submit or a kill. No name is submitted twice.
type Call struct {
	Kill    bool
	Name    string
	Ended   time.Duration
	Outcome Outcome
}

// Outcome is what a client has learned of its call.
type Outcome string

// The outcomes.
const (
	Done Outcome = "done"
	// Absent answers the kill of a topology that Nimbus does not know.
	Absent Outcome = "absent"
	// Unknown calls may take effect at any later time, or never.
	Unknown Outcome = "unknown"
)

// Stream has a mark for each number. Acked was read before Arrived.
type Stream struct {
	Name           string
	Acked, Arrived []byte
	// The numbers from 0 to before Due must have arrived.
	Due int
}

// Journal is the output of the exactly-once stream.
type Journal struct {
	Commits []Commit
	Due     int
}

// Commit is a transaction of one task. It may be committed more than once.
type Commit struct {
	Checkpoint int64
	Task       int
	Entries    []Entry
}

// Keys is the number of keys of the exactly-once topology. A number's key is its remainder modulo Keys.
const Keys = 7

// Entry is a number, with the count of its key after that number was counted.
type Entry struct{ Number, Count int }

// Transaction is one change that ZooKeeper has committed.
type Transaction struct {
	Zxid, Session int64
	Op            Op
	Path          string
}

// Op is a kind of change.
type Op string

// The kinds.
const (
	Create Op = "create"
	Set    Op = "set"
	Delete Op = "delete"
	// End is the end of a session, which deletes its ephemeral nodes.
	End Op = "end"
)
