package main

import (
	"context"
	"os"
	"strings"
	"testing"

	"github.com/gale/gale/internal/thrift"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/internal/thrift/storm"
)

func answer[A, R any](s *thrift.Server, m thrift.Method[A, R], result R) {
	thrift.Handle(s, m, func(context.Context, A) (R, error) { return result, nil })
}

// withNativeTopology gives the recorder a topology whose sink has two tasks.
func withNativeTopology(s *thrift.Server) {
	answer(s, storm.GetTopologySummaryByName, storm.TopologySummary{ID: "a-1", Name: "a"})
	answer(s, storm.GetTopologyInfoByNameWithOpts, storm.TopologyInfo{Name: "a", Executors: []storm.ExecutorSummary{
		{ComponentID: "sink", ExecutorInfo: storm.ExecutorInfo{TaskStart: 1, TaskEnd: 2}},
	}})
	answer(s, gale.GetWorkers, []gale.WorkerReport{{Stats: &gale.WorkerStats{Cores: 1}}})
	answer(s, storm.SetLogConfig, thrift.Void{})
	phases := []gale.UpdatePhase{gale.UpdateRolling, gale.UpdateDone}
	thrift.Handle(s, gale.GetUpdate, func(context.Context, storm.NameArgs) (status gale.UpdateStatus, _ error) {
		status.Phase, phases = phases[0], phases[1:]
		return status, nil
	})
}

func TestWhatWouldBeDroppedIsRefusedOrNamed(t *testing.T) {
	r := startFakeNimbus(t, withNativeTopology)
	for line, want := range map[string]string{
		"logs --list --search a":                         "--search has no effect with --list",
		"logs --list --follow":                           "-f has no effect with --list",
		"logs --list -n 5":                               "-n has no effect",
		"logs --list --events":                           "--events has no effect",
		"logs --list --worker a:1":                       "--worker has no effect",
		"logs a --search a --search=b":                   "--search takes one value",
		"state dump a --checkpoint 1 --checkpoint 2":     "--checkpoint takes one value",
		"kill a -w1 -w 2":                                "gale: warning: -w is given twice, and only the last counts\nKilled",
		"kill a -w 1 -w 1":                               "Killed",
		"profile a stacks --seconds 5":                   "--seconds has no effect",
		"doctor --watch 5s":                              "--watch has no effect",
		"plan ./a --rate 1 --watch 5s":                   "--watch has no effect",
		"monitor a -s foo":                               "gale: warning: -s has no effect without -m\nAvailable",
		"rebalance a -e sink=9":                          `gale: warning: "sink" gets one executor for each task, which makes 2 and not 9; gale scale`,
		"rebalance a -e sink=2":                          "Rebalancing",
		`rebalance a -t {"topology.max.spout.pendng":3}`: `gale: warning: "topology.max.spout.pendng" has no effect`,
		"update a -c my.key=1":                           "-c begins no update: change my.key with --set",
		"update a":                                       "Each step waits until",
		"set_log_level a -l nope=DEBUG":                  `a is native, and has no logger "nope"`,
		"set_log_level a -l sink=OFF -l ROOT=OFF -r old": "Log config is sent",
	} {
		if got, _ := r.run(t, line); !strings.HasPrefix(got, want) {
			t.Errorf("%s: got %q, want %q", line, got, want)
		}
	}
}

func TestCheckFindsWhatIsWrongAcrossKeysAndOnDisk(t *testing.T) {
	startFakeNimbus(t)
	t.Setenv("STORM_HOME", t.TempDir())
	file := t.TempDir() + "/storm.yaml"
	for _, c := range []struct{ yaml, verb, want string }{
		{"ui.port: 6627", "conf check", "ui would not start: ui.port gives it port 6627, which nimbus has"},
		{"logviewer.port: 6700", "conf check", "which supervisor has by supervisor.slots.ports"},
		{"drpc.port: 3773", "conf check --daemon drpc", "which drpc has by drpc.port"},
		{"ui.port: 6627", "conf check --daemon ui", ""},
		{"ui.port: 6627\nui.host: 127.0.0.2\ngale.bind.host: 127.0.0.1", "conf check", ""},
		{"storm.local.dir: " + file, "conf check", "is a file"},
		{"gale.runtime.homes: [/nope]", "conf check", "holds no install"},
		{"gale.runtime.homes: [/nope]", "conf check --daemon ui", ""},
		{"gale.runtime.java.homes: {storm: /nope}", "conf check", "has no bin/java"},
		{"gale.runtime.homes: [/nope]", "runtime list", "holds no install"},
	} {
		var out strings.Builder
		err := run(t.Context(), append(strings.Fields(c.verb), "--config", writeFile(t, file, c.yaml)), &out, &out)
		if fails := c.want != "" && c.verb != "runtime list"; (err != nil) != fails || !strings.Contains(out.String(), c.want) {
			t.Errorf("%s of %s: got %s, %v; want %q", c.verb, c.yaml, &out, err, c.want)
		}
	}
}

func TestJarConvertsValuesAndNamesKeysWithoutEffect(t *testing.T) {
	r := startFakeNimbus(t, func(s *thrift.Server) {
		answer(s, storm.GetTopologySummaries, []storm.TopologySummary{{Name: "new"}, {Name: "old", UptimeSecs: 3600}})
		answer(s, storm.GetTopologyConf, `{"gale.max.rate": 2, "topology.max.spout.pendng": 3, "gale.clusters": 1, "nimbus.task.timeout.secs": 5}`)
		answer(s, storm.GetNimbusConf, `{"gale.clusters": 1}`)
		answer(s, storm.GetUserTopology, storm.StormTopology{})
	})
	home := t.TempDir()
	t.Setenv("STORM_HOME", home)
	t.Setenv("JAVA_HOME", home)
	writeFile(t, home+"/conf/storm.yaml", `topology.debug: "false"`)
	java := writeFile(t, home+"/bin/java", "#!/bin/sh\nfor a; do case $a in -Dstorm.conf.file=*) cat \"${a#*=}\";; esac; done")
	if err := os.Chmod(java, 0o700); err != nil {
		t.Fatal(err)
	}
	got, _ := r.run(t, "jar "+writeFile(t, home+"/a.jar", "")+" a.Main -c gale.max.rate=2")
	for _, want := range []string{`"topology.debug": false`, `warning: "gale.max.rate" has no effect`, `warning: in new, "topology.max.spout.pendng" has no effect`} {
		if !strings.Contains(got, want) || strings.Count(got, "warning") != 2 {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
