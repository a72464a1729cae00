package metrics

import (
	"encoding/json"
	"math"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/gale/gale/internal/model"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/internal/thrift/storm"
)

var graph = &model.Topology{Components: []model.Component{
	{ID: "a", Role: model.Bolt, Inputs: []model.Input{{Component: "b"}}},
	{ID: "b", Role: model.Bolt, Inputs: []model.Input{{Component: "a"}, {Component: "z"}}},
	{ID: "z", Role: model.Spout},
}}

// bolt has worked half of the time, and waited for a receiver in a tenth.
func bolt(secs, executed int64, buckets ...gale.Bucket) Counters {
	return Counters{Graph: graph, Workers: []Worker{{Host: "h", Stats: &gale.WorkerStats{UptimeSecs: int32(secs), Tasks: []gale.TaskStats{{
		Task: 1, Component: "b", Inputs: []gale.InputStats{{Component: "z", Executed: executed}},
		Load:    &gale.TaskLoad{ElapsedNanos: secs * 1e9, Working: secs * 6e8, Blocked: secs * 1e8},
		Latency: gale.Histogram{Buckets: buckets},
		Metrics: map[string]float64{"sold": float64(2 * executed), "wild": math.NaN()},
	}}}}}}
}

func TestRatesFollowTheWorkersOwnClock(t *testing.T) {
	type seen struct {
		Rate, Input, Sold, Busy, Backpressure, P50 float64
		Missing                                    int
	}
	slow, fast := gale.Bucket{UpperNanos: 8e6, Count: 1000}, gale.Bucket{UpperNanos: 1e6, Count: 5}
	var m Meter
	for _, step := range []struct {
		what     string
		at       time.Duration
		snapshot Counters
		want     seen
	}{
		{"first", 0, bolt(10, 1000, slow), seen{100, 100, 200, 0.5, 0.1, 8, 0}},
		{"one report missed", time.Second, bolt(12, 1600, fast, slow), seen{300, 300, 600, 0.5, 0.1, 1, 0}},
		{"seen twice", 2 * time.Second, bolt(12, 1600, fast, slow), seen{300, 300, 600, 0.5, 0.1, 1, 0}},
		{"silent", time.Minute, bolt(12, 1600, fast, slow), seen{Missing: 1}},
		{"still silent", time.Minute + time.Second, bolt(12, 1600, fast, slow), seen{Missing: 1}},
		{"restarted", 2 * time.Minute, bolt(2, 100), seen{50, 50, 100, 0.5, 0.1, 0, 0}},
	} {
		r := m.Measure(step.snapshot, time.Unix(0, 0).Add(step.at))
		c := r.Component("b")
		if diff := cmp.Diff(step.want, seen{c.ExecuteRate, c.Inputs["z"], r.UserMetrics["sold"].Rate, r.Busy, r.Backpressure, c.P50Ms, r.MissingWorkers()}); diff != "" {
			t.Errorf("%s: %s", step.what, diff)
		}
		if _, err := json.Marshal(r); err != nil || r.Components[0].ID != "z" || len(r.Components) != 3 {
			t.Errorf("%s: %v, with the components %v", step.what, err, r.Components)
		}
	}
}

func TestACheckpointAgesWhileItsCoordinatorIsGone(t *testing.T) {
	var m Meter
	with := func(c gale.CheckpointStats) Counters {
		s := bolt(5, 0)
		s.Workers[0].Stats.Checkpoints = &c
		return s
	}
	for i, step := range []struct {
		snapshot Counters
		wantAge  float64
	}{{with(gale.CheckpointStats{}), 5}, {with(gale.CheckpointStats{ID: 7, TimeMillis: 9000}), 1}, {Counters{Graph: graph}, 11}, {with(gale.CheckpointStats{}), 21}} {
		if got := m.Measure(step.snapshot, time.Unix(10*int64(i), 0)).Checkpoint.AgeSecs; got != step.wantAge {
			t.Errorf("step %d: the age is %v, not %v", i, got, step.wantAge)
		}
	}
}

func TestReportsFindTheirHosts(t *testing.T) {
	executor := func(host, component string, task int32) storm.ExecutorSummary {
		return storm.ExecutorSummary{Host: host, Port: 6700, ComponentID: component, ExecutorInfo: storm.ExecutorInfo{TaskStart: task, TaskEnd: task}}
	}
	report := func(uptime int32, tasks ...gale.TaskStats) gale.WorkerReport {
		return gale.WorkerReport{Worker: gale.WorkerID{Port: 6700}, Stats: &gale.WorkerStats{UptimeSecs: uptime, Tasks: tasks}}
	}
	java := executor("java", "z", 5)
	java.UptimeSecs, java.Stats = 3, &storm.ExecutorStats{Emitted: map[string]map[string]int64{storm.AllTime: {"default": 60, "__ack_init": 60}}}
	workers := attachReports(
		[]storm.ExecutorSummary{executor("down", "a", 2), executor("idle", "__acker", 1), java, executor("up", "b", 3)},
		[]gale.WorkerReport{report(1, gale.TaskStats{Task: 3}), report(2)})
	r := new(Meter).Measure(Counters{Graph: graph, Workers: workers}, time.Now())
	got := map[string]int32{}
	for _, w := range r.Workers {
		got[w.Host] = w.UptimeSecs
	}
	if diff := cmp.Diff(map[string]int32{"down": 0, "up": 1, "idle": 2, "java": 3}, got); diff != "" || r.EmitRate != 20 || r.MissingWorkers() != 1 {
		t.Errorf("the spouts emit %v a second, and %d workers are missing; %s", r.EmitRate, r.MissingWorkers(), diff)
	}
}
