// Package task runs one spout or bolt task on its goroutine, and restarts it when it crashes.
package task

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime/pprof"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gale/gale/internal/backoff"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/engine/blueprint"
	"github.com/gale/gale/internal/engine/flow"
	"github.com/gale/gale/internal/engine/state"
	"github.com/gale/gale/internal/engine/taskinfo"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/worker/internal/checkpointing"
)

// role is what differs between a spout and a bolt.
type role interface {
	// runLoop runs one instance until the worker closes, or it fails.
	runLoop(instanceCtx context.Context, instance any) error
	// handleCrash fails the tuples of an instance, or notes which one is to blame for a rollback.
	handleCrash(cause error)
	// enterAttempt and leaveRun enclose an instance that a rollback ends.
	enterAttempt()
	leaveAttempt()
	// handleTimeoutTick is called on the goroutine of the clock that measures time-outs.
	handleTimeoutTick()
	addStats(*gale.TaskStats)
}

// Task is a spout or bolt task.
type Task struct {
	env          *Env
	id           int
	component    *flow.Component
	code         *blueprint.Component
	conf         conf.Config
	log          *slog.Logger
	errors       *errorReporter
	metrics      taskinfo.Metrics
	reportedLoad taskinfo.ReportedLoad
	deadLetters  deadLetterBuffer
	times        parkTimes
	samples      activitySamples
	// throttle is nil unless the component declares a rate.
	throttle *throttle

	notifier *flow.Notifier
	inbox    *flow.Inbox
	gate     *flow.OutputGate
	out      *flow.Outbox
	role     role

	// crash ends the current instance. It belongs to the task's goroutine, which may pass it on.
	crash    func(error)
	restarts flow.Counter
	// operationsAtEnd is the count of emits and acks at the last end or stop, and marked says which that was.
	operationsAtEnd int64
	endKind         flow.ControlKind
	// idleCount is odd while the goroutine is parked with nothing more to come.
	idleCount flow.Counter
	// watermark is an instant.T, for the statistics.
	watermark atomic.Uint64
	// opening and usesEventTime are for the statistics too.
	opening, usesEventTime atomic.Bool

	// attempt is the one that the instance belongs to. It is nil without checkpoints, and in a spout that cannot go back.
	attempt *checkpointing.Attempt
	// store is the keyed state of a bolt's instance, and saving counts the goroutines that write it out.
	store  *state.Store
	saving sync.WaitGroup
	// crashedByPoison says that one tuple has crashed a bolt that has passed others of late.
	crashedByPoison bool
}

// New returns a task that can take batches at once. Connect completes it.
func New(env *Env, id int, component *flow.Component, code *blueprint.Component) *Task {
	t := &Task{
		env: env, id: id, component: component, code: code, notifier: flow.NewNotifier(), operationsAtEnd: -1,
		times: parkTimes{createdAt: flow.Now()}, throttle: newThrottle(component),
		conf: env.Conf, log: env.Logger.With("component", component.ID, "task", id),
	}
	if len(component.Conf) > 0 {
		t.conf = conf.Merge(env.Conf, component.Conf)
	}
	t.errors = newErrorReporter(t)
	t.inbox = flow.NewInbox(t.notifier)
	return t
}

// Connect finds the task's receivers, once all local tasks exist.
func (t *Task) Connect() {
	t.gate = flow.NewOutputGate(t.env.Net, t.component, t.id, t.notifier, t.errors.report)
	t.deadLetters.Task = t
	t.gate.StoreDeadLetter = t.deadLetters.add
	if t.component.IsSpout() {
		t.role = newSpout(t)
	} else {
		t.role = newBolt(t)
	}
}

// Component returns the task's spout or bolt.
func (t *Task) Component() *flow.Component { return t.component }

// Inbox takes a bolt's tuples, or a spout's acks.
func (t *Task) Inbox() flow.BatchReceiver { return t.inbox }

// Interrupt makes the task look at its Env.
func (t *Task) Interrupt() {
	t.notifier.Interrupt()
	t.inbox.Interrupt()
}

// DeadLettersStored acks the tuples of the letters up to this number.
func (t *Task) DeadLettersStored(number int64) { t.deadLetters.ackStored(number) }

// Report shows an error of the worker as this task's.
func (t *Task) Report(err error) { t.errors.report(err) }

// SetTap shows tap what the task emits. Nil ends that.
func (t *Task) SetTap(tap flow.Tap) {
	t.gate.SetTap(tap)
	t.Interrupt()
}

// HandleTimeoutTick makes a spout look for time-outs, and a bolt renew those of its queue.
func (t *Task) HandleTimeoutTick() {
	t.deadLetters.resetTimeouts()
	t.role.handleTimeoutTick()
}

func (t *Task) String() string { return fmt.Sprintf("%s (task %d)", t.component.ID, t.id) }

// Quiescent reports whether the task's input has ended and all that it sent was
// consumed. It has not stirred between two calls that return the same stamp.
func (t *Task) Quiescent() (idleCount int64, quiescent bool) {
	idleCount = t.idleCount.Load()
	return idleCount, idleCount%2 == 1 && t.inbox.Queued() == 0 && t.gate.InFlight() == 0
}

// sendEnd ends or stops the task's streams, and again if it has emitted since: a replay, a tick's output.
func (t *Task) sendEnd(kind flow.ControlKind, asyncEmits int64) {
	if events := t.out.Operations() + asyncEmits; events != t.operationsAtEnd || kind != t.endKind {
		t.operationsAtEnd, t.endKind = events, kind
		t.out.Broadcast(flow.ControlEvent{Kind: kind})
	}
}

// park sends what the task holds, and waits for its bell.
func (t *Task) park(finished bool) {
	t.out.Flush()
	if finished {
		t.idleCount.Add(1)
		defer t.idleCount.Add(1)
	}
	t.times.parked.Start(flow.Now())
	t.notifier.Wait()
	t.times.parked.Stop(flow.Now())
}

// restartBackoff starts anew after an instance that ran for healthyAfter, or that a poison tuple has ended.
var restartBackoff = backoff.Exponential{Min: 50 * time.Millisecond, Max: 5 * time.Second}

const healthyAfter = 30 * time.Second

// Run returns when the worker closes.
func (t *Task) Run() {
	labels := pprof.Labels("component", t.component.ID, IDLabel, strconv.Itoa(t.id))
	pprof.SetGoroutineLabels(pprof.WithLabels(context.Background(), labels))
	defer t.out.Flush()
	for retry := 0; t.env.Phase() < Closing; {
		started := time.Now()
		t.crashedByPoison = false
		err := t.runInstance()
		if t.attempt != nil || errors.Is(err, errCheckpointsBegin) {
			// The coordinator paces the restarts of a rollback.
			t.leaveAttempt()
			retry = 0
			continue
		} else if err == nil {
			return
		}
		if time.Since(started) > healthyAfter || t.crashedByPoison {
			retry = 0
		}
		pause := restartBackoff.Delay(retry)
		retry++
		// The timer is set second, so that it cannot ring too early.
		until := time.Now().Add(pause)
		timer := time.AfterFunc(pause, t.notifier.Interrupt)
		for t.env.Phase() < Closing && time.Now().Before(until) {
			t.parkFor(&t.times.down, t.env.Phase() > Running)
			t.notifier.ClearInterrupt()
		}
		timer.Stop()
	}
}
