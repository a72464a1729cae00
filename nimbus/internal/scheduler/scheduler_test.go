package scheduler

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/gale/gale/internal/cluster"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/model"
)

type nodes = []cluster.Supervisor

// supervisor has four cores and 1 GiB.
func supervisor(id string, ports ...int32) cluster.Supervisor {
	return cluster.Supervisor{
		ID: id, Host: id, Ports: ports, Runtimes: []string{cluster.NativeRuntime}, Platform: "linux/amd64",
		Resources: map[string]float64{cluster.CPU: 400, cluster.Memory: 1024},
	}
}

// newTopology has ackers 1 and 2, and then the components c0, c1 and so on, with an
// executor for each task. Each needs 256 MiB, and two fit a worker.
func newTopology(name string, workers int32, tasks ...int32) Topology {
	var t Topology
	t.ID, t.Base.Name, t.Base.NumWorkers, t.Base.ComponentExecutors = name, name, workers, map[string]int32{"__acker": 2}
	t.Record.Runtime, t.Record.Tasks = cluster.NativeRuntime, []model.ComponentTasks{{Component: "__acker", First: 1, Last: 2}}
	t.Record.Needs = cluster.Needs{MaxHeapMB: 512, Priority: 29, PerExecutor: map[string]map[string]float64{}}
	for i, count := range tasks {
		id, last := fmt.Sprint("c", i), t.Record.Tasks[i].Last
		t.Record.Tasks = append(t.Record.Tasks, model.ComponentTasks{Component: id, First: last + 1, Last: last + count})
		t.Base.ComponentExecutors[id] = count
		t.Record.Needs.PerExecutor[id] = map[string]float64{cluster.CPU: 10, cluster.HeapMemory: 256}
		t.Record.Needs.Order = append(t.Record.Needs.Order, id)
	}
	return t
}

func show(d Decision) string {
	var words []string
	for _, slot := range d.Assignment.Slots {
		var tasks []int32
		for _, e := range slot.Executors {
			tasks = append(tasks, e.First)
		}
		words = append(words, fmt.Sprintf("%s:%d@%d%v", slot.Node, slot.Port, slot.Since, tasks))
	}
	return strings.TrimSpace(strings.Join(append(words, d.Shortfall), " "))
}

// step stores the decisions of one round, and returns them in the topologies' order.
func step(s *Snapshot) []Decision {
	decisions := Schedule(*s)
	slices.SortFunc(decisions, func(a, b Decision) int { return a.Index - b.Index })
	for i, d := range decisions {
		t := &s.Topologies[i]
		t.Assignment.Assignment, t.Dead, t.Rebalance = d.Assignment, nil, false
	}
	return decisions
}

// expect runs a round. A want that ends in "..." is a prefix.
func expect(t *testing.T, s *Snapshot, want ...string) {
	t.Helper()
	for i, d := range step(s) {
		prefix, open := strings.CutSuffix(want[i], "...")
		if got := show(d); got != want[i] && (!open || !strings.HasPrefix(got, prefix)) {
			t.Errorf("%s:\n got %s\nwant %s", s.Topologies[i].ID, got, want[i])
		}
	}
}

func TestEven(t *testing.T) {
	a, b, c := supervisor("a", 1, 2), supervisor("b", 1, 2), supervisor("c", 1, 2, 3)
	const placed = "a:1@1[1 3 5] b:1@1[2 4]"
	same := func(*Snapshot, *Topology) {}
	bDies := func(_ *Snapshot, t *Topology) { t.Dead = []bool{false, true} }
	drainB := func(s *Snapshot, _ *Topology) { s.Drained = map[string]bool{"b": true} }
	reborn := supervisor("b2", 1)
	reborn.Host = "b"
	for name, c := range map[string]struct {
		nodes  nodes
		change func(*Snapshot, *Topology)
		want   string
	}{
		"nothing changes":            {nodes{a, b, c}, same, placed},
		"a supervisor is only away":  {nodes{a}, same, placed},
		"a dead worker moves alone":  {nodes{a, b}, bDies, "a:1@1[1 3 5] a:2@2[2 4]"},
		"or stays, with no free one": {nodes{supervisor("a", 1), supervisor("b", 1)}, bDies, placed},
		"or waits, with none at all": {nil, bDies, placed + " 1 of 2 workers cannot move: no supervisor is running"},
		"or joins the survivors":     {nodes{supervisor("a", 1)}, bDies, "a:1@2[1 2 3 4 5] 1 of 2 workers are placed: no slot is free..."},
		"a host returns with new id": {nodes{supervisor("a", 1), reborn}, bDies, "a:1@1[1 3 5] b2:1@2[2 4]"},
		"a port is withdrawn":        {nodes{supervisor("a", 1), supervisor("b", 2)}, same, "a:1@1[1 3 5] b:2@2[2 4]"},
		"growth spares the absent":   {nodes{a}, func(_ *Snapshot, t *Topology) { t.Base.NumWorkers = 3 }, "b:1@1[2 4] a:1@2[1 3] a:2@2[5]"},
		"an idle rebalance":          {nodes{a, b, c}, func(_ *Snapshot, t *Topology) { t.Rebalance = true }, placed},
		"one more worker": {
			nodes{a, b, c}, func(_ *Snapshot, t *Topology) { t.Rebalance, t.Base.NumWorkers = true, 3 }, "a:1@2[1 3] b:1@1[2 4] c:1@2[5]",
		},
		"new code restarts all": {nodes{a, b}, func(_ *Snapshot, t *Topology) { t.Record.CodeVersion++ }, "a:1@2[1 3 5] b:1@2[2 4]"},
		"a held topology stays": {nodes{a}, func(s *Snapshot, t *Topology) { bDies(s, t); t.Hold = true }, placed},
		"a drain moves one":     {nodes{a, b, c}, drainB, "a:1@1[1 3 5] c:2@2[2 4]"},
		"a drain merges": {
			nodes{supervisor("a", 1), b}, drainB,
			"a:1@2[1 2 3 4 5] 1 of 2 workers are placed: no supervisor has room (1 drained, 1 without a free slot)",
		},
		"a drain stops no topology": {
			nodes{a, b}, func(s *Snapshot, _ *Topology) { s.Drained = map[string]bool{"a": true, "b": true} },
			placed + " 2 of 2 workers cannot move: no supervisor has room (2 drained)",
		},
		"a blacklisted host is passed over": {
			nodes{a, b, c}, func(s *Snapshot, t *Topology) { bDies(s, t); s.Blacklisted = map[string]bool{"a": true, "c": true} }, "a:1@1[1 3 5] b:2@2[2 4]",
		},
		"but is better than none": {
			nodes{a}, func(s *Snapshot, t *Topology) { bDies(s, t); s.Blacklisted = map[string]bool{"a": true} }, "a:1@1[1 3 5] a:2@2[2 4]",
		},
		"no platform fits": {
			nodes{a, b}, func(_ *Snapshot, t *Topology) { t.Assignment.Slots, t.Record.Platforms = nil, []string{"darwin/arm64"} },
			"0 of 2 workers are placed: no supervisor runs native workers on darwin/arm64",
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := &Snapshot{Supervisors: nodes{a, b}, Topologies: []Topology{newTopology("t", 2, 3)}}
			expect(t, s, placed)
			s.Supervisors = c.nodes
			c.change(s, &s.Topologies[0])
			expect(t, s, c.want)
		})
	}
}

func TestRebalanceUsesANewHost(t *testing.T) {
	s := &Snapshot{Supervisors: nodes{supervisor("a", 1, 2, 3, 4)}, Topologies: []Topology{newTopology("x", 2, 2), newTopology("y", 1, 1), newTopology("z", 1, 1)}}
	step(s)
	s.Supervisors = append(s.Supervisors, supervisor("b", 1, 2, 3, 4))
	for i := range s.Topologies {
		s.Topologies[i].Rebalance = true
	}
	expect(t, s, "a:1@1[1 3] b:1@2[2 4]", "b:2@2[1 2 3]", "a:4@1[1 2 3]")
}

func TestIsolation(t *testing.T) {
	s := &Snapshot{
		Conf:        conf.Config{conf.StormScheduler.Name: "backtype.storm.scheduler.IsolationScheduler", conf.IsolationSchedulerMachines.Name: map[string]any{"own": 2}},
		Supervisors: nodes{supervisor("a", 1, 2), supervisor("b", 1, 2), supervisor("c", 1, 2)},
		Topologies:  []Topology{newTopology("rest", 2, 2)},
	}
	expect(t, s, "a:1@1[1 3] b:1@1[2 4]")
	s.Topologies = append(s.Topologies, newTopology("own", 3, 3))
	expect(t, s, "b:1@1[2 4] b:2@2[1 3]", "a:1@1[1 3] c:1@1[2 4] a:2@1[5]")
	s.Topologies = append(s.Topologies, newTopology("late", 1, 1))
	const waits = "0 of 1 workers are placed: no supervisor has room (2 set aside for another topology, 1 without a free slot)"
	expect(t, s, "b:1@1[2 4] b:2@2[1 3]", "a:1@1[1 3] c:1@1[2 4] a:2@1[5]", waits)

	s.Supervisors[2], s.Topologies[1].Dead = supervisor("d", 1, 2), []bool{false, true, false}
	expect(t, s, "b:1@1[2 4] b:2@2[1 3]", "a:1@1[1 3] a:2@1[5] d:2@2[2 4]", waits)

	s.Supervisors, s.Topologies = s.Supervisors[:1], []Topology{newTopology("own", 3, 3), newTopology("rest", 1, 1)}
	expect(t, s, "isolation.scheduler.machines asks for 2 hosts of its own, and 1 can be had...", "a:1@1[1 2 3]")
}

var resourceAware = conf.Config{
	conf.StormScheduler.Name: "org.apache.storm.scheduler.resource.ResourceAwareScheduler",
	conf.UserPools.Name:      map[string]any{"ann": map[string]any{"cpu": 100, "memory": 1024}},
}

func TestResourcesAndLocality(t *testing.T) {
	s := &Snapshot{Conf: resourceAware, Topologies: []Topology{newTopology("t", 1, 3, 3)}}
	for _, id := range []string{"a1", "b1", "c1", "b2"} {
		n := supervisor(id, 1, 2, 3)
		n.Meta = map[string]string{rackLabel: id[:1]}
		s.Supervisors = append(s.Supervisors, n)
	}
	expect(t, s, "b1:1@1[1 2 3 6] b1:2@1[4 7] b2:1@1[5 8]")
	top := &s.Topologies[0]
	if got := top.Assignment.Slots[2].Granted; got[cluster.CPU] != 20 || got[cluster.HeapMemory] != 512 {
		t.Errorf("the grant is %v", got)
	}
	top.Dead = []bool{false, true, false}
	expect(t, s, "b1:1@1[1 2 3 6] b2:1@1[5 8] b2:2@2[4 7]")
	top.Rebalance = true
	expect(t, s, "b1:1@1[1 2 3 6] b2:1@1[5 8] b2:2@2[4 7]")

	// A rebalance that finds no room changes nothing until there is some.
	top.Rebalance, top.Record.Needs.PerExecutor["c1"]["gpu.count"] = true, 1
	expect(t, s, `b1:1@1[1 2 3 6] b2:1@1[5 8] b2:2@2[4 7] 7 of 8 executors do not fit: one of "c1" needs 10% of a core, 256 MiB, 1 of gpu.count, `+
		"and no supervisor has room (4 short of gpu.count)")
	s.Supervisors[0].Resources["gpu.count"] = 3
	expect(t, s, "b1:1@3[1 2 3] b2:1@3[5] b2:2@3[4] a1:1@3[6 7] a1:2@3[8]")
}

func TestGuaranteesAndPriorities(t *testing.T) {
	s := &Snapshot{Conf: resourceAware, Supervisors: nodes{supervisor("a", 1, 2, 3, 4)}}
	submit := func(name, owner string, priority, tasks int32) {
		top := newTopology(name, 1, tasks)
		top.Base.Owner, top.Record.Needs.Priority = owner, priority
		s.Topologies = append(s.Topologies, top)
	}
	submit("keen", "bob", 1, 2)
	submit("idle", "bob", 9, 2)
	expect(t, s, "a:1@1[1 2 3 4]", "a:2@1[1 2 3 4]")
	submit("stranger", "cy", 0, 1)
	const short = `3 of 3 executors do not fit: one of "c0" needs 10% of a core, 256 MiB, and no supervisor has room (1 short of memory)`
	expect(t, s, "a:1@1[1 2 3 4]", "a:2@1[1 2 3 4]", short)
	submit("promised", "ann", 29, 2)
	expect(t, s, "a:1@1[1 2 3 4]", "evicted for promised...", short, "a:2@1[1 2 3 4]")
	submit("huge", "ann", 30, 3)
	expect(t, s, "a:1@1[1 2 3 4]", "4 of 4...", short, "a:2@1[1 2 3 4]", "5 of 5...")
	submit("keener", "bob", 0, 2)
	expect(t, s, "evicted for keener...", "4 of 4...", short, "a:2@1[1 2 3 4]", "5 of 5...", "a:1@1[1 2 3 4]")
}

func TestAnotherSchedulerRestartsNoWorker(t *testing.T) {
	s := &Snapshot{Supervisors: nodes{supervisor("a", 1, 2)}, Topologies: []Topology{newTopology("t", 1, 3)}}
	for _, s.Conf = range []conf.Config{nil, resourceAware, resourceAware, nil} {
		expect(t, s, "a:1@1[1 2 3 4 5]")
	}
}

// BenchmarkRound has 2,000 supervisors, and 1,000 topologies of 100 executors.
func BenchmarkRound(b *testing.B) {
	for _, kind := range []conf.Scheduler{conf.EvenScheduler, conf.IsolationScheduler, conf.ResourceAwareScheduler} {
		s := Snapshot{Conf: conf.Config{conf.StormScheduler.Name: string(kind), conf.IsolationSchedulerMachines.Name: map[string]any{"t999": 2}}}
		for i := range 2000 {
			n := supervisor(fmt.Sprint("n", i), 1, 2, 3, 4, 5)
			n.Resources[cluster.CPU], n.Resources[cluster.Memory] = 800, 16384
			s.Supervisors = append(s.Supervisors, n)
		}
		for i := range 1000 {
			top := newTopology(fmt.Sprint("t", i), 8, 18, 40, 40)
			top.Record.Needs.MaxHeapMB = 13 * 256
			s.Topologies = append(s.Topologies, top)
		}
		measure := func(name string) {
			b.Run(string(kind)+"/"+name, func(b *testing.B) {
				for b.Loop() {
					for _, d := range Schedule(s) {
						if d.Shortfall != "" {
							b.Fatal(d.Shortfall)
						}
					}
				}
			})
		}
		measure("all")
		step(&s)
		measure("idle")
		s.Topologies[999].Assignment.Slots = nil
		measure("submit")
	}
}
