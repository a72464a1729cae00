package supervisor

import (
	"context"
	"slices"

	"github.com/gale/gale/internal/backoff"
	"github.com/gale/gale/internal/cluster/nimbusclient"
	"github.com/gale/gale/internal/model/workerlink"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/internal/thrift/storm"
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
	for backoff.Sleep(ctx, relayInterval) {
		var done []gale.ReportProfileArgs
		done, restarted = n.settleProfiles(restarted)
		for _, args := range done {
			call, cancel := context.WithTimeout(ctx, callTimeout)
			_, err := gale.ReportProfile.Call(call, n.nimbus, args)
			if nimbusclient.IsUnknown(err) {
				_, err = gale.FinishProfile.Call(call, n.nimbus, storm.ProfilerArgs{ID: args.ID, ProfileRequest: args.Outcome.Request})
			}
			if err != nil {
				n.log.Debug("cannot tell Nimbus of a profile", "error", err)
			}
			cancel()
		}
	}
}

func (n *node) settleProfiles(before map[slotProfile]bool) (done []gale.ReportProfileArgs, restarted map[slotProfile]bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	restarted = map[slotProfile]bool{}
	for port, r := range n.runners {
		for _, request := range r.wanted.Work.Profiles {
			profile, mine := workerlink.ProfileFor(request, port)
			key := slotProfile{r.wanted.workerID(), profile}
			if mine && profile.Action == storm.RestartWorker {
				restarted[key] = true
				if !before[key] {
					r.machine.Restart()
					wake(r.changed)
				}
			}
			outcome, d := gale.ProfileOutcome{Request: request}, r.dumps[profile]
			switch {
			case !mine, d != nil && !isClosed(d.done):
				continue
			case d != nil && d.err != nil:
				outcome.Failure = d.err.Error()
			case d != nil:
				outcome.File = d.file
			case !restarted[key] && !slices.Contains(r.profiled, profile):
				continue
			}
			done = append(done, gale.ReportProfileArgs{ID: r.wanted.Work.ID, Outcome: outcome})
		}
	}
	return done, restarted
}
