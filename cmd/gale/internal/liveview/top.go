package liveview

import (
	"fmt"
	"math"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/gale/gale/internal/client/console"
	"github.com/gale/gale/internal/observe/metrics"
	"github.com/gale/gale/internal/thrift/storm"
)

// Replace draws a table in place of the last one.
func (s *Screen) Replace(table string) error { return s.update("", table) }

// FormatTop returns a table with a row for each topology. With detail, each topology gets a table of its components.
func FormatTop(cluster storm.ClusterSummary, readings []metrics.TopologyMetrics, detail bool, now time.Time) string {
	var slots, used int32
	for _, s := range cluster.Supervisors {
		slots, used = slots+s.NumWorkers, used+s.NumUsedWorkers
	}
	var out strings.Builder
	fmt.Fprintf(&out, "%s  supervisors: %d  slots: %d of %d  topologies: %d\n\n", now.Format(time.TimeOnly), len(cluster.Supervisors), used, slots, len(cluster.Topologies))
	w := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
	const columns = "EMIT/s\tACK/s\tFAIL/s\tP50\tP99\tBUSY\tBLOCKED\tQUEUED\tLAG\tRESTARTS\n"
	if !detail {
		fmt.Fprint(w, "TOPOLOGY\tSTATUS\tHEALTH\tWORKERS\t"+columns)
	}
	for _, r := range readings {
		workers := fmt.Sprintf("%d/%d", max(len(r.Workers)-r.MissingWorkers(), 0), max(len(r.Workers), r.WantedWorkers))
		if !detail {
			r.Restarts += r.WorkerExits
			fmt.Fprintf(w, "%s\t%s\t%s\t%s\t%s\n", cell(r.Name), r.Status, r.Condition.Level, workers, metricCells(r.Values))
			continue
		}
		fmt.Fprintf(w, "%s  %s  %s, %s  up %v  workers: %s%s\n", cell(r.Name), r.Status, r.Condition.Level, r.Condition.Activity, time.Duration(r.UptimeSecs)*time.Second, workers, progressText(r, now))
		for _, p := range r.Condition.Problems {
			fmt.Fprintf(w, "%s: %s\n", p.Level, cell(p.Text))
		}
		fmt.Fprint(w, "COMPONENT\tTASKS\tSKEW\tEXEC/s\t"+columns)
		for _, c := range r.Components {
			skew := orUnknown(c.HasCounts, fmt.Sprintf("%.1f", c.Skew()))
			fmt.Fprintf(w, "%s\t%d\t%s\t%s\t%s\n", cell(c.ID), len(c.Tasks), skew, orUnknown(c.HasCounts, formatCount(c.ExecuteRate)), metricCells(c.Values))
		}
		fmt.Fprintln(w)
	}
	_ = w.Flush() // a strings.Builder never fails
	return out.String()
}

func cell(text string) string { return strings.ReplaceAll(console.Printable(text), "\t", " ") }

func progressText(r metrics.TopologyMetrics, now time.Time) (text string) {
	if c := r.Checkpoint; c != nil && c.ID > 0 {
		text += fmt.Sprintf("  checkpoint: %.0fs ago, %dms, %sB", c.AgeSecs, c.DurationMillis, formatCount(float64(c.Bytes)))
	}
	if r.WatermarkMillis != nil {
		text += fmt.Sprintf("  watermark: %v behind", now.Sub(time.UnixMilli(*r.WatermarkMillis)).Round(time.Second))
	}
	return text
}

const unknown = "-"

func orUnknown(isKnown bool, text string) string {
	if !isKnown {
		return unknown
	}
	return text
}

func metricCells(f metrics.Values) string {
	latency := func(ms float64) string { return orUnknown(ms > 0, formatDuration(time.Duration(ms*1e6))) }
	rate := func(n float64) string { return orUnknown(f.HasCounts, formatCount(n)) }
	percent := func(share float64) string { return fmt.Sprintf("%.0f%%", 100*share) }
	typical := latency(f.P50Ms)
	if f.P50Ms == 0 && f.MeanMs > 0 {
		// Stock workers have no percentiles.
		typical = "mean " + latency(f.MeanMs)
	}
	lag, hasLoad := unknown, f.HasLoad && f.HasCounts
	if f.Lag != nil && f.HasCounts {
		lag = formatCount(float64(*f.Lag))
	}
	return strings.Join([]string{
		rate(f.EmitRate), rate(f.AckRate), rate(f.FailRate), typical, latency(f.P99Ms), orUnknown(f.HasBusy(), percent(f.Busy)),
		orUnknown(hasLoad, percent(f.Backpressure)), orUnknown(hasLoad, formatCount(float64(f.Queued))), lag, fmt.Sprint(f.Restarts),
	}, "\t")
}

// formatCount rounds a number to three significant digits and a unit, as in 12.3k.
func formatCount(n float64) string {
	units := []string{"", "k", "M", "G", "T", "P", "E"}
	for ; n >= 999.5 && len(units) > 1; n /= 1000 {
		units = units[1:]
	}
	return fmt.Sprintf("%.3g%s", math.Round(100*n)/100, units[0])
}
