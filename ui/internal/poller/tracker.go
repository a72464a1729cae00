package poller

import (
	"context"
	"slices"
	"time"

	"github.com/gale/gale/internal/auth"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/observe/metrics"
	"github.com/gale/gale/internal/thrift"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/internal/thrift/storm"
	"github.com/gale/gale/ui/internal/historystore"
)

// readersInterval is how often a topology's ACL is read again, unless an event of the topology prompts that sooner.
const readersInterval = 30 * time.Second

// A topologyTracker holds what is carried from one poll of a topology to the next.
type topologyTracker struct {
	meter metrics.Meter
	// The ACL is cached, so that permissions can be checked while Nimbus is down.
	readers   auth.TopologyACL
	readersAt time.Time
	lastEvent gale.Event
}

func (t *topologyTracker) refreshReaders(ctx context.Context, nimbus thrift.Caller, s metrics.Counters) {
	var lastEvent gale.Event
	if s.Health != nil && len(s.Health.History.Events) > 0 {
		lastEvent = s.Health.History.Events[len(s.Health.History.Events)-1]
	}
	// An update or a rebalance may bring a new configuration.
	if time.Since(t.readersAt) < readersInterval && lastEvent == t.lastEvent {
		return
	}
	// If the configuration cannot be read, only the owner may read the topology.
	t.readers, t.readersAt = auth.TopologyACL{Owner: s.Owner}, time.Time{}
	var cfg conf.Config
	text, err := storm.GetTopologyConf.Call(ctx, nimbus, storm.IDArgs{ID: s.ID})
	if err != nil || cfg.UnmarshalJSON([]byte(text)) != nil {
		return
	}
	t.readersAt, t.lastEvent = time.Now(), lastEvent
	t.readers.Conf = conf.Config{}
	for _, key := range []string{conf.TopologyName.Name, conf.TopologyUsers.Name, conf.TopologyGroups.Name, conf.TopologyReadOnlyUsers.Name, conf.TopologyReadOnlyGroups.Name} {
		if cfg[key] != nil {
			t.readers.Conf[key] = cfg[key]
		}
	}
}

func (t *topologyTracker) measure(s metrics.Counters, now time.Time) Topology {
	top := Topology{TopologyMetrics: t.meter.Measure(s, now), Readers: t.readers, Counting: map[string]bool{}, Coverage: map[string]Coverage{}}
	if s.Health == nil {
		// Problems quote the topology's errors, in which Storm's Nimbus masks no secrets.
		for i, p := range top.Condition.Problems {
			top.Condition.Problems[i].Text, top.Condition.Problems[i].Detail = conf.MaskedText(p.Text), conf.MaskedText(p.Detail)
		}
	}
	incomplete := map[string]bool{}
	for i, w := range s.Workers {
		if top.Workers[i].Reporting && !w.Stats.NoCounters {
			top.Counting[w.Address()] = true
			continue
		}
		for _, e := range w.Executors {
			incomplete[e.ComponentID] = true
		}
	}
	for _, c := range top.Components {
		some := slices.ContainsFunc(c.Tasks, func(task metrics.Task) bool { return top.Counting[task.Worker] })
		top.Coverage[c.ID] = Coverage{Tasks: len(c.Tasks), Some: some, All: some && !incomplete[c.ID]}
	}
	return top
}

func pointsOf(topologies []Topology) map[historystore.Series]historystore.Point {
	points := map[historystore.Series]historystore.Point{}
	for _, t := range topologies {
		whole := pointOf(t.Values, t.HasRates())
		if c := t.Checkpoint; c != nil && c.ID > 0 && len(t.Counting) > 0 {
			whole.Set(historystore.CheckpointMs, float64(c.DurationMillis))
			whole.Set(historystore.CheckpointBytes, float64(c.Bytes))
		}
		points[t.Series("")] = whole
		for _, c := range t.Components {
			points[t.Series(c.ID)] = pointOf(c.Values, t.Coverage[c.ID].Some)
		}
	}
	return points
}

func pointOf(f metrics.Values, current bool) (p historystore.Point) {
	if !current {
		return p
	}
	p.Set(historystore.EmitRate, f.EmitRate)
	p.Set(historystore.ExecuteRate, f.ExecuteRate)
	p.Set(historystore.AckRate, f.AckRate)
	p.Set(historystore.FailRate, f.FailRate)
	if f.HasBusy() {
		p.Set(historystore.Busy, f.Busy)
	}
	if f.MeanMs > 0 {
		p.Set(historystore.MeanMs, f.MeanMs)
	}
	if f.P99Ms > 0 {
		p.Set(historystore.P50Ms, f.P50Ms)
		p.Set(historystore.P99Ms, f.P99Ms)
	}
	if f.HasLoad {
		p.Set(historystore.Backpressure, f.Backpressure)
	}
	if f.Lag != nil {
		p.Set(historystore.Lag, float64(*f.Lag))
	}
	return p
}
