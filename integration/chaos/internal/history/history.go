// Package history says what a run of a cluster has seen, and judges it. It does no I/O and reads no clock.
package history

import "time"

// History is all that the checker knows of a run. Times count from its start.
type History struct {
	Rounds []Round
	// Calls are the client's, in order.
	Calls []Call
	// Streams are the acked ones.
	Streams []Stream
	Journal Journal
	// Log is ZooKeeper's, in order.
	Log []Transaction
}

// Round is some faults at once, their healing, and the state that the cluster came to rest in.
type Round struct {
	Faults []string
	Healed time.Duration
	// Recovery is the time from the healing until each stream had caught up, or the client had submitted.
	Recovery map[string]time.Duration
	// Rework is what a stream may take on top of the bound. One that runs at its limit repeats at that pace what it did during the faults.
	Rework map[string]time.Duration
	// Exits names the daemons that ended without being killed.
	Exits    []string
	Snapshot Snapshot
}

// Never is the recovery of what has not recovered.
const Never time.Duration = -1

// Snapshot holds what Nimbus says against what runs. No call is under way while it is taken.
type Snapshot struct {
	At time.Duration
	// Problem says that Nimbus could not be asked, or lacks a daemon or the copy of a blob.
	Problem string
	// Assigned has the slots, as host:port, of each topology by its name.
	Assigned  map[string][]string
	Processes []Process
}

// Process is any on a host but its daemon.
type Process struct {
	Pid int
	// Topology and Slot are those of the worker that it is, or descends from. They are empty if that is unknown.
	Topology, Slot string
	// Dir is the same for a worker and its descendants.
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
	// Due numbers, from 0 on, must have arrived.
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

// Keys is the number of remainders by which the ledger counts.
const Keys = 7

// Entry is a number, with how many of its remainder had been counted up to it.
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
	// End is that of a session, with its ephemeral nodes.
	End Op = "end"
)
