package leader

import (
	"fmt"
	"time"

	"github.com/gale/gale/internal/cluster"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/internal/thrift/storm"
	"github.com/gale/gale/nimbus/internal/liveness"
	"github.com/gale/gale/nimbus/internal/scheduler"
	"github.com/gale/gale/nimbus/internal/status"
)

// reconcile carries out the kills and rebalances that are due, and schedules. It needs writing.
func (t *Term) reconcile() {
	var drafts []draft
	for _, top := range t.all() {
		switch due := !top.due.IsZero() && !time.Now().Before(top.due); {
		case due && top.Base.Status == storm.Killed:
			t.remove(top)
		case due:
			drafts = append(drafts, draft{t.rebalanced(*top), true})
		default:
			drafts = append(drafts, draft{t.advanced(*top), false})
		}
	}
	for _, decision := range scheduler.Schedule(t.snapshot(drafts)) {
		i := decision.Index
		if t.Ended() {
			return
		}
		if err := t.wrote(t.commit(drafts[i], decision)); err != nil && !t.Ended() {
			t.Log.Error("cannot store an assignment", "topology", drafts[i].ID, "error", err)
			// The later decisions may count on slots that this one was to free.
			return
		}
	}
}

// A draft is a topology as it will be once this round is stored.
type draft struct {
	topology
	rebalanced bool
}

// rebalanced applies a rebalance. Its base is stored last, so after a crash it is done again.
func (t *Term) rebalanced(top topology) topology {
	options := status.PendingRebalance(top.Base)
	if options.TopologyConfOverrides != "" {
		if record, err := t.reconfigure(top.Topology, options); err != nil {
			t.Log.Error("cannot apply the configuration of a rebalance", "topology", top.ID, "error", err)
		} else {
			top.Record = record
		}
	}
	if err := t.applyNeeds(&top, options); err != nil {
		t.Log.Error("cannot apply the resources of a rebalance", "topology", top.ID, "error", err)
	}
	return top.withBase(status.Rebalanced(top.Base))
}

func (t *Term) snapshot(drafts []draft) scheduler.Snapshot {
	t.mu.Lock()
	defer t.mu.Unlock()
	now := time.Now()
	if silent := t.monitor.DetectMassSilence(now); silent != t.massSilence {
		t.massSilence = silent
		if silent {
			t.Log.Error(massSilenceNotice)
		} else {
			t.Log.Info("most of the cluster is heard again")
		}
	}
	t.noteDepartures(now)
	s := scheduler.Snapshot{
		Conf: t.Policy.Conf, Supervisors: t.supervisors, Topologies: make([]scheduler.Topology, 0, len(drafts)),
		Drained: t.hosts.drained, Blacklisted: t.hosts.blacklist.Hosts(now),
	}
	for _, d := range drafts {
		dead := make([]bool, len(d.Assignment.Slots))
		for i, slot := range d.Assignment.Slots {
			dead[i] = t.monitor.Dead(liveness.WorkerOf(d.ID, slot), now)
		}
		hold := d.broken != "" || d.Base.Status == storm.Killed
		s.Topologies = append(s.Topologies, scheduler.Topology{Topology: d.Topology, Dead: dead, Rebalance: d.rebalanced, Hold: hold})
	}
	return s
}

const massSilenceNotice = "most supervisors are silent, so no executors are moved; a rebalance moves them all the same"

func (t *Term) commit(d draft, decision scheduler.Decision) error {
	moved := decision.Assignment.Epoch != d.Assignment.Epoch
	if !moved && !d.rebalanced && decision.Shortfall == d.shortfall {
		return nil
	}
	if moved {
		hadSlots := len(d.Assignment.Slots) > 0
		d.Assignment = withStartTimes(decision.Assignment, d.Assignment)
		t.noteResources(&d.topology)
		if err := t.putAssignment(&d.topology); err != nil {
			return err
		}
		t.Log.Info("topology assigned", "topology", d.ID, "epoch", d.Assignment.Epoch, "slots", describe(d.Assignment.Slots))
		// The slots that it left may serve a topology whose turn came earlier.
		if hadSlots {
			t.kick()
		}
	}
	if d.rebalanced {
		if err := t.State.Topologies.PutBase(t.ctx, d.ID, d.Base); err != nil {
			return err
		}
		t.noteEvent(d.ID, gale.Rebalanced, fmt.Sprintf("it was rebalanced; workers: %d", len(d.Assignment.Slots)))
	}
	d.shortfall = decision.Shortfall
	if d.shortfall != "" {
		t.Log.Warn("topology is not placed as it asks", "topology", d.ID, "reason", d.shortfall)
	}
	t.publish(d.topology)
	return nil
}

func (t *Term) putAssignment(top *topology) error {
	return t.State.Assignments.Put(t.ctx, top.ID, top.Assignment, top.Base.Owner, t.LocalDir)
}

// withStartTimes relies on the slots of one epoch having started together.
func withStartTimes(next gale.Assignment, present cluster.Assignment) cluster.Assignment {
	started := map[int64]int64{next.Epoch: time.Now().Unix()}
	for i, slot := range present.Slots {
		started[slot.Since] = present.StartSecs[i]
	}
	timed := cluster.Assignment{Assignment: next, Former: present.FormerAfter(next.Slots, started[next.Epoch])}
	for _, slot := range next.Slots {
		timed.StartSecs = append(timed.StartSecs, started[slot.Since])
	}
	return timed
}

func describe(slots []gale.Slot) []string {
	addresses := make([]string, len(slots))
	for i, slot := range slots {
		addresses[i] = fmt.Sprintf("%s:%d", slot.Host, slot.Port)
	}
	return addresses
}
