// Package checkpointing takes a topology's checkpoints, and rolls it back to them.
//
// Each worker is a Member, and the one with the lowest task has the coordinator
// too. The topology lives in runs. For each, the coordinator claims the log, has
// every task restore the latest checkpoint, lets them go, and takes checkpoints
// one after another. Any failure ends the run.
//
// The two sides send each other their whole standing, and never a change to it,
// so only the latest note matters and none must be confirmed.
package checkpointing

import (
	"slices"

	"github.com/gale/gale/internal/engine/checkpoint"
)

// message is what goes between workers, as JSON.
type message struct {
	// The names carry a version. In a rolling update, workers of different versions wait for each other's end.
	Command *command `json:"orders.2,omitempty"`
	Status  *status  `json:"status.2,omitempty"`
}

// command go from the coordinator to a member.
type command struct {
	// Process names the process that is meant. One that has started since must not join in the middle of a run.
	Process int64 `json:"life"`
	Mode    Mode  `json:"mode"`
	// Attempt is the number of the coordinator's claim, or 0 in orders that only state the mode.
	Attempt int64 `json:"run"`
	// Base is the checkpoint to restore, or 0. Imported says that it is in the savepoint that the topology was started from.
	Base     int64 `json:"base"`
	Imported bool  `json:"imported"`
	// Started says that all have restored, and Over that the run has ended.
	Started  bool `json:"go"`
	Canceled bool `json:"over"`
	// Barrier is the checkpoint that was last begun, and Complete the last that is in the log.
	Barrier  int64 `json:"barrier"`
	Complete int64 `json:"complete"`
	// Processed is the last checkpoint before whose barrier no tuple is yet to come again.
	Processed int64 `json:"processed"`
	// Final says that the spouts pause from Barrier on, since no checkpoint is to follow it.
	Final bool `json:"final"`
	// Finished says that all input has ended, and its last results are committed.
	Finished bool `json:"finished"`
	// Traits come with Go.
	Traits Traits `json:"traits"`
}

// Traits name the components that have shown something of themselves only once they ran.
type Traits struct {
	// Stateful bolts have keyed state, timers or windows.
	Stateful []string `json:"stateful"`
	// Replayers are the spouts that can go back to a position.
	Replayers []string `json:"replayers"`
	// MaxFailures is the most that a connector's settings allow a record, or 0.
	MaxFailures int `json:"attempts"`
}

func (t Traits) with(other Traits) Traits {
	return Traits{union(t.Stateful, other.Stateful), union(t.Replayers, other.Replayers), max(t.MaxFailures, other.MaxFailures)}
}

func union(a, b []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}

// status goes from a member to the coordinator.
type status struct {
	// Task is the worker's lowest, and its address.
	Task    int   `json:"task"`
	Process int64 `json:"life"`
	Epoch   int64 `json:"epoch"`
	// Complete is the last checkpoint that the worker knows to have been in the log, in any run.
	Complete int64 `json:"complete"`
	Mode     Mode  `json:"mode"`
	// Stateless lists the bolts that have opened here without state.
	Stateless []string `json:"stateless"`
	// Stopping asks for a final checkpoint.
	Stopping bool `json:"stopping"`
	progress
}

// progress is how far all of a worker's tasks are in a run.
type progress struct {
	Attempt  int64  `json:"run"`
	Restored bool   `json:"restored"`
	Traits   Traits `json:"traits"`
	// Requested is a checkpoint that a task is waiting for, and that should begin at once.
	Requested int64 `json:"wanted"`
	// Advances rises while the tasks work off what is queued before a barrier.
	Advances int64 `json:"advances"`
	// PoisonSkipped says that the run has got past a poison tuple, so the next need not wait long.
	PoisonSkipped bool `json:"setAside"`
	// InputEnded says that the input of every spout here has ended.
	InputEnded bool `json:"ended"`
	// Parts are those of checkpoint Saved.
	Saved     int64                     `json:"saved"`
	Snapshots []checkpoint.TaskSnapshot `json:"parts"`
	Committed int64                     `json:"committed"`
	// Failure says why the run ended here. Damaged says that it was for a fault in the base.
	Failure string `json:"failure"`
	Damaged bool   `json:"damaged"`
}
