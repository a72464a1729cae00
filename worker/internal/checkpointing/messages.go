package checkpointing

import (
	"slices"

	"github.com/gale/gale/internal/engine/checkpoint"
)

// message is what goes between the coordinator and a participant in another worker, as JSON.
type message struct {
	// The JSON names carry a version. In a rolling update, workers of different versions do not understand each
	// other, and wait until the old ones have been replaced.
	Command *command `json:"orders.3,omitempty"`
	Status  *status  `json:"status.3,omitempty"`
}

// command is all that the coordinator currently wants of a participant.
type command struct {
	// Process is the id of the worker process that is meant. A process that has started since must not join in the
	// middle of an attempt.
	Process int64 `json:"life"`
	Mode    Mode  `json:"mode"`
	// Attempt is the number of the coordinator's claim in the log, or 0 in a command that only states the mode.
	Attempt int64 `json:"run"`
	// Base is the checkpoint to restore, or 0. Imported says that it is in the savepoint that the topology was started from.
	Base     int64 `json:"base"`
	Imported bool  `json:"imported"`
	// Started says that all tasks have restored, and Canceled that the attempt has ended.
	Started  bool `json:"go"`
	Canceled bool `json:"over"`
	// Barrier is the last checkpoint that was begun, and Complete the last one of this attempt that is in the log.
	Barrier  int64 `json:"barrier"`
	Complete int64 `json:"complete"`
	// Processed is the last checkpoint for which no tuple from before its barrier still awaits a retry or a replay.
	Processed int64 `json:"processed"`
	// Final says that the spouts pause at Barrier, since no checkpoint is to follow it.
	Final bool `json:"final"`
	// Finished says that all input has ended, and its last results are committed.
	Finished bool `json:"finished"`
	// Traits are set once Started is.
	Traits Traits `json:"traits"`
}

// Traits are the properties of a topology's components that show only once their instances exist.
type Traits struct {
	// Stateful lists the bolts that have keyed state, timers or windows.
	Stateful []string `json:"stateful"`
	// Replayers lists the spouts that can seek to a saved position.
	Replayers []string `json:"replayers"`
	// MaxFailures is the highest number of failures that any connector's settings allow a record, or 0 for the
	// default.
	MaxFailures int `json:"attempts"`
}

func (t Traits) with(other Traits) Traits {
	return Traits{union(t.Stateful, other.Stateful), union(t.Replayers, other.Replayers), max(t.MaxFailures, other.MaxFailures)}
}

func union(a, b []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}

// status is all that a participant currently has to tell the coordinator.
type status struct {
	// Task is the worker's lowest task, which also serves as its address.
	Task int `json:"task"`
	// Process is a random id that is new with each start of a worker.
	Process int64 `json:"life"`
	Epoch   int64 `json:"epoch"`
	// Complete is the last checkpoint that the worker knows to have been in the log, in any attempt.
	Complete int64 `json:"complete"`
	Mode     Mode  `json:"mode"`
	// Stateless lists the bolts that have opened here without state.
	Stateless []string `json:"stateless"`
	// Stopping asks for a final checkpoint.
	Stopping bool `json:"stopping"`
	progress
}

// progress says how far all tasks of one worker have come in an attempt.
type progress struct {
	Attempt  int64  `json:"run"`
	Restored bool   `json:"restored"`
	Traits   Traits `json:"traits"`
	// Requested is a checkpoint that a task is waiting for, and that should begin early.
	Requested int64 `json:"wanted"`
	// Advances rises while the tasks process what is queued ahead of a barrier.
	Advances int64 `json:"advances"`
	// PoisonSkipped says that the attempt has got past a poison tuple. That is progress, so the back-off starts anew.
	PoisonSkipped bool `json:"setAside"`
	// InputEnded says that every spout of the worker has reached the end of its input.
	InputEnded bool `json:"ended"`
	// Saved is the last checkpoint for which all tasks have saved, and Snapshots has what they saved.
	Saved     int64                     `json:"saved"`
	Snapshots []checkpoint.TaskSnapshot `json:"parts"`
	Committed int64                     `json:"committed"`
	// Failure says why the attempt has failed in this worker. Damaged says that the cause is a damaged file of the
	// base checkpoint.
	Failure string `json:"failure"`
	Damaged bool   `json:"damaged"`
}
