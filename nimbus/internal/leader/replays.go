package leader

import (
	"slices"

	"github.com/gale/gale/internal/cluster"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/internal/thrift/storm"
)

// endReplays removes each replay once all its workers have rested at one moment.
func (t *Term) endReplays() {
	eachSecond(t, func(r cluster.Record) bool { return r.Replay }, func(top *topology, first *[]gale.WorkerReport) {
		now, _ := t.Workers(Ref{ID: top.ID})
		if top.Base.Status != storm.Active || len(now) == 0 || len(now) != len(top.Assignment.Slots) || slices.ContainsFunc(now, stirs) {
			*first = nil
			return
		}
		if !slices.EqualFunc(*first, now, sameRest) {
			*first = now
		}
		// A report is on its way for a while, so the rests must overlap by more than that.
		const overlapSecs = 3
		if slices.EqualFunc(*first, now, func(a, b gale.WorkerReport) bool { return b.Stats.UptimeSecs-a.Stats.UptimeSecs >= overlapSecs }) {
			t.Log.Info("a replay has worked off its input", "topology", top.ID)
			t.warn("cannot remove a replay", t.Kill(top.Base.Name, storm.KillOptions{WaitSecs: new(int32(0))}), "topology", top.ID)
		}
	})
}

func stirs(w gale.WorkerReport) bool { return w.Stats == nil || w.Stats.Rest == nil }

func sameRest(a, b gale.WorkerReport) bool {
	return a.Worker == b.Worker && *a.Stats.Rest == *b.Stats.Rest && a.Stats.UptimeSecs <= b.Stats.UptimeSecs
}
