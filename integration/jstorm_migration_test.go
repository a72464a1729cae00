package integration

import (
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/gale/gale/integration/internal/fixture"
	"github.com/gale/gale/internal/conf"
)

func TestTakeOverJStormAndHandItBack(t *testing.T) {
	fixture.Slow(t, "test-takeovers")
	inEachJStorm(t, func(s *jstormHome) {
		t := s.t
		fixture.FakeIdleCPU(t)
		legacy := fixture.StartJStorm(t, s.install, strings.ReplaceAll(jstormQuickSettings, "\n ", "\n")+`
storm.zookeeper.session.timeout: 8000
supervisor.slots.ports: [6900, 6901, 6902]
supervisor.heartbeat.frequency.secs: 1
supervisor.monitor.frequency.secs: 1
nimbus.monitor.freq.secs: 2
process.launcher.sleep.seconds: 5
`)
		s.home = legacy.Home
		s.startDriver()
		// JStorm's Nimbus can lose the blobs of a submit to its own cleaning.
		fixture.Until(t, "JStorm takes the topology", func() bool {
			_, ok := s.try("submit", s.topology, "Numbers", "numbers", s.jsonOf(conf.Merge(s.library("first"), conf.Config{"topology.workers": 2, "topology.max.spout.pending": 100})))
			return ok
		})
		s.untilMoreAcks()
		pids := s.workers("numbers")
		stays := func(step string) {
			t.Helper()
			s.untilMoreAcks()
			if len(pids) != 2 || !slices.Equal(s.workers("numbers"), pids) {
				t.Fatalf("%s: the workers were %v, and are %v", step, pids, s.workers("numbers"))
			}
		}
		heard := func(name string) {
			t.Helper()
			fixture.Until(t, "Nimbus hears each task of "+name, func() bool {
				out, ok := s.try("list", name)
				return ok && !strings.Contains(out, "Starting") && !strings.Contains(out, "INACTIVE")
			})
		}
		s.expect("the check", s.run("migrate", "check"), "Cluster: JStorm "+s.version, "numbers: runs on jstorm@"+s.version[:3], "needs a JVM")
		s.expect("the status", s.run("migrate", "status"), "192.0.2.1:8627  java  leads")
		if s.version == "2.1.1" {
			s.expect("the status", s.run("migrate", "status"), "only there lie the topologies' files")
		} else {
			standby := fixture.Start(t, "a standby", s.command("nimbus", "-c", "storm.local.dir="+t.TempDir(), "-c", "nimbus.thrift.port=8628"))
			standby.Until("it has the blobs", func() bool { return strings.Contains(s.run("migrate", "status"), "gale  standby\n") })
			standby.Signal(os.Interrupt)
			fixture.Check(t, standby.Wait())
		}

		legacy.Nimbus.Kill()
		s.nimbus = s.startGale("nimbus")
		s.nimbus.UntilPrinted("leading")
		heard("numbers")
		stays("under gale's Nimbus")
		// JStorm's supervisor fetches this one from gale.
		other := t.TempDir()
		s.submitNumbers("later", conf.Config{"topology.workers": 1, "out": other})
		heard("later")
		later := s.workers("later")

		legacy.Supervisor.Kill()
		s.supervisor = s.startGale("supervisor")
		s.supervisor.Until("it has adopted the workers", func() bool { return strings.Count(s.supervisor.Output(), "adopted a worker") == 3 })
		s.expect("the status", s.run("migrate", "status"), "every daemon that leads or runs workers is gale's")
		stays("under gale's supervisor")

		for _, daemon := range []*fixture.Process{s.supervisor, s.nimbus} {
			daemon.Signal(os.Interrupt)
			fixture.Check(t, daemon.Wait())
		}
		legacy.StartJStormDaemons(t)
		heard("numbers")
		heard("later")
		stays("after the hand-back")
		if len(later) != 1 || !slices.Equal(s.workers("later"), later) {
			t.Errorf("the later topology's worker was %v, and is %v", later, s.workers("later"))
		}
		// Only a supervisor that has adopted it stops it.
		s.java("kill_topology", "later", "0")
		fixture.Until(t, "JStorm stops the later topology", func() bool { return len(s.workers("later")) == 0 })
		stays("in the end")

		last, _ := strconv.Atoi(s.lines("acked")[len(s.lines("acked"))-1])
		fixture.Until(t, "every number has arrived", func() bool {
			seen := map[string]bool{}
			for _, line := range s.lines("arrived") {
				seen[strings.Fields(line)[0]] = true
			}
			for last >= 0 && seen[strconv.Itoa(last)] {
				last--
			}
			return last < 0
		})
	})
}
