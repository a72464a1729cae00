package leader

import (
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gale/gale/internal/cluster/stormwire"
	"github.com/gale/gale/internal/thrift"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/internal/thrift/storm"
	"github.com/gale/gale/nimbus/internal/leader/topologies"
	"github.com/gale/gale/nimbus/internal/leader/workers"
	"github.com/gale/gale/nimbus/internal/liveness"
)

const placed = " a:1@1 b:1@1"

var atOnce = storm.KillOptions{WaitSecs: new(int32(0))}

func TestStatusMachine(t *testing.T) {
	inCluster(t, func(t *testing.T, w *testCluster) {
		check(t, w.submit("wc"))
		check(t, w.Lifecycle.Activate("wc"))
		w.want("wc", "ACTIVE"+placed)
		check(t, w.Lifecycle.Deactivate("wc"))

		check(t, w.Lifecycle.Rebalance("wc", storm.RebalanceOptions{WaitSecs: new(int32(5)), NumWorkers: new(int32(3)), NumExecutors: map[string]int32{"count": 9}}))
		if w.Lifecycle.Activate("wc") == nil || w.Lifecycle.Rebalance("wc", storm.RebalanceOptions{}) == nil {
			t.Error("a rebalance was interrupted")
		}
		w.pass(4, "a", "b")
		w.want("wc", "REBALANCING"+placed)
		w.pass(1, "a", "b")
		w.want("wc", "INACTIVE a:1@2 b:1@2 a:2@2")
		if s := w.summary("wc"); s.NumExecutors != 7 || s.NumTasks != 7 {
			t.Errorf("got %+v", s)
		}

		check(t, w.Lifecycle.Kill("wc", storm.KillOptions{}))
		if err := w.submit("wc"); !errors.As(err, new(*storm.AlreadyAliveException)) || w.Lifecycle.Deactivate("wc") == nil {
			t.Errorf("a killed topology gave way: %v", err)
		}
		w.pass(20)
		w.restart()
		w.pass(29)
		w.want("wc", "KILLED a:1@2 b:1@2 a:2@2")
		w.pass(1)
		w.want("wc", "gone")
		if err := w.Lifecycle.Activate("wc"); !errors.As(err, new(*storm.NotAliveException)) || len(w.traces("wc")) > 0 {
			t.Errorf("got %v, and left %q", err, w.traces("wc"))
		}
	})
}

func TestBadRebalancesChangeNothing(t *testing.T) {
	inCluster(t, func(t *testing.T, w *testCluster) {
		check(t, w.submit("wc"))
		for want, options := range map[string]storm.RebalanceOptions{
			"number of workers":        {NumWorkers: new(int32(0))},
			`no component "x"`:         {NumExecutors: map[string]int32{"x": 1}},
			`executors of "count"`:     {NumExecutors: map[string]int32{"count": -1}},
			"topology.acker.executors": {TopologyConfOverrides: `{"topology.acker.executors": 0}`},
			"topology.workers":         {TopologyConfOverrides: `{"topology.workers": "two"}`},
			"no spout or bolt":         {TopologyResourcesOverrides: map[string]map[string]float64{"x": {}}},
		} {
			if err := w.Lifecycle.Rebalance("wc", options); !errors.As(err, new(*storm.InvalidTopologyException)) || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v, want %s", err, want)
			}
			w.want("wc", "ACTIVE"+placed)
		}
	})
}

func TestWorkIsPushedAtOnce(t *testing.T) {
	inCluster(t, func(t *testing.T, w *testCluster) {
		known, start := w.Dispatcher.workOf("a").Digest, time.Now()
		after := func(change func() error) []gale.TopologyWork {
			answer := make(chan gale.Work)
			go func() {
				work, _ := w.Dispatcher.AwaitWork(t.Context(), gale.AwaitWorkArgs{Node: "a", Known: known, WaitMillis: 30000})
				answer <- work
			}()
			synctest.Wait()
			check(t, change())
			work := <-answer
			known = work.Digest
			return work.Topologies
		}
		submitted := after(func() error { return w.submit("wc") })
		paused := after(func() error { return w.Lifecycle.Deactivate("wc") })
		killed := after(func() error { return w.Lifecycle.Kill("wc", atOnce) })
		if !submitted[0].Directive.Active || paused[0].Directive.Active || len(killed) > 0 || time.Since(start) > 0 {
			t.Errorf("after %s: %v, %v, %v", time.Since(start), submitted, paused, killed)
		}
		w.stop()
		if _, err := w.Dispatcher.AwaitWork(t.Context(), gale.AwaitWorkArgs{Node: "a"}); err == nil {
			t.Error("a former leader handed out work")
		}
	})
}

func TestExecutorsMoveOnlyAfterSilence(t *testing.T) {
	inCluster(t, func(t *testing.T, w *testCluster) {
		check(t, w.submit("wc"))
		w.pass(5, "a", "b")
		w.leave("b")
		top := w.Dispatcher.workOf("b").Topologies[0]
		beat := storm.SupervisorWorkerHeartbeat{StormID: top.ID}
		for _, e := range top.Directive.Assignment.Slots[1].Executors {
			beat.Executors = append(beat.Executors, storm.ExecutorInfo{TaskStart: e.First, TaskEnd: e.Last})
		}
		for range 10 {
			check(t, w.Workers.Heartbeat(beat))
			w.pass(29, "a")
		}
		w.want("wc", "ACTIVE"+placed)
		w.pass(3, "a")
		w.want("wc", "ACTIVE a:1@1 a:2@2")
	})
}

func TestRelayedHeartbeatsCountOnlyWhenNew(t *testing.T) {
	inCluster(t, func(t *testing.T, w *testCluster) {
		check(t, w.submit("wc"))
		beat := storm.SupervisorWorkerHeartbeat{StormID: w.summary("wc").ID}
		for _, pair := range w.Dispatcher.Assignments("b").StormAssignment[beat.StormID].ExecutorNodePort {
			if pair.Value.Node == "b" {
				beat.Executors = append(beat.Executors, storm.ExecutorInfo{TaskStart: int32(pair.Key[0]), TaskEnd: int32(pair.Key[1])})
			}
		}
		relay := func(rounds int, step thrift.Widened) {
			for range rounds {
				beat.TimeSecs += step
				w.Workers.RelayedHeartbeats(storm.SupervisorWorkerHeartbeats{SupervisorID: "b", WorkerHeartbeats: []storm.SupervisorWorkerHeartbeat{beat}})
				w.pass(10, "a")
			}
		}
		relay(20, 10)
		w.want("wc", "ACTIVE"+placed)
		relay(3, 0)
		if w.state("wc") == "ACTIVE"+placed {
			t.Error("a worker that hangs has kept its slot")
		}
	})
}

func TestAProfileGoesToItsNodeAndEndsWithItsSlot(t *testing.T) {
	inCluster(t, func(t *testing.T, w *testCluster) {
		check(t, w.submit("wc"))
		check(t, w.Profiles.Request(w.summary("wc").ID, storm.ProfileRequest{NodeInfo: storm.NodeInfo{Node: "b", Port: []int64{1}}}))
		if a, b := w.Dispatcher.workOf("a").Topologies[0].Profiles, w.Dispatcher.workOf("b").Topologies[0].Profiles; len(a) != 0 || len(b) != 1 {
			t.Errorf("a has %v, and b has %v", a, b)
		}
		_, err := w.Hosts.Drain(gale.DrainArgs{Host: "b"})
		check(t, err)
		w.pass(11, "a", "b")
		if stored, err := w.deps.State.Controls.All(t.Context()); err != nil || len(stored) > 0 {
			t.Errorf("left %v, %v", stored, err)
		}
	})
}

func TestAnIDIsNeverRepeated(t *testing.T) {
	inCluster(t, func(t *testing.T, w *testCluster) {
		check(t, w.submit("wc"))
		first := w.summary("wc").ID
		check(t, w.Lifecycle.Kill("wc", atOnce))
		w.restart()
		check(t, w.submit("wc"))
		if w.summary("wc").ID == first {
			t.Error("a new term gave the same id within the second")
		}
	})
}

func TestMassSilenceMovesNothing(t *testing.T) {
	inCluster(t, func(t *testing.T, w *testCluster) {
		check(t, w.submit("wc"))
		w.pass(5, "a", "b")
		w.pass(200)
		if got := w.summary("wc").SchedStatus; got != workers.MassSilenceNotice {
			t.Errorf("the alarm is %q", got)
		}
		w.pass(10, "a")
		w.pass(60, "a", "b")
		w.want("wc", "ACTIVE"+placed)
	})
}

func TestAWorkerThatCannotStartMovesWithoutATimeout(t *testing.T) {
	inCluster(t, func(t *testing.T, w *testCluster) {
		check(t, w.submit("wc"))
		w.pass(2, "a")
		top := w.Dispatcher.workOf("b").Topologies[0]
		exit := gale.ExitArgs{Node: "b", Worker: liveness.WorkerOf(top.ID, top.Directive.Assignment.Slots[1]).WorkerID}
		for _, want := range []string{placed, " a:1@1 a:2@2", " a:1@1 a:2@2"} {
			w.Dispatcher.Exit(exit)
			synctest.Wait()
			w.want("wc", "ACTIVE"+want)
			exit.Move = true
		}
	})
}

func TestWaitingTopologyGetsSlotsAsTheyCome(t *testing.T) {
	inCluster(t, func(t *testing.T, w *testCluster) {
		check(t, errors.Join(w.submit("one"), w.submit("two"), w.submit("xyz")))
		if s := w.summary("xyz"); s.NumWorkers != 0 || !strings.Contains(s.SchedStatus, "no slot is free") {
			t.Errorf("got %+v", s)
		}
		w.join("c")
		w.want("xyz", "ACTIVE c:1@1 c:2@1")
	})
}

func TestLostBlobsBreakOnlyTheirTopology(t *testing.T) {
	inCluster(t, func(t *testing.T, w *testCluster) {
		check(t, errors.Join(w.submit("lost"), w.submit("sound")))
		before := w.Dispatcher.workOf("a").Digest
		check(t, w.deps.Blobs.Trim(stormwire.JarKey(w.summary("lost").ID), func(string) []int64 { return nil }))
		w.restart()
		if lost, sound := w.summary("lost").SchedStatus, w.summary("sound").SchedStatus; !strings.HasPrefix(lost, "broken") || sound != "" {
			t.Errorf("got %q and %q", lost, sound)
		}
		if w.Dispatcher.workOf("a").Digest != before {
			t.Error("a restart changed the work")
		}
		check(t, errors.Join(w.Lifecycle.Kill("lost", atOnce), w.submit("lost")))
		w.want("lost", "ACTIVE"+placed)
	})
}

func TestShortLivedTopologiesLeaveNothing(t *testing.T) {
	inCluster(t, func(t *testing.T, w *testCluster) {
		for range 20 {
			check(t, w.submit("brief"))
			id := w.summary("brief").ID
			check(t, w.Lifecycle.Kill("brief", atOnce))
			check(t, w.deps.State.Errors.Report(t.Context(), id, "count", storm.ErrorInfo{Error: "a last word"}))
		}
		w.pass(11)
		if len(w.traces("brief")) > 0 {
			t.Errorf("left %q", w.traces("brief"))
		}
	})
}

// Each change is cut off at each of its writes. The next leader must find it done or not begun.
func TestEveryInterruptedChangeIsWholeOrAbsent(t *testing.T) {
	for _, c := range []struct {
		name          string
		change        func(*testCluster) error
		before, after string
	}{
		{"new", func(w *testCluster) error { return w.submit("new") }, "gone", "ACTIVE a:2@1 b:2@1"},
		{"old", func(w *testCluster) error { return w.Lifecycle.Kill("old", atOnce) }, "ACTIVE" + placed, "gone"},
		{"old", func(w *testCluster) error {
			return w.Lifecycle.Rebalance("old", storm.RebalanceOptions{WaitSecs: new(int32(0)), TopologyConfOverrides: `{"mine": 1.0}`})
		}, "ACTIVE" + placed, "ACTIVE a:1@2 b:1@2"},
	} {
		for writes, whole := int64(0), false; !whole && writes < 50 && !t.Failed(); writes++ {
			inCluster(t, func(t *testing.T, w *testCluster) {
				check(t, w.submit("old"))
				synctest.Wait()
				w.nodes.writesLeft.Store(writes)
				want := c.after
				if c.change(w) != nil {
					want = c.before
				}
				whole = w.nodes.writesLeft.Load() >= 0
				w.restart()
				w.want(c.name, want)
				// A live topology has 12 nodes, and two directories for each blob.
				if traces := w.traces(c.name); len(traces) != map[bool]int{true: 0, false: 18}[want == "gone"] {
					t.Fatalf("after %d writes, %s has %q", writes, c.name, traces)
				}
				if cfg, _ := w.Summaries.Conf(topologies.Ref{Name: c.name}); strings.Contains(cfg, `"mine":1.0`) != strings.Contains(want, "@2") {
					t.Fatalf("after %d writes, the configuration is %s", writes, cfg)
				}
			})
		}
	}
}
