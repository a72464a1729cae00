package integration

import (
	"strings"
	"testing"

	"github.com/gale/gale/integration/internal/fixture"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/observe/stats"
	"github.com/gale/gale/internal/thrift/gale"
)

// JStorm flushes its metrics on the minute, and uploads them 35 s later, so this test mostly waits.
func TestHealthSeesTheProgressOfJStormsWorkers(t *testing.T) {
	fixture.Slow(t, "test-takeovers")
	inEachJStorm(t, func(s *jstormHome) {
		s.createHome()
		s.startDaemons()
		s.submitNumbers("numbers", conf.Config{"topology.workers": 1})
		var worker *gale.WorkerStats
		report := func() bool {
			if reports, _ := gale.GetWorkers.Call(s.t.Context(), s.client, gale.GetWorkersArgs{Name: "numbers"}); len(reports) == 1 {
				worker = reports[0].Stats
			}
			return worker != nil
		}
		health := func() string {
			out, _ := s.command("health", "numbers", "--seconds", "1").CombinedOutput()
			return string(out)
		}
		fixture.Until(s.t, "the worker is heard", report)
		if out := health(); report() && worker.NoCounters && strings.HasPrefix(out, "OK") {
			s.t.Errorf("before any count: %s", out)
		}
		counts := map[string]stats.Counts{}
		fixture.Until(s.t, "the spout's acks are counted", func() bool {
			report()
			byComponent := map[string][]gale.TaskStats{}
			for _, task := range worker.Tasks {
				byComponent[task.Component] = append(byComponent[task.Component], task)
				counts[task.Component] = stats.CountsOf(byComponent[task.Component]...)
			}
			return counts["numbers"].Acked > 0
		})
		// The sink emits nothing but heartbeats and acks, and each number is emitted once.
		spout, sink := counts["numbers"], counts["sink"]
		if worker.NoCounters || sink.Emitted != 0 || sink.Executed == 0 || spout.Acked > int64(len(s.lines("arrived"))) || spout.Emitted > spout.Acked+100 {
			s.t.Errorf("got %+v", counts)
		}
		s.expect("the health", health(), "OK")
		s.t.Log(counts, health(), s.run("top", "numbers", "-n", "1"))

		s.link("metricsMonitor", "numbers", "false")
		fixture.Until(s.t, "the worker is uncounted", func() bool { return report() && worker.NoCounters })
		s.expect("the health", health(), "has sent no counts")
	})
}
