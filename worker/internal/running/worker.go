// Package running is one worker: its tasks, its transport, and the order in which they start and stop.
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
	"github.com/gale/gale/worker/internal/task"
	"github.com/gale/gale/worker/internal/transport"
)

// maxErrors bounds the errors that wait to be taken. The newest are kept.
const maxErrors = 100

// Host runs the tasks of one slot.
type Host struct {
	env       *task.Env
	transport *transport.Transport
	tasks     []*task.Task
	byID      map[int]*task.Task
	started   time.Time
	halt      context.CancelFunc
	stopClock func()
	consumers consumers
	// done has a channel for each task, which closes when its goroutine ends.
	done []chan struct{}

	// Replaced ends, with the cause, when another worker has this one's tasks.
	Replaced context.Context
	// Failed ends, with the cause, when only a new process can run the tasks.
	Failed context.Context
	fail   context.CancelCauseFunc
	nimbus *workerlink.Nimbus

	onlooker   onlooker
	stuckTasks stuckTasks

	mu     sync.Mutex
	errors []gale.TaskError
}

// Start runs the spec's slot with this code. The listener may be nil if the topology has no other worker.
func Start(spec *workerlink.Spec, code *blueprint.Blueprint, listener net.Listener, log *slog.Logger) (*Host, error) {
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

	var seal *transport.Seal
	if secret := conf.TransportSecret.Get(spec.Conf); secret != "" {
		seal, err = transport.NewSeal(secret, conf.NettyTLS.Get(spec.Conf))
		if err != nil {
			return nil, err
		}
	}

	addBallast()
	h := &Host{byID: map[int]*task.Task{}, started: time.Now(), stopClock: func() {}}
	h.env = &task.Env{
		Conf: spec.Conf, Logger: log, Report: h.report,
		Info: &taskinfo.Worker{
			TopologyID: spec.TopologyID, Topology: declared, Tasks: spec.Tasks,
			ResourceDir: spec.ResourceDir, PidDir: spec.PidDir, Lineage: cmp.Or(spec.Controls.Storage.Lineage, spec.TopologyID),
			MessageTimeout: conf.TopologyMessageTimeoutSecs.Duration(spec.Conf),
		},
	}
	h.env.Halt, h.halt = context.WithCancel(context.Background())
	h.env.Net = &flow.Network{
		Graph: graph, Receiver: h.sink, NewCustomGrouping: code.Chooser, Halt: h.env.Halt.Done(),
		InboxTuples:   conf.TopologyExecutorReceiveBufferSize.Get(spec.Conf),
		StrictShuffle: conf.TopologyDisableLoadAwareMessaging.Get(spec.Conf),
	}
	if conf.HashesAsJStorm(spec.Conf) {
		h.env.Net.FieldsHash = javahash.Scheme(conf.FieldsHash.Get(spec.Conf))
	}
	h.addTasks(slots[at], code)

	var replaced context.CancelCauseFunc
	h.Replaced, replaced = context.WithCancelCause(context.Background())
	h.Failed, h.fail = context.WithCancelCause(context.Background())
	h.transport = transport.New(transport.Options{
		TopologyID: spec.TopologyID, Self: transport.PlaceOf(slots[at]), Incarnation: spec.Incarnation,
		Sync: conf.NettySyncMode.Get(spec.Conf), Seal: seal, Graph: graph, Local: h.local, Logger: log,
		Replaced: func(why string) { replaced(fmt.Errorf("this worker was replaced: %s", why)) },
		Noted:    h.noted, Lost: h.lost,
	})
	h.SetCredentials(spec.Controls.Credentials)
	if err := h.openStorage(spec, code); err != nil {
		h.halt()
		h.transport.Close()
		return nil, err
	}
	for _, t := range h.tasks {
		t.Connect()
	}
	h.Direct(spec.Directive)
	if listener != nil {
		h.transport.Serve(listener)
	}
	h.run(spec.Conf)
	h.startConsumers(code.Consumers())
	return h, nil
}

func (h *Host) addTasks(slot gale.Slot, code *blueprint.Blueprint) {
	for _, executor := range slot.Executors {
		// System components have no code: trees are tracked beside their spouts.
		c := h.env.Net.Graph.ComponentOf(int(executor.First))
		for id := int(executor.First); c != nil && id <= int(executor.Last); id++ {
			h.byID[id] = task.New(h.env, id, c, code.Component(c.ID))
			h.tasks = append(h.tasks, h.byID[id])
		}
	}
}

func (h *Host) run(cfg conf.Config) {
	for _, t := range h.tasks {
		done := make(chan struct{})
		h.done = append(h.done, done)
		go func() {
			defer close(done)
			t.Run()
		}()
	}
	if conf.TopologyEnableMessageTimeouts.Get(cfg) {
		h.stopClock = task.Every(h.env.Info.MessageTimeout/flow.TicksPerTimeout, func() {
			h.env.Clock.Tick()
			for _, t := range h.tasks {
				t.ClockTicked()
			}
		})
	}
}

func (h *Host) sink(id int) (flow.BatchReceiver, bool) {
	if t := h.byID[id]; t != nil {
		return t.Inbox(), true
	}
	return h.transport, false
}

func (h *Host) local(id int) (*flow.Component, flow.BatchReceiver) {
	if t := h.byID[id]; t != nil {
		return t.Component(), t.Inbox()
	}
	return nil, nil
}

// Direct implements workerlink.Worker.
func (h *Host) Direct(d gale.Directive) {
	h.transport.Assign(d.Assignment)
	if h.env.Recovery != nil {
		h.env.Recovery.Assign(d.Assignment)
	}
	if h.env.Active.Swap(d.Active) != d.Active {
		h.ring()
	}
}

func (h *Host) ring() {
	for _, t := range h.tasks {
		t.Ring()
	}
}

// Stats implements workerlink.Worker.
func (h *Host) Stats() gale.WorkerStats {
	s := gale.WorkerStats{UptimeSecs: int32(time.Since(h.started) / time.Second), Dropped: h.transport.Dropped()}
	for _, t := range h.tasks {
		s.Tasks = append(s.Tasks, t.Stats())
	}
	s.ConfirmWaitNanos, s.Cores = h.transport.ConfirmWait(), int32(runtime.GOMAXPROCS(0))
	if h.env.Checkpointed() {
		if h.env.Recovery.Finished() && h.env.DeadLetters.Idle() {
			s.Rest = new(int64) // Checkpoints go on, and stir the tasks.
		}
	} else if stamp, resting := rest([]*Host{h}); resting {
		s.Rest = &stamp
	}
	h.stuckTasks.addStacks(h.tasks, s.Tasks)
	h.onlooker.look(h.tasks, s.Tasks)
	s.Stateless = h.env.Recovery == nil && len(h.tasks) > 0
	if h.env.Recovery != nil {
		s.Checkpoints, s.Stateless = h.env.Recovery.Stats(), h.env.Recovery.Stateless()
	}
	return s
}

func (h *Host) report(e gale.TaskError) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.errors = append(h.errors[max(len(h.errors)+1-maxErrors, 0):], e)
}

// TakeErrors implements workerlink.Worker.
func (h *Host) TakeErrors() []gale.TaskError {
	h.mu.Lock()
	defer h.mu.Unlock()
	taken := h.errors
	h.errors = nil
	return taken
}
