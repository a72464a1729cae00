// Package running is one running worker: its tasks, its transport and its checkpoints, and the order in which they
// start and stop. A worker under a supervisor has one [Worker], and a local run may have several in one process.
//
// Start reading at [Start]. stop.go explains the drain at a stop. activity.go, stuck.go and stacks.go find out for
// gale doctor what the tasks are doing.
package running

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/engine/blueprint"
	"github.com/gale/gale/internal/engine/flow"
	"github.com/gale/gale/internal/engine/taskinfo"
	"github.com/gale/gale/internal/java/javahash"
	"github.com/gale/gale/internal/model/workerlink"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/worker/internal/host"
	"github.com/gale/gale/worker/internal/task"
	"github.com/gale/gale/worker/internal/transport"
)

// maxErrors bounds the errors that wait to be taken. The newest are kept.
const maxErrors = 100

// Worker runs the tasks of one slot.
type Worker struct {
	env       *task.Env
	transport *transport.Transport
	tasks     []*task.Task
	// host is nil unless the slot has Java tasks.
	host             *host.Host
	byID             map[int]*task.Task
	started          time.Time
	halt             context.CancelFunc
	stopTimeoutTicks func()
	consumers        metricsConsumers
	// done has a channel for each task, which closes when its goroutine ends.
	done []chan struct{}

	// Replaced ends when another worker has this one's tasks. Its cause says how that was found out.
	Replaced context.Context
	// Failed ends when only a new process can run the tasks. Its cause says why.
	Failed context.Context
	fail   context.CancelCauseFunc
	nimbus *workerlink.Nimbus

	activity   activitySampler
	stuckTasks stuckTasks

	mu     sync.Mutex
	errors []gale.TaskError
}

// Start runs the spec's slot with this code. The listener may be nil if the topology has no other worker.
func Start(spec *workerlink.Spec, code *blueprint.Blueprint, listener net.Listener, log *slog.Logger) (*Worker, error) {
	slots := spec.Directive.Assignment.Slots
	at := slices.IndexFunc(slots, func(s gale.Slot) bool { return s.Node == spec.Node && s.Port == spec.Port })
	if at < 0 {
		return nil, fmt.Errorf("the assignment has no slot %s:%d", spec.Node, spec.Port)
	}
	declared, err := code.Match(&spec.Topology)
	if err != nil {
		return nil, err
	}
	graph, err := flow.NewGraph(declared, spec.Tasks)
	if err != nil {
		return nil, err
	}

	var auth *transport.Authenticator
	if secret := conf.TransportSecret.Get(spec.Conf); secret != "" {
		auth, err = transport.NewAuthenticator(secret, conf.NettyTLS.Get(spec.Conf))
		if err != nil {
			return nil, err
		}
	}

	w := &Worker{byID: map[int]*task.Task{}, started: time.Now(), stopTimeoutTicks: func() {}}
	w.env = &task.Env{
		Conf: spec.Conf, Logger: log, Report: w.report,
		Info: &taskinfo.Worker{
			TopologyID: spec.TopologyID, Topology: declared, Tasks: spec.Tasks,
			ResourceDir: spec.ResourceDir, PidDir: spec.PidDir, Lineage: cmp.Or(spec.Controls.Storage.Lineage, spec.TopologyID),
			MessageTimeout: conf.TopologyMessageTimeoutSecs.Duration(spec.Conf),
		},
	}
	w.env.Halt, w.halt = context.WithCancel(context.Background())
	w.env.Net = &flow.Network{
		Graph: graph, Receiver: w.receiverOf, NewCustomGrouping: code.Chooser, Halt: w.env.Halt.Done(),
		InboxTuples:   conf.TopologyExecutorReceiveBufferSize.Get(spec.Conf),
		StrictShuffle: conf.TopologyDisableLoadAwareMessaging.Get(spec.Conf),
	}
	if conf.HashesAsJStorm(spec.Conf) {
		w.env.Net.FieldsHash = javahash.Scheme(conf.FieldsHash.Get(spec.Conf))
	}
	w.host = host.New(spec, slots[at], w.env)
	w.addTasks(slots[at], code)
	if len(w.tasks) > 0 {
		addBallast()
	}

	var replaced context.CancelCauseFunc
	w.Replaced, replaced = context.WithCancelCause(context.Background())
	w.Failed, w.fail = context.WithCancelCause(context.Background())
	w.transport = transport.New(transport.Options{
		TopologyID: spec.TopologyID, Self: transport.SlotIDOf(slots[at]), Incarnation: spec.Incarnation,
		Sync: conf.NettySyncMode.Get(spec.Conf), Auth: auth, Graph: graph, Local: w.localTask, Logger: log,
		OnReplaced: func(why string) { replaced(fmt.Errorf("this worker was replaced: %s", why)) },
		OnMessage:  w.handleMessage, OnFramesLost: w.handleLostFrames,
	})
	w.SetCredentials(spec.Controls.Credentials)
	if err := w.openStorage(spec, code); err != nil {
		w.halt()
		w.transport.Close()
		return nil, err
	}
	for _, t := range w.tasks {
		t.Connect()
	}
	w.Direct(spec.Directive)
	if listener != nil {
		w.transport.Serve(listener)
	}
	w.run(spec.Conf)
	w.startConsumers(code.Consumers())
	return w, nil
}

func (w *Worker) addTasks(slot gale.Slot, code *blueprint.Blueprint) {
	for _, executor := range slot.Executors {
		// System components such as __acker have no code, since each spout task tracks its own trees.
		c := w.env.Net.Graph.ComponentOf(int(executor.First))
		for id := int(executor.First); c != nil && !c.Hosted && id <= int(executor.Last); id++ {
			w.byID[id] = task.New(w.env, id, c, code.Component(c.ID))
			w.tasks = append(w.tasks, w.byID[id])
		}
	}
}

func (w *Worker) run(cfg conf.Config) {
	if w.host != nil {
		go w.host.Run()
	}
	for _, t := range w.tasks {
		done := make(chan struct{})
		w.done = append(w.done, done)
		go func() {
			defer close(done)
			t.Run()
		}()
	}
	if conf.TopologyEnableMessageTimeouts.Get(cfg) {
		w.stopTimeoutTicks = task.Every(w.env.Info.MessageTimeout/flow.TicksPerTimeout, func() {
			w.env.TimeoutClock.Tick()
			for _, t := range w.tasks {
				t.HandleTimeoutTick()
			}
		})
	}
}

// Host returns the component host, or nil if the slot has no Java task.
func (w *Worker) Host() *host.Host { return w.host }

// receiverOf returns where the batches for a task go, and whether that task is in this worker.
func (w *Worker) receiverOf(id int) (flow.BatchReceiver, bool) {
	if _, receiver := w.localTask(id); receiver != nil {
		return receiver, true
	}
	return w.transport, false
}

func (w *Worker) localTask(id int) (*flow.Component, flow.BatchReceiver) {
	if t := w.byID[id]; t != nil {
		return t.Component(), t.Inbox()
	}
	if c := w.host.Component(id); c != nil {
		return c, w.host
	}
	return nil, nil
}

// Direct implements workerlink.Worker.
func (w *Worker) Direct(d gale.Directive) {
	w.transport.Assign(d.Assignment)
	if w.env.Checkpoints != nil {
		w.env.Checkpoints.Assign(d.Assignment)
	}
	if w.host != nil {
		w.host.Direct(d)
	}
	if w.env.Active.Swap(d.Active) != d.Active {
		w.interruptTasks()
	}
}

func (w *Worker) interruptTasks() {
	for _, t := range w.tasks {
		t.Interrupt()
	}
}

// Stats implements workerlink.Worker.
func (w *Worker) Stats() gale.WorkerStats {
	s := gale.WorkerStats{UptimeSecs: int32(time.Since(w.started) / time.Second), Dropped: w.transport.Dropped()}
	for _, t := range w.tasks {
		s.Tasks = append(s.Tasks, t.Stats())
	}
	s.ConfirmWaitNanos = w.transport.ConfirmWait()
	s.Cores = int32(runtime.GOMAXPROCS(0))
	if w.env.Checkpointed() {
		if w.env.Checkpoints.Finished() && w.env.DeadLetters.Idle() {
			s.IdleCount = new(int64) // Checkpoints go on and wake the tasks, so the count would never settle.
		}
	} else if idleCount, ok := quiescent([]*Worker{w}); ok {
		s.IdleCount = &idleCount
	}
	w.stuckTasks.addStacks(w.tasks, s.Tasks)
	w.activity.sample(w.tasks, s.Tasks)
	if w.host != nil {
		s.Tasks = slices.Concat(s.Tasks, w.host.Stats())
		slices.SortFunc(s.Tasks, func(a, b gale.TaskStats) int { return cmp.Compare(a.Task, b.Task) })
	}
	s.Stateless = w.env.Checkpoints == nil && len(s.Tasks) > 0
	if w.env.Checkpoints != nil {
		s.Checkpoints = w.env.Checkpoints.Stats()
		s.Stateless = w.env.Checkpoints.Stateless()
	}
	return s
}

func (w *Worker) report(e gale.TaskError) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.errors = append(w.errors[max(len(w.errors)+1-maxErrors, 0):], e)
}

// TakeErrors implements workerlink.Worker.
func (w *Worker) TakeErrors() []gale.TaskError {
	w.mu.Lock()
	defer w.mu.Unlock()
	taken := w.errors
	w.errors = nil
	return taken
}
