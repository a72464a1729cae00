package jstormd

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/internal/thrift/jstorm"
)

const (
	minuteSecs = 60
	// maxMetricValue keeps what a master sends from overflowing a sum.
	maxMetricValue = 1e12
)

// minutes turns the uploads of topology masters into what each task has done in a minute.
type minutes struct {
	mu         sync.Mutex
	topologies map[string]*uploads
}

// uploads hold the snapshots of the last whole minute, and those of the next so far.
type uploads struct {
	last, next map[string]jstorm.MetricSnapshot
}

// add takes one upload, and returns the tasks' counts once a minute is complete. A master splits a large upload by
// level, and sends the level of Netty last.
func (m *minutes) add(id string, sent jstorm.TopologyMetric, isSpout func(task int32) bool, isAlive func(id string) bool) []gale.TaskStats {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.topologies == nil {
		m.topologies = map[string]*uploads{}
	}
	u := cmp.Or(m.topologies[id], &uploads{next: map[string]jstorm.MetricSnapshot{}})
	m.topologies[id] = u
	maps.DeleteFunc(m.topologies, func(id string, _ *uploads) bool { return !isAlive(id) })
	for _, level := range []jstorm.MetricInfo{sent.TaskMetric, sent.StreamMetric} {
		for name, windows := range level.Metrics {
			if snapshot, has := windows[minuteSecs]; has && len(u.next) < 2*maxMetrics {
				u.next[name] = snapshot
			}
		}
	}
	hasHead, hasTasks := len(sent.ComponentMetric.Metrics) > 0, len(sent.TaskMetric.Metrics) > 0
	isTail := !hasHead && !hasTasks && len(sent.WorkerMetric.Metrics)+len(sent.StreamMetric.Metrics) == 0
	if whole := hasHead && hasTasks || isTail; !whole || len(u.next) == 0 {
		return nil
	}
	tasks := tasksOf(u.last, u.next, isSpout)
	u.last, u.next = u.next, map[string]jstorm.MetricSnapshot{}
	return tasks
}

// streamMinute is what a task has done with one stream, or with all.
type streamMinute struct {
	emitted, acked, failed int64
	// settles says that the task has acked or failed a tuple at some time.
	settles bool
	// received is an estimate, by source component.
	received                     map[string]float64
	processMicros, executeMicros float64
}

// allStreams stands for the stream in the names of a task's own metrics.
const allStreams = ""

func tasksOf(before, now map[string]jstorm.MetricSnapshot, isSpout func(task int32) bool) (tasks []gale.TaskStats) {
	byTask := map[int32]map[string]*streamMinute{}
	for name, snapshot := range now {
		task, stream, metric, ok := parseName(name)
		if earlier, had := before[name]; !ok || had && earlier.Ts == snapshot.Ts {
			continue
		}
		if byTask[task] == nil {
			byTask[task] = map[string]*streamMinute{allStreams: {}}
		}
		s := cmp.Or(byTask[task][stream], &streamMinute{})
		byTask[task][stream] = s
		s.note(metric, before[name], snapshot)
	}
	for _, id := range slices.Sorted(maps.Keys(byTask)) {
		tasks = append(tasks, taskOf(id, byTask[id], isSpout(id)))
	}
	return tasks
}

// parseName reads KIND@TOPOLOGY@COMPONENT@TASK@STREAM@GROUP@METRIC. Users' own metrics have another group.
func parseName(name string) (task int32, stream, metric string, ok bool) {
	parts := strings.Split(name, "@")
	if len(parts) != 7 || parts[5] != "sys" {
		return 0, "", "", false
	}
	id, err := strconv.ParseInt(parts[3], 10, 32)
	return int32(id), parts[4], parts[6], err == nil
}

func clamped[N int64 | float64](n *N) N {
	if n != nil && *n > 0 {
		return min(*n, maxMetricValue)
	}
	return 0
}

func (s *streamMinute) note(metric string, before, now jstorm.MetricSnapshot) {
	switch source, isRate := strings.CutSuffix(metric, "RecvTps"); {
	case isRate:
		if s.received == nil {
			s.received = map[string]float64{}
		}
		s.received[strings.TrimSuffix(source, ".")] = minuteSecs * rateOfMinute(clamped(before.M1), clamped(now.M1))
	case metric == "Emitted":
		s.emitted = clamped(now.LongValue)
	case metric == "Acked":
		s.acked, s.settles = clamped(now.LongValue), true
	case metric == "Failed":
		s.failed, s.settles = clamped(now.LongValue), true
	case metric == "ProcessLatency":
		s.processMicros = clamped(now.Mean)
	case metric == "ExecutorTime":
		s.executeMicros = clamped(now.Mean)
	}
}

// rateOfMinute recovers the rate of the last minute from a moving average, which would otherwise show progress
// long after the last tuple. In a minute the average decays to 1/e of its value, or to 40% if one of its ticks
// comes late.
func rateOfMinute(before, now float64) float64 {
	const kept, mostKept = 1 / math.E, 0.41
	switch {
	case before == 0:
		return now
	case now <= mostKept*before:
		return 0
	}
	return (now - kept*before) / (1 - kept)
}

func taskOf(id int32, streams map[string]*streamMinute, spout bool) gale.TaskStats {
	task, all := gale.TaskStats{Task: id}, streams[allStreams]
	delete(streams, allStreams)
	if len(streams) == 0 {
		// A task's own count of emits includes its heartbeats and acks. So only a spout's acked and failed tuples are
		// known to be real.
		all.emitted = 0
		if spout {
			all.emitted = all.acked + all.failed
		}
		streams["default"] = all
	}
	if !spout {
		task.Processed = &gale.Durations{}
	}
	for _, name := range slices.Sorted(maps.Keys(streams)) {
		s := streams[name]
		if spout {
			task.Outputs = append(task.Outputs, gale.OutputStats{Stream: name, Emitted: s.emitted, Transferred: s.emitted, Acked: s.acked, Failed: s.failed})
			addSamples(&task.Latency, s.acked, s.processMicros)
			continue
		}
		if s.emitted > 0 {
			task.Outputs = append(task.Outputs, gale.OutputStats{Stream: name, Emitted: s.emitted, Transferred: s.emitted})
		}
		for _, in := range s.inputs(name) {
			task.Inputs = append(task.Inputs, in)
			addSamples(&task.Latency, in.Executed, all.executeMicros)
		}
		task.Processed.Count += s.acked
		task.Processed.SumMicros += int64(float64(s.acked) * s.processMicros)
	}
	return task
}

func addSamples(h *gale.Histogram, count int64, meanMicros float64) {
	if meanMicros > 0 {
		h.Count += count
		h.SumNanos += int64(float64(count) * meanMicros * 1000)
	}
}

// inputs divides a stream's counts among its sources. JStorm counts acks and fails exactly, and does not count
// executions.
func (s *streamMinute) inputs(stream string) (inputs []gale.InputStats) {
	var sum float64
	for _, n := range s.received {
		sum += n
	}
	if sum == 0 && s.settles {
		source := append(slices.Sorted(maps.Keys(s.received)), "")[0]
		return []gale.InputStats{{Component: source, Stream: stream, Executed: s.acked + s.failed, Acked: s.acked, Failed: s.failed}}
	}
	for _, source := range slices.Sorted(maps.Keys(s.received)) {
		in := gale.InputStats{Component: source, Stream: stream, Executed: int64(math.Round(s.received[source]))}
		if s.settles {
			share := func(n int64) int64 { return int64(math.Round(float64(n) * s.received[source] / sum)) }
			in.Acked, in.Failed = share(s.acked), share(s.failed)
			in.Executed = in.Acked + in.Failed
		}
		inputs = append(inputs, in)
	}
	return inputs
}
