package topology

import (
	"context"
	"log/slog"
	"maps"

	"github.com/gale/gale/internal/engine/taskinfo"
)

// Opener is a spout or bolt that prepares itself, as in Storm's open and prepare. Open is the first call on each
// instance, and the place to connect to other systems and to declare state.
type Opener interface {
	Open(task *Task) error
}

// Closer is a spout or bolt that cleans up. Close is the last call on an
// instance whose Open succeeded, after a crash too.
type Closer interface {
	Close() error
}

// Task is the context of one instance of a spout or bolt, like Storm's TopologyContext. An [Opener] gets it. Any
// goroutine may use it, unless a method says otherwise.
type Task taskinfo.Task

func (t *Task) info() *taskinfo.Info { return (*taskinfo.Task)(t).Info() }

// ID returns the task's number in the topology, as Storm gives it.
func (t *Task) ID() int { return t.info().ID }

// Component returns the id of the task's spout or bolt.
func (t *Task) Component() string { return t.info().Component.ID }

// Index returns the task's place among those of its component, from 0.
func (t *Task) Index() int { return t.ID() - t.Tasks(t.Component())[0] }

// Count returns the number of tasks that the component has.
func (t *Task) Count() int { return len(t.Tasks(t.Component())) }

// Tasks returns the task ids of any component, in rising order.
func (t *Task) Tasks(component string) []int {
	var ids []int
	for _, c := range t.info().Tasks {
		for id := c.First; c.Component == component && id <= c.Last; id++ {
			ids = append(ids, int(id))
		}
	}
	return ids
}

// TopologyID returns an id that is new with each submit.
func (t *Task) TopologyID() string { return t.info().TopologyID }

// Conf returns the topology's configuration, with the component's own on top. Do not change it.
// A value is nil, a bool, an int64, a float64, a string, or a []any or map[string]any of those.
func (t *Task) Conf() map[string]any { return t.info().Conf }

// Credentials returns a copy of the topology's latest credentials, from its submit or from gale upload-credentials.
func (t *Task) Credentials() map[string]string {
	if current := t.info().Credentials.Load(); current != nil {
		return maps.Clone(*current)
	}
	return nil
}

// ResourceDir returns the directory in which the worker has the files of the program's resources directory.
func (t *Task) ResourceDir() string { return t.info().ResourceDir }

// Context returns a context that ends before Close is called: when the instance has crashed, is rolled back, or is
// stopped. Pass it to every call that may block.
func (t *Task) Context() context.Context { return t.info().Context }

// Logger returns a logger that writes to the worker's log, and adds the component and the task to each line.
func (t *Task) Logger() *slog.Logger { return t.info().Logger }

// ReportError shows err among the topology's errors. The task runs on.
func (t *Task) ReportError(err error) { t.info().Report(err) }

// Crash crashes the task, as a panic on its goroutine would. It takes effect as soon as the call that runs on that
// goroutine returns.
func (t *Task) Crash(err error) { t.info().Crash(err) }

// Metric returns the task's metric of this name. It is 0 at first, and is reported with the task's statistics.
func (t *Task) Metric(name string) *Metric {
	m, err := t.info().Metrics.Named(name)
	if err != nil {
		t.ReportError(err)
	}
	return (*Metric)(m)
}

// Metric is a counter or a gauge. Any goroutine may use it.
type Metric taskinfo.Metric

// Add changes the metric by delta.
func (m *Metric) Add(delta float64) { (*taskinfo.Metric)(m).Add(delta) }

// Set replaces the metric's value.
func (m *Metric) Set(v float64) { (*taskinfo.Metric)(m).Set(v) }

// Value returns the metric's value, which outlasts the task's restarts within its worker.
func (m *Metric) Value() float64 { return (*taskinfo.Metric)(m).Value() }
