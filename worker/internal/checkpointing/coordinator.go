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

// slowestByte is the most that saving a byte of state is taken to cost.
const slowestByte = time.Microsecond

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
	// endGap is the pause before the next checkpoint once the input has ended. It doubles until all is worked off.
	endGap time.Duration
	// toldMode has, for each worker, the life that was last told the mode, and that mode.
	toldMode map[int][2]int64
	// superseded is the location of checkpoints that are yet to be removed.
	superseded string
}

func newCoordinator(m *Member) *coordinator {
	return &coordinator{
		roster: roster{graph: m.Graph, statuses: map[int]status{}, news: make(chan struct{}, 1)},
		member: m, ctx: m.ctx, damaged: map[int64]error{}, toldMode: map[int][2]int64{}, superseded: m.Storage.Superseded,
		interval: conf.CheckpointIntervalMillis.Duration(m.Conf),
		timeout:  conf.CheckpointTimeoutSecs.Duration(m.Conf),
	}
}

// errFinalCheckpoint ends a run for a worker that is stopping. Nothing is rolled back.
var errFinalCheckpoint = errors.New("a worker is stopping")

func (c *coordinator) serve() {
	if c.awaitWorkers(func(mode Mode) bool { return mode == On }) != nil {
		return
	}
	for retry := 0; ; retry++ {
		err := c.lead()
		if c.ctx.Err() != nil {
			return
		}
		c.rollBack(err)
		if c.taken >= healthyCheckpoints || c.hasSetAside() {
			retry = 0
		}
		if !rollbackBackoff.Wait(c.ctx, retry) {
			return
		}
	}
}

// lead returns why a run has ended.
func (c *coordinator) lead() error {
	c.orders, c.taken, c.endGap = orders{Mode: On}, 0, 0
	c.waitFor("the other workers")
	err := c.patiently("not all workers have been heard from; see that each runs, and can reach this one", func() error {
		return c.awaitWorkers(func(Mode) bool { return c.allPresent() })
	})
	if err != nil {
		return err
	}
	c.waitFor("its storage")
	if err := c.claim(); err != nil {
		c.change(func() { c.stats.Error = err.Error() })
		return err
	}
	c.order()
	if err := c.awaitRestore(); err != nil {
		return err
	}
	c.orders.Go, c.orders.Traits = true, c.traits()
	c.change(func() { c.stats.Stateful = &gale.StatefulBolts{IDs: c.orders.Traits.Stateful} })
	return c.takeCheckpoints()
}

// waitFor tells an operator, through the statistics, what a checkpoint that is overdue waits for.
func (c *coordinator) waitFor(what string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.stats.WaitsFor = what
}

func (c *coordinator) awaitRestore() error {
	c.waitFor("the tasks to open and restore")
	return c.patiently("not all tasks have restored; unless the state is large, look for one that is stuck or cannot open", func() error {
		var stopping bool
		err := c.watch(c.ctx, c.orders.Run, func() bool {
			stopping = c.any(isStopping)
			return stopping || c.all(c.orders.Run, func(s status) bool { return s.Restored })
		})
		if err == nil && stopping {
			return errFinalCheckpoint
		}
		return err
	})
}

func (c *coordinator) takeCheckpoints() error {
	for tookBefore := time.Duration(0); ; {
		var halted, stopping bool
		c.waitFor("the end of a stop with a savepoint")
		err := c.watch(c.ctx, c.orders.Run, func() bool {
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
			c.save(c.latest, request)
			continue
		}
		c.orders.Final = stopping || request != nil && request.Last
		m, err := c.checkpoint(request)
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
		if err := c.rest(min(took, tookBefore, time.Second+time.Duration(bytes)*slowestByte), c.interval-time.Since(began)); err != nil {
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
		o.Life = life
		c.send(task, o)
	}
}

func (c *coordinator) send(task int, o orders) {
	if task == c.member.Tasks[0] {
		c.member.obey(o)
	} else {
		c.member.send(task, note{Orders: &o})
	}
}

func (c *coordinator) rollBack(err error) {
	var failed *failure
	switch {
	case errors.Is(err, errFinalCheckpoint):
	case !errors.As(err, &failed):
		c.member.Report(fmt.Errorf("checkpoints: %w", err))
	case failed.damaged && !c.orders.Imported:
		c.damaged[c.orders.Base] = failed
	}
	if c.orders.Run == 0 {
		return
	}
	if !errors.Is(err, errFinalCheckpoint) && !c.hasStoppingWorker() {
		c.member.Logger.Warn("rolling back to the last checkpoint", "cause", err)
		c.change(func() { c.stats.Rollbacks, c.stats.Failure = c.stats.Rollbacks+1, err.Error() })
	}
	c.orders.Over = true
	c.order()
}

func (c *coordinator) hasStoppingWorker() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.any(isStopping)
}

func (c *coordinator) hasSetAside() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.any(func(s status) bool { return s.Run == c.orders.Run && s.SetAside })
}

func (c *coordinator) prune(ctx context.Context, keep []int64) {
	if err := c.log.Prune(ctx, keep); err != nil && c.ctx.Err() == nil {
		c.member.Report(fmt.Errorf("cannot remove old checkpoints: %w", err))
	}
}

func (c *coordinator) checkpoint(request *gale.SavepointRequest) (*checkpoint.Manifest, error) {
	m := &checkpoint.Manifest{ID: c.last + 1, Writer: c.writer(), Time: time.Now()}
	if request != nil {
		m.Savepoint = request.Label
	}
	c.orders.Barrier = m.ID
	c.order()
	c.waitFor("the tasks to pass its barrier and save their state")
	parts, err := c.awaitParts(m.ID)
	if err != nil {
		return nil, err
	}
	c.waitFor("its storage")
	ctx, cancel := context.WithTimeout(c.ctx, c.timeout)
	defer cancel()
	processed := m.ID
	for i, part := range parts {
		processed, parts[i].Unprocessed = min(processed, cmp.Or(part.Unprocessed, m.ID+1)-1), 0
	}
	m.Snapshots, m.Before = parts, c.line[:min(len(c.line), checkpoint.Retained-1)]
	if err := m.CheckPositions(); err != nil {
		return nil, err
	}
	if err := c.log.Append(ctx, m); err != nil {
		return nil, err
	}
	c.last, c.line, c.latest, c.orders.Complete = m.ID, append([]int64{m.ID}, m.Before...), m, m.ID
	c.orders.Processed = max(c.orders.Processed, processed)
	c.order()
	c.taken++
	c.change(func() {
		c.stats.ID, c.stats.TimeMillis, c.stats.DurationMillis = m.ID, m.Time.UnixMilli(), time.Since(m.Time).Milliseconds()
		c.stats.Keys, c.stats.Bytes = m.Size()
		c.stats.Imported = false
	})
	c.prune(ctx, c.line)
	if c.superseded != "" && len(c.line) == checkpoint.Retained {
		c.removeSuperseded(ctx)
	}
	return m, nil
}

// awaitParts times out only while no barrier comes nearer, since a rollback would just fill the queues again.
func (c *coordinator) awaitParts(id int64) ([]checkpoint.TaskSnapshot, error) {
	saved := func(s status) bool { return s.Saved == id }
	for done, seen := false, int64(-1); !done; {
		ctx, cancel := context.WithTimeout(c.ctx, c.timeout)
		err := c.watch(ctx, c.orders.Run, func() bool {
			before := seen
			done, seen = c.all(c.orders.Run, saved), c.advances()
			return done || seen != before
		})
		cancel()
		if errors.Is(err, context.DeadlineExceeded) {
			return nil, fmt.Errorf("checkpoint %d has made no progress for %v; look for a bolt that is stuck or never settles a kept tuple, or raise %s", id, c.timeout, conf.CheckpointTimeoutSecs.Name)
		} else if err != nil {
			return nil, err
		}
	}
	return c.await(c.ctx, c.orders.Run, saved)
}

func (c *coordinator) writer() checkpoint.Writer {
	s := c.member.Storage
	return checkpoint.Writer{Topology: c.member.TopologyID, Lineage: s.Lineage, Generation: s.Generation, Epoch: c.epoch}
}

func (c *coordinator) removeSuperseded(ctx context.Context) {
	old, err := c.member.Open(c.superseded)
	if err == nil {
		err = old.Delete(ctx)
	}
	if err != nil {
		c.member.Logger.Warn("cannot remove the checkpoints of an earlier submit", "location", c.superseded, "error", err)
	}
	c.superseded = ""
}

func allEnded(m *checkpoint.Manifest) bool {
	return !slices.ContainsFunc(m.Snapshots, func(p checkpoint.TaskSnapshot) bool { return !p.Ended })
}

func (c *coordinator) afterCheckpoint(m *checkpoint.Manifest, request *gale.SavepointRequest) error {
	if request == nil && !c.orders.Final && !allEnded(m) {
		c.orders.Finished = false
		return nil
	}
	c.waitFor("the sinks to commit")
	if err := c.awaitAll("not all tasks have committed; look for a sink that is stuck", func(s status) bool { return s.Committed == m.ID }); err != nil {
		return err
	}
	c.orders.Finished = allEnded(m)
	c.order()
	if request != nil {
		c.save(m, request)
	}
	return nil
}

// save makes a savepoint of m. Its outcome is in the statistics.
func (c *coordinator) save(m *checkpoint.Manifest, request *gale.SavepointRequest) {
	result := &gale.SavepointResult{Label: request.Label}
	to, err := c.member.Open(c.member.Dir, checkpoint.SavepointsDir, fmt.Sprintf("%s-%d", c.member.TopologyID, m.ID))
	if err == nil {
		result.Location, err = to.String(), c.log.CopyTo(c.ctx, to, withoutTransactions(m))
	}
	if err != nil {
		result.Error = err.Error()
	}
	c.change(func() { c.stats.Savepoint = result })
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

// rest waits until the next checkpoint is due. A task that waits for it, or the end of the
// input, cuts that down to the least pause. A savepoint or a stop has it begin at once.
func (c *coordinator) rest(least, due time.Duration) error {
	began := time.Now()
	for pause := max(least, due); ; {
		ctx, cancel := context.WithDeadline(c.ctx, began.Add(pause))
		sooner := pause
		err := c.watch(ctx, c.orders.Run, func() bool {
			switch {
			case c.hasOpenRequest() || c.any(isStopping):
				sooner = 0
			case c.any(func(s status) bool { return s.Run == c.orders.Run && s.Wanted > c.orders.Barrier }):
				sooner = least
			case !c.orders.Finished && c.all(c.orders.Run, func(s status) bool { return s.Ended }):
				sooner = max(least, c.endGap)
			}
			return sooner < pause
		})
		cancel()
		if err == nil {
			pause = sooner
			continue
		}
		if pause < due && pause == max(least, c.endGap) {
			c.endGap = min(max(2*c.endGap, rollbackBackoff.Min), c.interval)
		}
		if errors.Is(err, context.DeadlineExceeded) {
			return nil
		}
		return err
	}
}
