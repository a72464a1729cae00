package metrics

import (
	"slices"
	"time"

	"github.com/gale/gale/internal/observe/topologyhealth"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/internal/thrift/storm"
)

// health returns the health that Nimbus reports. Storm's Nimbus reports none, so then the meter applies the same rules
// itself.
func (m *Meter) health(s Counters, now time.Time) gale.Health {
	if s.Health != nil {
		return *s.Health
	}
	o := topologyhealth.Observation{
		Name: s.Name, Active: s.Status == storm.Active.String(), Graph: s.Graph, Conf: s.Conf, Errors: s.Errors,
		Stock: !slices.ContainsFunc(s.Workers, func(w Worker) bool { return w.Stats != nil && w.Stats.Cores > 0 }),
	}
	if len(s.Workers) == 0 {
		o.Shortfall = s.SchedStatus
	}
	for _, w := range s.Workers {
		seen := topologyhealth.Worker{Address: w.Address(), Stats: w.Stats, ExpectedAt: now.Add(-time.Duration(s.UptimeSecs) * time.Second)}
		if w.Stats != nil {
			seen.StatsAt = m.workers[w.Address()].seen
			seen.AliveAt = m.workers[w.Address()].seen
		}
		if o.Stock {
			// Storm's Nimbus does not report heartbeats, but it reassigns a worker that sends none.
			seen.AliveAt = now
		}
		o.Workers = append(o.Workers, seen)
	}
	m.tracker.Observe(o, now)
	return gale.Health{Condition: m.tracker.Evaluate(), History: m.tracker.Record.History, WantedWorkers: int32(len(s.Workers))}
}

// addHealth adds the condition, and replaces the counters that restart with each worker by those since the submit.
func (r *TopologyMetrics) addHealth(h gale.Health) {
	r.Condition, r.WantedWorkers = h.Condition, int(h.WantedWorkers)
	r.Condition.Problems = append([]gale.Problem{}, h.Condition.Problems...)
	r.WorkerExits = h.History.WorkerExits
	r.Events = h.History.Events
	r.Restarts = 0
	for i := range r.Components {
		c := &r.Components[i]
		c.Restarts = h.History.Restarts[c.ID]
		r.Restarts += c.Restarts
	}
	if r.Checkpoint != nil {
		r.Checkpoint.Rollbacks = h.History.Rollbacks
	}
}
