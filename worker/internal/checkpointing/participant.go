package checkpointing

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/engine/checkpoint"
	"github.com/gale/gale/internal/engine/flow"
	"github.com/gale/gale/internal/thrift/gale"
)

// Options connect a Member to its worker.
type Options struct {
	TopologyID string
	Conf       conf.Config
	Graph      *flow.Graph
	// Dir holds the topologies' checkpoints, and the savepoints.
	Dir     string
	Storage gale.Storage
	// Open opens a location, with the credentials of the time.
	Open func(location string, below ...string) (*checkpoint.Log, error)
	// Stateful says that checkpoints are known to be needed. Otherwise, they are if one of MayHaveState declares state.
	Stateful     bool
	MayHaveState []string
	// Tasks are this worker's, in rising order.
	Tasks []int
	// Tell sends a note to the worker that has a task, and Ring makes this one's tasks look at their run.
	Tell func(task int, note []byte)
	Ring func()
	// Report shows an error among the topology's.
	Report func(error)
	Logger *slog.Logger
}

// Member is one worker's side of the checkpoints.
//
// Lock order: Member.mu, then coordinator.mu.
type Member struct {
	Options
	ctx         context.Context
	stop        context.CancelFunc
	goroutines  sync.WaitGroup
	coordinator *coordinator // nil in all workers but one
	// leader is the lowest task of all.
	leader, spouts int
	mode           atomic.Int32
	enabled        context.Context
	enable         context.CancelFunc

	mu     sync.Mutex
	status status
	run    *Run
	// impatience ends the wait for the mode.
	impatience *time.Timer
}

// NewMember returns a member that waits for its assignment.
func NewMember(opts Options) (*Member, error) {
	m := &Member{Options: opts, leader: opts.Tasks[0], status: status{Task: opts.Tasks[0], Life: rand.Int64(), Epoch: -1}}
	m.Storage.Lineage = cmp.Or(m.Storage.Lineage, m.TopologyID)
	if _, err := m.log(); err != nil {
		return nil, fmt.Errorf("%s: %w", conf.CheckpointDir.Name, err)
	}
	for _, c := range m.Graph.Components {
		if c.Count() > 0 {
			m.leader = min(m.leader, c.First)
		}
	}
	for _, task := range m.Tasks {
		if m.Graph.ComponentOf(task).IsSpout() {
			m.spouts++
		}
	}
	m.ctx, m.stop = context.WithCancel(context.Background())
	m.enabled, m.enable = context.WithCancel(context.Background())
	m.status.Complete = m.Storage.Checkpoint
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.Stateful {
		m.decide(On)
	} else {
		m.reconsider()
	}
	if m.leader == m.Tasks[0] {
		m.coordinator = newCoordinator(m)
		m.goroutines.Go(m.coordinator.serve)
	}
	return m, nil
}

// log is opened for each run, with the credentials of the time.
func (m *Member) log() (*checkpoint.Log, error) { return m.Open(m.Dir, m.Storage.Lineage) }

// Expect says that Nimbus knows of a checkpoint, so a log that lacks it has lost files.
func (m *Member) Expect(checkpoint int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if checkpoint > m.status.Complete {
		m.status.Complete = checkpoint
		m.decide(On)
		m.tell()
	}
}

// Assign tells the member where the tasks run. A change ends the run.
func (m *Member) Assign(a gale.Assignment) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if a.Epoch <= m.status.Epoch {
		return
	}
	m.status.Epoch = a.Epoch
	if m.coordinator != nil {
		m.coordinator.assign(a)
	}
	m.tell()
}

// tell needs mu.
func (m *Member) tell() {
	switch s := m.status; {
	case s.Epoch < 0:
	case m.coordinator != nil:
		m.coordinator.hear(s)
	default:
		m.send(m.leader, note{Status: &s})
	}
}

func (m *Member) send(task int, n note) {
	data, _ := json.Marshal(n) // it holds nothing that JSON cannot
	m.Tell(task, data)
}

// Hear takes a note from another worker.
func (m *Member) Hear(data []byte) {
	var n note
	switch err := json.Unmarshal(data, &n); {
	case err != nil:
		m.Logger.Warn("a note from another worker is damaged", "cause", err)
	case n.Orders != nil:
		m.obey(*n.Orders)
	case n.Status != nil && m.coordinator != nil:
		m.coordinator.hear(*n.Status)
	}
}

func (m *Member) obey(o orders) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if o.Life != m.status.Life || o.Run < m.status.Run || m.ctx.Err() != nil {
		return
	}
	m.decide(o.Mode)
	if o.Run == 0 {
		return
	}
	if o.Run > m.status.Run {
		if m.run != nil {
			m.run.end()
		}
		run := newRun(m, o)
		m.run, m.status.progress = run, progress{Run: o.Run}
		m.goroutines.Go(run.prepare)
	}
	m.status.Complete = max(m.status.Complete, o.Complete)
	if !o.Imported {
		m.status.Complete = max(m.status.Complete, o.Base)
	}
	m.run.orders.Store(&o)
	if o.Over {
		m.run.end()
	}
	m.Ring()
}

// Run returns the run that tasks can join, or nil.
func (m *Member) Run() *Run {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.run == nil || !m.run.prepared || m.run.Context.Err() != nil {
		return nil
	}
	return m.run
}

// Fail ends whatever run there is.
func (m *Member) Fail(err error) {
	m.mu.Lock()
	run := m.run
	m.mu.Unlock()
	if run != nil {
		run.Fail(err)
	}
}

// update changes the status, if run is still going on. change says whether there is news in it.
func (m *Member) update(run *Run, change func(*progress) bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if run.Context.Err() == nil && change(&m.status.progress) {
		m.tell()
	}
}

// Advanced says that a task has worked off tuples, and which barrier it has last sent on. A later one has then come nearer.
func (m *Member) Advanced(lastBarrier int64) {
	if run := m.Run(); run != nil && run.Barrier() > lastBarrier {
		m.update(run, func(p *progress) bool {
			p.Advances++
			return true
		})
	}
}

// Finished reports whether all input has ended, and its last results are committed.
func (m *Member) Finished() bool {
	run := m.Run()
	return run != nil && run.orders.Load().Finished
}

// Stats is nil but in the coordinator's worker, while the mode is On.
func (m *Member) Stats() *gale.CheckpointStats {
	if m.coordinator == nil || m.Mode() != On {
		return nil
	}
	return m.coordinator.snapshot()
}

// Savepoint asks for a savepoint, unless it has been taken. A request without a label ends the one before.
func (m *Member) Savepoint(request gale.SavepointRequest) {
	if m.coordinator != nil {
		m.coordinator.request(request)
	}
}

// BeginStop asks for a final checkpoint, after which the run ends.
func (m *Member) BeginStop() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.status.Stopping = true
	m.tell()
}

var errStopped = errors.New("the worker is stopping")

// Close ends the run. What came after the last checkpoint will be replayed.
func (m *Member) Close() {
	m.Fail(errStopped)
	m.mu.Lock() // no goroutine starts after this
	m.stop()
	if m.impatience != nil {
		m.impatience.Stop()
	}
	m.mu.Unlock()
	m.goroutines.Wait()
}
