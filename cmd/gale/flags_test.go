package main

import (
	"context"
	"strings"
	"testing"

	"github.com/gale/gale/internal/thrift"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/internal/thrift/storm"
)

// withNativeTopology gives the fake Nimbus a native topology whose sink has two tasks.
func withNativeTopology(s *thrift.Server) {
	answer(s, storm.GetTopologySummaryByName, storm.TopologySummary{ID: "a-1", Name: "a"})
	answer(s, storm.GetTopologyInfoByNameWithOpts, storm.TopologyInfo{Name: "a", Executors: []storm.ExecutorSummary{
		{ComponentID: "sink", ExecutorInfo: storm.ExecutorInfo{TaskStart: 1, TaskEnd: 2}},
	}})
	answer(s, gale.GetWorkers, []gale.WorkerReport{{Stats: &gale.WorkerStats{Cores: 1}}})
	answer(s, storm.SetLogConfig, thrift.Void{})
	answer(s, gale.GetRuntime, gale.RuntimeInfo{Runtime: "native"})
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

func TestNoFlagIsDroppedInSilence(t *testing.T) {
	r := startFakeNimbus(t)
	for line, want := range map[string]string{
		"update a --resume --step 2":                               "--step has no effect",
		"update a --rollback --canary 1":                           "--canary has no effect",
		"update a --filter f":                                      "--filter has no effect",
		"update a -c topology.debug=true":                          "change topology.debug with --set",
		"dev --fresh":                                              "--fresh has no effect",
		"submit t.yaml a --platform linux/arm64":                   "--platform has no effect",
		"plan a --rate 1 --environment prod":                       "--environment has no effect",
		"dead-letters a --json --delete --limit 1":                 "--limit has no effect",
		"conf check a.yaml --config b.yaml":                        "name one file",
		"local --filter f a.jar org.apache.storm.flux.Flux t.yaml": "--filter has no effect",
	} {
		if got, calls := r.run(t, line); !strings.Contains(got, want) || len(calls) > 0 {
			t.Errorf("%s: got %q and %v", line, got, calls)
		}
	}
}
