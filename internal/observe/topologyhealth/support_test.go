package topologyhealth

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/model"
	"github.com/gale/gale/internal/thrift"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/internal/thrift/storm"
)

// simulation is a spout that feeds a bolt, in one worker, with a tracker that observes it each second.
type simulation struct {
	*testing.T
	Observation
	tracker     *Tracker
	now         time.Time
	stats       gale.WorkerStats
	spout, bolt *gale.TaskStats
	// mute stops the worker's reports.
	mute bool
}

func newSimulation(t *testing.T) *simulation {
	m := &simulation{T: t, tracker: new(Tracker), now: time.Unix(1_800_000_000, 0)}
	m.Observation = Observation{
		Name: "shop", Active: true, Conf: conf.Config{}, Errors: map[string]storm.ErrorInfo{},
		Graph: &model.Topology{Components: []model.Component{
			{ID: "orders", Role: model.Spout},
			{ID: "store", Role: model.Bolt, Inputs: []model.Input{{Component: "orders", Stream: "default"}}},
		}},
		Workers: []Worker{{Address: "a:6700"}},
	}
	m.startWorker()
	return m
}

func (m *simulation) startWorker() {
	m.stats = gale.WorkerStats{Cores: 2, Tasks: []gale.TaskStats{
		{Task: 1, Component: "orders", Outputs: []gale.OutputStats{{Stream: "default"}}, Load: &gale.TaskLoad{}, Metrics: map[string]float64{}},
		{Task: 2, Component: "store", Inputs: []gale.InputStats{{Component: "orders", Stream: "default"}}, Load: &gale.TaskLoad{}, Metrics: map[string]float64{}},
	}}
	m.spout, m.bolt = &m.stats.Tasks[0], &m.stats.Tasks[1]
	m.Workers[0] = Worker{Address: "a:6700", ExpectedAt: m.now}
}

func (m *simulation) makeStock() {
	m.Stock, m.stats.Cores, m.spout.Load, m.bolt.Load = true, 0, nil, nil
}

// run passes the seconds, in each of which the steps happen.
func (m *simulation) run(seconds int, steps ...func(*simulation)) *simulation {
	for range seconds {
		m.now = m.now.Add(time.Second)
		m.stats.UptimeSecs++
		for _, step := range steps {
			step(m)
		}
		for _, task := range m.stats.Tasks {
			if task.Load != nil {
				task.Load.ElapsedNanos += int64(time.Second)
			}
		}
		if w := &m.Workers[0]; !m.mute {
			w.AliveAt = m.now
			if !m.Stock || m.stats.UptimeSecs%60 == 1 {
				w.Stats, w.StatsAt = new(throughWire(m.T, m.stats)), m.now
			}
		}
		o := m.Observation
		o.Workers = slices.Clone(o.Workers)
		m.tracker.Observe(o, m.now)
	}
	return m
}

func throughWire[T any](t *testing.T, v T) (decoded T) {
	data, err := thrift.Marshal(v)
	if err == nil {
		err = thrift.Unmarshal(data, &decoded)
	}
	if err != nil {
		t.Fatal(err)
	}
	return decoded
}

// failOver replaces the tracker, as a new Nimbus does.
func (m *simulation) failOver() *simulation {
	m.tracker = &Tracker{Record: throughWire(m.T, m.tracker.Record)}
	return m
}

func (m *simulation) fail(component, text string) {
	m.Errors[component] = storm.ErrorInfo{Error: text, ErrorTimeSecs: int32(m.now.Unix())}
}

// want checks the level and the kinds of problem, as in "CRITICAL stuck errors", and that the problems contain the
// texts.
func (m *simulation) want(summary string, texts ...string) *simulation {
	m.Helper()
	c := m.tracker.Evaluate()
	got := c.Level.String()
	for _, p := range c.Problems {
		got += " " + p.Kind
	}
	if len(c.Problems) == 0 {
		got += " " + string(c.Activity)
	}
	all := fmt.Sprint(c.Problems)
	if got != summary || slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(all, text) }) {
		m.Fatalf("got %s %s\nwant %s with %q", got, all, summary, texts)
	}
	return m
}

// stays checks the summary after each of the seconds.
func (m *simulation) stays(summary string, seconds int, steps ...func(*simulation)) *simulation {
	m.Helper()
	for range seconds {
		m.run(1, steps...).want(summary)
	}
	return m
}

func flow(m *simulation) {
	m.spout.Outputs[0].Emitted += 100
	m.spout.Outputs[0].Acked += 100
	m.bolt.Inputs[0].Executed += 100
	m.bolt.Inputs[0].Acked += 100
}

func failAll(m *simulation) {
	m.spout.Outputs[0].Emitted += 100
	m.spout.Outputs[0].Failed += 100
	m.bolt.Inputs[0].Executed += 100
	m.bolt.Inputs[0].Failed += 100
}

func boltWorks(m *simulation)    { m.bolt.Load.Working += int64(time.Second) }
func spoutBlocked(m *simulation) { m.spout.Load.Blocked += int64(time.Second) }

func checkpoint(m *simulation) {
	if m.stats.Checkpoints == nil {
		m.stats.Checkpoints = &gale.CheckpointStats{}
	}
	m.stats.Checkpoints.ID++
	m.stats.Checkpoints.TimeMillis = m.now.UnixMilli()
}

func every(seconds int64, step func(*simulation)) func(*simulation) {
	return func(m *simulation) {
		if m.now.Unix()%seconds == 0 {
			step(m)
		}
	}
}
