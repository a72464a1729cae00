// Package autoscale is the controller that rebalances topologies to fit their load. It measures, and an
// [advice.Scaler] decides. Start at [Controller.Run].
package autoscale

import (
	"context"
	"time"

	"github.com/gale/gale/internal/cluster"
	"github.com/gale/gale/internal/cluster/stormwire"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/observe/advice"
	"github.com/gale/gale/internal/observe/advice/collect"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/internal/thrift/storm"
	"github.com/gale/gale/nimbus/internal/leader/term"
	"github.com/gale/gale/nimbus/internal/leader/topologies"
)

// Describer gives what the scaler needs to know about a topology.
type Describer interface {
	Info(context.Context, topologies.Ref, storm.GetInfoOptions) (storm.TopologyInfo, error)
	Code(ref topologies.Ref, system bool) (storm.StormTopology, error)
	Conf(topologies.Ref) (string, error)
}

// A Controller scales the topologies that ask for it. It stores nothing, so a new leader measures afresh.
type Controller struct {
	Term       *term.Term
	Topologies *topologies.Registry
	Summaries  Describer
	Reports    func(topologies.Ref) ([]gale.WorkerReport, error)
	Health     func(topologies.Ref) (gale.Health, error)
	Rebalance  func(name string, options storm.RebalanceOptions) error
}

// A measurement is the period that is being measured of one topology.
type measurement struct {
	scaler advice.Scaler
	// epoch is the assignment's. A new assignment discards the measurement.
	epoch int64
	began time.Time
	// before holds the workers' reports at began, and is nil until the period has begun.
	before []gale.WorkerReport
}

// Run scales until the term ends.
func (c *Controller) Run() {
	topologies.EachSecond(c.Term, c.Topologies, func(r cluster.Record) bool { return r.AutoscaleSecs > 0 }, func(top *topologies.Topology, m *measurement) {
		c.Term.Warn("cannot autoscale", c.step(top, m), "topology", top.ID)
	})
}

// step begins or ends a period of measuring if one is due, and carries out what the scaler then decides.
func (c *Controller) step(top *topologies.Topology, m *measurement) error {
	ref, period := topologies.Ref{ID: top.ID}, time.Duration(top.Record.AutoscaleSecs)*time.Second
	if top.Base.Status != storm.Active || top.Assignment.Epoch != m.epoch {
		m.epoch, m.before = top.Assignment.Epoch, nil
		return nil
	}
	if m.before != nil && time.Since(m.began) < period {
		return nil
	}
	now, err := c.Reports(ref)
	if err != nil || !warm(now, len(top.Assignment.Slots), top.Record.AutoscaleSecs/2) {
		m.before = nil
		return err
	}
	before := m.before
	m.began, m.before = time.Now(), now
	if before == nil {
		return nil
	}
	p, err := c.snapshot(ref, before, now)
	if err != nil {
		return err
	}
	step, due := m.scaler.Next(p)
	if !due {
		return nil
	}
	c.Term.Log.Info("autoscaling", "topology", top.ID, "reason", step.Reason, "workers", step.Workers)
	options, err := stormwire.Scaling(conf.Tasks.Get(p.Conf), step.Tasks)
	if err != nil {
		return err
	}
	options.WaitSecs = new(int32(step.DrainSecs))
	if step.Workers != p.Workers {
		options.NumWorkers = new(int32(step.Workers))
	}
	return c.Rebalance(top.Base.Name, options)
}

// warm reports whether all workers have been up for secs. Until then they fill their queues and caches, which
// would distort the measurement.
func warm(reports []gale.WorkerReport, slots int, secs int32) bool {
	for _, r := range reports {
		if r.Stats == nil || r.Stats.UptimeSecs < secs {
			return false
		}
	}
	return len(reports) == slots
}

func (c *Controller) snapshot(ref topologies.Ref, before, after []gale.WorkerReport) (*advice.Snapshot, error) {
	info, err := c.Summaries.Info(c.Term.Context(), ref, storm.GetInfoOptions{})
	if err != nil {
		return nil, err
	}
	code, err := c.Summaries.Code(ref, false)
	if err != nil {
		return nil, err
	}
	settings, err := c.Summaries.Conf(ref)
	if err != nil {
		return nil, err
	}
	health, err := c.Health(ref)
	if err != nil {
		return nil, err
	}
	p, err := collect.BuildSnapshot(info, code, settings, before, after)
	if err == nil {
		p.Condition = health.Condition
	}
	return p, err
}
