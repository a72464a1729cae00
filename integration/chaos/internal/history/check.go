package history

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

// Rule is a promise that a history can break.
type Rule string

// The rules.
const (
	NoNumberLost     Rule = "no number is lost"
	NoNumberRepeated Rule = "no number is repeated"
	StateIsExact     Rule = "state counts each number once"
	CallsHold        Rule = "an acknowledged submit or kill holds"
	OneLeader        Rule = "only the leader writes"
	NoOrphan         Rule = "each process has a slot, and each slot its worker"
	NoExit           Rule = "no daemon ends by itself"
	FlowReturns      Rule = "all flows again in time"
)

// Violation is one breach of a rule.
type Violation struct {
	Rule   Rule
	Detail string
}

func (v Violation) String() string { return fmt.Sprintf("%s: %s", v.Rule, v.Detail) }

type violations []Violation

func (v *violations) add(rule Rule, format string, args ...any) {
	*v = append(*v, Violation{rule, fmt.Sprintf(format, args...)})
}

// addNumbers adds a single violation for a list of numbers, unless the list is empty.
func (v *violations) addNumbers(rule Rule, what string, numbers []int) {
	if len(numbers) > 0 {
		v.add(rule, "%s: %d numbers, from %v on", what, len(numbers), numbers[:min(len(numbers), 5)])
	}
}

// Check returns the violations of a history. bound is the time that a recovery may take.
func Check(h History, bound time.Duration) []Violation {
	var v violations
	for i, round := range h.Rounds {
		before := len(v)
		v.checkRound(round, bound)
		v = append(v, CheckSnapshot(round.Snapshot, h.Calls)...)
		for j := before; j < len(v); j++ {
			v[j].Detail += fmt.Sprintf(", in round %d (%s)", i+1, strings.Join(round.Faults, "; "))
		}
	}
	for _, s := range h.Streams {
		v.checkStream(s)
	}
	v.checkJournal(h.Journal)
	v.checkKills(h.Calls)
	v.checkLeaders(h.Log)
	return v
}

func (v *violations) checkRound(r Round, bound time.Duration) {
	for _, name := range slices.Sorted(maps.Keys(r.Recovery)) {
		if took := r.Recovery[name]; took == Never {
			v.add(FlowReturns, "%s never did", name)
		} else if took > bound+r.Rework[name] {
			v.add(FlowReturns, "%s took %v", name, took.Round(100*time.Millisecond))
		}
	}
	for _, daemon := range r.Exits {
		v.add(NoExit, "%s did", daemon)
	}
}

func (v *violations) checkStream(s Stream) {
	marked := func(marks []byte, n int) bool { return n < len(marks) && marks[n] != 0 }
	var lost []int
	for n := range max(s.Due, len(s.Acked)) {
		if (n < s.Due || marked(s.Acked, n)) && !marked(s.Arrived, n) {
			lost = append(lost, n)
		}
	}
	v.addNumbers(NoNumberLost, s.Name+" lacks", lost)
}

func (v *violations) checkJournal(l Journal) {
	transactions, seen := map[[2]int64][]Entry{}, map[int]bool{}
	var lost, repeated, miscounted []int
	for _, c := range l.Commits {
		id := [2]int64{c.Checkpoint, int64(c.Task)}
		if first, again := transactions[id]; again {
			if !slices.Equal(first, c.Entries) {
				v.add(NoNumberRepeated, "task %d has committed two versions of checkpoint %d", c.Task, c.Checkpoint)
			}
			continue
		}
		transactions[id] = c.Entries
		for _, e := range c.Entries {
			if seen[e.Number] {
				repeated = append(repeated, e.Number)
			}
			seen[e.Number] = true
			if e.Count != e.Number/Keys+1 {
				miscounted = append(miscounted, e.Number)
			}
		}
	}
	for n := range l.Due {
		if !seen[n] {
			lost = append(lost, n)
		}
	}
	v.addNumbers(NoNumberLost, "the ledger lacks", lost)
	v.addNumbers(NoNumberRepeated, "the ledger has twice", repeated)
	v.addNumbers(StateIsExact, "the ledger has a wrong count for", miscounted)
}
