package chaos

import (
	"encoding/json"
	"maps"
	"math/rand/v2"
	"os/exec"
	"slices"
	"testing"
	"time"

	"github.com/gale/gale/integration/internal/fixture"
	"github.com/gale/gale/internal/thrift/gale"
)

// health is the output of gale health --json.
type health struct {
	Level    gale.Level
	Summary  string
	Problems []struct {
		gale.Problem
		Topology string
	}
}

func (r *run) health() (h health) {
	args := append([]string{"--config", r.dir + "/storm.yaml", "health", "--json"}, slices.Sorted(maps.Keys(r.streams))...)
	out, _ := exec.Command(r.gale, args...).Output() // Its status is in the output too.
	fixture.Check(r.t, json.Unmarshal(out, &h))
	return h
}

// currentProblem returns the text of a stream's problem, or "". It ignores warnings about past events, which earlier rounds leave.
func (h health) currentProblem(stream string) string {
	if len(h.Problems) == 0 && h.Level != gale.OK {
		return h.Summary
	}
	for _, p := range h.Problems {
		if p.Topology == stream && !p.Past {
			return p.Text
		}
	}
	return ""
}

func (r *run) reached() map[string]int {
	reached := map[string]int{}
	for name, s := range r.streams {
		_, reached[name] = s.progress()
	}
	return reached
}

// Each kind of fault is injected alone, twice. gale health must name every stream that makes no progress while it watches.
func TestChaosHealthSeesEveryStop(t *testing.T) {
	fixture.Slow(t, "chaos")
	tools := provisionTools(t)
	fixture.Sandbox(t, func() {
		r := startRun(t, tools, lightLoad)
		fixture.Until(t, "all is well before any fault", func() bool { return r.health().Level == gale.OK })
		stops := 0
		for i, kind := range slices.Repeat(slices.Sorted(maps.Keys(faults)), 2) {
			override := func(r *run, random *rand.Rand) (string, func()) {
				where, heal := faults[kind](r, random)
				before, h := r.reached(), r.health()
				for name, reached := range r.reached() {
					if reached != before[name] {
						continue
					}
					stops++
					r.report("%s (%s) stops %s: %s", kind, where, name, h.currentProblem(name))
					if h.currentProblem(name) == "" {
						t.Errorf("%s stands still after %s (%s), and the health is %+v", name, kind, where, h)
					}
				}
				return where, heal
			}
			if !r.runRound(roundPlan{kinds: []string{kind}, seed: uint64(i), duration: time.Millisecond, override: override}) {
				break
			}
			fixture.Until(t, "no fault is left", func() bool {
				h := r.health()
				return !slices.ContainsFunc(slices.Collect(maps.Keys(r.streams)), func(name string) bool { return h.currentProblem(name) != "" })
			})
		}
		if stops == 0 {
			t.Error("no fault has stopped a stream")
		}
		r.mustPass(r.waitTimeout)
	})
}
