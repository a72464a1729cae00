package task

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/engine/deadletter"
	"github.com/gale/gale/internal/engine/flow"
	"github.com/gale/gale/internal/engine/taskinfo"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/worker/internal/checkpointing"
)

// Phase is how far a worker is with stopping.
type Phase int32

// The phases, in order.
const (
	Running Phase = iota
	// Draining stops the spouts, while the bolts process what is in flight.
	Draining
	// Isolated makes the bolts stop waiting for senders in other workers.
	Isolated
	// Closing takes no more input, and closes every task.
	Closing
)

// Env is what the tasks of a worker share. Whoever changes it must then call each task's Interrupt.
type Env struct {
	Net    *flow.Network
	Info   *taskinfo.Worker
	Conf   conf.Config
	Logger *slog.Logger
	// Report gets a task's errors, after throttling.
	Report func(gale.TaskError)
	// Halt ends when the worker can wait no longer for user code.
	Halt context.Context
	// Checkpoints is nil if the topology cannot have checkpoints.
	Checkpoints *checkpointing.Participant
	DeadLetters *deadletter.Writer
	// StopEndsInput makes Draining count as the end of the spouts' input, so that open windows are emitted. It is set
	// when nothing will restore the state.
	StopEndsInput bool
	// OnStuck is called for a task that does not return from user code, and so blocks a rollback.
	OnStuck func(t *Task, waited time.Duration)

	TimeoutClock flow.TimeoutClock
	Active       atomic.Bool
	phase        atomic.Int32
	// suspects has the *suspects of each bolt, by its id.
	suspects sync.Map
}

// Checkpointed reports whether checkpoints are on.
func (e *Env) Checkpointed() bool {
	return e.Checkpoints != nil && e.Checkpoints.Mode() == checkpointing.On
}

// confOf returns the topology's configuration with a component's own laid over it.
func (e *Env) confOf(c *flow.Component) conf.Config {
	if len(c.Conf) == 0 {
		return e.Conf
	}
	return conf.Merge(e.Conf, c.Conf)
}

func (e *Env) exactlyOnce() bool { return conf.ExactlyOnce.Get(e.Conf) }

// Phase returns the current phase.
func (e *Env) Phase() Phase { return Phase(e.phase.Load()) }

// SetPhase begins a phase.
func (e *Env) SetPhase(p Phase) { e.phase.Store(int32(p)) }
