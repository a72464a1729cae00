package advice

import (
	"cmp"
	"time"

	"github.com/gale/gale/internal/model"
	"github.com/gale/gale/internal/observe/stats"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/internal/thrift/storm"
)

// SetPlacement sets the numbers of workers, executors and tasks from a topology's assignment.
func (snap *Snapshot) SetPlacement(info storm.TopologyInfo) {
	for _, c := range snap.Components {
		c.Count, c.Executors = 0, 0
	}
	type slot struct {
		host string
		port int32
	}
	slots := map[slot]bool{}
	for _, e := range info.Executors {
		slots[slot{e.Host, e.Port}] = true
		if c := snap.component(e.ComponentID); c != nil {
			c.Count += int(e.ExecutorInfo.TaskEnd - e.ExecutorInfo.TaskStart + 1)
			c.Executors++
		}
	}
	snap.Workers = len(slots)
}

// AddWorkerReports adds what native workers did between two reports. A worker that started in between is measured from
// its start.
func (snap *Snapshot) AddWorkerReports(before, after []gale.WorkerReport) {
	earlier := map[int32]gale.TaskStats{}
	handled := map[*Component]*selectivityCounts{}
	for _, w := range after {
		if w.Stats == nil {
			continue
		}
		clear(earlier)
		var confirmWait int64
		for _, old := range before {
			if old.Worker == w.Worker && old.Stats != nil && old.Stats.UptimeSecs <= w.Stats.UptimeSecs {
				confirmWait = old.Stats.ConfirmWaitNanos
				for _, t := range old.Stats.Tasks {
					earlier[t.Task] = t
				}
			}
		}
		for _, now := range w.Stats.Tasks {
			c, then := snap.component(now.Component), earlier[now.Task]
			if c == nil || now.Load == nil {
				continue
			}
			if then.Component != now.Component || then.Load == nil || then.Load.ElapsedNanos > now.Load.ElapsedNanos {
				then = gale.TaskStats{Load: &gale.TaskLoad{}}
			}
			if then.Load.ElapsedNanos == now.Load.ElapsedNanos {
				continue // There is no new report: Nimbus repeats the last one of a worker that hangs.
			}
			handled[c] = cmp.Or(handled[c], &selectivityCounts{})
			c.Tasks = append(c.Tasks, measure(c.Role, then, now))
			handled[c].add(c.Role, then, now)
			snap.ConfirmWait = max(snap.ConfirmWait, float64(w.Stats.ConfirmWaitNanos-confirmWait)/float64(now.Load.ElapsedNanos-then.Load.ElapsedNanos))
			snap.Cores = min(cmp.Or(snap.Cores, int(w.Stats.Cores)), int(w.Stats.Cores))
		}
	}
	for c, y := range handled {
		c.Selectivity = y.ratios()
	}
}

// handledBy counts what a bolt has executed, or a spout has emitted.
func handledBy(kind model.Role, s gale.TaskStats) (n int64) {
	for _, in := range s.Inputs {
		n += in.Executed
	}
	for _, out := range s.Outputs {
		if kind == model.Spout {
			n += out.Emitted
		}
	}
	return n
}

func measure(kind model.Role, then, now gale.TaskStats) Task {
	a, b := then.Load, now.Load
	span := float64(b.ElapsedNanos - a.ElapsedNanos)
	share := func(nanos int64) float64 { return min(max(float64(nanos)/span, 0), 1) }
	perSecond := func(n int64) float64 { return float64(n) * float64(time.Second) / span }
	t := Task{
		ID: int(now.Task), Rate: perSecond(handledBy(kind, now) - handledBy(kind, then)),
		Busy: share(b.Working - a.Working - b.Blocked + a.Blocked), Blocked: share(b.Blocked - a.Blocked),
		Limited: share(b.Limited - a.Limited), Throttled: share(b.Throttled - a.Throttled), Down: share(b.Down - a.Down),
		StackSamples: b.StackSamples - a.StackSamples, WaitingSamples: b.WaitingSamples - a.WaitingSamples, WaitsIn: b.WaitsIn, HotKeys: now.HotKeys, RecentInputs: stats.RecentInputs(now),
		Queued: now.Queued, Unacked: now.Unacked, Overdue: int64(now.Overdue),
	}
	for _, out := range now.Outputs {
		t.TimedOut += out.TimedOut
	}
	if now.Source == nil {
		return t
	}
	ends := map[string]int64{}
	for _, part := range cmp.Or(then.Source, &gale.Source{}).Partitions {
		ends[part.Name] = part.End
	}
	t.Source = &Source{Partitions: len(now.Source.Partitions)}
	for _, part := range now.Source.Partitions {
		t.Source.Lag += max(part.End-part.Done, 0)
		if end, ok := ends[part.Name]; ok {
			t.Source.Arrival += perSecond(max(part.End-end, 0))
		} else {
			t.Source.HasNewPartitions = true
		}
	}
	return t
}

// selectivityCounts counts a component's tuples during the interval, and since its workers started.
type selectivityCounts struct{ interval, sinceStart tupleCounts }

type tupleCounts struct {
	handled float64
	emitted map[string]float64
}

func (t *tupleCounts) add(kind model.Role, s gale.TaskStats, sign float64) {
	if t.emitted == nil {
		t.emitted = map[string]float64{}
	}
	t.handled += sign * float64(handledBy(kind, s))
	for _, out := range s.Outputs {
		t.emitted[out.Stream] += sign * float64(out.Emitted)
	}
}

func (y *selectivityCounts) add(kind model.Role, then, now gale.TaskStats) {
	y.sinceStart.add(kind, now, 1)
	y.interval.add(kind, now, 1)
	y.interval.add(kind, then, -1)
}

// ratios returns the selectivity of each stream. It uses the counts since the start if the interval had too few tuples.
func (y *selectivityCounts) ratios() map[string]float64 {
	const enough = 100
	t, ratios := y.interval, map[string]float64{}
	if t.handled < enough {
		t = y.sinceStart
	}
	for stream, emitted := range t.emitted {
		if t.handled > 0 {
			ratios[stream] = emitted / t.handled
		}
	}
	return ratios
}
