package checkpointing

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/gale/gale/internal/backoff"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/engine/checkpoint"
	"github.com/gale/gale/internal/thrift/gale"
)

var rollbackBackoff = backoff.Exponential{Min: 20 * time.Millisecond, Max: 5 * time.Second}

// The pause between runs doubles, unless the last has lasted.
const (
	healthyCheckpoints = 2
)

// maxTimePerByte is the most that saving a byte of state is taken to cost.
const maxTimePerByte = time.Microsecond

// slowWaitThreshold is how long a wait that has no time-out goes unreported.
const slowWaitThreshold = time.Minute

// coordinator leads the runs, on a goroutine of its own.
type coordinator struct {
	registry
	participant       *Participant
	ctx               context.Context
	interval, timeout time.Duration

	log *checkpoint.Log
	// retained lists the checkpoints that are kept, the newest first, and last is the number of the log's last entry.
	retained  []int64
	lastEntry int64
	damaged   map[int64]error
	// latest is the first of line, or nil.
	latest  *checkpoint.Manifest
	command command
	// taken counts the run's checkpoints.
	taken int
	// pauseAfterEnd is the pause before the next checkpoint once the input has ended. It doubles until all is worked off.
	pauseAfterEnd time.Duration
	// sentMode has, for each worker, the life that was last told the mode, and that mode.
	sentMode map[int][2]int64
	// superseded is the location of checkpoints that are yet to be removed.
	superseded string
}

func newCoordinator(p *Participant) *coordinator {
	return &coordinator{
		registry:    registry{graph: p.Graph, statuses: map[int]status{}, changed: make(chan struct{}, 1)},
		participant: p, ctx: p.ctx, damaged: map[int64]error{}, sentMode: map[int][2]int64{}, superseded: p.Storage.Superseded,
		interval: conf.CheckpointIntervalMillis.Duration(p.Conf),
		timeout:  conf.CheckpointTimeoutSecs.Duration(p.Conf),
	}
}

// errFinalCheckpoint ends a run for a worker that is stopping. Nothing is rolled back.
var errFinalCheckpoint = errors.New("a worker is stopping")

func (c *coordinator) serve() {
	if c.awaitWorkers(func(mode Mode) bool { return mode == On }) != nil {
		return
	}
	for retry := 0; ; retry++ {
		err := c.runAttempt()
		if c.ctx.Err() != nil {
			return
		}
		c.rollBack(err)
		if c.taken >= healthyCheckpoints || c.hasSkippedPoison() {
			retry = 0
		}
		if !rollbackBackoff.Wait(c.ctx, retry) {
			return
		}
	}
}

// runAttempt returns why a run has ended.
func (c *coordinator) runAttempt() error {
	c.command, c.taken, c.pauseAfterEnd = command{Mode: On}, 0, 0
	c.setWaitReason("the other workers")
	err := c.reportIfSlow("not all workers have been heard from; see that each runs, and can reach this one", func() error {
		return c.awaitWorkers(func(Mode) bool { return c.tryAdmitWorkers() })
	})
	if err != nil {
		return err
	}
	c.setWaitReason("its storage")
	if err := c.claim(); err != nil {
		c.update(func() { c.stats.Error = err.Error() })
		return err
	}
	c.broadcast()
	if err := c.awaitRestore(); err != nil {
		return err
	}
	c.command.Started, c.command.Traits = true, c.traits()
	c.update(func() { c.stats.Stateful = &gale.StatefulBolts{IDs: c.command.Traits.Stateful} })
	return c.takeCheckpoints()
}

// setWaitReason tells an operator, through the statistics, what a checkpoint that is overdue waits for.
func (c *coordinator) setWaitReason(what string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.stats.WaitsFor = what
}

func (c *coordinator) awaitRestore() error {
	c.setWaitReason("the tasks to open and restore")
	return c.reportIfSlow("not all tasks have restored; unless the state is large, look for one that is stuck or cannot open", func() error {
		var stopping bool
		err := c.waitInAttempt(c.ctx, c.command.Attempt, func() bool {
			stopping = c.any(isStopping)
			return stopping || c.all(c.command.Attempt, func(s status) bool { return s.Restored })
		})
		if err == nil && stopping {
			return errFinalCheckpoint
		}
		return err
	})
}

func (c *coordinator) takeCheckpoints() error {
	for previousDuration := time.Duration(0); ; {
		var halted, stopping bool
		c.setWaitReason("the end of a stop with a savepoint")
		err := c.waitInAttempt(c.ctx, c.command.Attempt, func() bool {
			halted, stopping = !c.mayCommit(), c.any(isStopping)
			return !halted || stopping
		})
		if err != nil || halted {
			return cmp.Or(err, errFinalCheckpoint)
		}
		began := time.Now()
		request := c.openRequest()
		// One more checkpoint would commit past a savepoint that an earlier coordinator may have announced.
		if request != nil && c.latest != nil && c.latest.Savepoint == request.Label {
			c.writeSavepoint(c.latest, request)
			continue
		}
		c.command.Final = stopping || request != nil && request.Last
		m, err := c.takeCheckpoint(request)
		if err != nil {
			return err
		}
		took := time.Since(began)
		if err := c.afterCheckpoint(m, request); err != nil || stopping {
			return cmp.Or(err, errFinalCheckpoint)
		}
		// Half of the time is left to the tuples, however large the state. One slow checkpoint only shows a stall,
		// and a small one that is slow has waited behind tuples.
		_, bytes := m.Size()
		if err := c.awaitNextCheckpoint(min(took, previousDuration, time.Second+time.Duration(bytes)*maxTimePerByte), c.interval-time.Since(began)); err != nil {
			return err
		}
		previousDuration = took
	}
}

// reportIfSlow reports a wait that lasts. A rollback would not shorten it.
func (c *coordinator) reportIfSlow(why string, wait func() error) error {
	defer time.AfterFunc(slowWaitThreshold, func() {
		c.participant.Report(fmt.Errorf("checkpoints have waited for %v, since %s", slowWaitThreshold, why))
	}).Stop()
	return wait()
}

func (c *coordinator) awaitAll(why string, reached func(status) bool) error {
	return c.reportIfSlow(why, func() error {
		_, err := c.awaitAllReached(c.ctx, c.command.Attempt, reached)
		return err
	})
}

func (c *coordinator) broadcast() {
	for task, process := range c.processes {
		cmd := c.command
		cmd.Process = process
		c.send(task, cmd)
	}
}

func (c *coordinator) send(task int, cmd command) {
	if task == c.participant.Tasks[0] {
		c.participant.handleCommand(cmd)
	} else {
		c.participant.send(task, message{Command: &cmd})
	}
}

func (c *coordinator) rollBack(err error) {
	var failed *attemptFailure
	switch {
	case errors.Is(err, errFinalCheckpoint):
	case !errors.As(err, &failed):
		c.participant.Report(fmt.Errorf("checkpoints: %w", err))
	case failed.damaged && !c.command.Imported:
		c.damaged[c.command.Base] = failed
	}
	if c.command.Attempt == 0 {
		return
	}
	if !errors.Is(err, errFinalCheckpoint) && !c.hasStoppingWorker() {
		c.participant.Logger.Warn("rolling back to the last checkpoint", "cause", err)
		c.update(func() { c.stats.Rollbacks, c.stats.Failure = c.stats.Rollbacks+1, err.Error() })
	}
	c.command.Canceled = true
	c.broadcast()
}

func (c *coordinator) hasStoppingWorker() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.any(isStopping)
}

func (c *coordinator) hasSkippedPoison() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.any(func(s status) bool { return s.Attempt == c.command.Attempt && s.PoisonSkipped })
}

func (c *coordinator) prune(ctx context.Context, keep []int64) {
	if err := c.log.Prune(ctx, keep); err != nil && c.ctx.Err() == nil {
		c.participant.Report(fmt.Errorf("cannot remove old checkpoints: %w", err))
	}
}

func (c *coordinator) takeCheckpoint(request *gale.SavepointRequest) (*checkpoint.Manifest, error) {
	m := &checkpoint.Manifest{ID: c.lastEntry + 1, Writer: c.writer(), Time: time.Now()}
	if request != nil {
		m.Savepoint = request.Label
	}
	c.command.Barrier = m.ID
	c.broadcast()
	c.setWaitReason("the tasks to pass its barrier and save their state")
	snapshots, err := c.awaitSnapshots(m.ID)
	if err != nil {
		return nil, err
	}
	c.setWaitReason("its storage")
	ctx, cancel := context.WithTimeout(c.ctx, c.timeout)
	defer cancel()
	processed := m.ID
	for i, snapshot := range snapshots {
		processed, snapshots[i].Unprocessed = min(processed, cmp.Or(snapshot.Unprocessed, m.ID+1)-1), 0
	}
	m.Snapshots, m.Before = snapshots, c.retained[:min(len(c.retained), checkpoint.Retained-1)]
	if err := m.CheckPositions(); err != nil {
		return nil, err
	}
	if err := c.log.Append(ctx, m); err != nil {
		return nil, err
	}
	c.lastEntry, c.retained, c.latest, c.command.Complete = m.ID, append([]int64{m.ID}, m.Before...), m, m.ID
	c.command.Processed = max(c.command.Processed, processed)
	c.broadcast()
	c.taken++
	c.update(func() {
		c.stats.ID, c.stats.TimeMillis, c.stats.DurationMillis = m.ID, m.Time.UnixMilli(), time.Since(m.Time).Milliseconds()
		c.stats.Keys, c.stats.Bytes = m.Size()
		c.stats.Imported = false
	})
	c.prune(ctx, c.retained)
	if c.superseded != "" && len(c.retained) == checkpoint.Retained {
		c.removeSuperseded(ctx)
	}
	return m, nil
}

// awaitSnapshots times out only while no barrier comes nearer, since a rollback would just fill the queues again.
func (c *coordinator) awaitSnapshots(id int64) ([]checkpoint.TaskSnapshot, error) {
	saved := func(s status) bool { return s.Saved == id }
	for done, seen := false, int64(-1); !done; {
		ctx, cancel := context.WithTimeout(c.ctx, c.timeout)
		err := c.waitInAttempt(ctx, c.command.Attempt, func() bool {
			before := seen
			done, seen = c.all(c.command.Attempt, saved), c.totalAdvances()
			return done || seen != before
		})
		cancel()
		if errors.Is(err, context.DeadlineExceeded) {
			return nil, fmt.Errorf("checkpoint %d has made no progress for %v; look for a bolt that is stuck or never settles a kept tuple, or raise %s", id, c.timeout, conf.CheckpointTimeoutSecs.Name)
		} else if err != nil {
			return nil, err
		}
	}
	return c.awaitAllReached(c.ctx, c.command.Attempt, saved)
}

func (c *coordinator) writer() checkpoint.Writer {
	s := c.participant.Storage
	return checkpoint.Writer{Topology: c.participant.TopologyID, Lineage: s.Lineage, Generation: s.Generation, Epoch: c.epoch}
}

func (c *coordinator) removeSuperseded(ctx context.Context) {
	old, err := c.participant.Open(c.superseded)
	if err == nil {
		err = old.Delete(ctx)
	}
	if err != nil {
		c.participant.Logger.Warn("cannot remove the checkpoints of an earlier submit", "location", c.superseded, "error", err)
	}
	c.superseded = ""
}

func allEnded(m *checkpoint.Manifest) bool {
	return !slices.ContainsFunc(m.Snapshots, func(p checkpoint.TaskSnapshot) bool { return !p.Ended })
}

func (c *coordinator) afterCheckpoint(m *checkpoint.Manifest, request *gale.SavepointRequest) error {
	if request == nil && !c.command.Final && !allEnded(m) {
		c.command.Finished = false
		return nil
	}
	c.setWaitReason("the sinks to commit")
	if err := c.awaitAll("not all tasks have committed; look for a sink that is stuck", func(s status) bool { return s.Committed == m.ID }); err != nil {
		return err
	}
	c.command.Finished = allEnded(m)
	c.broadcast()
	if request != nil {
		c.writeSavepoint(m, request)
	}
	return nil
}

// writeSavepoint makes a savepoint of m. Its outcome is in the statistics.
func (c *coordinator) writeSavepoint(m *checkpoint.Manifest, request *gale.SavepointRequest) {
	result := &gale.SavepointResult{Label: request.Label}
	to, err := c.participant.Open(c.participant.Dir, checkpoint.SavepointsDir, fmt.Sprintf("%s-%d", c.participant.TopologyID, m.ID))
	if err == nil {
		result.Location, err = to.String(), c.log.CopyTo(c.ctx, to, withoutTransactions(m))
	}
	if err != nil {
		result.Error = err.Error()
	}
	c.update(func() { c.stats.Savepoint = result })
}

// withoutTransactions is for a checkpoint whose transactions are all committed. To commit them again
// could only do harm, since the topology runs on and its sinks use their names for new ones.
func withoutTransactions(m *checkpoint.Manifest) *checkpoint.Manifest {
	saved := *m
	saved.Snapshots = slices.Clone(m.Snapshots)
	for i := range saved.Snapshots {
		saved.Snapshots[i].Transaction = nil
	}
	return &saved
}

// awaitNextCheckpoint waits until the next checkpoint is due. A task that waits for it, or the end of the
// input, cuts that down to the least pause. A savepoint or a stop has it begin at once.
func (c *coordinator) awaitNextCheckpoint(minPause, due time.Duration) error {
	began := time.Now()
	for pause := max(minPause, due); ; {
		ctx, cancel := context.WithDeadline(c.ctx, began.Add(pause))
		sooner := pause
		err := c.waitInAttempt(ctx, c.command.Attempt, func() bool {
			switch {
			case c.hasOpenRequest() || c.any(isStopping):
				sooner = 0
			case c.any(func(s status) bool { return s.Attempt == c.command.Attempt && s.Requested > c.command.Barrier }):
				sooner = minPause
			case !c.command.Finished && c.all(c.command.Attempt, func(s status) bool { return s.InputEnded }):
				sooner = max(minPause, c.pauseAfterEnd)
			}
			return sooner < pause
		})
		cancel()
		if err == nil {
			pause = sooner
			continue
		}
		if pause < due && pause == max(minPause, c.pauseAfterEnd) {
			c.pauseAfterEnd = min(max(2*c.pauseAfterEnd, rollbackBackoff.Min), c.interval)
		}
		if errors.Is(err, context.DeadlineExceeded) {
			return nil
		}
		return err
	}
}
