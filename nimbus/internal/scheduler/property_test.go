package scheduler

import (
	"fmt"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/gale/gale/internal/cluster"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/model"
)

func drawTopology(t *rapid.T, name string) Topology {
	top := newTopology(name, rapid.Int32Range(1, 5).Draw(t, "workers"), rapid.SliceOfN(rapid.Int32Range(1, 4), 1, 2).Draw(t, "tasks")...)
	top.Base.Owner, top.Record.Needs.Priority = rapid.SampledFrom([]string{"ann", "bob"}).Draw(t, "owner"), rapid.Int32Range(0, 2).Draw(t, "priority")
	return top
}

func TestEverySchedulerKeepsItsPromises(t *testing.T) {
	hosts := rapid.SliceOfDistinct(rapid.SampledFrom([]string{"a", "b", "c", "d"}), rapid.ID)
	for _, kind := range []conf.Scheduler{conf.EvenScheduler, conf.IsolationScheduler, conf.ResourceAwareScheduler} {
		t.Run(string(kind), rapid.MakeCheck(func(t *rapid.T) {
			s := &Snapshot{Conf: conf.Merge(resourceAware, conf.Config{
				conf.StormScheduler.Name: string(kind), conf.IsolationSchedulerMachines.Name: map[string]any{"t1": 2, "t2": 1},
			})}
			for range 8 {
				s.Supervisors, s.Drained = nil, map[string]bool{rapid.SampledFrom([]string{"x", "y", "a"}).Draw(t, "drained"): true}
				for _, id := range hosts.Draw(t, "nodes") {
					s.Supervisors = append(s.Supervisors, supervisor(id, []int32{3, 1, 2}[rapid.IntRange(0, 3).Draw(t, "ports"):]...))
				}
				if len(s.Topologies) < 4 {
					s.Topologies = append(s.Topologies, drawTopology(t, fmt.Sprint("t", len(s.Topologies))))
				}
				for i := range s.Topologies {
					top := &s.Topologies[i]
					count := len(top.Assignment.Slots)
					top.Dead = rapid.SliceOfN(rapid.Bool(), count, count).Draw(t, "dead")
					top.Rebalance = rapid.IntRange(0, 4).Draw(t, "rebalance") == 4
					if top.Rebalance {
						top.Base.NumWorkers, top.Base.ComponentExecutors["c0"] = rapid.Int32Range(1, 5).Draw(t, "workers"), rapid.Int32Range(1, 4).Draw(t, "executors")
					}
				}
				// Left alone, the cluster comes to rest.
				for rounds := 0; checkedRound(t, s, kind); rounds++ {
					if rounds > 6 {
						t.Fatal("the placement keeps changing")
					}
				}
			}
		}))
	}
}

// checkedRound stores each decision in turn, and checks the cluster after each.
func checkedRound(t *rapid.T, s *Snapshot, kind conf.Scheduler) (changed bool) {
	decisions := Schedule(*s)
	if len(decisions) != len(s.Topologies) {
		t.Fatalf("got %d decisions", len(decisions))
	}
	for _, d := range decisions {
		top := &s.Topologies[d.Index]
		var tasks []int32
		for _, slot := range d.Assignment.Slots {
			fresh := slot.Since > top.Assignment.Epoch
			if len(slot.Executors) == 0 || fresh && (newPool(*s).nodeOf(slot) == nil || s.Drained[slot.Host]) {
				t.Fatalf("bad slot %v in %s", slot, show(d))
			}
			if slot.Granted[cluster.HeapMemory] > top.Record.Needs.MaxHeapMB {
				t.Fatalf("too much heap in %v", slot)
			}
			for _, e := range slot.Executors {
				for task := e.First; task <= e.Last; task++ {
					tasks = append(tasks, task)
				}
			}
		}
		slices.Sort(tasks)
		total := int(top.Record.Tasks[len(top.Record.Tasks)-1].Last)
		if len(tasks) > 0 && (len(tasks) != total || len(slices.Compact(tasks)) != total) || len(tasks) == 0 && d.Shortfall == "" {
			t.Fatalf("tasks are lost or repeated in %s", show(d))
		}
		changed = changed || d.Assignment.Epoch != top.Assignment.Epoch
		top.Assignment.Assignment, top.Dead, top.Rebalance = d.Assignment, nil, false
		checkHosts(t, s, false)
	}
	checkHosts(t, s, kind == conf.IsolationScheduler)
	return changed
}

func checkHosts(t *rapid.T, s *Snapshot, isolated bool) {
	taken, memory, tenant := map[string]bool{}, map[string]float64{}, map[string]string{}
	for _, top := range s.Topologies {
		for _, slot := range top.Assignment.Slots {
			address := fmt.Sprint(slot.Host, slot.Port)
			memory[slot.Host] += slot.Granted[cluster.HeapMemory]
			if taken[address] || memory[slot.Host] > 1024 {
				t.Fatalf("%s is taken twice, or its host has granted %v MiB", address, memory[slot.Host])
			}
			taken[address] = true
			group := "shared"
			if isolated && (top.ID == "t1" || top.ID == "t2") {
				group = top.ID
			}
			if other := tenant[slot.Host]; other != "" && other != group {
				t.Fatalf("%s runs %s and %s", slot.Host, other, group)
			}
			tenant[slot.Host] = group
		}
	}
}

// The least is counted apart from the scheduler: the fullest workers stay, and keep up to their quota.
func TestRebalanceMovesTheFewestExecutors(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		tasks := rapid.SliceOfN(rapid.Int32Range(4, 12), 2, 4).Draw(t, "tasks")
		s := &Snapshot{Supervisors: nodes{supervisor("a", 1, 2, 3, 4, 5, 6, 7, 8)}, Topologies: []Topology{newTopology("t", rapid.Int32Range(1, 8).Draw(t, "from"), tasks...)}}
		top := &s.Topologies[0]
		placement := func() (ports map[model.Executor]int32, sizes []int) {
			ports = map[model.Executor]int32{}
			for _, slot := range step(s)[0].Assignment.Slots {
				own := slices.DeleteFunc(slices.Clone(slot.Executors), func(e model.Executor) bool { return e.First <= 2 })
				for _, e := range own {
					ports[e] = slot.Port
				}
				sizes = append(sizes, len(own))
			}
			slices.SortFunc(sizes, func(a, b int) int { return b - a })
			return ports, sizes
		}
		before, sizesBefore := placement()
		top.Rebalance, top.Base.NumWorkers = true, rapid.Int32Range(1, 8).Draw(t, "to")
		after, sizes := placement()
		least, moved := len(before), 0
		for i := range min(len(sizes), len(sizesBefore)) {
			least -= min(sizes[i], sizesBefore[i])
		}
		for e, port := range after {
			moved += penalty(before[e] != port)
		}
		if len(sizes) != int(top.Base.NumWorkers) || sizes[0]-sizes[len(sizes)-1] > 1 || moved != least {
			t.Fatalf("from %v to %v, %d moved where %d had to", sizesBefore, sizes, moved, least)
		}
	})
}
