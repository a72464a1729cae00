package chaos

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/gale/gale/integration/internal/fixture"
)

// Each of these faults ends just after a retry, when the wait for the next retry is longest.
func TestChaosAtTheWorstMoments(t *testing.T) {
	fixture.Slow(t, "chaos")
	tools := provisionTools(t)
	fixture.Sandbox(t, func() {
		r := startRun(t, tools, lightLoad)
		for _, b := range []roundPlan{
			// Nimbus still gets all heartbeats, so no worker moves. TCP by itself would retransmit after 13 s, and then after 26 s.
			{kinds: []string{"partition"}, duration: 14500 * time.Millisecond, override: func(r *run, _ *rand.Rand) (string, func()) {
				return "between workers", r.cut(bothWays(linksFrom(r.supervisors[0], r.supervisors)))
			}},
			// By then the back-off between rollbacks has reached its maximum.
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
