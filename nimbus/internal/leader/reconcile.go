package leader

import (
	"fmt"
	"time"

	"github.com/gale/gale/internal/cluster"
	"github.com/gale/gale/internal/cluster/stormwire"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/internal/thrift/storm"
	"github.com/gale/gale/nimbus/internal/dialect"
	"github.com/gale/gale/nimbus/internal/leader/checkpoints"
	"github.com/gale/gale/nimbus/internal/leader/health"
	"github.com/gale/gale/nimbus/internal/leader/history"
	"github.com/gale/gale/nimbus/internal/leader/placement"
	"github.com/gale/gale/nimbus/internal/leader/topologies"
	"github.com/gale/gale/nimbus/internal/leader/updates"
	"github.com/gale/gale/nimbus/internal/leader/workers"
	"github.com/gale/gale/nimbus/internal/replica"
	"github.com/gale/gale/nimbus/internal/scheduler"
)

// The reconciler brings the assignments in line with what the topologies ask for and with the workers that live.
// All of its methods must be called with the write lock held.
type reconciler struct {
	core
	LocalDir string
	Legacy   dialect.LegacyFiles
	Catalog  *replica.Catalog
	Workers  *workers.Tracker
	Health   *health.Monitor
	Updates  *updates.Controller
	Storage  *checkpoints.Storage
	History  *history.History
	Advisor  *placement.Advisor
}

// reconcile runs one round. It carries out the kills, rebalances and steps of updates that are due, asks the
// scheduler for a plan, and stores and publishes each assignment that has changed.
func (rc *reconciler) reconcile() {
	var drafts []draft
	for _, top := range rc.Topologies.All() {
		switch due := !top.Due.IsZero() && !time.Now().Before(top.Due); {
		case due && top.Base.Status == storm.Killed:
			rc.remove(top)
		case due:
			drafts = append(drafts, draft{rc.applyRebalance(*top), true})
		default:
			drafts = append(drafts, draft{rc.Updates.Advance(*top), false})
		}
	}
	for _, decision := range scheduler.Schedule(rc.snapshot(drafts)) {
		i := decision.Index
		if rc.Term.Ended() {
			return
		}
		if err := rc.Term.StepDownOnError(rc.commit(drafts[i], decision)); err != nil && !rc.Term.Ended() {
			rc.Term.Log.Error("cannot store an assignment", "topology", drafts[i].top.ID, "error", err)
			// The later decisions may count on slots that this one was to free.
			return
		}
	}
}

// A draft is a topology as it will be once this round is stored.
type draft struct {
	top        topologies.Topology
	rebalanced bool
}

// snapshot reads the dead workers before the hosts. [Dispatcher.Exit] writes them in the opposite order, so a round
// that moves a worker also sees the blacklisting that the worker's exit has caused.
func (rc *reconciler) snapshot(drafts []draft) scheduler.Snapshot {
	s := scheduler.Snapshot{Conf: rc.Config, Topologies: make([]scheduler.Topology, len(drafts))}
	for i, d := range drafts {
		hold := d.top.Broken != "" || d.top.Base.Status == storm.Killed
		s.Topologies[i] = scheduler.Topology{Topology: d.top.Topology, Rebalance: d.rebalanced, Hold: hold}
	}
	now := time.Now()
	rc.Workers.MarkDead(s.Topologies, now)
	rc.Hosts.BeginRound(&s, now)
	rc.Advisor.Advise(&s)
	return s
}

// commit stores and publishes the scheduler's decision for one topology, if it changes anything.
func (rc *reconciler) commit(d draft, decision scheduler.Decision) error {
	moved := decision.Assignment.Epoch != d.top.Assignment.Epoch
	if !moved && !d.rebalanced && decision.Shortfall == d.top.Shortfall {
		return nil
	}
	if moved {
		hadSlots := len(d.top.Assignment.Slots) > 0
		d.top.Assignment = withStartTimes(decision.Assignment, d.top.Assignment)
		setStormResources(&d.top.Topology, conf.WorkerMinCPU.Get(rc.Config))
		if err := rc.putAssignment(&d.top); err != nil {
			return err
		}
		rc.Term.Log.Info("topology assigned", "topology", d.top.ID, "epoch", d.top.Assignment.Epoch, "slots", slotAddresses(d.top.Assignment.Slots))
		// The slots that it has left may serve a topology whose turn came earlier.
		if hadSlots {
			rc.Term.RequestReconcile()
		}
	}
	if d.rebalanced {
		if err := rc.State.Topologies.PutBase(rc.Term.Context(), d.top.ID, d.top.Base); err != nil {
			return err
		}
		rc.Health.RecordEvent(d.top.ID, gale.Rebalanced, fmt.Sprintf("it was rebalanced; workers: %d", len(d.top.Assignment.Slots)))
	}
	d.top.Shortfall = decision.Shortfall
	if d.top.Shortfall != "" {
		rc.Term.Log.Warn("topology is not placed as it asks", "topology", d.top.ID, "reason", d.top.Shortfall)
	}
	rc.Topologies.Publish(d.top)
	return nil
}

func (rc *reconciler) putAssignment(top *topologies.Topology) error {
	return rc.State.Assignments.Put(rc.Term.Context(), top.ID, top.Assignment, top.Base.Owner, rc.LocalDir)
}

// withStartTimes adds the time at which each slot got its executors. All slots of one epoch got them together.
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

func slotAddresses(slots []gale.Slot) []string {
	addresses := make([]string, len(slots))
	for i, slot := range slots {
		addresses[i] = fmt.Sprintf("%s:%d", slot.Host, slot.Port)
	}
	return addresses
}

// remove ends a topology. Its checkpoints and its history are stored first, so a crash loses neither.
func (rc *reconciler) remove(top *topologies.Topology) {
	err := rc.Storage.Retain(top)
	if err == nil {
		err = rc.History.Add(top)
	}
	if err == nil {
		err = rc.State.Topologies.Remove(rc.Term.Context(), top.ID)
	}
	if rc.Term.StepDownOnError(err) != nil {
		return
	}
	rc.Topologies.Remove(top.ID)
	rc.Term.Log.Info("topology removed", "topology", top.ID)
	rc.Blobs.DropUnused(top.Record, cluster.Record{})
	rc.purge(top.ID)
	var dependencies []string
	for _, file := range top.Record.Files {
		if file.Dependency {
			dependencies = append(dependencies, file.Blob.Key)
		}
	}
	rc.Blobs.DropSubmitJars(dependencies, 0)
}

// purge removes the files and nodes of a topology that no longer exists. The nodes go last, so that the next
// cleaning finds whatever a failure leaves.
func (rc *reconciler) purge(id string) {
	if rc.Term.Ended() {
		return
	}
	for _, key := range []string{stormwire.JarKey(id), stormwire.CodeKey(id), stormwire.ConfKey(id)} {
		rc.Catalog.Remove(rc.Term.Context(), key)
	}
	rc.Term.Warn("cannot clean up", rc.Legacy.RemoveFiles(id), "topology", id)
	rc.Term.Warn("cannot clean up", rc.State.Topologies.Purge(rc.Term.Context(), id), "topology", id)
}
