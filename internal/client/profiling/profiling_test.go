package profiling

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/gale/gale/internal/client/clienttest"
	"github.com/gale/gale/internal/thrift"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/internal/thrift/storm"
)

// info has two executors in one worker, and one in another.
var info = storm.TopologyInfo{ID: "t-1", Name: "t", Executors: []storm.ExecutorSummary{
	{Host: "b", Port: 6700}, {Host: "::1", Port: 6701}, {Host: "b", Port: 6700},
}}

func TestChooseWorkers(t *testing.T) {
	for _, c := range []struct {
		info storm.TopologyInfo
		only *string
		want string
	}{
		{info, nil, "[::1]:6701 b:6700"},
		{info, new("[::1]:6701"), "[::1]:6701"},
		{info, new("b:6701"), "t has no such worker; its workers are [[::1]:6701 b:6700]"},
		{info, new(""), "t has no such worker; its workers are [[::1]:6701 b:6700]"},
		{storm.TopologyInfo{Name: "t"}, nil, "t has no such worker; its workers are []"},
	} {
		var words []string
		workers, err := chooseWorkers(c.info, c.only)
		for _, worker := range workers {
			words = append(words, addressOf(worker))
		}
		if err != nil {
			words = append(words, err.Error())
		}
		if got := strings.Join(words, " "); got != c.want {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
}

func TestOneFailedDumpDoesNotHideTheOthers(t *testing.T) {
	nimbus := clienttest.Nimbus{}
	clienttest.Answer(nimbus, storm.GetTopologyInfoByNameWithOpts, info)
	var outcomes []gale.ProfileOutcome
	clienttest.Handle(nimbus, storm.SetWorkerProfiler, func(args storm.ProfilerArgs) (thrift.Void, error) {
		outcome := gale.ProfileOutcome{Request: args.ProfileRequest, File: "stacks.txt"}
		if len(outcomes) == 0 {
			outcome.Failure = "it hangs"
		}
		outcomes = append(outcomes, outcome)
		return thrift.Void{}, nil
	})
	clienttest.Handle(nimbus, gale.GetProfiles, func(storm.IDArgs) (gale.Profiles, error) {
		if len(outcomes) != 2 {
			t.Error("it waits before all workers are asked")
		}
		return gale.Profiles{Outcomes: outcomes}, nil
	})
	var results []Result
	err := Run(t.Context(), nimbus, Request{Topology: "t", Action: storm.DumpStacks}, func(r Result) error {
		results = append(results, r)
		return nil
	})
	want := []Result{{Host: "b", Dir: "workers-artifacts/t-1/6700/", File: "stacks.txt"}}
	if !slices.Equal(results, want) || fmt.Sprint(err) != "[::1]:6701: no dump could be had: it hangs" {
		t.Errorf("got %v and %v", results, err)
	}
}
