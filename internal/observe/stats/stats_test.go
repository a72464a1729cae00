package stats

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/gale/gale/internal/model"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/internal/thrift/storm"
)

func samples(count int64, each time.Duration) gale.Histogram {
	return gale.Histogram{Count: count, SumNanos: count * int64(each), Buckets: []gale.Bucket{{UpperNanos: int64(each) + 1, Count: count}}}
}

func TestHistogram(t *testing.T) {
	h := Merge(Merge(samples(1, 1010), samples(49, 10)), samples(50, 10))
	got := []time.Duration{Mean(h), Quantile(h, 0), Quantile(h, 0.99), Quantile(h, 0.991), Quantile(h, 1), Mean(gale.Histogram{}), Quantile(gale.Histogram{}, 0.5)}
	if diff := cmp.Diff([]time.Duration{20, 11, 11, 1011, 1011, 0, 0}, got); diff != "" || len(h.Buckets) != 2 {
		t.Error(diff, h)
	}
}

func TestExecutorsSumTheirTasks(t *testing.T) {
	out := []gale.OutputStats{{Stream: "s", Emitted: 10, Transferred: 20, Acked: 5, Failed: 1, TimedOut: 2}}
	worker := gale.WorkerStats{Tasks: []gale.TaskStats{
		{Task: 2, Component: "spout", Outputs: out, Latency: samples(3, time.Millisecond)},
		{Task: 3, Component: "spout", Outputs: out, Latency: samples(1, 5*time.Millisecond)},
		{Task: 4, Component: "bolt", Inputs: []gale.InputStats{{Component: "spout", Stream: "s", Executed: 7}}, Latency: samples(1, time.Millisecond)},
	}}
	got := Executors(worker, []model.Executor{{First: 1, Last: 1}, {First: 2, Last: 3}, {First: 4, Last: 4}}, func(c string) bool { return c == "spout" })
	want := storm.ExecutorStats{
		Emitted: allTime(map[string]int64{"s": 20}), Transferred: allTime(map[string]int64{"s": 40}), Rate: 1,
		Specific: storm.ExecutorSpecificStats{Spout: &storm.SpoutStats{
			Acked: allTime(map[string]int64{"s": 10}), Failed: allTime(map[string]int64{"s": 6}), CompleteMsAvg: allTime(map[string]float64{"s": 2}),
		}},
	}
	if diff := cmp.Diff(want, got[storm.ExecutorInfo{TaskStart: 2, TaskEnd: 3}]); diff != "" {
		t.Error(diff)
	}
	bolt, source := got[storm.ExecutorInfo{TaskStart: 4, TaskEnd: 4}].Specific.Bolt, storm.GlobalStreamID{ComponentID: "spout", StreamID: "s"}
	if bolt.Executed[storm.AllTime][source] != 7 || bolt.ExecuteMsAvg[storm.AllTime][source] != 1 {
		t.Errorf("bolt: %+v", bolt)
	}
	if got[storm.ExecutorInfo{TaskStart: 1, TaskEnd: 1}].Specific.Bolt == nil {
		t.Error("an acker has no figures")
	}
}
