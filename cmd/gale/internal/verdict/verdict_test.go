package verdict

import (
	"strings"
	"testing"

	"github.com/gale/gale/internal/observe/condition"
	"github.com/gale/gale/internal/observe/meter"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/internal/thrift/storm"
)

func TestEachProblemHasItsLevel(t *testing.T) {
	for want, spoil := range map[string]func(*Evidence, *meter.TopologyMetrics){
		"OK: supervisors: 1":           func(_ *Evidence, r *meter.TopologyMetrics) { r.Status = "INACTIVE" },
		"WARNING: 1 of the 2 Nimbuses": func(e *Evidence, _ *meter.TopologyMetrics) { e.Seeds = 2 },
		"CRITICAL: no supervisor":      func(e *Evidence, _ *meter.TopologyMetrics) { e.Cluster.Supervisors = nil },
		"WARNING: h is blacklisted":    func(e *Evidence, _ *meter.TopologyMetrics) { e.Cluster.Supervisors[0].Blacklisted = true },
		"CRITICAL: u is not running":   func(e *Evidence, _ *meter.TopologyMetrics) { e.Wanted = []string{"t", "u"} },
		"WARNING: t is INACTIVE":       func(e *Evidence, r *meter.TopologyMetrics) { e.Wanted, r.Status = []string{"t"}, "INACTIVE" },
		"CRITICAL: t: it hangs\n    main.f\n    \tf.go:1\n": func(_ *Evidence, r *meter.TopologyMetrics) {
			r.Condition.Problems = []gale.Problem{{Level: gale.Critical, Kind: condition.Stuck, Text: "it hangs", Detail: "main.f\n\tf.go:1\n"}}
		},
		"UNKNOWN: t: \ufffd[2J": func(_ *Evidence, r *meter.TopologyMetrics) {
			r.Condition.Problems = []gale.Problem{{Level: gale.Unknown, Text: "\x1b[2J"}}
		},
	} {
		e := Evidence{
			Seeds:    1,
			Cluster:  storm.ClusterSummary{Nimbuses: []storm.NimbusSummary{{}}, Supervisors: []storm.SupervisorSummary{{Host: "h"}}},
			Readings: []meter.TopologyMetrics{{ID: "t-1", Name: "t", Status: "ACTIVE", UptimeSecs: 3600, Workers: []meter.WorkerState{{Reporting: true}}}},
		}
		spoil(&e, &e.Readings[0])
		if v := e.Judge(); !strings.Contains(v.String(), want) || !strings.HasPrefix(want, v.Level.String()) || len(v.Problems) > 1 {
			t.Errorf("got\n%vwant %s", v, want)
		}
	}
}
