// Package taskinfo holds what a worker and a running spout or bolt know of each other. [Info] is the inside of
// topology.Task. builtin.go has the further interfaces that gale's own components implement.
package taskinfo

import (
	"context"
	"iter"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/engine/flow"
	"github.com/gale/gale/internal/engine/state"
	"github.com/gale/gale/internal/model"
)

// Worker is the same for all tasks of a worker.
type Worker struct {
	TopologyID string
	// Lineage is the id of the first topology in the chain whose checkpoints this one continues. Without such a
	// chain it is TopologyID.
	Lineage string
	// MessageTimeout is the topology's message time-out. A component's own setting has no effect.
	MessageTimeout time.Duration
	Topology       *model.Topology
	// Tasks includes the system components.
	Tasks       []model.ComponentTasks
	ResourceDir string
	PidDir      string
	// Credentials may be replaced at any time.
	Credentials atomic.Pointer[map[string]string]
}

// Info describes one instance of a spout or bolt.
type Info struct {
	*Worker
	ID        int
	Component *model.Component
	// Conf is the topology's configuration, overridden by the component's.
	Conf    conf.Config
	Logger  *slog.Logger
	Metrics *Metrics
	Load    *ReportedLoad
	// Context ends just before the instance is closed.
	Context context.Context
	// Report shows an error to the operator. Crash also ends the instance.
	Report func(error)
	Crash  func(error)
	// Blame names the kept tuple that is about to make the bolt crash. Any goroutine may call it.
	Blame func(flow.Tuple, error)
	// StoreDeadLetter is for a record that a sink finds to be bad only when it commits.
	StoreDeadLetter func(flow.DeadLetter)
	// State is the bolt's keyed state, and nil in a spout. Out is the outbox on which its timers emit.
	State     *state.Store
	Out       *flow.Outbox
	Callbacks Callbacks
	// StoppedLineage returns the lineage of a killed topology, during the attempt that starts from that topology's
	// state. It is for a Committer's methods.
	StoppedLineage func() string
	// EmitRoom returns how many tuples a spout may emit in this call of Next, under its pending limit and its rate.
	EmitRoom func() int
	// Upcoming ranges, within Execute, over tuples that are sure to follow the current one. Their values are borrowed.
	Upcoming iter.Seq[flow.InFlightTuple]
	// RoutesByRange reports, within Execute, whether an Int32 key reaches the task of the equal Int64.
	RoutesByRange func() bool
	// GetsWatermarks says that watermarks reach this task.
	GetsWatermarks bool
}

// OutputFields returns the fields of one of the task's streams, or nil.
func (i *Info) OutputFields(stream string) []string {
	if s := i.Component.Stream(stream); s != nil {
		return s.Fields
	}
	return nil
}

// IsRead reports whether any bolt subscribes to one of the task's streams.
func (i *Info) IsRead(stream string) bool {
	return slices.ContainsFunc(i.Topology.Components, func(c model.Component) bool {
		return slices.ContainsFunc(c.Inputs, func(in model.Input) bool { return in.Component == i.Component.ID && in.Stream == stream })
	})
}

// Task wraps an Info, so that topology.Task can share its layout and export no field.
type Task struct{ info *Info }

// NewTask wraps info.
func NewTask(info *Info) *Task { return &Task{info} }

// Info unwraps t.
func (t *Task) Info() *Info { return t.info }
