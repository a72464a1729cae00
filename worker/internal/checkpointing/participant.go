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

// Options connect a Participant to its worker.
type Options struct {
	TopologyID string
	Conf       conf.Config
	Graph      *flow.Graph
	// Dir holds the topologies' checkpoints, and the savepoints.
	Dir     string
	Storage gale.Storage
	// Open opens the log at a location, with the current credentials.
	Open func(location string, below ...string) (*checkpoint.Log, error)
	// Stateful says that checkpoints are known to be needed. Otherwise they are needed only if one of the bolts in
	// MayHaveState declares state.
	Stateful     bool
	MayHaveState []string
	// Tasks lists this worker's tasks, in rising order.
	Tasks []int
	// Send sends a message to the worker that has a task. A later message may replace it on the way. Send must not
	// block.
	Send func(task int, data []byte)
	// InterruptTasks makes this worker's tasks check the mode and their attempt.
	InterruptTasks func()
	// Report shows an error among the topology's.
	Report func(error)
	Logger *slog.Logger
}

// Participant is one worker's side of the checkpoint protocol. It sums up what the worker's tasks report into one
// status for the coordinator, and passes the coordinator's commands on to them.
//
// Lock order: Participant.mu, then registry.mu.
type Participant struct {
	Options
	ctx         context.Context
	stop        context.CancelFunc
	goroutines  sync.WaitGroup
	coordinator *coordinator // nil in all workers but one
	// coordinatorTask is the topology's lowest task, whose worker has the coordinator. spouts counts this worker's
	// spout tasks.
	coordinatorTask, spouts int
	mode                    atomic.Int32
	enabled                 context.Context
	enable                  context.CancelFunc

	mu      sync.Mutex
	status  status
	attempt *Attempt
	// modeTimer ends the wait for the mode.
	modeTimer *time.Timer
}

// NewParticipant returns a participant that waits for its first Assign. In the worker with the lowest task it also
// starts the coordinator.
func NewParticipant(opts Options) (*Participant, error) {
	p := &Participant{
		Options:         opts,
		coordinatorTask: opts.Tasks[0],
		status:          status{Task: opts.Tasks[0], Process: rand.Int64(), Epoch: -1},
	}
	p.Storage.Lineage = cmp.Or(p.Storage.Lineage, p.TopologyID)
	if _, err := p.openLog(); err != nil {
		return nil, fmt.Errorf("%s: %w", conf.CheckpointDir.Name, err)
	}
	for _, c := range p.Graph.Components {
		if c.Count() > 0 {
			p.coordinatorTask = min(p.coordinatorTask, c.First)
		}
	}
	for _, task := range p.Tasks {
		if p.Graph.ComponentOf(task).IsSpout() {
			p.spouts++
		}
	}
	p.ctx, p.stop = context.WithCancel(context.Background())
	p.enabled, p.enable = context.WithCancel(context.Background())
	p.status.Complete = p.Storage.Checkpoint
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.Stateful {
		p.decideMode(On)
	} else {
		p.inferMode()
	}
	if p.coordinatorTask == p.Tasks[0] {
		p.coordinator = newCoordinator(p)
		p.goroutines.Go(p.coordinator.serve)
	}
	return p, nil
}

// openLog is called anew for each attempt, so that it uses the current credentials.
func (p *Participant) openLog() (*checkpoint.Log, error) { return p.Open(p.Dir, p.Storage.Lineage) }

// ExpectCheckpoint records that Nimbus knows of a checkpoint. A log that lacks it has lost files.
func (p *Participant) ExpectCheckpoint(checkpoint int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if checkpoint > p.status.Complete {
		p.status.Complete = checkpoint
		p.decideMode(On)
		p.sendStatus()
	}
}

// Assign tells the participant where the tasks run. A new epoch ends the current attempt.
func (p *Participant) Assign(a gale.Assignment) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if a.Epoch <= p.status.Epoch {
		return
	}
	p.status.Epoch = a.Epoch
	if p.coordinator != nil {
		p.coordinator.assign(a)
	}
	p.sendStatus()
}

// sendStatus does nothing before the first assignment. The caller holds mu.
func (p *Participant) sendStatus() {
	switch s := p.status; {
	case s.Epoch < 0:
	case p.coordinator != nil:
		p.coordinator.handleStatus(s)
	default:
		p.send(p.coordinatorTask, message{Status: &s})
	}
}

func (p *Participant) send(task int, msg message) {
	data, _ := json.Marshal(msg) // it holds nothing that JSON cannot
	p.Send(task, data)
}

// HandleMessage takes a message from another worker.
func (p *Participant) HandleMessage(data []byte) {
	var msg message
	switch err := json.Unmarshal(data, &msg); {
	case err != nil:
		p.Logger.Warn("a note from another worker is damaged", "cause", err)
	case msg.Command != nil:
		p.handleCommand(*msg.Command)
	case msg.Status != nil && p.coordinator != nil:
		p.coordinator.handleStatus(*msg.Status)
	}
}

// handleCommand ignores a command for another process or for an earlier attempt. A command for a later attempt ends
// the current one.
func (p *Participant) handleCommand(cmd command) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if cmd.Process != p.status.Process || cmd.Attempt < p.status.Attempt || p.ctx.Err() != nil {
		return
	}
	p.decideMode(cmd.Mode)
	if cmd.Attempt == 0 {
		return
	}
	if cmd.Attempt > p.status.Attempt {
		if p.attempt != nil {
			p.attempt.cancel()
		}
		attempt := newAttempt(p, cmd)
		p.attempt, p.status.progress = attempt, progress{Attempt: cmd.Attempt}
		p.goroutines.Go(attempt.prepare)
	}
	p.status.Complete = max(p.status.Complete, cmd.Complete)
	if !cmd.Imported {
		p.status.Complete = max(p.status.Complete, cmd.Base)
	}
	if cmd.Started {
		p.Graph.SetStateful(cmd.Traits.Stateful)
	}
	p.attempt.command.Store(&cmd)
	if cmd.Canceled {
		p.attempt.cancel()
	}
	p.InterruptTasks()
}

// Attempt returns the attempt that tasks can join, or nil if there is none.
func (p *Participant) Attempt() *Attempt {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.attempt == nil || !p.attempt.prepared || p.attempt.Context.Err() != nil {
		return nil
	}
	return p.attempt
}

// Fail ends the current attempt, if there is one.
func (p *Participant) Fail(err error) {
	p.mu.Lock()
	attempt := p.attempt
	p.mu.Unlock()
	if attempt != nil {
		attempt.Fail(err)
	}
}

// update changes the progress, unless the attempt has ended. change returns whether the coordinator must be told.
func (p *Participant) update(attempt *Attempt, change func(*progress) bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if attempt.Context.Err() == nil && change(&p.status.progress) {
		p.sendStatus()
	}
}

// ReportProgress records that a task has processed tuples since it sent lastBarrier on. If a later barrier is on its
// way, that has come nearer, and its checkpoint's time-out starts anew.
func (p *Participant) ReportProgress(lastBarrier int64) {
	if attempt := p.Attempt(); attempt != nil && attempt.Barrier() > lastBarrier {
		p.update(attempt, func(prog *progress) bool {
			prog.Advances++
			return true
		})
	}
}

// Finished reports whether all input has ended, and its last results are committed.
func (p *Participant) Finished() bool {
	attempt := p.Attempt()
	return attempt != nil && attempt.command.Load().Finished
}

// Stats returns nil unless this worker has the coordinator and the mode is On.
func (p *Participant) Stats() *gale.CheckpointStats {
	if p.coordinator == nil || p.Mode() != On {
		return nil
	}
	return p.coordinator.copyStats()
}

// RequestSavepoint asks for a savepoint, unless that one has been taken. A request without a label withdraws the
// previous one. Only the coordinator's worker acts on it.
func (p *Participant) RequestSavepoint(request gale.SavepointRequest) {
	if p.coordinator != nil {
		p.coordinator.requestSavepoint(request)
	}
}

// BeginStop asks for a final checkpoint, after which the attempt ends.
func (p *Participant) BeginStop() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.status.Stopping = true
	p.sendStatus()
}

var errStopped = errors.New("the worker is stopping")

// Close ends the attempt and the coordinator. What came after the last checkpoint will be replayed.
func (p *Participant) Close() {
	p.Fail(errStopped)
	p.mu.Lock() // no goroutine starts after this
	p.stop()
	if p.modeTimer != nil {
		p.modeTimer.Stop()
	}
	p.mu.Unlock()
	p.goroutines.Wait()
}

// openSavepoint opens the savepoint that the topology was started from.
func (p *Participant) openSavepoint() (*checkpoint.Log, error) {
	return p.Open(p.savepointLocation())
}

func (p *Participant) savepointLocation() string {
	return cmp.Or(conf.CheckpointFrom.Get(p.Conf), p.Storage.From)
}
