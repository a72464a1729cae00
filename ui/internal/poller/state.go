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

// State is the cluster at the last poll that succeeded. Nothing in it is ever changed.
type State struct {
	// Err says why that is not the present. Each topology's condition is then unknown.
	Err error `json:"-"`
	// Time is when the poll began, and zero if there has been none.
	Time       time.Time
	Cluster    storm.ClusterSummary
	Topologies []Topology

	// snapshots has one for each topology, unless the state was read from the disk.
	snapshots []metrics.Counters
}

// Topology is a reading, with what says who may see it and how far it can be trusted.
type Topology struct {
	metrics.TopologyMetrics
	// Readers is empty if everyone may read every topology.
	Readers auth.TopologyACL
	// Counting has the addresses of the workers whose counts are known and of the present.
	Counting map[string]bool
	// Coverage is by component.
	Coverage map[string]Coverage
}

// Coverage says whether a component's figures are of the present.
type Coverage struct {
	// Tasks counts those that have reported, now or earlier.
	Tasks int
	// Some says that the figures of at least one task are, and All that no task's are old or missing.
	Some, All bool
}

// HasRates reports whether any spout's figures, which are the topology's, are of the present.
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

// forStorage leaves out the tasks, which are many, and whose hot keys are users' data.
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
