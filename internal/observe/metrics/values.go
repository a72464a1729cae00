package metrics

import (
	"math"
	"slices"

	"github.com/gale/gale/internal/observe/stats"
	"github.com/gale/gale/internal/thrift/gale"
)

// Values are the metrics of a task, or their sum over several tasks. Counters start when the worker does. Rates (per
// second), shares and latencies cover the time since the previous report.
type Values struct {
	Emitted  int64 `json:"emitted"`
	Executed int64 `json:"executed"`
	Acked    int64 `json:"acked"`
	// Failed includes TimedOut.
	Failed   int64 `json:"failed"`
	TimedOut int64 `json:"timedOut"`
	Restarts int64 `json:"restarts"`
	Queued   int64 `json:"queued"`
	Unacked  int64 `json:"unacked"`
	// HasCounts says that the counters and rates are known, because some task has reported them.
	HasCounts bool `json:"hasCounts"`
	// HasLoad says that Queued, Unacked and Backpressure are known. Stock workers do not report them.
	HasLoad bool `json:"hasLoad"`

	EmitRate    float64 `json:"emitRate"`
	ExecuteRate float64 `json:"executeRate"`
	AckRate     float64 `json:"ackRate"`
	FailRate    float64 `json:"failRate"`
	// Busy and Backpressure are shares of time, each taken from the task that has the largest. A spout's Busy is always
	// 0, since its work cannot be told from its wait for input.
	Busy         float64 `json:"busy"`
	Backpressure float64 `json:"backpressure"`
	// The latencies are 0 when there is no sample.
	MeanMs float64 `json:"meanMs"`
	P50Ms  float64 `json:"p50Ms"`
	P99Ms  float64 `json:"p99Ms"`
	// ProcessMs is a bolt's mean time from Execute to the ack. It is 0 when the bolt has acked nothing.
	ProcessMs float64 `json:"processMs"`
	// RecentInputs is the task's weight among the tasks of its bolt. See [stats.RecentInputs].
	RecentInputs float64 `json:"recentInputs,omitempty"`

	// Lag is nil unless a spout reports its partitions.
	Lag *int64 `json:"lag,omitempty"`
	// WatermarkMillis is the earliest watermark of the tasks.
	WatermarkMillis *int64 `json:"watermarkMillis,omitempty"`
	// UserMetrics are the metrics that the components' own code reports, summed over the tasks.
	UserMetrics map[string]Metric `json:"metrics,omitempty"`
	// Inputs are the rates of execution, by source component.
	Inputs map[string]float64 `json:"inputs,omitempty"`

	latency gale.Histogram
	// boltAckRate replaces AckRate in FailShare when tuples are not tracked, so that the failures are a bolt's and the
	// spouts get no acks.
	boltAckRate float64
}

// Metric is the value of a user's metric, with its change per second.
type Metric struct {
	Value float64 `json:"value"`
	Rate  float64 `json:"rate"`
}

// HasBusy reports whether Busy is known. A stock worker times only the calls that have returned, so it is unknown for a
// bolt that hangs there.
func (f Values) HasBusy() bool { return f.HasCounts && (f.HasLoad || f.Busy > 0) }

// FailShare returns the share of failures among the tuples that were acked or failed.
func (f Values) FailShare() float64 {
	if f.FailRate == 0 {
		return 0
	}
	return f.FailRate / (f.FailRate + f.AckRate + f.boltAckRate)
}

// add adds the values of another task. Call computeLatencies after the last one.
func (f *Values) add(more Values) {
	f.Emitted += more.Emitted
	f.Executed += more.Executed
	f.Acked += more.Acked
	f.Failed += more.Failed
	f.TimedOut += more.TimedOut
	f.Unacked += more.Unacked
	f.EmitRate += more.EmitRate
	f.ExecuteRate += more.ExecuteRate
	if acks := f.AckRate + more.AckRate; acks > 0 {
		f.ProcessMs = (f.ProcessMs*f.AckRate + more.ProcessMs*more.AckRate) / acks
	}
	f.AckRate += more.AckRate
	f.RecentInputs += more.RecentInputs
	f.HasCounts = f.HasCounts || more.HasCounts
	f.FailRate += more.FailRate
	f.latency = stats.Merge(f.latency, more.latency)
	for source, rate := range more.Inputs {
		put(&f.Inputs, source, f.Inputs[source]+rate)
	}
	f.addLoad(more)
}

// addLoad adds only the values whose sum makes sense across components.
func (f *Values) addLoad(more Values) {
	f.Restarts += more.Restarts
	f.Queued += more.Queued
	f.HasLoad = f.HasLoad || more.HasLoad
	f.Busy = max(f.Busy, more.Busy)
	f.Backpressure = max(f.Backpressure, more.Backpressure)
	if f.Lag == nil {
		f.Lag = more.Lag
	} else if more.Lag != nil {
		f.Lag = new(*f.Lag + *more.Lag)
	}
	if f.WatermarkMillis == nil || more.WatermarkMillis != nil && *more.WatermarkMillis < *f.WatermarkMillis {
		f.WatermarkMillis = more.WatermarkMillis
	}
	for name, m := range more.UserMetrics {
		f.putUserMetric(name, Metric{f.UserMetrics[name].Value + m.Value, f.UserMetrics[name].Rate + m.Rate})
	}
}

// putUserMetric stores a metric. It leaves out NaN and infinities, which JSON cannot hold.
func (f *Values) putUserMetric(name string, m Metric) {
	if math.IsNaN(m.Rate) || math.IsInf(m.Rate, 0) {
		m.Rate = 0
	}
	if !math.IsNaN(m.Value) && !math.IsInf(m.Value, 0) {
		put(&f.UserMetrics, name, m)
	}
}

func put[V any](m *map[string]V, key string, value V) {
	if *m == nil {
		*m = map[string]V{}
	}
	(*m)[key] = value
}

func (f *Values) computeLatencies() {
	f.MeanMs = float64(stats.Mean(f.latency)) / 1e6
	f.P50Ms = float64(stats.Quantile(f.latency, 0.5)) / 1e6
	f.P99Ms = float64(stats.Quantile(f.latency, 0.99)) / 1e6
}

// lag returns how many records a spout task is behind its source, or nil if it does not report partitions.
func lag(t gale.TaskStats) *int64 {
	if t.Source == nil {
		return nil
	}
	var behind int64
	for _, p := range t.Source.Partitions {
		behind += max(p.End-p.Done, 0)
	}
	return &behind
}

func counts(t gale.TaskStats) Values {
	c := stats.CountsOf(t)
	return Values{
		Emitted: c.Emitted, Executed: c.Executed, Acked: c.Acked, Failed: c.Failed + c.TimedOut, TimedOut: c.TimedOut,
		Restarts: t.Restarts, Queued: t.Queued, Unacked: t.Unacked, HasLoad: t.Load != nil, WatermarkMillis: t.WatermarkMillis, Lag: lag(t),
		RecentInputs: stats.RecentInputs(t),
	}
}

// valuesBetween returns a task's metrics over the secs seconds between two reports.
func valuesBetween(before, now gale.TaskStats, secs float64, spout bool) Values {
	f, old := counts(now), counts(before)
	secs = max(secs, 1e-3)
	rate := func(from, to int64) float64 { return float64(max(to-from, 0)) / secs }
	f.EmitRate = rate(old.Emitted, f.Emitted)
	f.ExecuteRate = rate(old.Executed, f.Executed)
	f.AckRate = rate(old.Acked, f.Acked)
	f.FailRate = rate(old.Failed, f.Failed)
	for _, in := range now.Inputs {
		if stats.IsSystem(in.Stream) {
			continue
		}
		if at := slices.IndexFunc(before.Inputs, func(b gale.InputStats) bool { return b.Component == in.Component && b.Stream == in.Stream }); at >= 0 {
			in.Executed -= before.Inputs[at].Executed
		}
		put(&f.Inputs, in.Component, f.Inputs[in.Component]+rate(0, in.Executed))
	}
	for name, value := range now.Metrics {
		f.putUserMetric(name, Metric{value, (value - before.Metrics[name]) / secs})
	}
	f.latency = histogramSince(before.Latency, now.Latency)
	f.computeLatencies()
	if acked := f.Acked - old.Acked; acked > 0 && !spout {
		f.ProcessMs = stats.ProcessMs(processedSince(before.Processed, now.Processed), acked, f.latency)
	}

	f.Busy = min(f.ExecuteRate*f.MeanMs/1000, 1)
	if load, then := now.Load, before.Load; load != nil {
		if then == nil {
			then = &gale.TaskLoad{}
		}
		f.Backpressure = min(rate(then.Blocked, load.Blocked)/1e9, 1)
		f.Busy = min(rate(then.Working-then.Blocked, load.Working-load.Blocked)/1e9, 1)
	}
	if spout {
		f.Busy = 0
	}
	return f
}

func processedSince(before, now *gale.Durations) *gale.Durations {
	if before == nil || now == nil {
		return now
	}
	return &gale.Durations{Count: max(now.Count-before.Count, 0), SumMicros: max(now.SumMicros-before.SumMicros, 0)}
}

// histogramSince returns the samples that were added between before and now.
func histogramSince(before, now gale.Histogram) gale.Histogram {
	negated := gale.Histogram{Count: -before.Count, SumNanos: -before.SumNanos}
	for _, b := range before.Buckets {
		negated.Buckets = append(negated.Buckets, gale.Bucket{UpperNanos: b.UpperNanos, Count: -b.Count})
	}
	h := stats.Merge(now, negated)
	h.SumNanos = max(h.SumNanos, 0)
	h.Buckets = slices.DeleteFunc(h.Buckets, func(b gale.Bucket) bool { return b.Count <= 0 })
	return h
}
