package leader

import (
	"context"
	"sync"
	"time"

	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/nimbus/internal/leader/autoscale"
	"github.com/gale/gale/nimbus/internal/leader/checkpoints"
	"github.com/gale/gale/nimbus/internal/leader/replays"
	"github.com/gale/gale/nimbus/internal/leader/topologies"
)

// silenceCheckInterval paces the search for dead workers, since silence sends no event.
const silenceCheckInterval = time.Second

// Run reconciles, and runs the background work of all services, until the term ends. It returns why the term ended,
// and only once no write is under way. Each of the extra jobs runs in a goroutine, and must return when the term ends.
func (l *Leader) Run(extra ...func(*Leader)) error {
	t := l.Term
	scaler := autoscale.Controller{
		Term: t, Topologies: l.Topologies, Summaries: l.Summaries, Reports: l.Workers.Reports, Health: l.Health.Of, Rebalance: l.Lifecycle.Rebalance,
	}
	replayEnder := replays.Controller{Term: t, Topologies: l.Topologies, Reports: l.Workers.Reports, Kill: l.Lifecycle.Kill}

	var background sync.WaitGroup
	background.Go(l.Hosts.WatchSupervisors)
	background.Go(l.restoreNodes)
	background.Go(l.Credentials.CheckACLs)
	background.Go(l.Credentials.RunRenewers)
	background.Go(func() { l.Workers.PollStockWorkers(l.deps.State.Heartbeats, l.Hosts.Supervisors) })
	background.Go(l.Health.Run)
	background.Go(scaler.Run)
	background.Go(replayEnder.Run)
	background.Go(func() { checkpoints.Run(l.Storage, l.Savepoints) })
	background.Go(func() {
		l.catalog.Run(t.Context(), func(key string) { t.Exclusively(func() { l.Blobs.Writer.RefreshUsersOf(key) }) })
	})
	for _, job := range extra {
		background.Go(func() { job(l) })
	}

	l.reconcileUntilEnd()
	background.Wait()
	// A change that is still under way must not overlap with the next term.
	t.Exclusively(func() {})
	return context.Cause(t.Context())
}

func (l *Leader) reconcileUntilEnd() {
	t := l.Term
	cleaning := time.NewTicker(conf.NimbusMonitorFreqSecs.Duration(l.deps.Policy.Conf))
	defer cleaning.Stop()
	t.Exclusively(l.clean)
	for !t.Ended() {
		// The timer is set first, so that it catches a kill or a rebalance that falls due during the round.
		nextRound := time.After(l.untilNextRound())
		t.Exclusively(l.reconciler.reconcile)
		select {
		case <-t.Context().Done():
		case <-t.ReconcileRequests():
		case <-nextRound:
		case <-cleaning.C:
			t.Exclusively(l.clean)
		}
	}
}

func (l *Leader) untilNextRound() time.Duration {
	wait := silenceCheckInterval
	for _, top := range l.Topologies.All() {
		if until := time.Until(top.Due); until > 0 {
			wait = min(wait, until)
		}
	}
	return wait
}

// restoreNodes rewrites what a restart loses or can leave stale: the legacy copy of each assignment, and the nodes
// and files that Storm's tools read of the blobs.
func (l *Leader) restoreNodes() {
	for _, listed := range l.Topologies.All() {
		l.Term.Exclusively(func() {
			if top, err := l.Topologies.Find(topologies.Ref{ID: listed.ID}); err == nil && top.Assignment.Epoch > 0 {
				_ = l.Term.StepDownOnError(l.reconciler.putAssignment(top))
			}
		})
	}
	for _, key := range l.catalog.Keys() {
		l.Term.Warn("cannot announce a blob", l.Blobs.Writer.Announce(key), "key", key)
	}
	l.Term.Exclusively(func() { l.Term.Warn("cannot remove old blobs", l.catalog.Sweep(l.Term.Context())) })
}

// clean removes what dead topologies, dead workers and interrupted submits have left, and renews the workers' tokens.
// The caller holds the write lock, so no submit is between its first and its last write.
func (l *Leader) clean() {
	ids, err := l.deps.State.Topologies.Leftovers(l.Term.Context())
	l.Term.Warn("cannot look for leftovers", err)
	for _, id := range ids {
		l.reconciler.purge(id)
	}
	l.Credentials.RenewAllTokens()
	l.Storage.Clean()
	l.Blobs.Writer.DropSubmitJars(l.catalog.Keys(), conf.NimbusInboxJarExpirationSecs.Duration(l.deps.Policy.Conf))
	l.Profiles.DropStray()
}
