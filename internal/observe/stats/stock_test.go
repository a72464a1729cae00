package stats

import (
	"math"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/gale/gale/internal/model"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/internal/thrift/storm"
)

var (
	firstExecutor = storm.ExecutorInfo{TaskStart: 1, TaskEnd: 1}
	oneTask       = []model.ComponentTasks{{Component: "c", First: 1, Last: 1}}
)

func executorOf(s Series, spout bool) storm.ExecutorStats {
	return s.Executors([]model.Executor{{First: 1, Last: 1}}, func(model.Executor) bool { return spout })[firstExecutor]
}

func TestStormsProcessLatencyIsKeptInEveryWindow(t *testing.T) {
	var s Series
	source := storm.GlobalStreamID{ComponentID: "in", StreamID: "default"}
	// Each of 100,000 tuples a second waits 1,001 ms on the first day, and 3,001 ms on the second.
	for secs := int64(60); secs <= 2*86400; secs += 60 {
		counts := allTime(map[storm.GlobalStreamID]int64{source: 100_000 * secs})
		mean := 1001 + 2000*float64(max(secs-86400, 0))/float64(secs)
		s.Add(new(FromStorm(storm.ClusterWorkerHeartbeat{UptimeSecs: int32(secs), ExecutorStats: map[storm.ExecutorInfo]storm.ExecutorStats{
			firstExecutor: {Specific: storm.ExecutorSpecificStats{Bolt: &storm.BoltStats{
				Executed: counts, Acked: counts,
				ExecuteMsAvg: allTime(map[storm.GlobalStreamID]float64{source: 0.15}), ProcessMsAvg: allTime(map[storm.GlobalStreamID]float64{source: mean}),
			}}},
		}}, oneTask)))
	}
	summary := []storm.ExecutorSummary{{Stats: new(executorOf(s, false))}}
	for window, want := range map[string]float64{storm.AllTime: 2001, "600": 3001, "10800": 3001, "86400": 3001} {
		got := Sum(summary, window, false).Aggregate(storm.BoltType).SpecificStats.Bolt
		if math.Abs(got.ProcessLatencyMs-want) > 1 || math.Abs(got.ExecuteLatencyMs-0.15) > 0.001 {
			t.Errorf("%s: got %+v, want a process latency of %v", window, got, want)
		}
	}
}

func TestUnkeptTuplesCountWithTheirExecution(t *testing.T) {
	if got := ProcessMs(&gale.Durations{Count: 1, SumMicros: 97_000}, 4, gale.Histogram{Count: 1, SumNanos: 1e6}); got != 25 {
		t.Error(got)
	}
}

func TestASpoutWithoutMetricsHasNoWindows(t *testing.T) {
	empty := storm.ExecutorStats{
		Emitted: map[string]map[string]int64{}, Transferred: map[string]map[string]int64{}, Rate: 1,
		Specific: storm.ExecutorSpecificStats{Spout: &storm.SpoutStats{
			Acked: map[string]map[string]int64{}, Failed: map[string]map[string]int64{}, CompleteMsAvg: map[string]map[string]float64{},
		}},
	}
	for _, listed := range []map[storm.ExecutorInfo]storm.ExecutorStats{nil, {firstExecutor: empty}} {
		var s Series
		s.Add(new(FromStorm(storm.ClusterWorkerHeartbeat{UptimeSecs: 60, ExecutorStats: listed}, oneTask)))
		if diff := cmp.Diff(empty, executorOf(s, true)); diff != "" || s.Latest.NoCounters != (listed == nil) {
			t.Errorf("uncounted: %v\n%s", s.Latest.NoCounters, diff)
		}
		if !FromStorm(storm.ClusterWorkerHeartbeat{UptimeSecs: 1, ExecutorStats: listed}, oneTask).NoCounters {
			t.Error("the zeros of a worker's first report count")
		}
	}
}
