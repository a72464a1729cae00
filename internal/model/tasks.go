package model

import (
	"cmp"
	"fmt"
	"slices"
	"unicode/utf16"

	"github.com/gale/gale/internal/conf"
)

// The ids of the system components. That of a metrics consumer is the prefix and its class.
const (
	AckerID       = "__acker"
	EventLoggerID = "__eventlogger"
	MetricsPrefix = MetricsStream + "_"
)

// MetricsStream leads from every Java task to the metrics consumers. In Storm 1 it is also the prefix of their ids.
const MetricsStream = "__metrics"

// MaxTasks is the most tasks that a topology may have, system ones included.
// An assignment of that many executors still fits a ZooKeeper node.
const MaxTasks = 1 << 16

// Number gives every task the id that Storm or JStorm would, under the topology's whole
// configuration. A system component without tasks is left out.
func Number(t *Topology, cfg conf.Config) ([]ComponentTasks, error) {
	counts := systemTasks(cfg)
	for i := range t.Components {
		c := &t.Components[i]
		counts[c.ID] = c.taskCount(cfg)
		if counts[c.ID] == 0 {
			return nil, fmt.Errorf("%s %q has no tasks: %s must be at least 1", c.Role, c.ID, conf.TopologyTasks.Name)
		}
	}
	var tasks []ComponentTasks
	last := 0
	for _, id := range numberingOrder(t, counts, cfg) {
		count := counts[id]
		if count > MaxTasks-last {
			return nil, fmt.Errorf("with the %d tasks of %q, the topology passes the limit of %d", count, id, MaxTasks)
		}
		if count > 0 {
			tasks = append(tasks, ComponentTasks{Component: id, First: int32(last + 1), Last: int32(last + count)})
			last += count
		}
	}
	return tasks, nil
}

func compareAsJava(a, b string) int {
	return slices.Compare(utf16.Encode([]rune(a)), utf16.Encode([]rune(b)))
}

func (c *Component) taskCount(cfg conf.Config) int {
	if tasks, ok := conf.Tasks.Get(cfg)[c.ID]; ok {
		return tasks
	}
	count := max(c.Parallelism, 1)
	if tasks, ok := conf.TopologyTasks.Lookup(c.layerOf(conf.TopologyTasks.Name, cfg)); ok {
		count = tasks
	}
	if limit, ok := conf.TopologyMaxTaskParallelism.Lookup(c.layerOf(conf.TopologyMaxTaskParallelism.Name, cfg)); ok {
		count = min(count, limit)
	}
	return count
}

// layerOf returns the configuration that decides a key for c.
func (c *Component) layerOf(key string, cfg conf.Config) conf.Config {
	if _, own := c.Conf[key]; own {
		return c.Conf
	}
	return cfg
}

func systemTasks(cfg conf.Config) map[string]int {
	if conf.IsJStorm(cfg) {
		return jstormSystemTasks(cfg)
	}
	workers := conf.TopologyWorkers.Get(cfg)
	counts := map[string]int{AckerID: workers, EventLoggerID: conf.TopologyEventLoggerExecutors.Get(cfg)}
	if ackers, ok := conf.TopologyAckerExecutors.Lookup(cfg); ok {
		counts[AckerID] = ackers
	}
	if loggers, named := cfg[conf.TopologyEventLoggerExecutors.Name]; named && loggers == nil {
		counts[EventLoggerID] = workers
	}

	uses := map[string]int{}
	for _, consumer := range conf.TopologyMetricsConsumers.Get(cfg) {
		class, _ := consumer["class"].(string)
		hint, ok := consumer["parallelism.hint"].(int64)
		if !ok {
			hint = 1
		}
		id := MetricsPrefix + class
		uses[class]++
		if uses[class] > 1 {
			id = fmt.Sprintf("%s#%d", id, uses[class])
		}
		counts[id] = int(hint)
	}
	return counts
}

// InitialExecutors returns each component's number of executors before any rebalance.
func InitialExecutors(t *Topology, tasks []ComponentTasks) map[string]int32 {
	executors := make(map[string]int32, len(tasks))
	for _, run := range tasks {
		executors[run.Component] = run.Last - run.First + 1
	}
	for _, c := range t.Components {
		executors[c.ID] = int32(min(max(c.Parallelism, 1), MaxTasks))
	}
	return executors
}

// Executors returns a topology's executors in order, given their number for each component.
func Executors(tasks []ComponentTasks, counts map[string]int32) (all []Executor) {
	for _, run := range tasks {
		all = append(all, split(run, counts[run.Component])...)
	}
	return all
}

// CheckPlaced says whether another Nimbus has placed executors that this numbering does not have.
func CheckPlaced(tasks []ComponentTasks, counts map[string]int32, placed []Executor) error {
	all := Executors(tasks, counts)
	for _, e := range placed {
		if i, found := slices.BinarySearchFunc(all, e, func(a, b Executor) int { return cmp.Compare(a.First, b.First) }); !found || all[i] != e {
			return fmt.Errorf("it runs the executor [%d-%d], which does not follow from its components", e.First, e.Last)
		}
	}
	return nil
}

// split divides a component's tasks among executors as Storm does: the first
// ones hold one more, and none is empty.
func split(tasks ComponentTasks, executors int32) []Executor {
	count := tasks.Last - tasks.First + 1
	executors = min(max(executors, 1), count)
	runs := make([]Executor, executors)
	first := tasks.First
	for i := range executors {
		size := count / executors
		if i < count%executors {
			size++
		}
		runs[i] = Executor{First: first, Last: first + size - 1}
		first += size
	}
	return runs
}

// ComponentOf returns the component of a task in the result of [Number], or "".
func ComponentOf(tasks []ComponentTasks, task int32) string {
	i, _ := slices.BinarySearchFunc(tasks, task, func(run ComponentTasks, task int32) int { return cmp.Compare(run.Last, task) })
	if i == len(tasks) || task < tasks[i].First {
		return ""
	}
	return tasks[i].Component
}
