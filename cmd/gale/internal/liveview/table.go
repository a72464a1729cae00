package liveview

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/gale/gale/internal/observe/stats"
	"github.com/gale/gale/internal/thrift/gale"
)

// row holds the metrics of one task, or their sum over a component.
type row struct {
	tasks                            int32
	emitted, executed, acked, failed int64
	emitRate, executeRate            float64
	latency                          gale.Histogram
}

func (r *row) add(other row) {
	r.tasks += other.tasks
	r.emitted += other.emitted
	r.executed += other.executed
	r.acked += other.acked
	r.failed += other.failed
	r.emitRate += other.emitRate
	r.executeRate += other.executeRate
	r.latency = stats.Merge(r.latency, other.latency)
}

func taskRow(t gale.TaskStats) row {
	c := stats.CountsOf(t)
	return row{tasks: 1, emitted: c.Emitted, executed: c.Executed, acked: c.Acked, failed: c.Failed + c.TimedOut, latency: t.Latency}
}

// sample is one worker's report, by task.
type sample struct {
	uptime int32
	tasks  map[int32]row
}

// rateTracker turns successive worker reports into counts and rates. It divides by the difference in each worker's
// uptime, and not by the time between polls, because a poll may see the same report twice or miss one.
type rateTracker struct {
	last map[gale.WorkerID]sample
}

func (m *rateTracker) measure(reports []gale.WorkerReport) map[string]row {
	components, samples := map[string]row{}, map[gale.WorkerID]sample{}
	for _, report := range reports {
		if report.Stats == nil || report.Stats.NoCounters {
			continue
		}
		now, before := sample{report.Stats.UptimeSecs, map[int32]row{}}, m.last[report.Worker]
		if now.uptime < before.uptime {
			before = sample{} // the worker was restarted
		}
		for _, t := range report.Stats.Tasks {
			r, old := taskRow(t), before.tasks[t.Task]
			if elapsed := float64(now.uptime - before.uptime); elapsed > 0 {
				r.emitRate = float64(max(r.emitted-old.emitted, 0)) / elapsed
				r.executeRate = float64(max(r.executed-old.executed, 0)) / elapsed
			} else {
				r.emitRate, r.executeRate = old.emitRate, old.executeRate
			}
			now.tasks[t.Task] = r
			sum := components[t.Component]
			sum.add(r)
			components[t.Component] = sum
		}
		samples[report.Worker] = now
	}
	m.last = samples
	return components
}

func formatTable(components map[string]row) string {
	var out strings.Builder
	w := tabwriter.NewWriter(&out, 0, 0, 2, ' ', tabwriter.AlignRight)
	fmt.Fprintln(w, "component\ttasks\temitted\t/s\texecuted\t/s\tacked\tfailed\tlatency\t")
	for _, id := range slices.Sorted(maps.Keys(components)) {
		if r := components[id]; !strings.HasPrefix(id, "__") {
			fmt.Fprintf(w, "%s\t%d\t%d\t%.0f\t%d\t%.0f\t%d\t%d\t%s\t\n",
				id, r.tasks, r.emitted, r.emitRate, r.executed, r.executeRate, r.acked, r.failed, orUnknown(r.latency.Count > 0, formatDuration(stats.Mean(r.latency))))
		}
	}
	_ = w.Flush() // a strings.Builder never fails
	return out.String()
}

// formatDuration rounds a duration to three significant digits.
func formatDuration(d time.Duration) string {
	unit := time.Nanosecond
	for d/unit >= 1000 {
		unit *= 10
	}
	return d.Round(unit).String()
}
