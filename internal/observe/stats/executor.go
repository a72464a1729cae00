package stats

import (
	"time"

	"github.com/gale/gale/internal/model"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/internal/thrift/storm"
)

// Executors sums a worker's tasks into Storm's statistics for each executor, in the window [storm.AllTime].
//
// Storm has a latency for each stream. A native worker samples one for each task, which is reported for all of the
// task's streams.
func Executors(worker gale.WorkerStats, executors []model.Executor, isSpout func(component string) bool) map[storm.ExecutorInfo]storm.ExecutorStats {
	spouts := map[int32]bool{}
	for _, task := range worker.Tasks {
		spouts[task.Task] = isSpout(task.Component)
	}
	return sumExecutors(worker, executors, func(e model.Executor) bool { return spouts[e.First] })
}

func sumExecutors(worker gale.WorkerStats, executors []model.Executor, isSpout func(model.Executor) bool) map[storm.ExecutorInfo]storm.ExecutorStats {
	byTask := make(map[int32]*gale.TaskStats, len(worker.Tasks))
	for i := range worker.Tasks {
		byTask[worker.Tasks[i].Task] = &worker.Tasks[i]
	}
	result := make(map[storm.ExecutorInfo]storm.ExecutorStats, len(executors))
	for _, e := range executors {
		var tasks []*gale.TaskStats
		for id := e.First; id <= e.Last; id++ {
			if task := byTask[id]; task != nil {
				tasks = append(tasks, task)
			}
		}
		result[storm.ExecutorInfo{TaskStart: e.First, TaskEnd: e.Last}] = sum(tasks, isSpout(e))
	}
	return result
}

func sum(tasks []*gale.TaskStats, spout bool) storm.ExecutorStats {
	emitted, transferred := map[string]int64{}, map[string]int64{}
	var latency gale.Histogram
	for _, task := range tasks {
		latency = Merge(latency, task.Latency)
		for _, out := range task.Outputs {
			emitted[out.Stream] += out.Emitted
			transferred[out.Stream] += out.Transferred
		}
	}
	// Rate is the factor by which Storm has scaled its sampled counters. gale's counters are exact.
	s := storm.ExecutorStats{Emitted: allTime(emitted), Transferred: allTime(transferred), Rate: 1}
	if millis := float64(Mean(latency)) / float64(time.Millisecond); spout {
		s.Specific.Spout = sumSpout(tasks, millis)
	} else {
		s.Specific.Bolt = sumBolt(tasks, millis)
	}
	return s
}

func sumSpout(tasks []*gale.TaskStats, millis float64) *storm.SpoutStats {
	acked := map[string]int64{}
	failed := map[string]int64{}
	latency := map[string]float64{}
	for _, task := range tasks {
		for _, out := range task.Outputs {
			acked[out.Stream] += out.Acked
			failed[out.Stream] += out.Failed + out.TimedOut
			latency[out.Stream] = millis
		}
	}
	return &storm.SpoutStats{Acked: allTime(acked), Failed: allTime(failed), CompleteMsAvg: allTime(latency)}
}

func sumBolt(tasks []*gale.TaskStats, millis float64) *storm.BoltStats {
	type counts = map[storm.GlobalStreamID]int64
	type means = map[storm.GlobalStreamID]float64
	executed := counts{}
	acked := counts{}
	failed := counts{}
	latency := means{}
	process := means{}
	processMs := meanProcessMs(tasks)
	for _, task := range tasks {
		for _, in := range task.Inputs {
			source := storm.GlobalStreamID{ComponentID: in.Component, StreamID: in.Stream}
			executed[source] += in.Executed
			acked[source] += in.Acked
			failed[source] += in.Failed
			latency[source], process[source] = millis, processMs
		}
	}
	return &storm.BoltStats{
		Executed: allTime(executed), Acked: allTime(acked), Failed: allTime(failed),
		ExecuteMsAvg: allTime(latency), ProcessMsAvg: allTime(process),
	}
}

func meanProcessMs(tasks []*gale.TaskStats) float64 {
	var sum float64
	var all int64
	for _, task := range tasks {
		var acked int64
		for _, in := range task.Inputs {
			acked += in.Acked
		}
		sum += float64(acked) * ProcessMs(task.Processed, acked, task.Latency)
		all += acked
	}
	return sum / float64(max(all, 1))
}

// allTime puts values into the all-time window. Like Storm, it leaves an empty window out, since Storm's clients expect
// a stream in each window.
func allTime[K comparable, V any](values map[K]V) map[string]map[K]V {
	if len(values) == 0 {
		return map[string]map[K]V{}
	}
	return map[string]map[K]V{storm.AllTime: values}
}
