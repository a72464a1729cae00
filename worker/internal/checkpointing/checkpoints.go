package checkpointing

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/engine/checkpoint"
	"github.com/gale/gale/internal/thrift/gale"
)

// takeCheckpoints takes one checkpoint after another, and returns why the attempt has ended.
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
		// An earlier coordinator has taken the checkpoint for this request, and may have announced the savepoint. One
		// more checkpoint would make the sinks commit past it.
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
		untilDue := c.interval - time.Since(began)
		if err := c.awaitNextCheckpoint(minPauseAfter(took, previousDuration, m.NewBytes()), untilDue); err != nil {
			return err
		}
		previousDuration = took
	}
}

// takeCheckpoint has the spouts send a barrier, waits for the snapshots of all tasks, and appends them to the log.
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
		processed = min(processed, cmp.Or(snapshot.Unprocessed, m.ID+1)-1)
		snapshots[i].Unprocessed = 0
	}
	m.Snapshots = snapshots
	m.Before = c.retained[:min(len(c.retained), checkpoint.Retained-1)]
	if err := m.CheckPositions(); err != nil {
		return nil, err
	}
	if err := c.log.Append(ctx, m); err != nil {
		return nil, err
	}
	c.lastEntry = m.ID
	c.retained = append([]int64{m.ID}, m.Before...)
	c.latest = m
	c.command.Complete = m.ID
	c.command.Processed = max(c.command.Processed, processed)
	c.taken++
	// The statistics come first, so that they never lag behind the acks that the broadcast releases.
	c.update(func() {
		c.stats.ID = m.ID
		c.stats.TimeMillis = m.Time.UnixMilli()
		c.stats.DurationMillis = time.Since(m.Time).Milliseconds()
		c.stats.Keys, c.stats.Bytes = m.Size()
		c.stats.Imported = false
	})
	c.broadcast()
	// The next attempt finds what is missing among the workers' local files, and writes it again.
	if err := c.prune(ctx, c.retained); errors.Is(err, checkpoint.ErrDamaged) {
		return nil, &attemptFailure{cause: err.Error()}
	}
	if c.superseded != "" && len(c.retained) == checkpoint.Retained {
		c.removeSuperseded(ctx)
	}
	return m, nil
}

// awaitSnapshots times out only if no barrier has come nearer for the whole time-out. A checkpoint that is merely
// slow is waited for, since a rollback would just fill the queues again.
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

// afterCheckpoint waits until all tasks have committed, if something depends on that: a savepoint, a stop, or the end
// of all input. After any other checkpoint the commits overlap with the next.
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

func allEnded(m *checkpoint.Manifest) bool {
	return !slices.ContainsFunc(m.Snapshots, func(p checkpoint.TaskSnapshot) bool { return !p.Ended })
}

// prune reports its error, and also returns it.
func (c *coordinator) prune(ctx context.Context, keep []int64) error {
	err := c.log.Prune(ctx, keep)
	if errors.Is(err, checkpoint.ErrDamaged) {
		c.participant.Report(fmt.Errorf("checkpoints: %w", err))
	} else if err != nil && c.ctx.Err() == nil {
		c.participant.Report(fmt.Errorf("cannot remove old checkpoints: %w", err))
	}
	return err
}

// removeSuperseded deletes the checkpoints of an earlier submit, now that this topology has a full set of its own.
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
