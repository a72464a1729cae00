package chaos

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/gale/gale/integration/internal/fixture"
)

const (
	// recoveryBound is the time that docs/reliability.md promises for every stream to flow again after the faults end.
	recoveryBound = 10 * time.Second
	// lightLoad is the time between two numbers of a stream.
	lightLoad = 30 * time.Millisecond
)

func (r *run) injectFaults(seed uint64, count int) {
	next := planRounds(seed)
	total := func() (n int) {
		for _, struck := range r.faultCounts {
			n += struck
		}
		return n
	}
	// A fault that finds no target does not count. That is rare, so twice as many rounds are enough.
	for round := 0; round < 2*count && total() < count && r.runRound(next(count-total())); round++ {
	}
	var slowest []time.Duration
	for _, round := range r.history.Rounds {
		slowest = append(slowest, slices.Max(slices.Collect(maps.Values(round.Recovery))))
	}
	slices.Sort(slowest)
	r.report("%d faults; all flowed again after %v in the median, and %v at most", total(), slowest[len(slowest)/2], slowest[len(slowest)-1])
	if total() < count {
		r.t.Errorf("the run ended after %d of %d faults", total(), count)
	}
}

// The machine may be busy with other tests, so this test does not enforce recoveryBound.
func TestAFewFaults(t *testing.T) {
	tools := provisionTools(t)
	fixture.Sandbox(t, func() {
		r := startRun(t, tools, lightLoad)
		r.waitTimeout = 3 * time.Minute
		r.injectFaults(1, 8)
		r.mustPass(r.waitTimeout)
	})
}

func TestChaos(t *testing.T) {
	fixture.Slow(t, "chaos")
	count, err := strconv.Atoi(cmp.Or(os.Getenv("GALE_CHAOS_FAULTS"), "100"))
	if err != nil || count < 1 {
		t.Fatal("GALE_CHAOS_FAULTS is no number above 0")
	}
	for word := range strings.FieldsSeq(cmp.Or(os.Getenv("GALE_CHAOS_SEEDS"), "1")) {
		seed, err := strconv.ParseUint(word, 10, 64)
		if err != nil {
			t.Fatalf("GALE_CHAOS_SEEDS: %v", err)
		}
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			tools := provisionTools(t)
			tools.runtimes = fixture.Runtimes(t, stormRuntime)
			fixture.Sandbox(t, func() {
				r := startRun(t, tools, lightLoad)
				r.injectFaults(seed, count)
				r.mustPass(recoveryBound)
			})
		})
	}
}
