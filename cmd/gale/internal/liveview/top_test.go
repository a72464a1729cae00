package liveview

import (
	"strings"
	"testing"
	"time"

	"github.com/gale/gale/internal/model"
	"github.com/gale/gale/internal/observe/metrics"
	"github.com/gale/gale/internal/thrift/gale"
)

func TestTopShowsWhatIsUnknownAsUnknown(t *testing.T) {
	stock := gale.TaskStats{
		Task: 1, Component: "sink", Inputs: []gale.InputStats{{Executed: 600, Acked: 600}},
		Latency: gale.Histogram{Count: 600, SumNanos: 600 * 20e6}, Processed: &gale.Durations{Count: 600, SumMicros: 600 * 2001e3},
	}
	var m metrics.Meter
	for _, step := range []struct {
		stats     gale.WorkerStats
		want      string
		processMs float64
	}{
		{gale.WorkerStats{UptimeSecs: 59, NoCounters: true, Tasks: []gale.TaskStats{{Task: 1, Component: "sink"}}}, "- - - - - - - - - 0", 0},
		{gale.WorkerStats{UptimeSecs: 60, Tasks: []gale.TaskStats{stock}}, "0 10 0 mean 20ms - 20% - - - 0", 2001},
	} {
		s := metrics.Counters{Graph: &model.Topology{Components: []model.Component{{ID: "sink", Role: model.Bolt}}}, Workers: []metrics.Worker{{Stats: &step.stats}}}
		sink := m.Measure(s, time.Now()).Components[0]
		if got := strings.Join(strings.Fields(metricCells(sink.Values)), " "); got != step.want || sink.ProcessMs != step.processMs {
			t.Errorf("got %q and %v ms, want %q and %v", got, sink.ProcessMs, step.want, step.processMs)
		}
	}
}
