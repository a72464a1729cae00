package jvm

import (
	"io"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/gale/gale/integration/internal/fixture"
	"github.com/gale/gale/internal/observe/stats"
	"github.com/gale/gale/internal/thrift/storm"
)

func TestFiguresAndUpdatesOfStormsWorkers(t *testing.T) {
	gale, runtimes, worker, jdk8 := fixture.Gale(t), installed(t), fixture.StormWorker(t), fixture.JDK8(t)
	for _, runtime := range []string{"storm@2.8.3", "storm@1.2.4"} {
		t.Run(runtime, func(t *testing.T) {
			if runtime == "storm@1.2.4" {
				fixture.Slow(t, "test-extended")
			}
			fixture.Sandbox(t, func() {
				home := t.TempDir()
				fixture.WriteFile(t, home+"/conf/storm.yaml", quickSettings+"gale.runtime.dir: "+runtimes+"\ngale.runtime.java.homes: {storm@1: "+jdk8+"}\ngale.runtime: "+runtime)
				s := newInstallation(t, gale, home)
				t.Cleanup(func() { logWorkers(t, home+"/dev/logs") })
				jar := buildJar(t, worker, "org.apache.storm", "Numbers.java", "Late.java")
				dev := s.start("dev", "--dir", "dev")
				dev.UntilPrinted("Nimbus is ready")
				s.want("", "blobstore", "create", "words", "-f", fixture.WriteFile(t, home+"/words", "a word"))
				s.want("", "jar", jar, "Late", s.results, "one", "late", "-c", "gale.max.rate=5", "-c", restartingBlob)
				s.wantCorrectMetrics()
				if warnings := regexp.MustCompile(".*has no effect.*").FindAllString(dev.Output(), -1); len(warnings) != 1 || !strings.Contains(warnings[0], "gale.max.rate") {
					t.Errorf("Nimbus has warned of %q", warnings)
				}

				update := []string{"update", "late", jar, "Late", s.results}
				s.wantRefusal(`submits "other", and not "late"`, append(update, "two", "other")...)
				s.wantRefusal("an update keeps the number of workers", "update", "late", "--set", "topology.workers=2")
				s.wantRefusal("has submitted 2 topologies", append(update, "two", "late", "other")...)
				s.want("Updated", append(update, "two", "late", "--settle", "0", "-c", restartingBlob)...)
				// The worker has the new component, the new configuration, and the cluster's own port.
				s.untilResults("late", "one/one/6627", "two/two/6627")
			})
		})
	}
}

func (s *installation) wantCorrectMetrics() {
	var info storm.TopologyInfo
	fixture.Until(s, "the bolt has acked", func() bool {
		info = s.info("late")
		for _, e := range info.Executors {
			if e.ComponentID != "counter" || e.Stats == nil {
				continue
			}
			if window, has := e.Stats.Emitted[storm.AllTime]; e.Stats.Specific.Spout == nil || has && len(window) == 0 {
				s.Fatalf("the spout has %+v", e.Stats)
			}
		}
		return stats.Sum(info.Executors, storm.AllTime, false).Acked > 80
	})
	for _, window := range stats.Windows() {
		page, err := storm.GetTopologyPageInfo.Call(s.Context(), s.nimbus, storm.TopologyPageArgs{ID: info.ID, Window: window})
		fixture.Check(s, err)
		if bolt := page.IDToBoltAggStats["keeper"].SpecificStats.Bolt; bolt.ProcessLatencyMs < 300 || bolt.ExecuteLatencyMs > 100 {
			s.Errorf("in the window %s: %+v", window, bolt)
		}
	}
	answer, err := http.Get("http://localhost:8080/api/v1/topology/" + info.ID)
	fixture.Check(s, err)
	defer answer.Body.Close()
	body, err := io.ReadAll(answer.Body)
	fixture.Check(s, err)
	s.match(string(body), `"processLatency":"\d{3,}\.`)
	s.untilPrints(`counter [^\n]* mean \S+s +- +- +- +- +- +0`, "top", "late", "-n", "1")
}
