package runner

import (
	"context"
	"maps"
	"sync"
	"time"

	"github.com/gale/gale/internal/backoff"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/model/workerlink"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/supervisor/internal/cleanup"
	"github.com/gale/gale/supervisor/internal/code"
	"github.com/gale/gale/supervisor/internal/errorspool"
	"github.com/gale/gale/supervisor/internal/isolation"
	"github.com/gale/gale/supervisor/internal/launch"
	"github.com/gale/gale/supervisor/internal/report"
	"github.com/gale/gale/supervisor/internal/worker"
	"github.com/gale/gale/supervisor/internal/workerruntime"
)

// heartbeatPollInterval is how often heartbeat files are read.
const heartbeatPollInterval = time.Second

// Options are what the runners need.
type Options struct {
	Conf      conf.Config
	NodeID    string
	Workers   *worker.Registry
	Runtimes  workerruntime.Set
	Isolation *isolation.Policy
	Code      *code.Cache
	Launcher  *launch.Launcher
	Cleaner   *cleanup.Cleaner
	Errors    *errorspool.Spool
	Nimbus    *report.Nimbus
}

// Pool has the runners of all slots. Assign, Adopt, Drain and Wait must be
// called from one goroutine. The other methods are safe for concurrent use.
type Pool struct {
	options Options
	// draining is closed to make each runner return once its slot is empty.
	draining chan struct{}
	// goroutines counts the runners, and the dumps and exit reports that they start.
	goroutines sync.WaitGroup

	// mu guards runners. No other lock is taken while it is held.
	mu      sync.Mutex
	runners map[int32]*runner
}

// NewPool returns a pool with no runners.
func NewPool(o Options) *Pool {
	return &Pool{options: o, draining: make(chan struct{}), runners: map[int32]*runner{}}
}

// Assign replaces the assignments of all slots with their part of these topologies. New runners last until ctx ends.
func (p *Pool) Assign(ctx context.Context, topologies []gale.TopologyWork) {
	assignments := map[int32]worker.Assignment{}
	for _, work := range topologies {
		for _, s := range work.Directive.Assignment.Slots {
			if s.Node == p.options.NodeID {
				assignments[s.Port] = worker.Assignment{Work: work.For(s), Port: s.Port, Since: s.Since}
				p.start(ctx, s.Port, nil)
			}
		}
	}
	for port, r := range p.snapshot() {
		r.assign(assignments[port])
	}
}

// Adopt gives a running worker a runner, which lasts until ctx ends. The worker's port must have none yet.
// Until the next Assign, the slot wants the worker's own assignment, and so restarts it even without Nimbus.
func (p *Pool) Adopt(ctx context.Context, w *worker.Worker) { p.start(ctx, w.Port, w) }

// start gives a port a runner, unless it has one. adopted may be nil.
func (p *Pool) start(ctx context.Context, port int32, adopted *worker.Worker) {
	if p.HasRunner(port) {
		return
	}
	r := newRunner(&p.options, &p.goroutines, p.draining)
	if adopted != nil {
		r.assign(adopted.Assignment())
	}
	p.mu.Lock()
	p.runners[port] = r
	p.mu.Unlock()
	p.goroutines.Go(func() {
		if adopted != nil {
			r.watch(ctx, adopted)
		}
		r.run(ctx)
	})
}

// HasRunner reports whether a port has had an assignment or an adopted worker.
func (p *Pool) HasRunner(port int32) bool { return p.runner(port) != nil }

func (p *Pool) runner(port int32) *runner {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.runners[port]
}

func (p *Pool) snapshot() map[int32]*runner {
	p.mu.Lock()
	defer p.mu.Unlock()
	return maps.Clone(p.runners)
}

// Drain stops all workers, and makes each runner return once its slot is empty. No Assign may follow.
func (p *Pool) Drain() {
	for _, r := range p.snapshot() {
		r.assign(worker.Assignment{})
	}
	close(p.draining)
}

// Wait waits until all runners have returned, after Drain or the end of their context.
func (p *Pool) Wait() { p.goroutines.Wait() }

// Heartbeat records that a worker is alive. It is ignored for a worker that is being adopted, and has no runner yet.
func (p *Pool) Heartbeat(w *worker.Worker) {
	if r := p.runner(w.Port); r != nil {
		r.heartbeat(w, nil)
	}
}

// HeartbeatWithProfiles is like Heartbeat, and also records which profiling requests the worker has handled.
func (p *Pool) HeartbeatWithProfiles(w *worker.Worker, handled []workerlink.Profile) {
	if r := p.runner(w.Port); r != nil {
		r.heartbeat(w, func() { r.profiles.SetReported(handled) })
	}
}

// PollHeartbeatFiles counts each new heartbeat that a worker writes to disk, until ctx ends.
func (p *Pool) PollHeartbeatFiles(ctx context.Context) {
	seen := map[string]time.Time{}
	for backoff.Sleep(ctx, heartbeatPollInterval) {
		previous := seen
		seen = map[string]time.Time{}
		for _, w := range p.options.Workers.All() {
			a := w.Assignment()
			last := p.options.Runtimes.For(a).LastHeartbeat(w.ID, a)
			seen[w.ID] = last
			if !last.IsZero() && !last.Equal(previous[w.ID]) {
				w.NoteHeartbeatFile()
				p.Heartbeat(w)
			}
		}
	}
}

// KeptAlive returns the slots that are to be reported as alive because of a [launch.KeepAlive].
func (p *Pool) KeptAlive() (ids []gale.WorkerID) {
	for _, r := range p.snapshot() {
		if a := r.assignment(); p.options.Launcher.KeepAlive.Active(a.Work.ID) {
			ids = append(ids, a.NimbusID())
		}
	}
	return ids
}

// AdvanceProfiles restarts the workers for which that is newly requested, and returns the outcomes of all finished profiling requests.
func (p *Pool) AdvanceProfiles() (finished []gale.ReportProfileArgs) {
	for _, r := range p.snapshot() {
		finished = append(finished, r.advanceProfiles()...)
	}
	return finished
}
