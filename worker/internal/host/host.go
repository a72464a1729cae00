// Package host runs a worker's component host: the JVM that has its Java tasks. To the rest of the worker, a [Host]
// is one receiver of batches and one source of statistics. Start reading at [Host.Run].
//
// The host groups its own emits, tracks the trees of its own spouts, and passes tuples between its own tasks. Only
// what crosses its boundary comes through here, in the frames of package hostwire.
//
// When the host's process ends, the worker goes on. It fails the open trees of the spouts upstream, keeps the batches
// that arrive, and starts another process after a back-off. Credits bound those batches.
//
//	one process, and its frames        process.go
//	what waits to be written to it     mailbox.go
//	activation, credentials, the stop  control.go
//	messages                           messages.go
//	statistics across processes        stats.go
//	dumps and recordings               profiles.go
package host

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gale/gale/internal/backoff"
	"github.com/gale/gale/internal/engine/flow"
	"github.com/gale/gale/internal/engine/hostwire"
	"github.com/gale/gale/internal/model"
	"github.com/gale/gale/internal/model/workerlink"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/worker/internal/task"
)

// restartBackoff starts anew after a process that has run for healthyAfter.
var restartBackoff = backoff.Exponential{Min: 100 * time.Millisecond, Max: 10 * time.Second}

const healthyAfter = 30 * time.Second

// Host runs the hosted tasks of one slot, in one process after another.
type Host struct {
	spec  *workerlink.Spec
	env   *task.Env
	start start
	// components has the component of every task of the topology that has code.
	components map[int]*flow.Component
	// tasks are those of this slot that the host runs. It does not change.
	tasks map[int]*hostedTask

	mailbox mailbox
	// closing ends when no further process is to start.
	closing context.Context
	close   context.CancelFunc
	ended   atomic.Bool

	mu       sync.Mutex
	control  control
	draining bool
	onSample func(component string, s Sample)
	// process is nil between two processes.
	process *process
	// last is the current process's latest report. reported is closed and replaced at each.
	last     report
	reported chan struct{}
	down     flow.Stopwatch
	// stopSentAt is the progress at which Stop was last sent on behalf of the tasks, or -1.
	stopSentAt int64
}

// New returns the host of a slot, or nil if the slot has no hosted task. It marks the graph's hosted components.
func New(spec *workerlink.Spec, own gale.Slot, env *task.Env) *Host {
	if spec.Host == nil {
		return nil
	}
	h := &Host{
		spec: spec, env: env, components: map[int]*flow.Component{}, tasks: map[int]*hostedTask{},
		reported: make(chan struct{}), stopSentAt: -1,
	}
	h.start = start{
		Version: hostwire.Version, TopologyID: spec.TopologyID, Node: own.Node, Host: own.Host, Port: own.Port,
		CodeFile: spec.Host.CodeFile, ConfFile: spec.Host.ConfFile,
		ResourceDir: spec.ResourceDir, PidDir: filepath.Join(spec.PidDir, "host"),
		InboxTuples: env.Net.InboxTuples, Executors: own.Executors,
	}
	h.describeComponents()
	h.describeStreams()
	for _, executor := range own.Executors {
		for id := int(executor.First); id <= int(executor.Last); id++ {
			if c := h.components[id]; c != nil && c.Hosted {
				h.tasks[id] = newHostedTask(env, id, c)
			}
		}
	}
	if len(h.tasks) == 0 {
		return nil
	}
	h.mailbox.init()
	h.closing, h.close = context.WithCancel(env.Halt)
	return h
}

func (h *Host) describeComponents() {
	for _, run := range h.spec.Tasks {
		c := h.env.Net.Graph.ComponentOf(int(run.First))
		if c != nil {
			c.Hosted = c.NeedsHost()
		} else if strings.HasPrefix(run.Component, model.MetricsStream) {
			// A metrics consumer is a Java bolt that the graph lacks, since only Java tasks send to it.
			c = &flow.Component{Component: &model.Component{ID: run.Component, Role: model.Bolt}, Hosted: true}
		}
		h.start.Components = append(h.start.Components, component{run.Component, run.First, run.Last, c != nil && c.Hosted})
		for id := int(run.First); c != nil && id <= int(run.Last); id++ {
			h.components[id] = c
		}
	}
}

func (h *Host) describeStreams() {
	graph := h.env.Net.Graph
	for _, s := range graph.Streams {
		described := stream{Component: s.Source.ID, ID: s.ID, BackEdges: map[string]bool{}}
		for _, bolt := range graph.Components {
			if s.ClosesCycle(bolt) {
				described.BackEdges[bolt.ID] = true
			}
		}
		h.start.Streams = append(h.start.Streams, described)
	}
}

// Component returns the component of a task that this host runs, or nil. h may be nil.
func (h *Host) Component(id int) *flow.Component {
	if h == nil || h.tasks[id] == nil {
		return nil
	}
	return h.tasks[id].component
}

// Deliver implements flow.BatchReceiver.
func (h *Host) Deliver(b *flow.Batch) { h.mailbox.add(b) }

// Run starts one process after another, until Close.
func (h *Host) Run() {
	defer h.ended.Store(true)
	for retry := 0; ; retry++ {
		began := time.Now()
		err := h.runProcess()
		if h.closing.Err() != nil {
			return
		}
		h.reportCrash(err)
		if time.Since(began) > healthyAfter {
			retry = 0
		}
		h.down.Start(flow.Now())
		again := restartBackoff.Wait(h.closing, retry)
		h.down.Stop(flow.Now())
		if !again {
			return
		}
	}
}

// runProcess returns why the process has ended.
func (h *Host) runProcess() error {
	p, err := startProcess(h)
	if err != nil {
		return fmt.Errorf("the JVM cannot start: %w", err)
	}
	h.mu.Lock()
	h.process = p
	h.mailbox.open(request{Start: &h.start}, h.controlRequest())
	h.mu.Unlock()
	stopWatching := context.AfterFunc(h.closing, func() { h.mailbox.send(request{Close: true}) })
	defer stopWatching()

	err = p.serve()

	lostTuples := h.mailbox.close()
	h.mu.Lock()
	lostTuples = lostTuples || h.closing.Err() == nil
	h.process, h.last = nil, report{}
	for _, t := range h.tasks {
		t.endProcess()
	}
	h.signalReport()
	h.mu.Unlock()
	if lostTuples {
		h.failUpstreamTrees()
	}
	return err
}

// crash is the exception that has ended a process.
type crash struct{ taskError }

func (c crash) Error() string { return c.Message }

// reportCrash shows why a process has ended, as an error of the task that is to blame, or else of the first.
func (h *Host) reportCrash(err error) {
	blamed, who := h.firstTask(), "all Java tasks of this worker"
	if c, ok := errors.AsType[crash](err); ok && h.tasks[c.Task] != nil {
		blamed, who = h.tasks[c.Task], "the task"
	}
	headline, _, _ := strings.Cut(err.Error(), "\n")
	h.env.Logger.Error("the JVM has ended, and will be started again", slog.String("component", blamed.component.ID), slog.String("cause", headline))
	h.mu.Lock()
	defer h.mu.Unlock()
	blamed.restarts++
	blamed.errors.Report(fmt.Errorf("%s crashed: %w", who, err))
}

func (h *Host) firstTask() *hostedTask {
	for _, id := range slices.Sorted(maps.Keys(h.tasks)) {
		if !model.IsSystem(h.tasks[id].component.ID) {
			return h.tasks[id]
		}
	}
	return h.tasks[slices.Min(slices.Collect(maps.Keys(h.tasks)))]
}

// Report shows an error of the worker as that of the host's first task.
func (h *Host) Report(err error) { h.firstTask().errors.Report(err) }

// failUpstreamTrees fails the open trees of every spout that feeds a hosted bolt, so that none waits for its
// time-out. Which of them had tuples in the process is not known.
func (h *Host) failUpstreamTrees() {
	spouts := map[*flow.Component]bool{}
	for _, t := range h.tasks {
		for _, c := range t.component.Upstream() {
			spouts[c] = c.IsSpout()
		}
	}
	for c, isSpout := range spouts {
		for id := c.First; isSpout && id <= c.Last; id++ {
			if h.tasks[id] == nil {
				b := flow.NewBatch(1, 0)
				b.From, b.To, b.Acks = h.firstTask().id, id, true
				b.Entries[0] = flow.BatchEntry{Root: flow.AnyRootOf(id), Stream: uint32(flow.FailAll)}
				h.forward(b)
			}
		}
	}
}

var errFailedByJava = errors.New("the Java bolt has failed the tuple")

// explainFailures tells a connector's spout which bolt is failing its records, as a Go bolt would. Only then can a record
// that keeps failing become a dead letter.
func (h *Host) explainFailures(acks *flow.Batch) {
	t := h.tasks[acks.From]
	for _, e := range acks.Entries {
		if flow.AckKind(e.Stream) == flow.Fail && t != nil {
			b := flow.NewReason(flow.FailReason, e.Root, t.component, errFailedByJava, h.ackedBy(t))
			b.From, b.To, b.Acks = acks.From, acks.To, true
			h.forward(b)
		}
	}
}

func (h *Host) forward(b *flow.Batch) {
	receiver, _ := h.env.Net.Receiver(b.To)
	receiver.Deliver(b)
}

// Close makes the host close its tasks and exit. The end of the worker's Halt kills it.
func (h *Host) Close() { h.close() }

// Ended reports whether Run has returned, and so no process is left.
func (h *Host) Ended() bool { return h.ended.Load() }
