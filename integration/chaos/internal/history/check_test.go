package history

import (
	"slices"
	"testing"
	"time"
)

const bound = 10 * time.Second

// sound has each kind of event that looks odd and is allowed.
func sound() History {
	first := Commit{Checkpoint: 1, Entries: []Entry{{0, 1}, {1, 1}}}
	return History{
		Rounds: []Round{{
			Recovery: map[string]time.Duration{"sync": bound, "slow": bound + time.Second},
			Rework:   map[string]time.Duration{"slow": time.Second},
			Snapshot: Snapshot{
				At:       10,
				Assigned: map[string][]string{"kept": {"a:1"}, "late": {"a:2"}},
				Processes: []Process{
					{1, "kept", "a:1", "/w1", true}, {2, "kept", "a:1", "/w1", false}, {3, "late", "a:2", "/w2", true},
				},
			},
		}},
		Calls: []Call{
			{false, "kept", 1, Done},
			{false, "late", 2, Unknown}, {true, "late", 3, Absent},
			{false, "gone", 4, Done}, {true, "gone", 5, Done},
			{false, "unsure", 6, Done}, {true, "unsure", 7, Unknown}, {true, "unsure", 8, Absent},
			{true, "kept", 11, Done}, {false, "after", 12, Done},
		},
		Streams: []Stream{{Name: "sync", Acked: []byte{1, 0, 0, 1}, Arrived: []byte{1, 1, 0, 1}, Due: 2}},
		Journal: Journal{Due: 2, Commits: []Commit{first, first, {Checkpoint: 1, Task: 1, Entries: []Entry{{Keys, 2}}}}},
		Log: []Transaction{
			{1, 1, Create, latchRoot + "a"}, {2, 2, Create, latchRoot + "b"}, {3, 1, Create, "/storm/storms/x"},
			{4, 9, Set, "/storm/supervisors/s"},
			{5, 1, Delete, latchRoot + "a"}, {6, 1, Create, latchRoot + "c"}, {7, 2, Set, "/storm/assignments/x"},
			{8, 2, End, ""}, {9, 1, Delete, "/storm/storms/x"},
		},
	}
}

func TestASoundHistoryPasses(t *testing.T) {
	if v := Check(sound(), bound); len(v) > 0 {
		t.Error(v)
	}
	if terms, writes := Terms(sound().Log); terms != 3 || writes != 3 {
		t.Errorf("%d terms, %d writes", terms, writes)
	}
}

func TestEachBreachIsFoundUnderItsRule(t *testing.T) {
	commit := func(c Commit) func(*History, *Snapshot) {
		return func(h *History, _ *Snapshot) { h.Journal.Commits = append(h.Journal.Commits, c) }
	}
	run := func(p Process) func(*History, *Snapshot) {
		return func(_ *History, c *Snapshot) { c.Processes = append(c.Processes, p) }
	}
	write := func(after int, session int64) func(*History, *Snapshot) {
		return func(h *History, _ *Snapshot) {
			h.Log = slices.Insert(h.Log, after, Transaction{0, session, Set, "/storm/gale/assignments/x"})
		}
	}
	for rule, breaches := range map[Rule]map[string]func(*History, *Snapshot){
		NoNumberLost: {
			"acked alone":       func(h *History, _ *Snapshot) { h.Streams[0].Arrived[3] = 0 },
			"due":               func(h *History, _ *Snapshot) { h.Streams[0].Due = 3 },
			"nothing arrived":   func(h *History, _ *Snapshot) { h.Streams[0] = Stream{Due: 1} },
			"a gap in a ledger": func(h *History, _ *Snapshot) { h.Journal.Due = 3 },
		},
		NoNumberRepeated: {
			"in a later checkpoint": commit(Commit{2, 0, []Entry{{1, 1}}}),
			"in one transaction":    commit(Commit{2, 0, []Entry{{2, 1}, {2, 1}}}),
			"another version":       commit(Commit{1, 0, []Entry{{0, 1}}}),
		},
		StateIsExact: {
			"too high": commit(Commit{2, 0, []Entry{{2, 2}}}),
			"too low":  commit(Commit{2, 0, []Entry{{Keys + 1, 1}}}),
		},
		CallsHold: {
			"not listed":          func(h *History, _ *Snapshot) { h.Calls = append(h.Calls, Call{false, "lost", 9, Done}) },
			"not found by a kill": func(h *History, _ *Snapshot) { h.Calls[4].Outcome = Absent },
			"back after a kill":   func(h *History, _ *Snapshot) { h.Calls[2].Outcome = Done },
		},
		OneLeader: {
			"before any election": write(0, 1),
			"a standby":           write(2, 2),
			"after resigning":     write(6, 1),
			"after expiry":        write(8, 2),
		},
		NoOrphan: {
			"of a killed topology": run(Process{4, "gone", "a:3", "/w3", true}),
			"in a former slot":     run(Process{4, "kept", "a:3", "/w3", true}),
			"a twin":               run(Process{4, "kept", "a:1", "/w3", true}),
			"without files":        run(Process{4, "", "", "/w3", true}),
			"a child":              run(Process{4, "kept", "a:1", "/w0", false}),
			"an empty slot":        func(_ *History, c *Snapshot) { c.Processes = c.Processes[:2] },
			"no slot":              func(_ *History, c *Snapshot) { c.Assigned["after"] = nil },
		},
		NoExit: {"a supervisor": func(h *History, _ *Snapshot) { h.Rounds[0].Exits = []string{"supervisor1"} }},
		FlowReturns: {
			"late":              func(h *History, _ *Snapshot) { h.Rounds[0].Recovery["sync"]++ },
			"late after rework": func(h *History, _ *Snapshot) { h.Rounds[0].Recovery["slow"]++ },
			"never":             func(h *History, _ *Snapshot) { h.Rounds[0].Recovery["sync"] = Never },
			"no Nimbus":         func(_ *History, c *Snapshot) { *c = Snapshot{Problem: "refused"} },
		},
	} {
		for name, breach := range breaches {
			h := sound()
			breach(&h, &h.Rounds[0].Snapshot)
			if v := Check(h, bound); len(v) != 1 || v[0].Rule != rule {
				t.Errorf("%s, against %q: %v", name, rule, v)
			}
		}
	}
}

func TestGrowthIsToldFromWarmingUpAndFromSpikes(t *testing.T) {
	for _, c := range []struct {
		series []float64
		grows  bool
	}{
		{[]float64{1, 5, 9, 10, 10, 10, 10, 10, 10, 10, 99, 10}, false},
		{[]float64{10, 10, 10, 10, 10, 10, 10, 10, 10, 13, 13, 13}, false},
		{[]float64{10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21}, true},
	} {
		if Grows(c.series, 2) != c.grows {
			t.Errorf("%v: grows is not %v", c.series, c.grows)
		}
	}
}
