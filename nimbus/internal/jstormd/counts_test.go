package jstormd

import (
	"math"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/gale/gale/internal/observe/stats"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/internal/thrift/jstorm"
)

// level gives each metric its number as count, rate and mean.
func level(minute int64, values map[string]float64) jstorm.MetricInfo {
	info := jstorm.MetricInfo{Metrics: snapshots{}}
	for name, n := range values {
		info.Metrics[name] = map[int32]jstorm.MetricSnapshot{minuteSecs: {Ts: minute, LongValue: new(int64(n)), M1: &n, Mean: &n}}
	}
	return info
}

func upload(m *minutes, sent jstorm.TopologyMetric) []gale.TaskStats {
	return m.add("t", sent, func(task int32) bool { return task == 5 }, func(string) bool { return true })
}

func countsOf(tasks []gale.TaskStats) (counts []stats.Counts) {
	for _, task := range tasks {
		counts = append(counts, stats.CountsOf(task))
	}
	return counts
}

// The names are those that JStorm 2.2.1 sends.
var (
	head       = level(1, map[string]float64{"CC@t@sink@0@@sys@Acked": 1})
	taskLevels = map[string]float64{
		"TC@t@numbers@5@@sys@Emitted": 243, "TC@t@numbers@5@@sys@Acked": 90, "TC@t@numbers@5@@sys@Failed": 5,
		"TC@t@sink@2@@sys@Emitted": 137, "TC@t@sink@2@@sys@Acked": 90, "TC@t@sink@2@@sys@Failed": 5, "TM@t@sink@2@@sys@RecvTps": 2,
		"TC@t@sink@2@@udf@Acked": 1e6,
	}
	streamLevels = map[string]float64{
		"SC@t@numbers@5@default@sys@Emitted": 100, "SC@t@numbers@5@__ack_init@sys@Emitted": 100, "SC@t@numbers@5@__master_task_heartbeat@sys@Emitted": 43,
		"SC@t@numbers@5@default@sys@Acked": 90, "SC@t@numbers@5@default@sys@Failed": 5,
		"SC@t@sink@2@__ack_ack@sys@Emitted": 90, "SC@t@sink@2@default@sys@Acked": 90, "SC@t@sink@2@default@sys@Failed": 5,
		"SM@t@sink@2@default@sys@numbers.RecvTps": 2, "SH@t@sink@2@default@sys@ProcessLatency": 2_001_000,
	}
)

func TestHeartbeatsAndAcksAreNoEmits(t *testing.T) {
	sink := stats.Counts{Executed: 95, Acked: 90, Failed: 5}
	for name, c := range map[string]struct {
		uploads []jstorm.TopologyMetric
		emitted int64
	}{
		"by stream": {[]jstorm.TopologyMetric{{ComponentMetric: head, TaskMetric: level(1, taskLevels), StreamMetric: level(1, streamLevels)}}, 100},
		"by task":   {[]jstorm.TopologyMetric{{ComponentMetric: head, TaskMetric: level(1, taskLevels)}}, 95},
		"in parts":  {[]jstorm.TopologyMetric{{ComponentMetric: head}, {TaskMetric: level(1, taskLevels)}, {StreamMetric: level(1, streamLevels)}, {}}, 100},
	} {
		var m minutes
		var got []gale.TaskStats
		// The same minute counts once.
		for range 2 {
			for _, sent := range c.uploads {
				got = append(got, upload(&m, sent)...)
			}
		}
		if diff := cmp.Diff([]stats.Counts{sink, {Emitted: c.emitted, Acked: 90, Failed: 5}}, countsOf(got)); diff != "" {
			t.Fatalf("%s: %s", name, diff)
		}
		if ms := stats.ProcessMs(got[0].Processed, 90, got[0].Latency); c.emitted == 100 && (ms != 2001 || got[0].Inputs[0].Component != "numbers") {
			t.Errorf("%s: the process latency is %v in %+v", name, ms, got[0])
		}
	}
}

func TestABoltThatNeverAcksStopsCountingWhenItStops(t *testing.T) {
	var m minutes
	for minute, step := range []struct {
		average float64
		want    int64
	}{{1000, 60_000}, {1000, 60_000}, {1000 / math.E, 0}, {147, 0}} {
		got := upload(&m, jstorm.TopologyMetric{ComponentMetric: head, TaskMetric: level(int64(minute), map[string]float64{"TM@t@sink@2@@sys@numbers.RecvTps": step.average})})
		if executed := stats.CountsOf(got...).Executed; executed != step.want {
			t.Errorf("minute %d: got %d, want %d", minute, executed, step.want)
		}
	}
}

func FuzzNoMetricGivesANegativeCount(f *testing.F) {
	f.Add("SC@t@sink@2@default@sys@Acked", -1.0)
	f.Add("SM@t@sink@2@default@sys@a.RecvTps", math.Inf(1))
	f.Add("TM@t@sink@99999999999@@sys@RecvTps", math.NaN())
	f.Fuzz(func(t *testing.T, name string, n float64) {
		c := stats.CountsOf(upload(&minutes{}, jstorm.TopologyMetric{ComponentMetric: head, TaskMetric: level(1, map[string]float64{name: n})})...)
		if min(c.Emitted, c.Executed, c.Acked, c.Failed) < 0 {
			t.Error(c)
		}
	})
}
