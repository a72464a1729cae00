package metrics

import (
	"cmp"
	"slices"
	"time"

	"github.com/gale/gale/internal/model"
	"github.com/gale/gale/internal/observe/stats"
	"github.com/gale/gale/internal/observe/topologyhealth"
	"github.com/gale/gale/internal/thrift/gale"
)

// A worker whose report stays the same for this long counts as silent. Java workers report once a minute.
const (
	nativeStaleAfter = 10 * time.Second
	stockStaleAfter  = 3 * time.Minute
)

// TopologyMetrics holds a topology's metrics and health at one time. It must not be modified.
type TopologyMetrics struct {
	ID         string `json:"id"`
	Name       string `json:"name"`
	Status     string `json:"status"`
	Scheduling string `json:"scheduling,omitempty"`
	UptimeSecs int32  `json:"uptimeSecs"`
	Tasks      int32  `json:"tasks"`
	// Values are those of the spouts, except that the load, restarts, watermark and user metrics cover all components.
	Values
	Condition gale.Condition `json:"condition"`
	// WorkerExits, and the restarts and rollbacks of the topology and its components, count from the submit.
	WorkerExits int64         `json:"workerExits"`
	Workers     []WorkerState `json:"workers"`
	// WantedWorkers exceeds the number of Workers if the topology has fewer slots than it asks for.
	WantedWorkers int `json:"wantedWorkers"`
	// Events are the latest few, oldest first.
	Events []gale.Event `json:"-"`
	// Components come in the order in which tuples reach them.
	Components []Component `json:"components,omitempty"`
	Checkpoint *Checkpoint `json:"checkpoint,omitempty"`
}

// WorkerState says whether a worker is reporting.
type WorkerState struct {
	Host       string `json:"host"`
	Port       int32  `json:"port"`
	Reporting  bool   `json:"reporting"`
	UptimeSecs int32  `json:"uptimeSecs"`
	Executors  int    `json:"executors"`
	Dropped    int64  `json:"dropped"`
	// AgeSecs is the age of the worker's metrics, and nil if it has sent none.
	AgeSecs *float64 `json:"ageSecs"`
}

// Component holds the metrics of a spout or a bolt.
type Component struct {
	ID    string        `json:"id"`
	Spout bool          `json:"spout"`
	From  []model.Input `json:"from,omitempty"`
	Values
	Tasks []Task `json:"tasks,omitempty"`
}

// Task holds the metrics of a task that has reported.
type Task struct {
	ID     int32  `json:"id"`
	Worker string `json:"worker"`
	Values
	HotKeys []gale.HotKey `json:"hotKeys,omitempty"`
}

// Checkpoint describes the last checkpoint. Before the first one, ID is 0 and the age is that of the coordinator.
type Checkpoint struct {
	ID             int64   `json:"id"`
	AgeSecs        float64 `json:"ageSecs"`
	DurationMillis int64   `json:"durationMillis"`
	Keys           int64   `json:"keys"`
	Bytes          int64   `json:"bytes"`
	Rollbacks      int64   `json:"rollbacks"`
}

// MissingWorkers counts the workers that do not report. A topology without any slot counts as missing one.
func (r TopologyMetrics) MissingWorkers() (missing int) {
	if len(r.Workers) == 0 {
		return 1
	}
	for _, w := range r.Workers {
		if !w.Reporting {
			missing++
		}
	}
	return missing
}

// Component returns the component with this id, or nil.
func (r TopologyMetrics) Component(id string) *Component {
	if at := slices.IndexFunc(r.Components, func(c Component) bool { return c.ID == id }); at >= 0 {
		return &r.Components[at]
	}
	return nil
}

// Meter turns the successive counters of one topology into rates. It divides by each worker's own uptime and not by the
// time between polls, since a poll may see the same report twice or miss one. The first rates cover the time since the
// worker started, unless Nimbus has an earlier report.
type Meter struct {
	workers map[string]sample
	// checkpoint is kept when the coordinator stops reporting, so that its age keeps growing.
	checkpoint *gale.CheckpointStats
	// tracker evaluates the topology's health if Nimbus does not.
	tracker topologyhealth.Tracker
}

type sample struct {
	stats *gale.WorkerStats
	seen  time.Time
	tasks []Values
}

// Measure takes the topology's latest counters, and returns its metrics.
func (m *Meter) Measure(s Counters, now time.Time) TopologyMetrics {
	r := TopologyMetrics{ID: s.ID, Name: s.Name, Status: s.Status, Scheduling: s.SchedStatus, UptimeSecs: s.UptimeSecs, Tasks: s.NumTasks, Workers: []WorkerState{}}
	byID := map[string]*Component{}
	for _, c := range topologicalOrder(s.Graph) {
		r.Components = append(r.Components, Component{ID: c.ID, Spout: c.Role == model.Spout, From: c.Inputs})
	}
	for i := range r.Components {
		byID[r.Components[i].ID] = &r.Components[i]
	}
	samples := map[string]sample{}
	for _, w := range s.Workers {
		state := WorkerState{Host: w.Host, Port: w.Port, Executors: len(w.Executors)}
		if w.Stats != nil {
			last := m.workers[w.Address()]
			last.stats = cmp.Or(last.stats, w.Previous)
			next, reporting := last.next(w.Stats, now.Add(-w.Age), now, func(id string) bool { return byID[id] != nil && byID[id].Spout })
			samples[w.Address()] = next
			state.Reporting = reporting
			state.UptimeSecs = w.Stats.UptimeSecs
			state.Dropped = w.Stats.Dropped
			state.AgeSecs = new(now.Sub(next.seen).Seconds())
			for i, t := range next.stats.Tasks {
				if c := byID[t.Component]; c != nil {
					c.add(next.tasks[i])
					c.Tasks = append(c.Tasks, Task{t.Task, w.Address(), next.tasks[i], t.HotKeys})
				}
			}
			m.recordCheckpoint(w.Stats, now)
		}
		r.Workers = append(r.Workers, state)
	}
	m.workers = samples
	for i := range r.Components {
		c := &r.Components[i]
		slices.SortFunc(c.Tasks, func(a, b Task) int { return cmp.Compare(a.ID, b.ID) })
		c.computeLatencies()
		if c.Spout {
			r.add(c.Values)
		} else {
			r.addLoad(c.Values)
		}
	}
	r.computeLatencies()
	if c := m.checkpoint; c != nil {
		r.Checkpoint = &Checkpoint{c.ID, max(now.Sub(time.UnixMilli(c.TimeMillis)).Seconds(), 0), c.DurationMillis, c.Keys, c.Bytes, c.Rollbacks}
	}
	r.addBoltFailures()
	r.addHealth(m.health(s, now))
	return r
}

// addBoltFailures shows the failures of the bolt that has the most, in the cases where no spout learns of them: with
// checkpoints a bolt may retry a tuple itself, and an untracked tuple has no spout to tell.
func (r *TopologyMetrics) addBoltFailures() {
	untracked := r.Acked+r.Failed == 0
	for _, c := range r.Components {
		if c.FailRate > r.FailRate && (untracked || r.Checkpoint != nil) {
			r.FailRate = c.FailRate
			if untracked {
				r.boltAckRate = c.AckRate
			}
		}
		if untracked {
			r.Failed = max(r.Failed, c.Failed)
		}
	}
}

func (m *Meter) recordCheckpoint(worker *gale.WorkerStats, now time.Time) {
	switch c := worker.Checkpoints; {
	case c == nil:
	case c.ID > 0:
		m.checkpoint = c
	case m.checkpoint == nil:
		m.checkpoint = &gale.CheckpointStats{TimeMillis: now.UnixMilli() - 1000*int64(worker.UptimeSecs)}
	}
}

// reportTiming returns a worker's uptime in seconds, and the age at which its report is stale.
func reportTiming(s *gale.WorkerStats) (float64, time.Duration) {
	staleAfter := stockStaleAfter
	if len(s.Tasks) > 0 && s.Tasks[0].Load != nil {
		staleAfter = nativeStaleAfter
	}
	return stats.Uptime(s).Seconds(), staleAfter
}

// next returns the sample that follows s, for a report that first arrived at reportedAt.
func (s sample) next(stats *gale.WorkerStats, reportedAt, now time.Time, isSpout func(string) bool) (_ sample, reporting bool) {
	secs, staleAfter := reportTiming(stats)
	earlier := s.stats
	if earlier != nil {
		then, _ := reportTiming(earlier)
		switch {
		case secs == then && now.Sub(s.seen) < staleAfter:
			return s, true
		case secs == then:
			reportedAt = s.seen
		case secs < then:
			earlier = nil // The worker was restarted.
		case earlier.NoCounters:
			// The first counters after a gap cover one minute, however recent the last heartbeat was.
			secs = min(secs, time.Minute.Seconds())
		default:
			secs -= then
		}
	}
	reporting = now.Sub(reportedAt) < staleAfter
	if !reporting {
		// The report is compared with itself, and so every rate becomes 0.
		earlier = stats
	}
	before := map[int32]gale.TaskStats{}
	for _, t := range cmp.Or(earlier, &gale.WorkerStats{}).Tasks {
		before[t.Task] = t
	}
	if earlier == nil {
		secs = max(secs, 1)
	}
	next := sample{stats: stats, seen: reportedAt}
	for _, t := range stats.Tasks {
		f := valuesBetween(before[t.Task], t, secs, isSpout(t.Component))
		f.HasCounts = reporting && !stats.NoCounters
		next.tasks = append(next.tasks, f)
	}
	return next, reporting
}

// topologicalOrder sorts the components so that each follows those that feed it, as far as cycles allow.
func topologicalOrder(graph *model.Topology) (ordered []model.Component) {
	waiting := map[string]model.Component{}
	for _, c := range graph.Components {
		waiting[c.ID] = c
	}
	var visit func(id string)
	visit = func(id string) {
		if c, ok := waiting[id]; ok {
			delete(waiting, id)
			for _, in := range c.Inputs {
				visit(in.Component)
			}
			ordered = append(ordered, c)
		}
	}
	for _, kind := range []model.Role{model.Spout, model.Bolt} {
		for _, c := range graph.Components {
			if c.Role == kind {
				visit(c.ID)
			}
		}
	}
	return ordered
}

// Skew returns the rate of the busiest task divided by the mean rate of all tasks, or 0 if there is no traffic.
func (c Component) Skew() float64 {
	var most, sum float64
	for _, t := range c.Tasks {
		rate := t.ExecuteRate
		if c.Spout {
			rate = t.EmitRate
		}
		most, sum = max(most, rate), sum+rate
	}
	if sum == 0 {
		return 0
	}
	return most * float64(len(c.Tasks)) / sum
}
