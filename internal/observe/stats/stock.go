package stats

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/gale/gale/internal/model"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/internal/thrift/storm"
)

// firstReportSecs is later than the uptime at which a stock worker writes its first metrics.
const firstReportSecs = 30

// FromStorm is the inverse of [Executors]. A stock worker counts by executor, so each executor's counters go to its
// first task.
func FromStorm(beat storm.ClusterWorkerHeartbeat, tasks []model.ComponentTasks) gale.WorkerStats {
	worker := gale.WorkerStats{UptimeSecs: beat.UptimeSecs, NoCounters: len(beat.ExecutorStats) == 0}
	for executor, s := range beat.ExecutorStats {
		if component := model.ComponentOf(tasks, executor.TaskStart); component != "" {
			task := taskOf(s)
			task.Task, task.Component = executor.TaskStart, component
			worker.Tasks = append(worker.Tasks, task)
		}
	}
	// A stock worker writes its first metrics as it starts, and the next a minute later. Their zeros say nothing about
	// that minute.
	worker.NoCounters = worker.NoCounters || worker.UptimeSecs < firstReportSecs && CountsOf(worker.Tasks...) == Counts{}
	slices.SortFunc(worker.Tasks, func(a, b gale.TaskStats) int { return cmp.Compare(a.Task, b.Task) })
	return worker
}

func taskOf(s storm.ExecutorStats) (task gale.TaskStats) {
	const all = storm.AllTime
	sample := func(count int64, millis float64) {
		// The mean of no samples is NaN.
		if millis >= 0 {
			task.Latency.Count += count
			task.Latency.SumNanos += int64(float64(count) * millis * float64(time.Millisecond))
		}
	}
	spout := cmp.Or(s.Specific.Spout, new(storm.SpoutStats))
	bolt := cmp.Or(s.Specific.Bolt, new(storm.BoltStats))
	for _, stream := range keysOf(cmp.Compare, s.Emitted[all], spout.Acked[all], spout.Failed[all]) {
		task.Outputs = append(task.Outputs, gale.OutputStats{
			Stream: stream, Emitted: s.Emitted[all][stream], Transferred: s.Transferred[all][stream],
			Acked: spout.Acked[all][stream], Failed: spout.Failed[all][stream],
		})
		sample(spout.Acked[all][stream], spout.CompleteMsAvg[all][stream])
	}
	bySource := func(a, b storm.GlobalStreamID) int {
		return cmp.Or(cmp.Compare(a.ComponentID, b.ComponentID), cmp.Compare(a.StreamID, b.StreamID))
	}
	if s.Specific.Bolt != nil {
		task.Processed = &gale.Durations{}
	}
	for _, source := range keysOf(bySource, bolt.Executed[all], bolt.Acked[all], bolt.Failed[all]) {
		task.Inputs = append(task.Inputs, gale.InputStats{
			Component: source.ComponentID, Stream: source.StreamID,
			Executed: bolt.Executed[all][source], Acked: bolt.Acked[all][source], Failed: bolt.Failed[all][source],
		})
		sample(bolt.Executed[all][source], bolt.ExecuteMsAvg[all][source])
		acked := bolt.Acked[all][source]
		task.Processed.Count += acked
		if millis := bolt.ProcessMsAvg[all][source]; millis >= 0 {
			task.Processed.SumMicros += int64(float64(acked) * millis * 1000)
		}
	}
	return task
}

func keysOf[K comparable](compare func(a, b K) int, counts ...map[K]int64) (keys []K) {
	for _, m := range counts {
		keys = slices.AppendSeq(keys, maps.Keys(m))
	}
	slices.SortFunc(keys, compare)
	return slices.Compact(keys)
}
