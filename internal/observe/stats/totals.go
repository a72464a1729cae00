package stats

import (
	"strings"

	"github.com/gale/gale/internal/thrift/storm"
)

// IsSystem reports whether a component or a stream is one of Storm's system ones, such as __acker.
func IsSystem(id string) bool { return strings.HasPrefix(id, "__") }

// Totals are statistics summed over streams and executors, in one window.
type Totals struct {
	Emitted, Transferred, Acked, Failed, Executed int64
	// These are sums of latencies: over the acked tuples or, for executeMs, over the executed ones.
	completeMs, processMs, executeMs float64
}

func (t *Totals) add(more Totals) {
	t.Emitted += more.Emitted
	t.Transferred += more.Transferred
	t.Acked += more.Acked
	t.Failed += more.Failed
	t.Executed += more.Executed
	t.completeMs += more.completeMs
	t.processMs += more.processMs
	t.executeMs += more.executeMs
}

// CompleteMs returns a spout's complete latency: the mean time of its tuple trees.
func (t Totals) CompleteMs() float64 { return t.completeMs / float64(max(t.Acked, 1)) }

// Aggregate returns the totals as Storm's UI pages need them.
func (t Totals) Aggregate(kind storm.ComponentType) storm.ComponentAggregateStats {
	specific := storm.SpecificAggregateStats{Spout: &storm.SpoutAggregateStats{CompleteLatencyMs: t.CompleteMs()}}
	if kind == storm.BoltType {
		specific = storm.SpecificAggregateStats{Bolt: &storm.BoltAggregateStats{
			ExecuteLatencyMs: t.executeMs / float64(max(t.Executed, 1)),
			ProcessLatencyMs: t.processMs / float64(max(t.Acked, 1)),
			Executed:         t.Executed,
		}}
	}
	return storm.ComponentAggregateStats{
		Type:          kind,
		CommonStats:   &storm.CommonAggregateStats{Emitted: t.Emitted, Transferred: t.Transferred, Acked: t.Acked, Failed: t.Failed},
		SpecificStats: &specific,
	}
}

// Breakdown holds the totals of some executors, as a whole and by stream.
type Breakdown struct {
	Totals
	Inputs  map[storm.GlobalStreamID]Totals
	Outputs map[string]Totals
}

// Sum adds up executors in one window. system says whether Storm's system streams are included.
func Sum(executors []storm.ExecutorSummary, window string, system bool) Breakdown {
	b := Breakdown{Inputs: map[storm.GlobalStreamID]Totals{}, Outputs: map[string]Totals{}}
	for _, e := range executors {
		if e.Stats == nil {
			continue
		}
		for stream, emitted := range e.Stats.Emitted[window] {
			t := Totals{Emitted: emitted, Transferred: e.Stats.Transferred[window][stream]}
			if spout := e.Stats.Specific.Spout; spout != nil {
				t.Acked = spout.Acked[window][stream]
				t.Failed = spout.Failed[window][stream]
				t.completeMs = float64(t.Acked) * spout.CompleteMsAvg[window][stream]
			}
			if system || !IsSystem(stream) {
				b.add(t)
				addTo(b.Outputs, stream, t)
			}
		}
		bolt := e.Stats.Specific.Bolt
		if bolt == nil {
			continue
		}
		for input, executed := range bolt.Executed[window] {
			t := Totals{Executed: executed, Acked: bolt.Acked[window][input], Failed: bolt.Failed[window][input]}
			t.executeMs = float64(t.Executed) * bolt.ExecuteMsAvg[window][input]
			t.processMs = float64(t.Acked) * bolt.ProcessMsAvg[window][input]
			if system || !IsSystem(input.StreamID) {
				b.add(t)
				addTo(b.Inputs, input, t)
			}
		}
	}
	return b
}

func addTo[K comparable](totals map[K]Totals, key K, more Totals) {
	more.add(totals[key])
	totals[key] = more
}

// Capacity returns the share of the last ten minutes in which the busiest of these bolt executors worked. A native
// worker runs each task concurrently, so an executor of several tasks has that many times the time.
func Capacity(executors []storm.ExecutorSummary) (capacity float64) {
	for i, e := range executors {
		tasks := e.ExecutorInfo.TaskEnd - e.ExecutorInfo.TaskStart + 1
		if available := 1000 * float64(min(e.UptimeSecs, windowSecs[0])) * float64(tasks); available > 0 {
			capacity = max(capacity, Sum(executors[i:i+1], TenMinutes, true).executeMs/available)
		}
	}
	return capacity
}
