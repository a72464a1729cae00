package leader

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/gale/gale/internal/cluster"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/internal/thrift/storm"
	"github.com/gale/gale/nimbus/internal/leader/topologies"
)

func TestDrainOutlastsTheLeader(t *testing.T) {
	inCluster(t, func(t *testing.T, w *testCluster) {
		check(t, w.submit("wc"))
		if _, err := w.Hosts.Drain(gale.DrainArgs{Host: "typo"}); !strings.Contains(fmt.Sprint(err), `no host "typo"`) {
			t.Errorf("got %v", err)
		}
		if host, err := w.Hosts.Drain(gale.DrainArgs{Host: "b"}); err != nil || !host.Drained || host.Workers != 0 {
			t.Errorf("got %+v, %v", host, err)
		}
		w.want("wc", "ACTIVE a:1@1 a:2@2")
		w.restart()
		check(t, w.submit("next"))
		if got := w.summary("next").SchedStatus; !strings.Contains(got, "1 drained") {
			t.Errorf("the reason is %q", got)
		}
		_, err := w.Hosts.Drain(gale.DrainArgs{Host: "b", Undo: true})
		check(t, err)
		if got := fmt.Sprint(w.Hosts.All()); got != "[{a 2 2 false false [wc] 0 0} {b 2 2 false false [next] 0 0}]" {
			t.Errorf("the hosts are %s", got)
		}
	})
}

func TestFlappingHostIsBlacklistedForATime(t *testing.T) {
	inCluster(t, func(t *testing.T, w *testCluster) {
		flap := func(times int) {
			for range times {
				w.leave("b")
				w.join("b")
				w.pass(1, "a", "b")
			}
		}
		flap(2)
		w.pass(301, "a", "b")
		flap(2)
		if len(w.Hosts.Blacklisted()) > 0 {
			t.Error("old failures counted")
		}
		flap(1)
		check(t, w.submit("wc"))
		w.want("wc", "ACTIVE a:1@1 a:2@1")
		w.pass(1798, "a", "b")
		if !w.Hosts.Blacklisted()["b"] {
			t.Error("the term was cut short")
		}
		w.pass(2, "a", "b")
		if len(w.Hosts.Blacklisted()) > 0 {
			t.Error("the term has not ended")
		}
	})
}

func TestBadSlotsBlacklistTheirHost(t *testing.T) {
	inCluster(t, func(t *testing.T, w *testCluster) {
		for _, since := range []int64{1, 1, 1, 2, 3} {
			if len(w.Hosts.Blacklisted()) > 0 {
				t.Error("one worker's attempts counted apart")
			}
			w.Dispatcher.Exit(gale.ExitArgs{Node: "b", Worker: gale.WorkerID{Since: since}, Move: true})
			synctest.Wait()
		}
		if !w.Hosts.Blacklisted()["b"] {
			t.Error("the host is not blacklisted")
		}
	})
}

func TestRebalanceChangesNeedsForGood(t *testing.T) {
	inCluster(t, func(t *testing.T, w *testCluster) {
		check(t, w.submit("wc"))
		rebalance := func(heap float64, overrides string) error {
			options := storm.RebalanceOptions{WaitSecs: new(int32(0)), TopologyConfOverrides: overrides}
			if heap > 0 {
				options.TopologyResourcesOverrides = map[string]map[string]float64{"count": {"topology.component.resources.onheap.memory.mb": heap}}
			}
			return w.Lifecycle.Rebalance("wc", options)
		}
		if err := rebalance(1000, ""); !strings.Contains(fmt.Sprint(err), "raise topology.worker.max.heap.size.mb") {
			t.Errorf("got %v", err)
		}
		check(t, errors.Join(rebalance(300, ""), rebalance(0, `{"topology.component.cpu.pcore.percent": 50}`)))
		w.restart()
		top, err := w.Topologies.Find(topologies.Ref{Name: "wc"})
		check(t, err)
		if got := top.Record.Needs.PerExecutor["count"]; got[cluster.HeapMemory] != 300 || got[cluster.CPU] != 50 {
			t.Errorf("the needs are %v", got)
		}
	})
}
