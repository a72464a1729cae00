package jstormd

import (
	"time"

	"github.com/gale/gale/internal/cluster"
	"github.com/gale/gale/internal/model"
	"github.com/gale/gale/internal/observe/stats"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/internal/thrift/jstorm"
)

// maxCountsAge allows for the loss of one of the uploads that a topology master makes each minute.
const maxCountsAge = 150 * time.Second

// workerTotals are the running totals of one JStorm worker, since it started or this Nimbus began to lead.
// They are guarded by the lock of the workers' tracker.
type workerTotals struct {
	// startedAt is zero until every task has been heard, and countedAt until the first counts.
	startedAt, countedAt time.Time
	totals               map[int32]gale.TaskStats
	// beats holds the latest heartbeat of each task. The map is replaced, never changed.
	beats map[int32]jstorm.TaskHeartbeat
}

// noteBeats takes the tasks' heartbeats before and after a change. An uptime that falls means a new process.
func (w *workerTotals) noteBeats(before, beats map[int32]jstorm.TaskHeartbeat, tasks int, now time.Time) {
	var startedAt time.Time
	for task, beat := range beats {
		if beat.Uptime < before[task].Uptime {
			*w = workerTotals{}
		}
		if at := now.Add(-time.Duration(beat.Uptime) * time.Second); at.After(startedAt) {
			startedAt = at
		}
	}
	// A heartbeat may be relayed late, so the earliest reading is the best.
	if len(beats) == tasks && (w.startedAt.IsZero() || startedAt.Before(w.startedAt)) {
		w.startedAt = startedAt
	}
}

// statsAtBeat returns the report to record with a heartbeat. That is nil while counts keep arriving, since a new
// report with the old counts would look like a stall.
func (w *workerTotals) statsAtBeat(r cluster.Record, tasks []int32, now time.Time) *gale.WorkerStats {
	if w.isCounted(r, now) {
		return nil
	}
	return w.stats(r, tasks, now)
}

func (w *workerTotals) isCounted(r cluster.Record, now time.Time) bool {
	return !r.Workers.MetricsOff && now.Sub(w.countedAt) < maxCountsAge
}

// add adds a minute's counts to the totals, and reports whether the minute has any of these tasks.
func (w *workerTotals) add(tasks []int32, minute map[int32]gale.TaskStats, now time.Time) (added bool) {
	if w.totals == nil {
		w.totals = map[int32]gale.TaskStats{}
	}
	for _, task := range tasks {
		if more, has := minute[task]; has {
			w.totals[task], w.countedAt, added = stats.Accumulate(w.totals[task], more), now, true
		}
	}
	return added
}

// stats returns the worker's report, or nil until every task has been heard. A report that is marked as uncounted
// still has the totals, so that no counter ever falls.
func (w *workerTotals) stats(r cluster.Record, tasks []int32, now time.Time) *gale.WorkerStats {
	if w.startedAt.IsZero() {
		return nil
	}
	s := &gale.WorkerStats{UptimeSecs: int32(now.Sub(w.startedAt) / time.Second), NoCounters: !w.isCounted(r, now)}
	for _, id := range tasks {
		task := w.totals[id]
		task.Task, task.Component = id, model.ComponentOf(r.Tasks, id)
		s.Tasks = append(s.Tasks, task)
	}
	return s
}
