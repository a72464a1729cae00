package topologyhealth

import (
	"time"

	"github.com/gale/gale/internal/engine/deadletter"
	"github.com/gale/gale/internal/model"
	"github.com/gale/gale/internal/observe/stats"
	"github.com/gale/gale/internal/thrift/gale"
)

// lateMetric is the metric in which windowed bolts count their late tuples.
const lateMetric = "late"

// task holds a task's last report, and what the reports before it have shown.
type task struct {
	gale.TaskStats
	worker string
	at     time.Time
	// callSince is set while the task is in one call of user code, to the time of the last report before that call.
	callSince time.Time
	// These say how the task spent the time between its last two reports.
	busy, heldBack, throttled, down bool
	// arrivals counts the reports in which a spout's source has grown since the task last made progress.
	arrivals int
	// confirmed says that the task has been seen making progress, or outside a call.
	confirmed bool
}

// delta is what a task has done between two reports.
type delta struct {
	emitted, executed, acked, failed, timedOut int64
	restarts, deadLetters, late                int64
	// sent counts the emitted tuples by stream, for stock workers only.
	sent     map[string]int64
	progress bool
}

// newTask returns a task whose counters start at zero if fromStart is set, and otherwise at those of its first report.
func newTask(first gale.TaskStats, w Worker, fromStart bool) *task {
	if !fromStart {
		return &task{TaskStats: first, worker: w.Address, at: w.StatsAt}
	}
	started := w.StatsAt.Add(-time.Duration(w.Stats.UptimeSecs) * time.Second)
	return &task{TaskStats: gale.TaskStats{Load: &gale.TaskLoad{}}, worker: w.Address, at: started, confirmed: true}
}

func (t *task) advance(now gale.TaskStats, at time.Time, spout bool) delta {
	before := t.TaskStats
	a, b := stats.CountsOf(before), stats.CountsOf(now)
	rise := func(name string) int64 { return int64(now.Metrics[name] - before.Metrics[name]) }
	s := delta{
		emitted: b.Emitted - a.Emitted, executed: b.Executed - a.Executed, acked: b.Acked - a.Acked,
		failed: b.Failed - a.Failed, timedOut: b.TimedOut - a.TimedOut,
		restarts: now.Restarts - before.Restarts, deadLetters: rise(deadletter.Metric), late: rise(lateMetric),
	}
	doneBefore, endBefore := positions(before)
	done, end := positions(now)
	s.progress = s.emitted > 0 || s.executed > 0 || s.acked > 0 || done > doneBefore
	if s.progress {
		t.arrivals = 0
	} else if end > endBefore && before.Source != nil {
		t.arrivals++
	}
	if now.Load == nil {
		s.sent = sentSince(before, now)
	} else if before.Load != nil && now.Load.ElapsedNanos > before.Load.ElapsedNanos {
		t.recordLoad(now, s, at, spout)
	}
	t.TaskStats, t.at = now, at
	return s
}

func (t *task) recordLoad(now gale.TaskStats, s delta, at time.Time, spout bool) {
	a, b := t.Load, now.Load
	share := func(nanos int64) float64 { return float64(nanos) / float64(b.ElapsedNanos-a.ElapsedNanos) }
	t.busy = share(b.Working-a.Working-b.Blocked+a.Blocked) > 0.95
	t.heldBack = share(b.Blocked-a.Blocked+b.Limited-a.Limited) > 0.5
	t.throttled, t.down = b.Throttled > a.Throttled, share(b.Down-a.Down) > 0.5
	// A spout may block in Next for as long as it has no input. It counts as stuck only if two reports in a row find it
	// outside Next.
	mayWait := spout && (!now.OutsideNext || !t.OutsideNext)
	inCall := now.Opening || !mayWait && t.busy
	// A bolt's emits do not show that its call has returned, since an endless call may emit too.
	returned := s.executed > 0 || s.acked > 0 || s.failed+s.timedOut > 0 || s.restarts > 0 || spout && s.progress
	switch {
	case !inCall || returned:
		t.callSince, t.confirmed = time.Time{}, true
	case t.callSince.IsZero():
		t.callSince = t.at
	}
}

// inCall returns for how long the task has been in one call of user code, as far as its reports show.
func (t *task) inCall() time.Duration {
	if t.callSince.IsZero() {
		return 0
	}
	return t.at.Sub(t.callSince)
}

// positions returns how far a spout has read its partitions, and where they end, each summed over the partitions.
func positions(s gale.TaskStats) (done, end int64) {
	if s.Source != nil {
		for _, p := range s.Source.Partitions {
			done, end = done+p.Done, end+p.End
		}
	}
	return done, end
}

func sentSince(before, now gale.TaskStats) map[string]int64 {
	sent := map[string]int64{}
	for _, out := range now.Outputs {
		sent[out.Stream] += out.Emitted
	}
	for _, out := range before.Outputs {
		sent[out.Stream] -= out.Emitted
	}
	return sent
}

// component is a spout or a bolt, with what its tasks have done across their workers' restarts.
type component struct {
	model.Component
	tasks      []*task
	progressAt time.Time
	// waitingSince is set on a spout while work waits in it or downstream of it, and nothing there makes progress.
	waitingSince time.Time
	// confirmed says that a spout has been seen without such a wait.
	confirmed bool
	// unexecuted counts what stock workers have sent to a bolt since it last executed a tuple.
	unexecuted streak

	// failures and crashes count those since the last success. timedOut is the part of failures that were time-outs.
	failures, crashes streak
	timedOut          int64
	outcomes          outcomes
	deadLetters, late streak
	watermark         watermark
}

func (t *Tracker) recordDelta(c *component, s delta, at time.Time) {
	if s.progress {
		c.progressAt = at
	}
	t.recordOutcomes(c, s, at)
	c.deadLetters.add(s.deadLetters, at, recentPeriod)
	c.late.add(s.late, at, recentPeriod)
	c.watermark.tuples += s.executed
	if t.latest.Stock {
		t.recordSent(c, s, at)
	}
}

func (c *component) any(has func(*task) bool) bool {
	for _, t := range c.tasks {
		if has(t) {
			return true
		}
	}
	return false
}
