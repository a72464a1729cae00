package jstormd

import (
	"testing"
	"time"

	"github.com/gale/gale/internal/cluster"
	"github.com/gale/gale/internal/observe/stats"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/internal/thrift/jstorm"
)

func TestJStormsWorkerIsCountedOnlyWhileMetricsCome(t *testing.T) {
	var c workerTotals
	var record cluster.Record
	var last map[int32]jstorm.TaskHeartbeat
	start, tasks := time.Now(), []int32{1}
	at := func(secs int) time.Time { return start.Add(time.Duration(secs) * time.Second) }
	beat := func(secs int, uptime int32) *gale.WorkerStats {
		beats := map[int32]jstorm.TaskHeartbeat{1: {Uptime: uptime}}
		c.noteBeats(last, beats, 1, at(secs))
		last = beats
		return c.statsAtBeat(record, tasks, at(secs))
	}
	count := func(secs int) *gale.WorkerStats {
		c.add(tasks, map[int32]gale.TaskStats{1: {Outputs: []gale.OutputStats{{Stream: "s", Acked: 10}}}}, at(secs))
		return c.stats(record, tasks, at(secs))
	}
	want := func(what string, got *gale.WorkerStats, uptime int32, acked int64, uncounted bool) {
		t.Helper()
		if got == nil || got.UptimeSecs != uptime || stats.CountsOf(got.Tasks...).Acked != acked || got.NoCounters != uncounted {
			t.Fatalf("%s: got %+v", what, got)
		}
	}
	want("before the first metrics", beat(10, 10), 10, 0, true)
	first := count(35)
	if report := beat(40, 40); report != nil {
		t.Errorf("a heartbeat repeats the counts: %+v", report)
	}
	want("the second minute", count(95), 95, 20, false)
	want("the first minute", first, 35, 10, false)
	want("once they have stopped", beat(250, 250), 250, 20, true)
	want("once they are back", count(275), 275, 30, false)
	record.Workers.MetricsOff = true
	want("turned off", beat(280, 280), 280, 30, true)
	record.Workers.MetricsOff = false
	want("a new process", beat(300, 5), 5, 0, true)
}
