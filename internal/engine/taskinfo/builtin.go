package taskinfo

import (
	"time"

	"github.com/gale/gale/internal/engine/instant"
	"github.com/gale/gale/internal/engine/value"
)

// Source is what a connector's spout has beside the methods of a topology.Replayer. It retries failed
// records itself, so its positions can name those that a checkpoint lacks. The task's goroutine calls it.
type Source interface {
	// Locate returns the position of a record that is not acked, for people to read.
	Locate(id value.Value) string
	// Explain comes before a Fail that is not just a time-out.
	Explain(id value.Value, why Failure)
	// FollowAssignedTimes says that bolts will report the records' times, which may be this far out of order.
	FollowAssignedTimes(delay time.Duration)
	AssignTime(id value.Value, t instant.T)
	// Attempts is how often the settings let a record fail, or 0 for the default.
	Attempts() int
	// Watermark returns that of the slowest partition, or 0.
	Watermark() (at instant.T, idle bool)
	// BeginCheckpoint comes with the barrier. Positions follows once each record before that is acked or failed.
	BeginCheckpoint()
}

// Failure says why a bolt has failed a record.
type Failure struct {
	Reason string
	// Final says that the record is not to be tried again.
	Final bool
	// Transient says that an outside system is at fault.
	Transient bool
	// Task is the bolt's, which has acked so many tuples.
	Task  int
	Acked int64
}

// Pipelined is a bolt of gale's own that keeps tuples only while something outside works on them. It has no keyed state.
type Pipelined interface {
	// Drain comes before a barrier. It waits for the work that is cheaper to finish than to save.
	Drain()
}

// Callbacks follows the outcomes of a bolt's timers and windows.
type Callbacks interface {
	NoteSuccess()
	// NoteFailure reports whether the one of this name is to become a dead letter. If not, its error crashes the task.
	NoteFailure(name string, why error) bool
}
