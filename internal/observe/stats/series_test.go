package stats

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/gale/gale/internal/model"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/internal/thrift/storm"
)

// A steadyBolt is task 1. Each second it emits what it executes.
type steadyBolt struct {
	Series
	uptime      int32
	count       map[string]int64
	samples, ns int64
}

func (b *steadyBolt) run(seconds int, stream string, perSecond int64, latency time.Duration) {
	for range seconds {
		b.uptime++
		b.count[stream] += perSecond
		b.samples, b.ns = b.samples+perSecond, b.ns+perSecond*int64(latency)
		task := gale.TaskStats{Task: 1, Latency: gale.Histogram{Count: b.samples, SumNanos: b.ns}}
		// The order of a map changes from report to report.
		for stream, count := range b.count {
			task.Inputs = append(task.Inputs, gale.InputStats{Component: "in", Stream: stream, Executed: count, Acked: count})
			task.Outputs = append(task.Outputs, gale.OutputStats{Stream: stream, Emitted: count})
		}
		b.Add(&gale.WorkerStats{UptimeSecs: b.uptime, Tasks: []gale.TaskStats{task}})
	}
}

func (b *steadyBolt) summary() []storm.ExecutorSummary {
	id := storm.ExecutorInfo{TaskStart: 1, TaskEnd: 1}
	values := b.Executors([]model.Executor{{First: 1, Last: 1}}, func(model.Executor) bool { return false })[id]
	return []storm.ExecutorSummary{{ExecutorInfo: id, UptimeSecs: b.uptime, Stats: &values}}
}

func (b *steadyBolt) want(t *testing.T, stream string, want ...int64) {
	t.Helper()
	var executed, emitted []int64
	for _, window := range Windows() {
		sum := Sum(b.summary(), window, true)
		executed = append(executed, sum.Inputs[storm.GlobalStreamID{ComponentID: "in", StreamID: stream}].Executed)
		emitted = append(emitted, sum.Outputs[stream].Emitted)
	}
	if diff := cmp.Diff(want, executed) + cmp.Diff(want, emitted); diff != "" {
		t.Errorf("%s after %d s, in %s:\n%s", stream, b.uptime, Windows(), diff)
	}
}

func TestWindowsSlide(t *testing.T) {
	b := &steadyBolt{count: map[string]int64{}}
	b.run(100, "old", 10, time.Millisecond)
	b.want(t, "old", 1000, 1000, 1000, 1000)
	b.run(2*86400-100, "old", 10, time.Millisecond)
	b.want(t, "old", 2*864000, 6000, 108000, 864000)

	b.run(307, "__new", 50, 4*time.Millisecond)
	b.want(t, "old", 2*864000, 2930, 104930, 860930)
	b.want(t, "__new", 15350, 15350, 15350, 15350)
	b.run(600, "__new", 50, 4*time.Millisecond)
	b.want(t, "__new", 45350, 30000, 45350, 45350)
	recent := Sum(b.summary(), TenMinutes, true).Aggregate(storm.BoltType).SpecificStats.Bolt
	if recent.Executed != 30000 || recent.ExecuteLatencyMs != 4 || Capacity(b.summary()) != 0.2 {
		t.Errorf("got %+v, at a capacity of %v", recent, Capacity(b.summary()))
	}
	if got := Sum(b.summary(), TenMinutes, false).Totals; got != (Totals{}) {
		t.Errorf("without system streams, got %+v", got)
	}
	for _, kept := range b.Series.samples {
		if len(kept) > stepsPerWindow+2 {
			t.Errorf("a window keeps %d samples", len(kept))
		}
	}

	// A Nimbus that has just taken over spreads the counts over the uptime.
	b = &steadyBolt{uptime: 19999, count: map[string]int64{"old": 199990}}
	b.run(1, "old", 10, 0)
	b.want(t, "old", 200000, 6000, 108000, 200000)

	b.uptime, b.count = 0, map[string]int64{}
	b.run(700, "old", 1, 0)
	b.want(t, "old", 700, 600, 700, 700)
}
