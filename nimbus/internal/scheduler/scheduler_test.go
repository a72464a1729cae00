package scheduler

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/gale/gale/internal/cluster"
	"github.com/gale/gale/thrift/gale"
)

func node(id string, ports ...int32) cluster.Supervisor {
	return cluster.Supervisor{ID: id, Host: id, Ports: ports, Runtimes: []string{cluster.NativeRuntime}, Platform: "linux/amd64"}
}

// newTopology has ackers 1 and 2, and then one user executor for each task.
func newTopology(workers, tasks int32) Topology {
	var t Topology
	t.Record.Runtime = cluster.NativeRuntime
	t.Record.Tasks = []gale.ComponentTasks{{Component: "__acker", First: 1, Last: 2}, {Component: "bolt", First: 3, Last: 2 + tasks}}
	t.Base.NumWorkers, t.Base.ComponentExecutors = workers, map[string]int32{"__acker": 2, "bolt": tasks}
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

func TestEven(t *testing.T) {
	type nodes = []cluster.Supervisor
	a, b := node("a", 1, 2), node("b", 1, 2)
	const placed = "a:1@1[2 3 5] b:1@1[1 4]"
	bDies := func(t *Topology) { t.Dead = []bool{false, true} }
	reborn := node("b2", 1)
	reborn.Host = "b"
	for name, c := range map[string]struct {
		nodes  nodes
		change func(*Topology)
		want   string
	}{
		"nothing changes":            {nodes{a, b, node("c", 1, 2, 3)}, func(*Topology) {}, placed},
		"a supervisor is only away":  {nodes{a}, func(*Topology) {}, placed},
		"a dead worker moves alone":  {nodes{a, b}, bDies, "a:1@1[2 3 5] a:2@2[1 4]"},
		"or stays, with no free one": {nodes{node("a", 1), node("b", 1)}, bDies, placed},
		"or waits, with none at all": {nil, func(t *Topology) { t.Dead = []bool{true, true} }, placed},
		"or joins the survivors":     {nodes{node("a", 1)}, bDies, "a:1@2[1 2 3 4 5] 1 of 2 workers are placed: no slot is free"},
		"a host returns with new id": {nodes{node("a", 1), reborn}, bDies, "a:1@1[2 3 5] b2:1@2[1 4]"},
		"a port is withdrawn":        {nodes{node("a", 1), node("b", 2)}, func(*Topology) {}, "a:1@1[2 3 5] b:2@2[1 4]"},
		"growth spares the absent":   {nodes{a}, func(t *Topology) { t.Base.NumWorkers = 3 }, "b:1@1[1 4] a:1@2[2 3] a:2@2[5]"},
		"an idle rebalance":          {nodes{a, b, node("c", 1, 2, 3)}, func(t *Topology) { t.Afresh = true }, placed},
		"new code restarts all":      {nodes{a, b}, func(t *Topology) { t.Record.CodeVersion++ }, "a:1@2[2 3 5] b:1@2[1 4]"},
		"a held topology stays":      {nodes{a}, func(t *Topology) { bDies(t); t.Hold = true }, placed},
		"no platform fits": {
			nodes{a, b}, func(t *Topology) { t.Afresh, t.Record.Platforms = true, []string{"darwin/arm64"} },
			"0 of 2 workers are placed: no supervisor runs native workers on darwin/arm64",
		},
	} {
		topology := newTopology(2, 3)
		topology.Assignment.Assignment = Even(Snapshot{nodes{a, b}, []Topology{topology}})[0].Assignment
		c.change(&topology)
		if got := show(Even(Snapshot{c.nodes, []Topology{topology}})[0]); !strings.HasPrefix(got, c.want) {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func TestNoTaskIsLostAndNoSlotShared(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var s Snapshot
		for range rapid.IntRange(1, 4).Draw(t, "topologies") {
			s.Topologies = append(s.Topologies, newTopology(rapid.Int32Range(1, 5).Draw(t, "workers"), rapid.Int32Range(1, 9).Draw(t, "tasks")))
		}
		for range 8 {
			s.Supervisors = nil
			for _, id := range rapid.SliceOfDistinct(rapid.SampledFrom([]string{"a", "b", "c", "d"}), rapid.ID).Draw(t, "nodes") {
				s.Supervisors = append(s.Supervisors, node(id, []int32{1, 2, 3}[:rapid.IntRange(0, 3).Draw(t, "ports")]...))
			}
			for i := range s.Topologies {
				top := &s.Topologies[i]
				count := len(top.Assignment.Slots)
				top.Dead, top.Afresh = rapid.SliceOfN(rapid.Bool(), count, count).Draw(t, "dead"), rapid.IntRange(0, 5).Draw(t, "afresh") == 5
			}
			taken := map[address]bool{}
			for i, d := range Even(s) {
				top := &s.Topologies[i]
				var tasks []int32
				for _, slot := range d.Assignment.Slots {
					fresh := slot.Since > top.Assignment.Epoch
					if taken[addressOf(slot)] || len(slot.Executors) == 0 || fresh && !newPool(s).offers(slot) {
						t.Fatalf("bad slot %v in %s", slot, show(d))
					}
					taken[addressOf(slot)] = true
					for _, e := range slot.Executors {
						tasks = append(tasks, e.First)
					}
				}
				slices.Sort(tasks)
				if total := int(top.Record.Tasks[1].Last); len(tasks) > 0 && (len(tasks) != total || len(slices.Compact(tasks)) != total) {
					t.Fatalf("tasks are lost or repeated in %s", show(d))
				}
				top.Assignment.Assignment = d.Assignment
			}
		}
	})
}
