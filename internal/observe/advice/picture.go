// Package advice says why a topology is slow, and how large it should be. It does no I/O and reads no clock.
package advice

import (
	"slices"

	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/model"
	"github.com/gale/gale/internal/thrift/gale"
)

// Snapshot is what a topology did in a span of time. Its rates are per second, and its shares are of that span.
type Snapshot struct {
	Name       string
	Conf       conf.Config
	Components []*Component
	// Workers is the number that are assigned, and Cores what the smallest may use, if that is known.
	Workers, Cores int
	// ConfirmWait is the share for which the worst connection held batches back in sync mode.
	ConfirmWait float64
	// Condition says whether the topology works at all.
	Condition gale.Condition
}

// Component is a spout or a bolt, with the tasks that were heard from.
type Component struct {
	model.Component
	// Count is its number of tasks, and Executors the threads that a JVM runs them on.
	Count, Executors int
	Tasks            []Task
	// Selectivity is, by stream, the tuples that it emits for each that it handles.
	Selectivity map[string]float64
}

// Task is a task, or an executor of a JVM.
type Task struct {
	ID int
	// Rate counts what a bolt executes, or a spout emits.
	Rate float64
	// RecentInputs is as in [stats.RecentInputs].
	RecentInputs float64
	// These are shares, as in [gale.TaskLoad]. Busy is the time at work, less Blocked.
	Busy, Blocked, Limited, Throttled, Down float64
	StackSamples, WaitingSamples            int64
	WaitsIn                                 string
	HotKeys                                 []gale.HotKey
	// These are the figures at the end.
	Queued, Unacked, Overdue, TimedOut int64
	// Source is nil unless a spout reports its partitions.
	Source *Source
}

// Source is what a spout task reads.
type Source struct {
	Partitions int
	Lag        int64
	// Arrival is the rate at which records are written. Fresh says that it leaves out partitions which were seen only once.
	Arrival          float64
	HasNewPartitions bool
}

// NewSnapshot returns the picture of a topology that has not run.
func NewSnapshot(name string, t *model.Topology, cfg conf.Config) *Snapshot {
	snap := &Snapshot{Name: name, Conf: cfg}
	for _, c := range t.Components {
		snap.Components = append(snap.Components, &Component{Component: c, Count: max(c.Parallelism, 1), Selectivity: map[string]float64{}})
	}
	return snap
}

func (snap *Snapshot) component(id string) *Component {
	if i := slices.IndexFunc(snap.Components, func(c *Component) bool { return c.ID == id }); i >= 0 {
		return snap.Components[i]
	}
	return nil
}

func (snap *Snapshot) withRole(kind model.Role) []*Component {
	return slices.DeleteFunc(slices.Clone(snap.Components), func(c *Component) bool { return c.Role != kind })
}

func (snap *Snapshot) spouts() []*Component { return snap.withRole(model.Spout) }
func (snap *Snapshot) bolts() []*Component  { return snap.withRole(model.Bolt) }

// native reports whether gale's own workers were heard from, whose tasks can change. The
// components do not tell, since a JVM can run shell components too.
func (snap *Snapshot) native() bool { return snap.Cores > 0 }

// Complete reports whether every task was heard from.
func (snap *Snapshot) Complete() bool {
	return !slices.ContainsFunc(snap.Components, func(c *Component) bool { return len(c.Tasks) < min(c.Count, c.Executors) || len(c.Tasks) == 0 })
}

func (snap *Snapshot) confOf(c *Component) conf.Config { return conf.Merge(snap.Conf, c.Conf) }

// maxTasks is the bound that the author has set, whose code may be wrong with more.
func (snap *Snapshot) maxTasks(c *Component) int {
	if most, ok := conf.TopologyMaxTaskParallelism.Lookup(snap.confOf(c)); ok && !model.IsSystem(c.ID) {
		return max(most, c.Count)
	}
	return model.MaxTasks
}

func (c *Component) sum(metric func(Task) float64) (sum float64) {
	for _, t := range c.Tasks {
		sum += metric(t)
	}
	return sum
}

func (c *Component) mean(metric func(Task) float64) float64 {
	return c.sum(metric) / float64(max(len(c.Tasks), 1))
}

func rate(t Task) float64      { return t.Rate }
func busy(t Task) float64      { return t.Busy }
func limited(t Task) float64   { return t.Limited }
func throttled(t Task) float64 { return t.Throttled }
func heldBack(t Task) float64  { return t.Blocked + t.Limited }
func timedOut(t Task) float64  { return float64(t.TimedOut) }

// saturationThreshold is the share of time at work from which a task limits its topology.
const saturationThreshold = 0.85

func (c *Component) busiest() (most Task) {
	for _, t := range c.Tasks {
		if t.Busy >= most.Busy {
			most = t
		}
	}
	return most
}

// inputShare is a task's share of the bolt's input.
func (c *Component) inputShare(t Task) float64 {
	return t.RecentInputs / max(c.sum(func(t Task) float64 { return t.RecentInputs }), 1e-9)
}

func (c *Component) saturated() bool {
	return c.Role == model.Bolt && c.busiest().Busy >= saturationThreshold
}

// secondsPerTuple is the seconds of one task that a tuple takes, or 0 if that is not known.
func (c *Component) secondsPerTuple() float64 {
	if handled := c.sum(rate); handled > 0 && c.Role == model.Bolt {
		return c.sum(busy) / handled
	}
	return 0
}

// waiting is the share of its working time in which the bolt waits for something else.
func (c *Component) waiting() (share float64, known bool) {
	samples := c.sum(func(t Task) float64 { return float64(t.StackSamples) })
	return c.sum(func(t Task) float64 { return float64(t.WaitingSamples) }) / max(samples, 1), samples > 0
}

// source adds up what the tasks read, if all report it.
func (c *Component) source() (all Source, known bool) {
	for _, t := range c.Tasks {
		if t.Source == nil {
			return all, false
		}
		all = Source{all.Partitions + t.Source.Partitions, all.Lag + t.Source.Lag, all.Arrival + t.Source.Arrival, all.HasNewPartitions || t.Source.HasNewPartitions}
	}
	return all, len(c.Tasks) > 0
}

// divisible reports whether more tasks would each get less of the bolt's input.
func (c *Component) divisible() bool {
	return c.Role == model.Bolt && !slices.ContainsFunc(c.Inputs, func(in model.Input) bool {
		return in.Grouping.Kind == model.All || in.Grouping.Kind == model.Global || in.Grouping.Kind == model.Direct
	})
}
