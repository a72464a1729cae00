package advice

import (
	"fmt"
	"math"

	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/observe/topologyhealth"
)

func unacked(t Task) float64 { return float64(t.Unacked) }

// limitPending adds to a finding the command that sets topology.max.spout.pending, unless a spout's own setting would
// override it.
func (snap *Snapshot) limitPending(f Finding, limit int) Finding {
	key := conf.TopologyMaxSpoutPending.Name
	f.Remedy += fmt.Sprintf(" Set %s to %d.", key, limit)
	for _, s := range snap.spouts() {
		if _, own := s.Conf[key]; own {
			f.Remedy += fmt.Sprintf(" %q sets its own, so change that in its code.", s.ID)
			return f
		}
	}
	f.Command = snap.reconfigure(key, limit)
	return f
}

func (snap *Snapshot) pendingTooLow() (findings []Finding) {
	for _, s := range snap.spouts() {
		// A spout is at a limit of 1 for as long as each tuple takes, however rare they are.
		if s.mean(limited) < saturationThreshold || s.sum(rate) == 0 {
			continue
		}
		limit, busiest := conf.TopologyMaxSpoutPending.Get(snap.confOf(s)), 0.0
		if limit == 0 {
			limit = int(s.mean(unacked))
		}
		if c := snap.busiestBolt(); c != nil {
			busiest = c.busiest().Busy
		}
		factor := min(max(targetUtilization/max(busiest, 1e-9), 2), 100)
		// Do not raise the limit if the trees are already slow, since they must still complete within the time-out.
		latency := float64(limit) / s.mean(rate)
		if latency > snap.timeout()/2 {
			continue
		}
		findings = append(findings, snap.limitPending(Finding{PendingLow, s.ID, fmt.Sprintf("The pending limit holds %q back", s.ID), []string{
			fmt.Sprintf("It waits at its limit of %d for %s of the time, and each tree takes about %s.", limit, percent(s.mean(limited)), formatSeconds(latency)),
			fmt.Sprintf("The busiest bolt works only %s of the time.", percent(busiest)),
		}, "Let more tuples be in flight.", ""}, int(min(float64(limit)*factor, math.MaxInt32))))
	}
	return findings
}

// lagging reports whether the backlog exceeds both ten seconds of input and 100 records.
func (s Source) lagging() bool { return float64(s.Lag) > max(10*s.Arrival, 100) }

func (snap *Snapshot) slowSpouts() (findings []Finding) {
	for _, s := range snap.spouts() {
		source, known := s.source()
		if !known || !source.lagging() || s.mean(heldBack) > 0.25 || s.sum(rate) == 0 || s.sum(rate) > 0.9*source.Arrival {
			continue
		}
		f := Finding{SlowSpout, s.ID, fmt.Sprintf("%q reads more slowly than input comes", s.ID), []string{
			fmt.Sprintf("It emits %s tuples a second, while %s records come, and lags by %d.", formatNumber(s.sum(rate)), formatNumber(source.Arrival), source.Lag),
			"Nothing downstream holds it back.",
		}, "Each partition has a task of its own already, so add partitions.", ""}
		if s.Count < source.Partitions {
			f.Remedy = "Give it more tasks."
			snap.recommendTasks(&f, s, min(int(math.Ceil(source.Arrival/s.mean(rate)/targetUtilization)), source.Partitions), 0)
		}
		findings = append(findings, f)
	}
	return findings
}

func (snap *Snapshot) idleSpoutTasks() (findings []Finding) {
	for _, s := range snap.spouts() {
		source, known := s.source()
		evidence := fmt.Sprintf("It has %s for %s.", topologyhealth.Plural(s.Count, "task"), topologyhealth.Plural(source.Partitions, "partition"))
		if !known {
			// The spout does not report its partitions. But if some tasks emit nothing while the others are this busy,
			// that is hardly chance.
			source.Partitions = 0
			for _, t := range s.Tasks {
				if t.Rate > 0 || heldBack(t) > 0 || t.Down > 0 {
					source.Partitions++
				}
			}
			known = s.sum(rate) >= 10*float64(source.Partitions)
			evidence = fmt.Sprintf("Only %d of its %d tasks emit anything, so it seems to have no more partitions.", source.Partitions, len(s.Tasks))
		}
		if known && snap.Complete() && source.Partitions > 0 && source.Partitions < len(s.Tasks) {
			f := Finding{IdleSpoutTask, s.ID, fmt.Sprintf("%q has more tasks than partitions", s.ID), []string{evidence}, "The others read nothing. Remove them, or add partitions.", ""}
			snap.recommendTasks(&f, s, source.Partitions, 0)
			findings = append(findings, f)
		}
	}
	return findings
}
