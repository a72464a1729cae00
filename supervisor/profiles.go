package supervisor

import (
	"context"
	"slices"

	"github.com/gale/gale/internal/pause"
	"github.com/gale/gale/internal/workerlink"
	"github.com/gale/gale/thrift/gale"
	"github.com/gale/gale/thrift/storm"
)

// A slotProfile is a request to the worker of one slot.
type slotProfile struct {
	worker gale.WorkerID
	workerlink.Profile
}

// finishProfiles restarts the workers for which that is asked, and tells Nimbus
// of each request that is carried out, until it has withdrawn it.
func (n *node) finishProfiles(ctx context.Context) {
	var restarted map[slotProfile]bool
	for pause.For(ctx, relayInterval) {
		var done []storm.ProfilerArgs
		done, restarted = n.settleProfiles(restarted)
		for _, args := range done {
			call, cancel := context.WithTimeout(ctx, callTimeout)
			if _, err := gale.FinishProfile.Call(call, n.nimbus, args); err != nil {
				n.log.Debug("cannot tell Nimbus of a profile", "error", err)
			}
			cancel()
		}
	}
}

func (n *node) settleProfiles(before map[slotProfile]bool) (done []storm.ProfilerArgs, restarted map[slotProfile]bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	restarted = map[slotProfile]bool{}
	for port, r := range n.runners {
		for _, request := range r.wanted.Work.Profiles {
			profile, mine := workerlink.ProfileFor(request, port)
			key := slotProfile{r.wanted.workerID(), profile}
			if mine && profile.Action == storm.RestartWorker {
				if restarted[key] = true; !before[key] {
					r.machine.Restart()
					wake(r.changed)
				}
			}
			if mine && (restarted[key] || slices.Contains(r.profiled, profile)) {
				done = append(done, storm.ProfilerArgs{ID: r.wanted.Work.ID, ProfileRequest: request})
			}
		}
	}
	return done, restarted
}
