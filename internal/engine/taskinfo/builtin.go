package taskinfo

import (
	"fmt"
	"time"

	"github.com/gale/gale/internal/engine/flow"
	"github.com/gale/gale/internal/engine/instant"
	"github.com/gale/gale/internal/engine/value"
)

// Source is what a connector's spout implements beside the methods for checkpoints. Such a spout retries failed
// records itself, so its positions can name the records that a checkpoint lacks. The task's goroutine calls it.
type Source interface {
	// Locate returns the position of a record that is not acked, for people to read.
	Locate(id value.Value) string
	// Explain gives the reason for the Fail that follows. A time-out has none.
	Explain(id value.Value, why Failure)
	// FollowAssignedTimes says that bolts will report the records' times, which may be this far out of order.
	FollowAssignedTimes(delay time.Duration)
	// AssignTime passes on the event time that a bolt has found in a record.
	AssignTime(id value.Value, t instant.T)
	// Attempts is how often the settings let a record fail, or 0 for the default.
	Attempts() int
	// Watermark returns the watermark of the slowest partition, or 0.
	Watermark() (at instant.T, idle bool)
	// BeginCheckpoint is called at the barrier. Positions is called once every record before the barrier is acked
	// or failed.
	BeginCheckpoint()
}

// Failure says why a bolt has failed a record.
type Failure struct {
	Reason string
	// Final says that the record is not to be tried again.
	Final bool
	// Transient says that the cause is an outage of another system, and not the record.
	Transient bool
	// Task is the bolt's task, and Acked the number of tuples that it has acked so far.
	Task  int
	Acked int64
}

// Pipelined is a bolt of gale's own that keeps tuples only while something outside works on them. It has no keyed state.
type Pipelined interface {
	// Drain is called before a barrier. It waits for the work that is cheaper to finish than to save.
	Drain()
}

// BatchExecutor is a bolt of gale's own whose Execute may also process the tuples of [Info.Upcoming], and hold their
// effects until it is called for each of them. It stops at the first that fails.
type BatchExecutor interface {
	// IsAhead reports whether the bolt holds such effects. Its next call must then be Execute, with the next tuple.
	IsAhead() bool
}

// ExternalState is a bolt of gale's own whose working copy of its keyed state is in another process.
type ExternalState interface {
	// LoadState is called once the store has been restored.
	LoadState() error
	// SaveState brings the store up to date, just before its snapshot.
	SaveState() error
}

// AckBuffer is a spout of gale's own that collects its acks and fails, to pass them on together.
type AckBuffer interface {
	// FlushAcks is called after each run of calls of Ack and Fail.
	FlushAcks(out *flow.Outbox) error
}

// Callbacks is told whether the callbacks of a bolt's timers and windows succeed, to find those that always fail.
type Callbacks interface {
	NoteSuccess()
	// NoteFailure records a failure of the named timer or window, and reports whether that is to become a dead
	// letter. If not, its error crashes the task.
	NoteFailure(name string, why error) bool
}

// HandleCallbackFailure takes the error of the named timer or window. It returns the error for the task to crash with,
// or nil if the callback has failed so often that record has become a dead letter.
func (i *Info) HandleCallbackFailure(name string, record value.Value, err error) error {
	if err = fmt.Errorf("%.300s: %w", name, err); !i.Callbacks.NoteFailure(name, err) {
		return err
	}
	i.Report(fmt.Errorf("a timer or a window keeps failing, and becomes a dead letter: %w", err))
	i.Out.StoreDeadLetter(flow.DeadLetter{Kind: flow.Poison, Reason: err, Record: record})
	return nil
}
