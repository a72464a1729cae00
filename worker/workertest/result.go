package workertest

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/engine/blueprint"
	"github.com/gale/gale/internal/model"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/topology"
	"github.com/gale/gale/worker/internal/local"
)

// Result is what happened in a run.
type Result struct {
	// Acked, Failed and TimedOut count the outcomes of all spouts' tracked tuples.
	Acked, Failed, TimedOut int64
	// Errors are those that a cluster would show, each in the form "component: message".
	Errors []string
	// DeadLetters are the records that could not be processed, the oldest first.
	DeadLetters []DeadLetter

	tasks   []gale.TaskStats
	emitted map[[2]string][][]topology.Value
	// prepared has the recorder's transactions, by checkpoint.
	prepared map[int64][]row
}

// Emitted is [Result.EmittedOn] for the default stream.
func (r *Result) Emitted(component string) [][]topology.Value {
	return r.EmittedOn(component, topology.DefaultStream)
}

// EmittedOn returns the values of the tuples that a component has emitted on a stream. Only streams that no bolt
// reads and that are not direct are recorded. The tuples of each task are in order. In an exactly-once topology, they
// are those that a [topology.Committer] would have committed.
func (r *Result) EmittedOn(component, stream string) [][]topology.Value {
	return r.emitted[[2]string{component, stream}]
}

// Metric returns the sum of a metric over a component's tasks.
func (r *Result) Metric(component, name string) (sum float64) {
	for _, t := range r.tasks {
		if t.Component == component {
			sum += t.Metrics[name]
		}
	}
	return sum
}

// tapID sorts last, so that the other tasks keep their numbers.
const tapID = "\uFFFDworkertest"

// tap adds a bolt that records the streams that nobody reads.
func (r *Result) tap(code *blueprint.Blueprint) {
	var inputs []model.Input
	for _, c := range code.Components() {
		for _, s := range c.Streams {
			if !s.Direct && !isRead(code, c.ID, s.ID) {
				inputs = append(inputs, model.Input{Component: c.ID, Stream: s.ID, Grouping: model.Grouping{Kind: model.Global}})
			}
		}
	}
	// What is wrong with the topology shows when it starts.
	described, err := code.Describe()
	if err != nil || len(inputs) == 0 {
		return
	}
	exactlyOnce := conf.ExactlyOnce.Get(described.Conf)
	code.Add(&blueprint.Component{
		Component: model.Component{ID: tapID, Role: model.Bolt, Inputs: inputs},
		New:       func() any { return newRecorder(r, exactlyOnce) },
	})
}

func isRead(code *blueprint.Blueprint, component, stream string) bool {
	return slices.ContainsFunc(code.Components(), func(c *blueprint.Component) bool {
		return slices.ContainsFunc(c.Inputs, func(in model.Input) bool { return in.Component == component && in.Stream == stream })
	})
}

func (r *Result) collect(cluster *local.Cluster) {
	r.tasks = taskStats(cluster)
	for _, t := range r.tasks {
		for _, out := range t.Outputs {
			r.Acked += out.Acked
			r.Failed += out.Failed
			r.TimedOut += out.TimedOut
		}
	}
	for _, w := range cluster.Workers {
		for _, e := range w.TakeErrors() {
			r.Errors = append(r.Errors, e.Component+": "+e.Message)
		}
	}
}

func (r *Result) progress() string {
	var lines []string
	for _, t := range r.tasks {
		if t.Component != tapID {
			lines = append(lines, fmt.Sprintf("%s (task %d): %d queued, %d unacked", t.Component, t.Task, t.Queued, t.Unacked))
		}
	}
	return strings.Join(lines, "\n")
}
