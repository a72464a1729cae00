package stats

import (
	"time"

	"github.com/gale/gale/thrift/gale"
)

// Counts are summed over streams. Acked and Failed count a spout's trees, or a bolt's tuples. Failed excludes TimedOut.
type Counts struct{ Emitted, Executed, Acked, Failed, TimedOut int64 }

// CountsOf sums some tasks, without Storm's own streams, which Java workers report.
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

// Clock returns how long a worker had run at a report. A supervisor repeats the last report of a worker that hangs, and this tells a new one.
func Clock(w *gale.WorkerStats) time.Duration {
	if len(w.Tasks) > 0 && w.Tasks[0].Load != nil {
		return time.Duration(w.Tasks[0].Load.Clock)
	}
	return time.Duration(w.UptimeSecs) * time.Second
}
