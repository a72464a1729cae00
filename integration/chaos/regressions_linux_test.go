package chaos

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/gale/gale/integration/internal/fixture"
)

// Each of these ends just after a retry, when the next would be furthest away.
func TestChaosAtTheWorstMoments(t *testing.T) {
	fixture.Slow(t, "chaos")
	tools := provisionTools(t)
	fixture.Sandbox(t, func() {
		r := startRun(t, tools, lightLoad)
		for _, b := range []roundPlan{
			// Nimbus hears all workers, so none moves. TCP by itself sends again after 13 s, and then after 26 s.
			{kinds: []string{"partition"}, duration: 14500 * time.Millisecond, override: func(r *run, _ *rand.Rand) (string, func()) {
				return "between workers", r.cut(bothWays(linksFrom(r.supervisors[0], r.supervisors)))
			}},
			// The pauses between rollbacks have reached their longest by then.
			{kinds: []string{"fill a disk"}, duration: 10500 * time.Millisecond, override: func(r *run, _ *rand.Rand) (string, func()) {
				return "checkpoints", r.fill(r.checkpoints)
			}},
		} {
			if !r.runRound(b) {
				break
			}
		}
		r.mustPass(recoveryBound)
	})
}
