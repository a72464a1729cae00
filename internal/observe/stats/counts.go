package stats

import (
	"cmp"
	"slices"
	"time"

	"github.com/gale/gale/internal/thrift/gale"
)

// Counts are summed over streams. Acked and Failed count a spout's trees, or a bolt's tuples. Failed excludes TimedOut.
type Counts struct{ Emitted, Executed, Acked, Failed, TimedOut int64 }

// CountsOf sums the counters of some tasks. It leaves out Storm's system streams, which stock workers report.
func CountsOf(tasks ...gale.TaskStats) (c Counts) {
	for _, t := range tasks {
		for _, out := range t.Outputs {
			if IsSystem(out.Stream) {
				continue
			}
			c.Emitted += out.Emitted
			c.Acked += out.Acked
			c.Failed += out.Failed
			c.TimedOut += out.TimedOut
		}
		for _, in := range t.Inputs {
			if IsSystem(in.Stream) {
				continue
			}
			c.Executed += in.Executed
			c.Acked += in.Acked
			c.Failed += in.Failed
		}
	}
	return c
}

// Uptime returns how long a worker had run at a report, as precisely as it is known. It also tells a new report from a
// repeated one: a supervisor repeats the last report of a worker that hangs.
func Uptime(w *gale.WorkerStats) time.Duration {
	if len(w.Tasks) > 0 && w.Tasks[0].Load != nil {
		return time.Duration(w.Tasks[0].Load.ElapsedNanos)
	}
	return time.Duration(w.UptimeSecs) * time.Second
}

// RecentInputs returns a task's weight among the tasks of its bolt. It converts a hot key's share of the task into a
// share of the bolt. The execute rate would not do, because under backpressure only the tasks with a backlog execute
// anything.
func RecentInputs(t gale.TaskStats) float64 {
	if t.RecentInputs != nil {
		return *t.RecentInputs
	}
	return float64(CountsOf(t).Executed + t.Queued)
}

// maxStreams bounds the inputs, and the outputs, that [Accumulate] keeps for a task.
const maxStreams = 1000

// Accumulate adds a stock task's latest increments to its running totals. It modifies neither argument.
func Accumulate(total, more gale.TaskStats) gale.TaskStats {
	total.Outputs = slices.Clone(total.Outputs)
	total.Inputs = slices.Clone(total.Inputs)
	total.Latency = Merge(total.Latency, more.Latency)
	for _, out := range more.Outputs {
		if at := slices.IndexFunc(total.Outputs, func(o gale.OutputStats) bool { return o.Stream == out.Stream }); at >= 0 {
			sum := &total.Outputs[at]
			sum.Emitted += out.Emitted
			sum.Transferred += out.Transferred
			sum.Acked, sum.Failed = sum.Acked+out.Acked, sum.Failed+out.Failed
		} else if len(total.Outputs) < maxStreams {
			total.Outputs = append(total.Outputs, out)
		}
	}
	for _, in := range more.Inputs {
		if at := slices.IndexFunc(total.Inputs, func(i gale.InputStats) bool { return i.Component == in.Component && i.Stream == in.Stream }); at >= 0 {
			sum := &total.Inputs[at]
			sum.Executed += in.Executed
			sum.Acked += in.Acked
			sum.Failed += in.Failed
		} else if len(total.Inputs) < maxStreams {
			total.Inputs = append(total.Inputs, in)
		}
	}
	if more.Processed != nil {
		before := cmp.Or(total.Processed, &gale.Durations{})
		total.Processed = &gale.Durations{Count: before.Count + more.Processed.Count, SumMicros: before.SumMicros + more.Processed.SumMicros}
	}
	return total
}
