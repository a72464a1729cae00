package poller

import (
	"slices"
	"time"

	"github.com/gale/gale/internal/auth"
	"github.com/gale/gale/internal/observe/metrics"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/internal/thrift/storm"
	"github.com/gale/gale/ui/internal/historystore"
)

// State is the cluster as of the last poll that succeeded. It must not be changed. It is stored as JSON under its Go
// field names.
type State struct {
	// Err is set if the state is stale, and says why. Each topology's condition is then unknown.
	Err error `json:"-"`
	// Time is when the poll began, and zero if there has been none.
	Time       time.Time
	Cluster    storm.ClusterSummary
	Topologies []Topology

	// snapshots has the raw counters of each topology. It is empty if the state was loaded from disk.
	snapshots []metrics.Counters
}

// Topology is a topology's metrics, with who may see them and which of them are current.
type Topology struct {
	metrics.TopologyMetrics
	// Readers is empty if everyone may read every topology.
	Readers auth.TopologyACL
	// Counting has the addresses of the workers whose counters are known and current.
	Counting map[string]bool
	// Coverage is by component.
	Coverage map[string]Coverage
}

// Coverage says how many of a component's tasks have current metrics.
type Coverage struct {
	// Tasks counts those that have reported, now or earlier.
	Tasks int
	// Some says that at least one task's metrics are current. All says that none are stale or missing.
	Some, All bool
}

// HasRates reports whether any spout has current metrics. A topology's own rates are those of its spouts.
func (t Topology) HasRates() bool {
	return slices.ContainsFunc(t.Components, func(c metrics.Component) bool { return c.Spout && t.Coverage[c.ID].Some })
}

// Series names the history of a component, or with "" that of the whole topology.
func (t Topology) Series(component string) historystore.Series {
	return historystore.Series{Owner: t.Readers.Owner, Topology: t.Name, Component: component}
}

func withUnknownConditions(topologies []Topology) []Topology {
	topologies = slices.Clone(topologies)
	for i := range topologies {
		topologies[i].Condition = gale.Condition{Level: gale.Unknown, Activity: gale.Unreported, Problems: []gale.Problem{}}
	}
	return topologies
}

// forStorage returns the state without the metrics of single tasks. Those are many, and their hot keys are users'
// data.
func (s State) forStorage() State {
	s.Topologies = withUnknownConditions(s.Topologies)
	for i := range s.Topologies {
		t := &s.Topologies[i]
		t.Components = slices.Clone(t.Components)
		for j := range t.Components {
			t.Components[j].Tasks = nil
		}
	}
	return s
}
