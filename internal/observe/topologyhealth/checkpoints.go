package topologyhealth

import (
	"cmp"
	"fmt"
	"time"

	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/thrift/gale"
)

// maxRollbackGap is longer than the coordinator's longest back-off between two attempts.
const maxRollbackGap = time.Minute

// checkpoints tracks the reports of the checkpoint coordinator, across its restarts.
type checkpoints struct {
	known bool
	stats gale.CheckpointStats
	// completedAt is when the last checkpoint was seen to complete.
	completedAt time.Time
	// taken counts the checkpoints since the last rollback.
	taken int
	// rollbacks counts the rollbacks since the topology last checkpointed any progress.
	rollbacks streak
}

func (c *checkpoints) update(now gale.CheckpointStats, w Worker) {
	before := c.stats
	switch {
	case !c.known && now.ID > 0 && !now.Imported:
		// Only here is the worker's clock trusted, and it cannot make the checkpoint older than the worker.
		started := w.StatsAt.Add(-time.Duration(w.Stats.UptimeSecs) * time.Second)
		c.completedAt = later(time.UnixMilli(now.TimeMillis+now.DurationMillis), started)
	case !c.known, now.ID > before.ID:
		c.completedAt = w.StatsAt
		c.taken++
	}
	if c.known && now.Rollbacks > before.Rollbacks {
		c.rollbacks.add(now.Rollbacks-before.Rollbacks, w.StatsAt, maxRollbackGap)
		c.taken = 0
	}
	// An attempt takes its first checkpoint before any tuple, so only the second shows progress.
	if c.taken >= 2 {
		c.rollbacks = streak{}
	}
	now.ID = max(now.ID, before.ID)
	c.known, c.stats = true, now
}

// resetAge keeps the time in which a topology is inactive from making its checkpoint overdue.
func (c *checkpoints) resetAge(now time.Time) { c.completedAt = now }

func (ev *evaluation) checkFailingCheckpoints() {
	c := ev.checkpoints
	cause := cmp.Or(c.stats.Error, c.stats.Failure)
	switch {
	case c.stats.Error != "":
		ev.add(gale.Problem{
			Level: gale.Critical, Kind: CheckpointsFailing, Text: "checkpoints fail, so nothing is committed: " + excerpt(cause), Detail: cause,
			Remedy: "Mend the checkpoints' storage. The topology then goes on from its last checkpoint by itself.",
		})
	case c.rollbacks.count >= loopThreshold && c.rollbacks.within(maxRollbackGap, ev.now):
		p := gale.Problem{
			Level: gale.Critical, Kind: RollbackLoop, Detail: cause, Remedy: readLogs,
			Text: fmt.Sprintf("it has rolled back %d times in %s, and commits nothing", c.rollbacks.count, formatDuration(ev.now.Sub(c.rollbacks.first))),
		}
		if cause != "" {
			p.Text += ": " + excerpt(cause)
		}
		ev.add(p)
	}
}

func (ev *evaluation) checkOverdueCheckpoints() {
	c, o := ev.checkpoints, ev.latest
	if !c.known || ev.unreported || ev.has(CheckpointsFailing, RollbackLoop) {
		return
	}
	// The coordinator pauses for as long as a checkpoint took, and the next one takes as long again.
	interval := conf.CheckpointIntervalMillis.Duration(o.Conf)
	took := time.Duration(c.stats.DurationMillis) * time.Millisecond
	age := ev.now.Sub(c.completedAt)
	overdue := age - interval - 3*took - o.reportInterval()
	// A barrier waits behind the tuples in every queue, so it is allowed more time than a tuple is.
	level := o.stallLevel(overdue / 2)
	if ev.worksOffBacklog() {
		level = o.stallLevel(overdue / 12)
	} else {
		ev.evidenceAge = max(ev.evidenceAge, overdue)
	}
	if level == gale.OK {
		return
	}
	p := gale.Problem{
		Level: level, Kind: CheckpointsOverdue, Text: fmt.Sprintf("no checkpoint has completed for %s, so nothing is committed", formatDuration(age)),
		Remedy: "Look for a bolt that is stuck, is far behind or never settles a kept tuple, and at the checkpoints' storage: gale doctor NAME",
	}
	if c.stats.WaitsFor != "" {
		p.Text += "; it waits for " + c.stats.WaitsFor
	}
	ev.add(p)
}

// worksOffBacklog reports whether some bolt has tuples queued, and is making progress on them.
func (ev *evaluation) worksOffBacklog() bool {
	for c := range ev.eachComponent {
		if ev.now.Sub(c.progressAt) < ev.latest.stallWarning() && c.any(func(t *task) bool { return t.Queued > 0 && t.busy }) {
			return true
		}
	}
	return false
}
