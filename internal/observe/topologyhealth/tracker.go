package topologyhealth

import (
	"cmp"
	"time"

	"github.com/gale/gale/internal/cluster"
	"github.com/gale/gale/internal/model"
	"github.com/gale/gale/internal/observe/stats"
	"github.com/gale/gale/internal/thrift/gale"
)

// maxObservationGap is much longer than the usual time between two observations. A longer gap means that the observer
// itself was paused.
const maxObservationGap = 6 * time.Second

// Tracker accumulates the observations of one topology. The zero value is ready for use. It is not safe for concurrent
// use.
type Tracker struct {
	// Record should be stored whenever [Tracker.Revision] changes, and be given to the next tracker of the topology.
	Record cluster.EventRecord

	revision int64
	latest   Observation
	// Workers are not blamed for a silence before listeningSince, when nobody was observing.
	observedAt, listeningSince time.Time
	processes                  map[string]*process
	components                 map[string]*component
	checkpoints                checkpoints
	// exits counts the worker exits since a restarted worker last did any work.
	exits    streak
	lastExit string
}

// process is a worker that has reported.
type process struct {
	stats *gale.WorkerStats
	// compared says that progress can be measured, because there were two reports, or one soon after the start.
	compared bool
	// counted says that some report has had counters.
	counted bool
	tasks   map[int32]*task
}

// streak counts events of one kind, and holds the times of the first and the last.
type streak struct {
	count       int64
	first, last time.Time
}

// add counts n events. It begins a new streak if the last event was more than maxGap ago.
func (s *streak) add(n int64, at time.Time, maxGap time.Duration) {
	if n <= 0 {
		return
	}
	if !s.within(maxGap, at) {
		*s = streak{first: at}
	}
	s.count, s.last = s.count+n, at
}

func (s streak) within(span time.Duration, now time.Time) bool {
	return s.count > 0 && now.Sub(s.last) <= span
}

// Observe updates the tracker with the present state. It should be called every second or two.
func (t *Tracker) Observe(o Observation, now time.Time) {
	if now.Sub(t.observedAt) > maxObservationGap {
		t.listeningSince = now
	}
	o.Graph = cmp.Or(o.Graph, &model.Topology{})
	t.latest, t.observedAt = o, now
	t.syncComponents()
	known := t.processes
	t.processes = make(map[string]*process, len(o.Workers))
	for _, w := range o.Workers {
		if w.Stats == nil {
			continue
		}
		p := known[w.Address]
		if p == nil || w.Stats.UptimeSecs < p.stats.UptimeSecs {
			p = t.newProcess(w, p != nil)
		}
		if p.stats == nil || stats.Uptime(p.stats) != stats.Uptime(w.Stats) {
			t.applyReport(p, w)
		}
		t.processes[w.Address] = p
	}
	t.forgetGoneWorkers()
	t.gatherTasks()
	t.trackWaits(now)
	t.trackWatermarks(now)
	if !o.Active {
		t.checkpoints.resetAge(now)
	}
}

func (t *Tracker) syncComponents() {
	known := t.components
	t.components = make(map[string]*component, len(known))
	for _, declared := range t.latest.Graph.Components {
		c := known[declared.ID]
		if c == nil {
			c = &component{}
		}
		c.Component, c.tasks = declared, c.tasks[:0]
		t.components[declared.ID] = c
	}
}

// newProcess starts tracking a worker process. If the process is young, its counters are compared with zero.
func (t *Tracker) newProcess(w Worker, replaces bool) *process {
	if replaces {
		t.forgetCounts(w.Address)
	}
	uptime := time.Duration(w.Stats.UptimeSecs) * time.Second
	interval := t.latest.reportInterval()
	young := uptime <= 3*interval
	if t.latest.Stock {
		// A stock worker's first report comes before its first tuple, so zeros in it do not show that it is idle.
		young = uptime < interval && stats.CountsOf(w.Stats.Tasks...) != stats.Counts{}
	}
	return &process{compared: young, tasks: map[int32]*task{}}
}

func (t *Tracker) applyReport(p *process, w Worker) {
	t.recordRestarts(w, p.stats == nil)
	p.compared = p.compared || p.stats != nil
	var succeeded bool
	for _, now := range w.Stats.Tasks {
		c := t.components[now.Component]
		if c == nil {
			continue
		}
		own := p.tasks[now.Task]
		if own == nil {
			own = newTask(now, w, p.compared)
			p.tasks[now.Task] = own
		}
		step := own.advance(now, w.StatsAt, c.Role == model.Spout)
		if p.compared {
			t.recordDelta(c, step, w.StatsAt)
		}
		succeeded = succeeded || step.acked > 0
	}
	p.stats, p.counted = w.Stats, p.counted || !w.Stats.NoCounters
	// The exit loop is over once a worker that started after the last exit has acked a tuple, or has outlived the
	// message time-out.
	if uptime := time.Duration(w.Stats.UptimeSecs) * time.Second; w.StatsAt.Add(time.Second-uptime).After(t.exits.last) && (succeeded || uptime > t.latest.timeout()) {
		t.exits = streak{}
	}
	if c := w.Stats.Checkpoints; c != nil {
		t.checkpoints.update(*c, w)
	}
}

func (t *Tracker) gatherTasks() {
	for _, w := range t.latest.Workers {
		p := t.processes[w.Address]
		if p == nil {
			continue
		}
		for _, s := range p.stats.Tasks {
			if c, own := t.components[s.Component], p.tasks[s.Task]; c != nil && own != nil {
				c.tasks = append(c.tasks, own)
			}
		}
	}
}

// eachComponent iterates over the components in the order of their declaration.
func (t *Tracker) eachComponent(yield func(*component) bool) {
	for _, declared := range t.latest.Graph.Components {
		if !yield(t.components[declared.ID]) {
			return
		}
	}
}
