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
	"github.com/gale/gale/internal/engine/instant"
	"github.com/gale/gale/internal/engine/state"
	"github.com/gale/gale/internal/engine/taskinfo"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/worker/internal/checkpointing"
)

// role is what differs between a spout and a bolt.
type role interface {
	// runLoop runs one instance until it fails, its attempt ends, or the worker closes.
	runLoop(instanceCtx context.Context, instance any) error
	// handleCrash fails the tuples of an instance, or records which tuple is to blame for the rollback.
	handleCrash(cause error)
	// enterAttempt and leaveAttempt enclose an instance that belongs to an attempt.
	enterAttempt()
	leaveAttempt()
	// handleTimeoutTick is called at each tick of the TimeoutClock, on that clock's goroutine.
	handleTimeoutTick()
	addStats(*gale.TaskStats)
}

// Task is a spout or bolt task. It outlives the instances of user code that it runs.
type Task struct {
	env          *Env
	id           int
	component    *flow.Component
	code         *blueprint.Component
	conf         conf.Config
	log          *slog.Logger
	errors       *ErrorReporter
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
	// lifecycleErr is cleared whenever an instance has opened.
	lifecycleErr atomic.Pointer[error]
	// endKind is the last EndOfStream or Stop that the task has sent. operationsAtEnd is its count of emits and acks
	// at that time, or -1 if it has sent neither.
	operationsAtEnd int64
	endKind         flow.ControlKind
	// idleCount rises when the goroutine parks with nothing more to come, and again when it wakes. So it is odd in
	// between. See Quiescent.
	idleCount flow.Counter
	// watermark is an instant.T, for the statistics.
	watermark atomic.Uint64
	// opening and usesEventTime are for the statistics too.
	opening, usesEventTime atomic.Bool

	// attempt is the one that the instance belongs to. It is nil without checkpoints, and in a spout that is no
	// Replayer, since that outlives the attempts.
	attempt *checkpointing.Attempt
	// store is the keyed state of a bolt's instance, and saving counts the goroutines that write it out.
	store  *state.Store
	saving sync.WaitGroup
	// crashedByPoison says that one tuple has crashed a bolt that has recently acked others.
	crashedByPoison bool
}

// New returns a task whose inbox can take batches at once. Call Connect before Run.
func New(env *Env, id int, component *flow.Component, code *blueprint.Component) *Task {
	t := &Task{
		env: env, id: id, component: component, code: code, notifier: flow.NewNotifier(), operationsAtEnd: -1,
		times: parkTimes{createdAt: flow.Now()}, throttle: newThrottle(component),
		conf: env.confOf(component), log: env.Logger.With("component", component.ID, "task", id),
	}
	t.errors = NewErrorReporter(env, component, id, t.log)
	t.inbox = flow.NewInbox(t.notifier)
	return t
}

// Connect finds the task's receivers. Call it once all tasks of the worker exist.
func (t *Task) Connect() {
	t.gate = flow.NewOutputGate(t.env.Net, t.component, t.id, t.notifier, t.errors.Report)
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

// Inbox returns the receiver of a bolt's tuples, or of a spout's acks.
func (t *Task) Inbox() flow.BatchReceiver { return t.inbox }

// Interrupt makes the task check its Env and its attempt. It also reaches a spout's ack goroutine.
func (t *Task) Interrupt() {
	t.notifier.Interrupt()
	t.inbox.Interrupt()
}

// DeadLettersStored acks the tuples of the dead letters up to this number, which are now durable.
func (t *Task) DeadLettersStored(number int64) { t.deadLetters.ackStored(number) }

// Report shows an error of the worker as this task's.
func (t *Task) Report(err error) { t.errors.Report(err) }

// SetTap passes all that the task emits to tap. A nil tap ends that.
func (t *Task) SetTap(tap flow.Tap) {
	t.gate.SetTap(tap)
	t.Interrupt()
}

// HandleTimeoutTick makes a spout look for trees that have timed out, and a bolt reset the time-outs of its queue.
func (t *Task) HandleTimeoutTick() {
	t.deadLetters.resetTimeouts()
	t.role.handleTimeoutTick()
}

func (t *Task) String() string { return fmt.Sprintf("%s (task %d)", t.component.ID, t.id) }

// Quiescent reports whether the task's input has ended, and all that it has sent was consumed. If two calls report
// that with the same idleCount, the task has not woken in between.
func (t *Task) Quiescent() (idleCount int64, quiescent bool) {
	idleCount = t.idleCount.Load()
	return idleCount, idleCount%2 == 1 && t.inbox.Queued() == 0 && t.gate.InFlight() == 0
}

// sendEnd broadcasts EndOfStream or Stop. It repeats the event only if the task has emitted or acked since the last
// one, as after a replay or a tick. reached is the latest event time that the task knows of, besides those of its emits.
func (t *Task) sendEnd(kind flow.ControlKind, asyncEmits int64, reached instant.T) {
	if events := t.out.Operations() + asyncEmits; events != t.operationsAtEnd || kind != t.endKind {
		t.operationsAtEnd, t.endKind = events, kind
		t.out.Broadcast(flow.ControlEvent{Kind: kind, Arg: int64(max(reached, t.out.MaxEventTime()))})
	}
}

// park flushes the outbox, and waits for the notifier. finished says that the task expects no more input.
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

// restartBackoff is the pause after a crash. It starts anew after an instance that ran for healthyAfter, or that a
// poison tuple has crashed.
var restartBackoff = backoff.Exponential{Min: 50 * time.Millisecond, Max: 5 * time.Second}

const healthyAfter = 30 * time.Second

// Run is the task's goroutine. It runs one instance after another, and returns when the worker closes.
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
		// The deadline is computed before the timer is set, so that the timer cannot fire ahead of it.
		until := time.Now().Add(pause)
		timer := time.AfterFunc(pause, t.notifier.Interrupt)
		for t.env.Phase() < Closing && time.Now().Before(until) {
			t.parkFor(&t.times.down, t.env.Phase() > Running)
			t.notifier.ClearInterrupt()
		}
		timer.Stop()
	}
}
