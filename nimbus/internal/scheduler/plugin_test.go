package scheduler

import (
	"fmt"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/gale/gale/internal/compat/plugins"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/model"
)

var withPlugin = conf.Config{conf.StormScheduler.Name: "com.example.EvenScheduler"}

func at(node string, port int32, tasks ...int32) plugins.Worker {
	w := plugins.Worker{Node: node, Port: port}
	for _, task := range tasks {
		w.Executors = append(w.Executors, model.Executor{First: task, Last: task})
	}
	return w
}

func proposing(x, y []plugins.Worker) Proposal {
	return Proposal{Placements: map[string]plugins.Placement{"x": {Workers: x, Status: "why"}, "y": {Workers: y}}}
}

func TestOnlyAValidProposalIsFollowed(t *testing.T) {
	type workers = []plugins.Worker
	x, y := workers{at("a", 1, 1, 2), at("b", 1, 3)}, workers{at("a", 2, 1, 2, 3)}
	const xStays, yStays = "a:1@1[1 2] b:1@1[3]", "a:2@1[1 2 3]"
	same := func(*Snapshot) {}
	for name, c := range map[string]struct {
		change   func(*Snapshot)
		proposal Proposal
		x, y     string
	}{
		"the same, in another order": {same, proposing(workers{at("b", 1, 3), at("a", 1, 2, 1)}, y), xStays, yStays},
		"a move":                     {same, proposing(workers{x[0], at("b", 2, 3)}, y), "a:1@1[1 2] b:2@2[3]", yStays},
		"into a slot that is freed":  {same, proposing(workers{x[0], at("a", 2, 3)}, workers{at("b", 2, 1, 2, 3)}), "a:1@1[1 2] a:2@2[3]", "b:2@2[1 2 3]"},
		"an exchange":                {same, proposing(workers{x[0], at("a", 2, 3)}, workers{at("b", 1, 1, 2, 3)}), "a:1@1[1 2] a:2@2[3]", "it is exchanging slots..."},
		"into a slot in use":         {same, proposing(workers{x[0], at("a", 2, 3)}, y), xStays + " storm.scheduler chose a:2, which is in use", yStays},
		"an unknown port":            {same, proposing(workers{x[0], at("b", 9, 3)}, y), xStays + ` storm.scheduler chose port 9 of "b"...`, yStays},
		"an unknown executor":        {same, proposing(workers{x[0], at("b", 1, 3, 4)}, y), xStays + " storm.scheduler chose a slot for the tasks 4 to 4...", yStays},
		"a part":                     {same, proposing(x[:1], y), xStays + " storm.scheduler left 1 of 3 executors unassigned: why", yStays},
		"an eviction":                {same, proposing(nil, y), "storm.scheduler left 3 of 3...", yStays},
		"no answer":                  {same, Proposal{Failure: "it hangs"}, xStays, yStays},
		"no answer for a dead worker": {
			func(s *Snapshot) { s.Topologies[0].Dead = []bool{false, true} }, Proposal{Failure: "it hangs"},
			xStays + " the class in storm.scheduler gave no answer: it hangs", yStays,
		},
		"no slot for a dead worker": {func(s *Snapshot) { s.Topologies[1].Dead = []bool{true} }, proposing(x, nil), xStays, yStays + " storm.scheduler left 3..."},
		"no answer for a rebalance": {
			func(s *Snapshot) { s.Topologies[0].Rebalance, s.Topologies[0].Base.NumWorkers = true, 1 }, Proposal{Failure: "it hangs"},
			"a:1@2[1 2 3] the class in...", yStays,
		},
		"a drained host": {
			func(s *Snapshot) { s.Drained = map[string]bool{"b": true} }, proposing(x[:1], workers{at("b", 2, 1, 2, 3)}),
			xStays + " storm.scheduler left 1...", yStays + " storm.scheduler chose b, a host that is drained",
		},
		"new code": {func(s *Snapshot) { s.Topologies[1].Record.CodeVersion++ }, Proposal{Failure: "it hangs"}, xStays, "a:2@2[1 2 3]"},
	} {
		t.Run(name, func(t *testing.T) {
			s := &Snapshot{
				Conf: withPlugin, Supervisors: nodes{supervisor("a", 1, 2), supervisor("b", 1, 2)},
				Topologies: []Topology{newTopology("x", 2, 1), newTopology("y", 1, 1)}, Proposal: proposing(x, y),
			}
			expect(t, s, xStays, yStays)
			c.change(s)
			s.Proposal = c.proposal
			expect(t, s, c.x, c.y)
		})
	}
}

func TestAPluginSeesOnlyLiveWorkersAndUsableSlots(t *testing.T) {
	s := &Snapshot{
		Supervisors: nodes{supervisor("a", 1, 2, 3), supervisor("b", 1, 2, 3)},
		Topologies:  []Topology{newTopology("x", 2, 1), newTopology("killed", 1, 1)},
	}
	expect(t, s, "a:1@1[1 3] b:1@1[2]", "a:2@1[1 2 3]")
	s.Supervisors, s.Drained = append(s.Supervisors, supervisor("c", 1)), map[string]bool{"c": true}
	s.Topologies[0].Dead, s.Topologies[1].Hold = []bool{false, true}, true
	c := ForPlugin(*s)
	got := fmt.Sprint(len(c.Topologies), c.Topologies[0].Workers, c.Supervisors[0].Ports, c.Supervisors[1].Ports, c.Supervisors[2].Ports, c.Blacklisted)
	if want := "1 [{a 1 [{1 1} {3 3}]}] [1 3] [2 3] [] [c]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestNoProposalBreaksAnAssignment(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := &Snapshot{Conf: withPlugin, Supervisors: nodes{supervisor("a", 1, 2), supervisor("b", 1, 2, 3)}}
		for _, name := range []string{"x", "y", "z"} {
			s.Topologies = append(s.Topologies, newTopology(name, 2, 1))
		}
		for range 8 {
			s.Proposal = Proposal{Placements: map[string]plugins.Placement{}}
			for i := range s.Topologies {
				top := &s.Topologies[i]
				var workers []plugins.Worker
				for _, tasks := range rapid.SampledFrom([][][]int32{{{1, 2, 3}}, {{1, 2, 3}}, {{1}, {2, 3}}, {{1}, {2, 3}}, {{1}}, {{1, 2}, {2, 3}}, nil}).Draw(t, "tasks") {
					workers = append(workers, at(rapid.SampledFrom([]string{"a", "b"}).Draw(t, "node"), rapid.Int32Range(1, 3).Draw(t, "port"), tasks...))
				}
				s.Proposal.Placements[top.ID] = plugins.Placement{Workers: workers}
				top.Dead = rapid.SliceOfN(rapid.Bool(), len(top.Assignment.Slots), len(top.Assignment.Slots)).Draw(t, "dead")
				top.Rebalance = rapid.IntRange(0, 4).Draw(t, "rebalance") == 0
			}
			decisions := Schedule(*s)
			if len(decisions) != len(s.Topologies) {
				t.Fatalf("%d decisions", len(decisions))
			}
			// Nimbus may crash after any decision, so each must leave a valid cluster.
			for _, d := range decisions {
				s.Topologies[d.Index].Assignment.Assignment = d.Assignment
				if count := countExecutors(d.Assignment.Slots); count != 0 && (count != 3 || len(unplaced((&job{Topology: &s.Topologies[d.Index]}).executors(), d.Assignment.Slots)) > 0) {
					t.Fatalf("incomplete: %s", show(d))
				}
				var used []string
				for _, top := range s.Topologies {
					for _, slot := range top.Assignment.Slots {
						address := fmt.Sprint(slot.Host, slot.Port)
						if slices.Contains(used, address) || address == "a3" {
							t.Fatalf("%s cannot be used: %s", address, show(d))
						}
						used = append(used, address)
					}
				}
			}
		}
	})
}

func TestTheRackMapperChoosesTheSecondHost(t *testing.T) {
	for _, near := range []string{"b", "c"} {
		s := &Snapshot{
			Conf: conf.Config{conf.StormScheduler.Name: "resource-aware"}, Supervisors: nodes{supervisor("a", 1), supervisor("b", 1), supervisor("c", 1)},
			Topologies: []Topology{newTopology("x", 1, 4)}, Racks: map[string]string{"a": "/one", "b": "/two", "c": "/two", near: "/one"},
		}
		slots := step(s)[0].Assignment.Slots
		if len(slots) != 2 || s.Racks[slots[0].Host] != s.Racks[slots[1].Host] {
			t.Errorf("with %s beside a, the workers are on %v", near, slots)
		}
	}
}
