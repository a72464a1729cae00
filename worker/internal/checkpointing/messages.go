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

// note is what goes between workers, as JSON.
type note struct {
	// The names carry a version. In a rolling update, workers of different versions wait for each other's end.
	Orders *orders `json:"orders.2,omitempty"`
	Status *status `json:"status.2,omitempty"`
}

// orders go from the coordinator to a member.
type orders struct {
	// Life names the process that is meant. One that has started since must not join in the middle of a run.
	Life int64 `json:"life"`
	Mode Mode  `json:"mode"`
	// Run is the number of the coordinator's claim, or 0 in orders that only state the mode.
	Run int64 `json:"run"`
	// Base is the checkpoint to restore, or 0. Imported says that it is in the savepoint that the topology was started from.
	Base     int64 `json:"base"`
	Imported bool  `json:"imported"`
	// Go says that all have restored, and Over that the run has ended.
	Go   bool `json:"go"`
	Over bool `json:"over"`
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
	// Attempts is the most that a connector's settings allow a record, or 0.
	Attempts int `json:"attempts"`
}

func (t Traits) with(other Traits) Traits {
	return Traits{union(t.Stateful, other.Stateful), union(t.Replayers, other.Replayers), max(t.Attempts, other.Attempts)}
}

func union(a, b []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}

// status goes from a member to the coordinator.
type status struct {
	// Task is the worker's lowest, and its address.
	Task  int   `json:"task"`
	Life  int64 `json:"life"`
	Epoch int64 `json:"epoch"`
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
	Run      int64  `json:"run"`
	Restored bool   `json:"restored"`
	Traits   Traits `json:"traits"`
	// Wanted is a checkpoint that a task is waiting for, and that should begin at once.
	Wanted int64 `json:"wanted"`
	// Advances rises while the tasks work off what is queued before a barrier.
	Advances int64 `json:"advances"`
	// SetAside says that the run has got past a poison tuple, so the next need not wait long.
	SetAside bool `json:"setAside"`
	// Ended says that the input of every spout here has ended.
	Ended bool `json:"ended"`
	// Parts are those of checkpoint Saved.
	Saved     int64                     `json:"saved"`
	Parts     []checkpoint.TaskSnapshot `json:"parts"`
	Committed int64                     `json:"committed"`
	// Failure says why the run ended here. Damaged says that it was for a fault in the base.
	Failure string `json:"failure"`
	Damaged bool   `json:"damaged"`
}
