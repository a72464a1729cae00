package leader

import (
	"fmt"
	"testing"

	"github.com/gale/gale/internal/cluster"
	"github.com/gale/gale/internal/thrift/storm"
	"github.com/gale/gale/nimbus/internal/leader/topologies"
)

func TestAWorkersErrorHidesNoComponentsOwn(t *testing.T) {
	inCluster(t, func(t *testing.T, w *testCluster) {
		check(t, w.submit("wc"))
		id := w.summary("wc").ID
		for _, text := range []string{"its own", cluster.AsWorkerError("the worker on a:1 ended\nlast words")} {
			check(t, w.deps.State.Errors.Report(t.Context(), id, "count", storm.ErrorInfo{Error: text}))
		}
		for _, options := range []storm.GetInfoOptions{{NumErrChoice: storm.OneError}, {}} {
			info, err := w.Summaries.Info(t.Context(), topologies.Ref{ID: id}, options)
			check(t, err)
			if own, workers := info.Errors["count"], info.Errors[cluster.WorkerErrors]; len(own) != 1 || own[0].Error != "its own" || len(workers) != 1 {
				t.Errorf("%v: the errors are %v", options, info.Errors)
			}
		}
	})
}

func TestSamplingOfAllReplacesThatOfComponents(t *testing.T) {
	inCluster(t, func(t *testing.T, w *testCluster) {
		check(t, w.submit("wc"))
		for _, all := range []bool{false, true} {
			check(t, w.Controls.Debug(storm.DebugArgs{Name: "wc", Component: "count", Enable: !all, SamplingPercentage: 5}))
			check(t, w.Controls.Debug(storm.DebugArgs{Name: "wc", Enable: all, SamplingPercentage: 5}))
			top, err := w.Topologies.Find(topologies.Ref{Name: "wc"})
			check(t, err)
			if debug := top.Base.ComponentDebug; len(debug) != 1 || *debug[top.ID].Enable != all {
				t.Errorf("after all is set to %v: %v", all, debug)
			}
		}
	})
}

func TestTheSlotsOfATopologyAreKnownAfterItsEnd(t *testing.T) {
	inCluster(t, func(t *testing.T, w *testCluster) {
		check(t, w.submit("wc"))
		w.pass(2, "a", "b")
		w.leave("b")
		w.pass(200, "a")
		want := func(slots string) {
			t.Helper()
			w.restart()
			found, err := w.History.FindLogs(t.Context(), "wc")
			check(t, err)
			if len(found) != 1 || fmt.Sprint(found[0].Workers) != slots || !found[0].Complete {
				t.Fatalf("got %+v, want %s", found, slots)
			}
		}
		want("[{a 1 false false} {a 2 false false} {b 1 true false}]")
		check(t, w.Lifecycle.Kill("wc", storm.KillOptions{WaitSecs: new(int32(0))}))
		w.pass(2, "a")
		want("[{a 2 true true} {a 1 true true} {b 1 true false}]")
	})
}
