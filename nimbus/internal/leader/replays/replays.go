// Package replays is the controller that removes a replay once it has processed all of its input. A replay is a copy
// of a topology that reads a bounded range of the past.
package replays

import (
	"slices"

	"github.com/gale/gale/internal/cluster"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/internal/thrift/storm"
	"github.com/gale/gale/nimbus/internal/leader/term"
	"github.com/gale/gale/nimbus/internal/leader/topologies"
)

// A Controller ends replays.
type Controller struct {
	Term       *term.Term
	Topologies *topologies.Registry
	Reports    func(topologies.Ref) ([]gale.WorkerReport, error)
	Kill       func(name string, options storm.KillOptions) error
}

// Run kills each replay once all its workers have been idle at the same moment, until the term ends. That each was
// idle at some time would not do, since a tuple may then have been on its way from one to another.
func (c *Controller) Run() {
	topologies.EachSecond(c.Term, c.Topologies, func(r cluster.Record) bool { return r.Replay }, func(top *topologies.Topology, first *[]gale.WorkerReport) {
		now, _ := c.Reports(topologies.Ref{ID: top.ID})
		if top.Base.Status != storm.Active || len(now) == 0 || len(now) != len(top.Assignment.Slots) || slices.ContainsFunc(now, isBusy) {
			*first = nil
			return
		}
		if !slices.EqualFunc(*first, now, stayedIdle) {
			*first = now
		}
		// Reports take a while to arrive, so the idle periods must overlap by more than that delay.
		const overlapSecs = 3
		if slices.EqualFunc(*first, now, func(a, b gale.WorkerReport) bool { return b.Stats.UptimeSecs-a.Stats.UptimeSecs >= overlapSecs }) {
			c.Term.Log.Info("a replay has worked off its input", "topology", top.ID)
			c.Term.Warn("cannot remove a replay", c.Kill(top.Base.Name, storm.KillOptions{WaitSecs: new(int32(0))}), "topology", top.ID)
		}
	})
}

func isBusy(w gale.WorkerReport) bool { return w.Stats == nil || w.Stats.IdleCount == nil }

// stayedIdle reports whether a worker has done nothing between two reports, in both of which it is idle.
func stayedIdle(a, b gale.WorkerReport) bool {
	return a.Worker == b.Worker && *a.Stats.IdleCount == *b.Stats.IdleCount && a.Stats.UptimeSecs <= b.Stats.UptimeSecs
}
