package leader

import (
	"time"

	"github.com/gale/gale/internal/cluster"
	"github.com/gale/gale/internal/model"
	"github.com/gale/gale/internal/observe/stats"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/internal/thrift/jstorm"
	"github.com/gale/gale/nimbus/internal/liveness"
)

// maxCountsAge lets one of a master's uploads, which come each minute, get lost.
const maxCountsAge = 150 * time.Second

// jstormCounts are the running totals of one JStorm worker, since it started or this Nimbus began to lead.
// Only their methods read them, under Term.mu.
type jstormCounts struct {
	// startedAt is zero until every task has been heard, and countedAt until the first counts.
	startedAt, countedAt time.Time
	totals               map[int32]gale.TaskStats
}

// noteBeats takes the heartbeats before and after a change. An uptime that falls means a new process.
func (c *jstormCounts) noteBeats(before, beats map[int32]jstorm.TaskHeartbeat, tasks int, now time.Time) {
	var startedAt time.Time
	for task, beat := range beats {
		if beat.Uptime < before[task].Uptime {
			*c = jstormCounts{}
		}
		if at := now.Add(-time.Duration(beat.Uptime) * time.Second); at.After(startedAt) {
			startedAt = at
		}
	}
	// A heartbeat may be relayed late, so the earliest reading is the best.
	if len(beats) == tasks && (c.startedAt.IsZero() || startedAt.Before(c.startedAt)) {
		c.startedAt = startedAt
	}
}

// statsAtBeat returns nil while counts come, since a new report with the old counts would read as a stall.
func (c *jstormCounts) statsAtBeat(r cluster.Record, tasks []int32, now time.Time) *gale.WorkerStats {
	if c.isCounted(r, now) {
		return nil
	}
	return c.stats(r, tasks, now)
}

func (c *jstormCounts) isCounted(r cluster.Record, now time.Time) bool {
	return !r.Workers.MetricsOff && now.Sub(c.countedAt) < maxCountsAge
}

// add reports whether the minute has any of these tasks.
func (c *jstormCounts) add(tasks []int32, minute map[int32]gale.TaskStats, now time.Time) (added bool) {
	if c.totals == nil {
		c.totals = map[int32]gale.TaskStats{}
	}
	for _, task := range tasks {
		if more, has := minute[task]; has {
			c.totals[task], c.countedAt, added = stats.Accumulate(c.totals[task], more), now, true
		}
	}
	return added
}

// stats returns nil until every task has been heard. An uncounted report keeps the totals, so that none ever falls.
func (c *jstormCounts) stats(r cluster.Record, tasks []int32, now time.Time) *gale.WorkerStats {
	if c.startedAt.IsZero() {
		return nil
	}
	s := &gale.WorkerStats{UptimeSecs: int32(now.Sub(c.startedAt) / time.Second), Uncounted: !c.isCounted(r, now)}
	for _, id := range tasks {
		task := c.totals[id]
		task.Task, task.Component = id, model.ComponentOf(r.Tasks, id)
		s.Tasks = append(s.Tasks, task)
	}
	return s
}

// TaskCounts takes what the tasks of a JStorm topology have done in the last minute.
func (t *Term) TaskCounts(id string, done []gale.TaskStats) {
	top, err := t.find(Ref{ID: id})
	if err != nil {
		return // It has been killed since.
	}
	minute := make(map[int32]gale.TaskStats, len(done))
	for _, task := range done {
		minute[task.Task] = task
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	now := time.Now()
	for _, slot := range top.Assignment.Slots {
		worker, tasks := liveness.WorkerOf(top.ID, slot), cluster.TasksOf(slot)
		f := t.figures[worker]
		if f == nil || f.counted.startedAt.IsZero() || !f.counted.add(tasks, minute, now) {
			continue
		}
		report := f.counted.stats(top.Record, tasks, now)
		if f.Latest != nil && f.Latest.UptimeSecs == report.UptimeSecs {
			// Readers know a new report by its uptime, and a heartbeat has come within this second.
			f.counted.startedAt = f.counted.startedAt.Add(-time.Second)
			report.UptimeSecs++
		}
		t.heard(worker, report, now)
	}
}
