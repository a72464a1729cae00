package host

import (
	"cmp"
	"log/slog"
	"maps"
	"regexp"
	"slices"
	"time"

	"github.com/gale/gale/internal/engine/flow"
	"github.com/gale/gale/internal/model"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/worker/internal/task"
)

// reportWait is how long statistics wait for a fresh report. The worker's heartbeat must not wait for a slow JVM.
const reportWait = 300 * time.Millisecond

// hostedTask is the worker's record of a task in the host. Host.mu guards what changes.
type hostedTask struct {
	id        int
	component *flow.Component
	errors    *task.ErrorReporter
	createdAt int64
	// earlier has the counters of all earlier processes, and current those of the present one. A worker's counters
	// must never fall. current has no Load before the first report.
	earlier, current gale.TaskStats
	restarts         int64
	hotKeys          *task.HotKeys
}

func newHostedTask(env *task.Env, id int, c *flow.Component) *hostedTask {
	t := &hostedTask{id: id, component: c, createdAt: flow.Now()}
	// The host logs its errors itself.
	t.errors = task.NewErrorReporter(env, c, id, slog.New(slog.DiscardHandler))
	t.earlier.Load = &gale.TaskLoad{}
	for _, s := range c.Outputs {
		t.earlier.Outputs = append(t.earlier.Outputs, gale.OutputStats{Stream: s.ID})
	}
	for _, in := range c.Inputs {
		t.earlier.Inputs = append(t.earlier.Inputs, gale.InputStats{Component: in.Component, Stream: in.Stream})
	}
	return t
}

// refresh asks for a report, and reports whether one has come in time.
func (h *Host) refresh() bool {
	h.mu.Lock()
	reported, p := h.reported, h.process
	h.mu.Unlock()
	if p == nil {
		return false
	}
	h.mailbox.send(request{Report: true})
	timer := time.NewTimer(reportWait)
	defer timer.Stop()
	select {
	case <-reported:
		return true
	case <-timer.C:
		return false
	}
}

// signalReport ends the waits for a report. The caller holds mu.
func (h *Host) signalReport() {
	close(h.reported)
	h.reported = make(chan struct{})
}

func (h *Host) takeReport(r *report) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, reported := range r.Tasks {
		t := h.tasks[int(reported.Task)]
		if t == nil || reported.Load == nil {
			continue
		}
		t.current = reported.TaskStats
		if reported.KeySamples != nil && t.hotKeys == nil {
			t.hotKeys = new(task.HotKeys)
		}
		for _, key := range reported.KeySamples {
			t.hotKeys.AddText(key)
		}
	}
	h.last = report{Drained: r.Drained, Progress: r.Progress}
	h.signalReport()
}

// endProcess keeps the counters of a process that has ended, and forgets the rest.
func (t *hostedTask) endProcess() {
	sum := t.total()
	t.earlier = gale.TaskStats{Outputs: sum.Outputs, Inputs: sum.Inputs, Latency: sum.Latency, Refused: sum.Refused, Processed: sum.Processed, Load: sum.Load}
	t.current = gale.TaskStats{}
}

// Stats returns the statistics of the host's spouts and bolts.
func (h *Host) Stats() (all []gale.TaskStats) {
	h.refresh()
	h.mu.Lock()
	defer h.mu.Unlock()
	now := flow.Now()
	for _, id := range slices.Sorted(maps.Keys(h.tasks)) {
		t := h.tasks[id]
		if model.IsSystem(t.component.ID) {
			continue
		}
		s := t.total()
		s.Task, s.Component, s.Restarts = int32(id), t.component.ID, t.restarts
		s.Load.ElapsedNanos, s.Load.Down = now-t.createdAt, h.down.Read(now)
		s.Opening = s.Opening || h.process != nil && t.current.Load == nil
		s.Source = kafkaPartitions(s.Metrics)
		if t.hotKeys != nil {
			arrived := s.Queued
			for _, in := range s.Inputs {
				arrived += in.Executed
			}
			s.HotKeys, s.RecentInputs = t.hotKeys.Top(), new(t.hotKeys.RecentInputs(arrived, now))
		}
		all = append(all, s)
	}
	return all
}

// ackedBy returns how many tuples a bolt task had acked at its last report.
func (h *Host) ackedBy(t *hostedTask) (acked int64) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, in := range slices.Concat(t.earlier.Inputs, t.current.Inputs) {
		acked += in.Acked
	}
	return acked
}

// total returns the current statistics, with the earlier counters added. It shares nothing that changes.
func (t *hostedTask) total() gale.TaskStats {
	sum, earlier := t.current, t.earlier
	sum.Outputs, sum.Inputs = slices.Clone(earlier.Outputs), slices.Clone(earlier.Inputs)
	for _, out := range t.current.Outputs {
		if at := slices.IndexFunc(sum.Outputs, func(o gale.OutputStats) bool { return o.Stream == out.Stream }); at >= 0 {
			o := &sum.Outputs[at]
			o.Emitted, o.Transferred = o.Emitted+out.Emitted, o.Transferred+out.Transferred
			o.Acked, o.Failed, o.TimedOut = o.Acked+out.Acked, o.Failed+out.Failed, o.TimedOut+out.TimedOut
		}
	}
	for _, in := range t.current.Inputs {
		if at := slices.IndexFunc(sum.Inputs, func(i gale.InputStats) bool { return i.Component == in.Component && i.Stream == in.Stream }); at >= 0 {
			i := &sum.Inputs[at]
			i.Executed, i.Acked, i.Failed = i.Executed+in.Executed, i.Acked+in.Acked, i.Failed+in.Failed
		}
	}
	sum.Refused += earlier.Refused
	sum.Latency = addHistograms(earlier.Latency, sum.Latency)
	if before := earlier.Processed; before != nil {
		now := cmp.Or(sum.Processed, &gale.Durations{})
		sum.Processed = &gale.Durations{Count: before.Count + now.Count, SumMicros: before.SumMicros + now.SumMicros}
	}
	load, before := *cmp.Or(sum.Load, &gale.TaskLoad{}), earlier.Load
	load.Working, load.Blocked, load.Limited = load.Working+before.Working, load.Blocked+before.Blocked, load.Limited+before.Limited
	load.StackSamples, load.WaitingSamples = load.StackSamples+before.StackSamples, load.WaitingSamples+before.WaitingSamples
	sum.Load = &load
	return sum
}

func addHistograms(a, b gale.Histogram) gale.Histogram {
	counts := map[int64]int64{}
	for _, bucket := range slices.Concat(a.Buckets, b.Buckets) {
		counts[bucket.UpperNanos] += bucket.Count
	}
	sum := gale.Histogram{Count: a.Count + b.Count, SumNanos: a.SumNanos + b.SumNanos}
	for _, upper := range slices.Sorted(maps.Keys(counts)) {
		sum.Buckets = append(sum.Buckets, gale.Bucket{UpperNanos: upper, Count: counts[upper]})
	}
	return sum
}

// kafkaEndOffset matches a metric of Storm's KafkaSpout. It has the same name in the metrics APIs v1 and v2.
var kafkaEndOffset = regexp.MustCompile(`^(kafkaOffset\.(.+)/partition_(\d+)/)latestTimeOffset$`)

// kafkaPartitions returns the partitions that a KafkaSpout reads, or nil for any other task.
func kafkaPartitions(metrics map[string]float64) *gale.Source {
	var partitions []gale.Partition
	for name, end := range metrics {
		if m := kafkaEndOffset.FindStringSubmatch(name); m != nil {
			// The spout gives 0 as the end when it cannot reach the broker.
			if done, known := metrics[m[1]+"latestCompletedOffset"]; known && done <= end {
				partitions = append(partitions, gale.Partition{Name: m[2] + "/" + m[3], Done: int64(done), End: int64(end)})
			}
		}
	}
	if partitions == nil {
		return nil
	}
	slices.SortFunc(partitions, func(a, b gale.Partition) int { return cmp.Compare(a.Name, b.Name) })
	return &gale.Source{Partitions: partitions}
}
