package stats

import (
	"encoding/binary"
	"math"
	"slices"
	"strconv"

	"github.com/gale/gale/internal/model"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/internal/thrift/storm"
)

// windowSecs are the lengths of Storm's statistics windows, other than [storm.AllTime].
var windowSecs = [...]int32{600, 10800, 86400}

// TenMinutes names the shortest window.
const TenMinutes = "600"

// stepsPerWindow is the number of samples kept for each window. More would cost memory, and reduce the error at the
// window's start, which is interpolated between two samples.
const stepsPerWindow = 10

// Windows returns Storm's names of all windows.
func Windows() []string {
	names := []string{storm.AllTime}
	for _, secs := range windowSecs {
		names = append(names, strconv.Itoa(int(secs)))
	}
	return names
}

// Series holds past samples of one worker's counters, from which Storm's windows are computed. It measures time only by
// the worker's uptime. The zero value is empty, and a copy is a snapshot.
type Series struct {
	// Latest is nil before the first [Series.Add].
	Latest *gale.WorkerStats
	// rows says what each row of a sample counts. New rows are only appended, so that older samples stay valid.
	rows    []rowKey
	samples [len(windowSecs)][]sample
}

// A rowKey names the counters of one stream of a task, or of its latency.
type rowKey struct {
	task           int32
	kind           rowKind
	source, stream string
}

type rowKind int8

const (
	latencyRow rowKind = iota
	outputRow
	inputRow
)

type row [5]int64

// A sample holds its rows as varints, since Nimbus keeps about thirty samples for every task of the cluster.
type sample struct {
	uptime int32
	packed string
}

// eachRow visits a worker's counters row by row. The unused places of a row are nil.
func eachRow(w *gale.WorkerStats, visit func(rowKey, [len(row{})]*int64)) {
	for i := range w.Tasks {
		task := &w.Tasks[i]
		latencies := [5]*int64{&task.Latency.Count, &task.Latency.SumNanos}
		if task.Processed != nil {
			latencies[2] = &task.Processed.Count
			latencies[3] = &task.Processed.SumMicros
		}
		visit(rowKey{task.Task, latencyRow, "", ""}, latencies)
		for j := range task.Outputs {
			out := &task.Outputs[j]
			visit(rowKey{task.Task, outputRow, "", out.Stream}, [5]*int64{&out.Emitted, &out.Transferred, &out.Acked, &out.Failed, &out.TimedOut})
		}
		for j := range task.Inputs {
			in := &task.Inputs[j]
			visit(rowKey{task.Task, inputRow, in.Component, in.Stream}, [5]*int64{&in.Executed, &in.Acked, &in.Failed})
		}
	}
}

// Add takes a worker's newest report, which must not be modified afterwards. If the uptime has fallen, the process is
// new and the series starts again.
func (s *Series) Add(w *gale.WorkerStats) {
	if s.Latest != nil && w.UptimeSecs < s.Latest.UptimeSecs {
		*s = Series{}
	}
	s.Latest = w
	var packed string
	for i, window := range windowSecs {
		kept, last := s.samples[i], int32(0)
		if len(kept) > 0 {
			last = kept[len(kept)-1].uptime
		}
		if w.UptimeSecs-last < window/stepsPerWindow {
			continue
		}
		if packed == "" {
			packed = s.pack(w)
		}
		for len(kept) > 1 && kept[1].uptime <= w.UptimeSecs-window {
			kept = kept[1:]
		}
		s.samples[i] = slices.Concat(kept, []sample{{w.UptimeSecs, packed}})
	}
}

func (s *Series) index() map[rowKey]int {
	index := make(map[rowKey]int, len(s.rows))
	for i, key := range s.rows {
		index[key] = i
	}
	return index
}

func (s *Series) pack(w *gale.WorkerStats) string {
	index, rows := s.index(), s.unpack(sample{})
	s.rows = slices.Clip(s.rows)
	eachRow(w, func(key rowKey, counters [5]*int64) {
		i, known := index[key]
		if !known {
			i = len(rows)
			s.rows = append(s.rows, key)
			rows = append(rows, row{})
			index[key] = i
		}
		for j, counter := range counters {
			if counter != nil {
				rows[i][j] = *counter
			}
		}
	})
	var packed []byte
	for _, r := range rows {
		for _, count := range r {
			packed = binary.AppendUvarint(packed, uint64(count))
		}
	}
	return string(packed)
}

// unpack decodes a sample. Rows that were added after it are zero.
func (s *Series) unpack(from sample) []row {
	rows, packed := make([]row, len(s.rows)), []byte(from.packed)
	for i := 0; len(packed) > 0; i++ {
		for j := range rows[i] {
			count, size := binary.Uvarint(packed)
			rows[i][j], packed = int64(count), packed[size:]
		}
	}
	return rows
}

// window returns what the worker has done in the last windowSecs[i] seconds.
func (s Series) window(i int) gale.WorkerStats {
	w := *s.Latest
	start := w.UptimeSecs - windowSecs[i]
	if start <= 0 {
		return w
	}
	// Every counter was zero at uptime 0, so there is always an earlier sample, even for a Nimbus that has just become
	// leader.
	before, after := sample{}, sample{w.UptimeSecs, s.pack(&w)}
	for _, kept := range s.samples[i] {
		if kept.uptime > start {
			after = kept
			break
		}
		before = kept
	}
	share := float64(start-before.uptime) / float64(after.uptime-before.uptime)
	index := s.index()
	low := s.unpack(before)
	high := s.unpack(after)

	w.Tasks = slices.Clone(w.Tasks)
	for t := range w.Tasks {
		task := &w.Tasks[t]
		task.Outputs = slices.Clone(task.Outputs)
		task.Inputs = slices.Clone(task.Inputs)
		task.Latency.Buckets = nil
		if task.Processed != nil {
			task.Processed = new(*task.Processed)
		}
	}
	eachRow(&w, func(key rowKey, counters [5]*int64) {
		r := index[key]
		for j, counter := range counters {
			if counter != nil {
				*counter = max(*counter-low[r][j]-int64(math.Round(share*float64(high[r][j]-low[r][j]))), 0)
			}
		}
	})
	return w
}

// Executors is like the function [Executors], but fills every window. The series must not be empty. isSpout takes an
// executor, since a stock worker lists no task before its first metrics.
func (s Series) Executors(executors []model.Executor, isSpout func(model.Executor) bool) map[storm.ExecutorInfo]storm.ExecutorStats {
	result := sumExecutors(*s.Latest, executors, isSpout)
	for i, secs := range windowSecs {
		for id, part := range sumExecutors(s.window(i), executors, isSpout) {
			addWindow(result[id], strconv.Itoa(int(secs)), part)
		}
	}
	return result
}

// addWindow copies the only window of part into all, under another name.
func addWindow(all storm.ExecutorStats, name string, part storm.ExecutorStats) {
	copyWindow(all.Emitted, name, part.Emitted)
	copyWindow(all.Transferred, name, part.Transferred)
	if to, from := all.Specific.Spout, part.Specific.Spout; to != nil {
		copyWindow(to.Acked, name, from.Acked)
		copyWindow(to.Failed, name, from.Failed)
		copyWindow(to.CompleteMsAvg, name, from.CompleteMsAvg)
		return
	}
	to, from := all.Specific.Bolt, part.Specific.Bolt
	copyWindow(to.Executed, name, from.Executed)
	copyWindow(to.Acked, name, from.Acked)
	copyWindow(to.Failed, name, from.Failed)
	copyWindow(to.ExecuteMsAvg, name, from.ExecuteMsAvg)
	copyWindow(to.ProcessMsAvg, name, from.ProcessMsAvg)
}

func copyWindow[M any](to map[string]M, name string, from map[string]M) {
	if values, has := from[storm.AllTime]; has {
		to[name] = values
	}
}
