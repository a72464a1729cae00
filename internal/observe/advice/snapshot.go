// Package advice finds out why a topology is slow, and how many tasks it needs. It does no I/O and reads no clock;
// package collect gathers its input.
//
// Everything about a topology works on a [Snapshot] of its metrics. [Diagnose] is behind gale doctor, [PlanFor] is
// behind gale plan, and [Scaler] makes the decisions of autoscaling. [DiagnoseEnvironment] checks the cluster and a
// host.
package advice

import (
	"slices"

	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/model"
	"github.com/gale/gale/internal/thrift/gale"
)

// Snapshot holds a topology's metrics over one interval. Its rates are per second, and its shares are fractions of the
// interval.
type Snapshot struct {
	Name       string
	Conf       conf.Config
	Components []*Component
	// Workers is the number of assigned workers. Cores is the number of cores that the smallest worker may use, or 0 if
	// that is not known.
	Workers, Cores int
	// ConfirmWait is the share of time in which the worst connection waited for confirmations, in sync mode.
	ConfirmWait float64
	// Condition is the topology's health.
	Condition gale.Condition
}

// Component is a spout or a bolt, with the tasks that have reported.
type Component struct {
	model.Component
	// Count is the number of assigned tasks, and Executors is the number of threads that a JVM runs them on.
	Count, Executors int
	Tasks            []Task
	// Selectivity is the number of tuples that the component emits for each one that it handles, by stream.
	Selectivity map[string]float64
}

// Task holds the metrics of a native task, or of an executor in a JVM.
type Task struct {
	ID int
	// Rate counts what a bolt executes, or a spout emits.
	Rate float64
	// RecentInputs is as in [stats.RecentInputs].
	RecentInputs float64
	// These are shares of time, with the meanings of [gale.TaskLoad]. Busy is the working time minus Blocked.
	Busy, Blocked, Limited, Throttled, Down float64
	StackSamples, WaitingSamples            int64
	WaitsIn                                 string
	HotKeys                                 []gale.HotKey
	// These are the values at the end of the interval.
	Queued, Unacked, Overdue, TimedOut int64
	// Source is nil unless a spout reports its partitions.
	Source *Source
}

// Source describes the partitions that a spout task reads.
type Source struct {
	Partitions int
	Lag        int64
	// Arrival is the rate at which records are written to the partitions. HasNewPartitions says that Arrival is too
	// low, because some partitions were seen only once.
	Arrival          float64
	HasNewPartitions bool
}

// NewSnapshot returns a snapshot with a topology's declared components, and no metrics yet.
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

// native reports whether the metrics come from native workers, whose number of tasks can change. The kinds of the
// components do not tell, since a JVM can run shell components too.
func (snap *Snapshot) native() bool { return snap.Cores > 0 }

// Complete reports whether every task has reported.
func (snap *Snapshot) Complete() bool {
	return !slices.ContainsFunc(snap.Components, func(c *Component) bool { return len(c.Tasks) < min(c.Count, c.Executors) || len(c.Tasks) == 0 })
}

func (snap *Snapshot) confOf(c *Component) conf.Config { return conf.Merge(snap.Conf, c.Conf) }

// maxTasks returns the limit that the topology's author has set, since the code may be wrong with more tasks.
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

// saturationThreshold is the share of busy time from which a task counts as a bottleneck.
const saturationThreshold = 0.85

func (c *Component) busiest() (most Task) {
	for _, t := range c.Tasks {
		if t.Busy >= most.Busy {
			most = t
		}
	}
	return most
}

// inputShare returns a task's share of its bolt's input.
func (c *Component) inputShare(t Task) float64 {
	return t.RecentInputs / max(c.sum(func(t Task) float64 { return t.RecentInputs }), 1e-9)
}

func (c *Component) saturated() bool {
	return c.Role == model.Bolt && c.busiest().Busy >= saturationThreshold
}

// secondsPerTuple returns the time that one task of a bolt takes for a tuple, or 0 if that is not known.
func (c *Component) secondsPerTuple() float64 {
	if handled := c.sum(rate); handled > 0 && c.Role == model.Bolt {
		return c.sum(busy) / handled
	}
	return 0
}

// waiting returns the share of a bolt's working time in which it waits, as for I/O, by the samples of its stack.
func (c *Component) waiting() (share float64, known bool) {
	samples := c.sum(func(t Task) float64 { return float64(t.StackSamples) })
	return c.sum(func(t Task) float64 { return float64(t.WaitingSamples) }) / max(samples, 1), samples > 0
}

// source adds up the partitions of a spout's tasks. known is false unless every task reports them.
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
