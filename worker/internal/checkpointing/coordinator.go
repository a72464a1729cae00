package checkpointing

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/gale/gale/internal/backoff"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/engine/checkpoint"
	"github.com/gale/gale/internal/thrift/gale"
)

// rollbackBackoff is the pause between two attempts.
var rollbackBackoff = backoff.Exponential{Min: 20 * time.Millisecond, Max: 5 * time.Second}

// healthyCheckpoints is how many checkpoints an attempt must complete for the back-off to start anew.
const healthyCheckpoints = 2

// slowWaitThreshold is how long a wait that has no time-out goes unreported.
const slowWaitThreshold = time.Minute

// coordinator runs one attempt after another. Its own fields belong to its goroutine.
type coordinator struct {
	registry
	participant       *Participant
	ctx               context.Context
	interval, timeout time.Duration

	log *checkpoint.Log
	// retained lists the checkpoints that are kept, the newest first.
	retained []int64
	// lastEntry is the number of the log's last entry.
	lastEntry int64
	// damaged has the checkpoints that the next restore must skip, each with the reason.
	damaged map[int64]error
	// latest is the manifest of retained[0], or nil.
	latest *checkpoint.Manifest
	// command is the current one. broadcast sends it.
	command command
	// taken counts the attempt's complete checkpoints.
	taken int
	// pauseAfterEnd is the pause before the next checkpoint once the input has ended. It doubles until all is
	// processed.
	pauseAfterEnd time.Duration
	// sentMode has the mode that each worker was last sent, by the worker's lowest task.
	sentMode map[int]sentMode
	// superseded is the location of checkpoints that are yet to be removed.
	superseded string
}

func newCoordinator(p *Participant) *coordinator {
	return &coordinator{
		registry:    registry{graph: p.Graph, statuses: map[int]status{}, changed: make(chan struct{}, 1)},
		participant: p,
		ctx:         p.ctx,
		damaged:     map[int64]error{},
		sentMode:    map[int]sentMode{},
		superseded:  p.Storage.Superseded,
		interval:    conf.CheckpointIntervalMillis.Duration(p.Conf),
		timeout:     conf.CheckpointTimeoutSecs.Duration(p.Conf),
	}
}

// errFinalCheckpoint ends an attempt because a worker is stopping. That does not count as a rollback.
var errFinalCheckpoint = errors.New("a worker is stopping")

// serve is the coordinator's goroutine. It starts attempts once the mode is On, until the participant closes.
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

// runAttempt runs one attempt, and returns why it has ended.
func (c *coordinator) runAttempt() error {
	c.command = command{Mode: On}
	c.taken = 0
	c.pauseAfterEnd = 0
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

// reportIfSlow calls wait, and reports an error if that lasts long. It keeps waiting, since a rollback would not
// help.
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

// rollBack cancels the attempt that err has ended, if the workers were told of one.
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
