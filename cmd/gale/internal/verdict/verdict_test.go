package verdict

import (
	"strings"
	"testing"
	"time"

	"github.com/gale/gale/internal/meter"
	"github.com/gale/gale/thrift/storm"
)

func TestEachProblemHasItsLevel(t *testing.T) {
	for want, spoil := range map[string]func(*Evidence, *meter.Reading){
		"OK: supervisors: 1":                          func(_ *Evidence, r *meter.Reading) { r.Status = "INACTIVE" },
		"WARNING: 1 of the 2 Nimbuses":                func(e *Evidence, _ *meter.Reading) { e.Seeds = 2 },
		"CRITICAL: no supervisor":                     func(e *Evidence, _ *meter.Reading) { e.Cluster.Supervisors = nil },
		"WARNING: h is blacklisted":                   func(e *Evidence, _ *meter.Reading) { e.Cluster.Supervisors[0].Blacklisted = true },
		"CRITICAL: u is not running":                  func(e *Evidence, _ *meter.Reading) { e.Wanted = []string{"t", "u"} },
		"WARNING: t is INACTIVE":                      func(e *Evidence, r *meter.Reading) { e.Wanted, r.Status = []string{"t"}, "INACTIVE" },
		"CRITICAL: t has no worker: full":             func(_ *Evidence, r *meter.Reading) { r.Workers, r.Scheduling = nil, "full" },
		"CRITICAL: t has 1 of 1 workers":              func(_ *Evidence, r *meter.Reading) { r.Workers[0].Reporting = false },
		"WARNING: t is starting":                      func(_ *Evidence, r *meter.Reading) { r.Workers[0].Reporting, r.UptimeSecs = false, 5 },
		"WARNING: t fails 2.0%":                       func(_ *Evidence, r *meter.Reading) { r.AckRate, r.FailRate = 98, 2 },
		"WARNING: t makes 2.0 dead letters":           func(_ *Evidence, r *meter.Reading) { r.Metrics = map[string]meter.Metric{"dead_letters": {Rate: 2}} },
		"WARNING: t has had no check":                 func(_ *Evidence, r *meter.Reading) { r.Checkpoint = &meter.Checkpoint{AgeSecs: 601} },
		`WARNING: t had an error in c 1m0s ago: "oh"`: func(e *Evidence, _ *meter.Reading) { e.Now = time.Unix(60, 0) },
	} {
		e := Evidence{
			Now: time.Unix(3600, 0), Seeds: 1,
			Cluster:  storm.ClusterSummary{Nimbuses: []storm.NimbusSummary{{}}, Supervisors: []storm.SupervisorSummary{{Host: "h"}}},
			Readings: []meter.Reading{{ID: "t-1", Name: "t", Status: "ACTIVE", UptimeSecs: 3600, Workers: []meter.WorkerState{{Reporting: true}}}},
			Errors:   map[string]map[string][]storm.ErrorInfo{"t-1": {"c": {{Error: "oh\nstack"}}}},
		}
		spoil(&e, &e.Readings[0])
		if v := e.Judge(); !strings.Contains(v.String(), want) || !strings.HasPrefix(want, v.Level.String()) || len(v.Problems) > 1 {
			t.Errorf("got\n%vwant %s", v, want)
		}
	}
}
