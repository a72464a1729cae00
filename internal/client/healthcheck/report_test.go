package healthcheck

import (
	"strings"
	"testing"

	"github.com/gale/gale/internal/observe/metrics"
	"github.com/gale/gale/internal/observe/topologyhealth"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/internal/thrift/storm"
)

func TestEachProblemHasItsLevel(t *testing.T) {
	for want, addProblem := range map[string]func(*Observation, *metrics.TopologyMetrics){
		"OK: supervisors: 1":           func(_ *Observation, r *metrics.TopologyMetrics) { r.Status = "INACTIVE" },
		"WARNING: 1 of the 2 Nimbuses": func(e *Observation, _ *metrics.TopologyMetrics) { e.Seeds = 2 },
		"CRITICAL: no supervisor":      func(e *Observation, _ *metrics.TopologyMetrics) { e.Cluster.Supervisors = nil },
		"WARNING: h is blacklisted":    func(e *Observation, _ *metrics.TopologyMetrics) { e.Cluster.Supervisors[0].Blacklisted = true },
		"CRITICAL: u is not running":   func(e *Observation, _ *metrics.TopologyMetrics) { e.Required = []string{"t", "u"} },
		"WARNING: t is INACTIVE":       func(e *Observation, r *metrics.TopologyMetrics) { e.Required, r.Status = []string{"t"}, "INACTIVE" },
		"CRITICAL: t: it hangs\n    main.f\n    \tf.go:1\n": func(_ *Observation, r *metrics.TopologyMetrics) {
			r.Condition.Problems = []gale.Problem{{Level: gale.Critical, Kind: topologyhealth.Stuck, Text: "it hangs", Detail: "main.f\n\tf.go:1\n"}}
		},
		"UNKNOWN: t: \ufffd[2J": func(_ *Observation, r *metrics.TopologyMetrics) {
			r.Condition.Problems = []gale.Problem{{Level: gale.Unknown, Text: "\x1b[2J"}}
		},
	} {
		e := Observation{
			Seeds:    1,
			Cluster:  storm.ClusterSummary{Nimbuses: []storm.NimbusSummary{{}}, Supervisors: []storm.SupervisorSummary{{Host: "h"}}},
			Readings: []metrics.TopologyMetrics{{ID: "t-1", Name: "t", Status: "ACTIVE", UptimeSecs: 3600, Workers: []metrics.WorkerState{{Reporting: true}}}},
		}
		addProblem(&e, &e.Readings[0])
		if v := e.Evaluate(); !strings.Contains(v.String(), want) || !strings.HasPrefix(want, v.Level.String()) || len(v.Problems) > 1 {
			t.Errorf("got\n%vwant %s", v, want)
		}
	}
}
