package recovery

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/internal/checkpoint"
	"github.com/gale/gale/thrift/gale"
)

// The pause between runs doubles, unless the last has lasted.
const (
	firstPause, lastPause = 20 * time.Millisecond, 5 * time.Second
	healthyCheckpoints    = 3
)

// patience is how long a wait that has no time-out goes unreported.
const patience = time.Minute

// coordinator leads the runs, on a goroutine of its own.
type coordinator struct {
	roster
	member            *Member
	ctx               context.Context
	interval, timeout time.Duration

	log *checkpoint.Log
	// line lists the checkpoints that are kept, the newest first, and last is the number of the log's last entry.
	line    []int64
	last    int64
	damaged map[int64]error
	// latest is the first of line, or nil.
	latest *checkpoint.Manifest
	orders orders
	// taken counts the run's checkpoints.
	taken int
	// hurried says that the end of the input has called for one.
	hurried bool
}

func newCoordinator(m *Member) *coordinator {
	return &coordinator{
		roster: roster{graph: m.Graph, statuses: map[int]status{}, news: make(chan struct{}, 1)},
		member: m, ctx: m.ctx, damaged: map[int64]error{},
		interval: time.Duration(conf.CheckpointIntervalMillis.Get(m.Conf)) * time.Millisecond,
		timeout:  time.Duration(conf.CheckpointTimeoutSecs.Get(m.Conf)) * time.Second,
	}
}

func (c *coordinator) serve() {
	for pause := firstPause; ; pause = min(2*pause, lastPause) {
		err := c.lead()
		if c.ctx.Err() != nil {
			return
		}
		c.rollBack(err)
		if c.taken >= healthyCheckpoints {
			pause = firstPause
		}
		select {
		case <-time.After(pause):
		case <-c.ctx.Done():
			return
		}
	}
}

// lead returns why a run has ended.
func (c *coordinator) lead() error {
	c.orders, c.taken, c.hurried = orders{}, 0, false
	if err := c.patiently("not all workers have been heard from; see that each runs, and can reach this one", func() error { return c.muster(c.ctx) }); err != nil {
		return err
	}
	if err := c.claim(); err != nil {
		return err
	}
	c.order()
	if err := c.awaitAll("not all tasks have restored; unless the state is large, look for one that is stuck", func(s status) bool { return s.Restored }); err != nil {
		return err
	}
	c.orders.Go = true
	for tookBefore := time.Duration(0); ; {
		if err := c.watch(c.ctx, c.orders.Run, c.mayCommit); err != nil {
			return err
		}
		began := time.Now()
		request := c.openRequest()
		// One more checkpoint would commit past a savepoint that an earlier coordinator may have announced.
		if request != nil && c.latest != nil && c.latest.Savepoint == request.Label {
			c.save(c.latest, request)
			continue
		}
		m, err := c.checkpoint(request)
		if err != nil {
			return err
		}
		took := time.Since(began)
		if err := c.afterCheckpoint(m, request); err != nil {
			return err
		}
		// Half of the time is left to the tuples, however large the state. One slow checkpoint only shows a stall.
		if err := c.rest(max(c.interval-time.Since(began), min(took, tookBefore))); err != nil {
			return err
		}
		tookBefore = took
	}
}

// patiently reports a wait that lasts. A rollback would not shorten it.
func (c *coordinator) patiently(why string, wait func() error) error {
	defer time.AfterFunc(patience, func() { c.member.Report(fmt.Errorf("checkpoints have waited for %v, since %s", patience, why)) }).Stop()
	return wait()
}

func (c *coordinator) awaitAll(why string, reached func(status) bool) error {
	return c.patiently(why, func() error {
		_, err := c.await(c.ctx, c.orders.Run, reached)
		return err
	})
}

func (c *coordinator) order() {
	for task, life := range c.lives {
		o := c.orders
		if o.Life = life; task == c.member.Tasks[0] {
			c.member.obey(o)
		} else {
			c.member.send(task, note{Orders: &o})
		}
	}
}

func (c *coordinator) rollBack(err error) {
	var failed *failure
	if !errors.As(err, &failed) {
		c.member.Report(fmt.Errorf("checkpoints: %w", err))
	} else if failed.damaged && !c.orders.Imported {
		c.damaged[c.orders.Base] = failed
	}
	if c.orders.Run != 0 {
		c.member.Logger.Warn("rolling back to the last checkpoint", "cause", err)
		c.orders.Over = true
		c.order()
		c.change(func() { c.stats.Rollbacks, c.finished = c.stats.Rollbacks+1, false })
	}
}

func (c *coordinator) prune(ctx context.Context, keep []int64) {
	if err := c.log.Prune(ctx, keep); err != nil && c.ctx.Err() == nil {
		c.member.Report(fmt.Errorf("cannot remove old checkpoints: %w", err))
	}
}

func (c *coordinator) checkpoint(request *gale.SavepointRequest) (*checkpoint.Manifest, error) {
	ctx, cancel := context.WithTimeout(c.ctx, c.timeout)
	defer cancel()
	m := &checkpoint.Manifest{ID: c.last + 1, Topology: c.member.TopologyID, Epoch: c.epoch, Time: time.Now()}
	if request != nil {
		m.Savepoint = request.Label
	}
	c.orders.Barrier = m.ID
	c.order()
	parts, err := c.await(ctx, c.orders.Run, func(s status) bool { return s.Saved == m.ID })
	if errors.Is(err, context.DeadlineExceeded) {
		return nil, fmt.Errorf("checkpoint %d was not done in %v; look for a bolt that is stuck or never settles a kept tuple, or raise %s", m.ID, c.timeout, conf.CheckpointTimeoutSecs.Name)
	} else if err != nil {
		return nil, err
	}
	m.Parts, m.Before = parts, c.line[:min(len(c.line), checkpoint.Kept-1)]
	if err := m.CheckPositions(); err != nil {
		return nil, err
	}
	if err := c.log.Append(ctx, m); err != nil {
		return nil, err
	}
	c.last, c.line, c.latest, c.orders.Complete = m.ID, append([]int64{m.ID}, m.Before...), m, m.ID
	c.order()
	c.taken++
	c.change(func() {
		c.stats.ID, c.stats.TimeMillis, c.stats.DurationMillis = m.ID, m.Time.UnixMilli(), time.Since(m.Time).Milliseconds()
		c.stats.Keys, c.stats.Bytes = m.Size()
	})
	c.prune(ctx, c.line)
	return m, nil
}

func allEnded(m *checkpoint.Manifest) bool {
	return !slices.ContainsFunc(m.Parts, func(p checkpoint.Part) bool { return !p.Ended })
}

func (c *coordinator) afterCheckpoint(m *checkpoint.Manifest, request *gale.SavepointRequest) error {
	if request == nil && !allEnded(m) {
		return nil
	}
	if err := c.awaitAll("not all tasks have committed; look for a sink that is stuck", func(s status) bool { return s.Committed == m.ID }); err != nil {
		return err
	}
	c.change(func() { c.finished = allEnded(m) })
	if request != nil {
		c.save(m, request)
	}
	return nil
}

// save makes a savepoint of m. Its outcome is in the statistics.
func (c *coordinator) save(m *checkpoint.Manifest, request *gale.SavepointRequest) {
	result := &gale.SavepointResult{Label: request.Label}
	to, err := checkpoint.Open(c.member.Dir, c.member.Credentials(), "savepoints", fmt.Sprintf("%s-%d", c.member.TopologyID, m.ID))
	if err == nil {
		result.Location, err = to.String(), c.log.CopyTo(c.ctx, to, m)
	}
	if err != nil {
		result.Error = err.Error()
	}
	c.change(func() { c.stats.Savepoint = result })
}

// rest waits until the next checkpoint is due, or a savepoint or the end of the input calls for one.
func (c *coordinator) rest(pause time.Duration) error {
	ctx, cancel := context.WithTimeout(c.ctx, pause)
	defer cancel()
	err := c.watch(ctx, c.orders.Run, func() bool {
		return c.hasOpenRequest() || !c.hurried && c.all(c.orders.Run, func(s status) bool { return s.Ended })
	})
	c.hurried = c.hurried || err == nil && c.openRequest() == nil
	if errors.Is(err, context.DeadlineExceeded) {
		return nil
	}
	return err
}
