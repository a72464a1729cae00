package leader

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/gale/gale/internal/cluster"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/internal/thrift/storm"
	"github.com/gale/gale/nimbus/internal/blobs"
	"github.com/gale/gale/nimbus/internal/rollout"
)

// Update begins a rolling update. uploaded may lack the jar, or any library that is to stay.
func (t *Term) Update(args gale.UpdateArgs, uploaded blobs.Package) error {
	old, files, err := t.Running(args.Name)
	if err != nil {
		return err
	}
	if err := requireNoUpdate(old.Topology); err != nil {
		return err
	}
	maps.Copy(files.Libraries, uploaded.Libraries)
	if uploaded.Jar.Path != "" {
		files.Jar = uploaded.Jar
	}
	next, err := t.policyNow().Update(old, args.Topology, args.JSONConf, files.Jar.Path)
	if err != nil {
		return invalid(err)
	}
	update, err := rollout.Begin(old.Topology, args.Pace, args.First)
	if err != nil {
		return invalid(err)
	}
	t.warnOfKeys(old.ID, next.Warnings)
	var s shipment
	next.Record.Runtime, next.Record.CodeVersion = old.Record.Runtime, old.Record.CodeVersion+1
	s.addSubmission(old.ID, next, files)
	return t.switchRelease(old.Topology, &s, next.Record.Release(), update)
}

func requireNoUpdate(top cluster.Topology) error {
	if u := top.Record.Update; u.Pending() {
		return invalid(fmt.Errorf("the update of %q is %s: finish it with gale update --resume, or undo it with --rollback", top.Base.Name, u.Phase))
	}
	return nil
}

func requireUpdate(top cluster.Topology) error {
	if top.Record.Update == nil {
		return invalid(fmt.Errorf("topology %q has not been updated since it was submitted or reconfigured", top.Base.Name))
	}
	return nil
}

// RollBack answers [gale.RollBack].
func (t *Term) RollBack(name string) error {
	top, err := t.Stored(Ref{Name: name})
	if err == nil {
		err = requireUpdate(top)
	}
	if err != nil {
		return err
	}
	// A repeated call must not bring back what was undone.
	if top.Record.Update.Back {
		return nil
	}
	var s shipment
	return t.switchRelease(top, &s, t.addCopy(&s, top.Record.Update.From, top.ID+keptInfix, top.ID), rollout.Reverse(top))
}

// switchRelease gives a topology the release in a shipment, and keeps its present one for the update.
func (t *Term) switchRelease(seen cluster.Topology, s *shipment, next cluster.Release, update cluster.Update) error {
	update.From = t.addCopy(s, seen.Record.Release(), seen.ID, seen.ID+keptInfix)
	release, err := t.ship(s, t.Policy.Conf)
	if err != nil {
		return err
	}
	defer release()
	defer t.kick()
	return t.adjust(Ref{ID: seen.ID}, func(top *topology) error {
		before := top.Record
		switch {
		case top.Base.Status != storm.Active && top.Base.Status != storm.Inactive:
			return invalid(fmt.Errorf("cannot update topology %q while it is %s", top.Base.Name, top.Base.Status))
		case before.CodeVersion != seen.Record.CodeVersion || before.Revisions != seen.Record.Revisions:
			return invalid(errors.New("the topology was changed meanwhile: try again"))
		case slices.ContainsFunc(t.liveSupervisors(), func(s cluster.Supervisor) bool {
			return s.IsJava() && slices.ContainsFunc(top.Assignment.Slots, func(slot gale.Slot) bool { return slot.Node == s.ID })
		}):
			return invalid(errors.New("a Java supervisor runs some of its workers, and knows no rolling update: replace it with gale's first"))
		case update.Back:
			// The update may have gone on meanwhile.
			from := update.From
			update = rollout.Reverse(top.Topology)
			update.From = from
		}
		top.Record = before.WithRelease(next)
		top.Record.Update = &update
		if err := t.wrote(t.State.Records.Put(t.ctx, top.ID, top.Record)); err != nil {
			return err
		}
		t.commitBlobs(entriesOf(top.Topology)...)
		t.dropUnused(before, top.Record)
		t.keepOldFiles(top.Topology)
		t.Log.Info("update begun", "topology", top.ID, "rollback", update.Back)
		text := "an update has begun"
		if update.Back {
			text = "the update is being undone"
		}
		t.noteEvent(top.ID, gale.Updated, text)
		return nil
	})
}

// ResumeUpdate answers [gale.ResumeUpdate].
func (t *Term) ResumeUpdate(args gale.ResumeArgs) error {
	defer t.kick()
	return t.adjust(Ref{Name: args.Name}, func(top *topology) error {
		if err := requireUpdate(top.Topology); err != nil {
			return err
		}
		update, err := rollout.Resume(top.Topology, args.Next)
		if err != nil {
			return invalid(err)
		}
		return t.putUpdate(top, update)
	})
}

func (t *Term) putUpdate(top *topology, update cluster.Update) error {
	top.Record.Update = &update
	t.Log.Info("update", "topology", top.ID, "phase", update.Phase, "switched", len(update.Switched), "reason", update.Reason)
	return t.wrote(t.State.Records.Put(t.ctx, top.ID, top.Record))
}

// UpdateStatus answers [gale.GetUpdate].
func (t *Term) UpdateStatus(name string) (gale.UpdateStatus, error) {
	top, err := t.Stored(Ref{Name: name})
	if err == nil {
		err = requireUpdate(top)
	}
	if err != nil {
		return gale.UpdateStatus{}, err
	}
	return rollout.Status(top), nil
}

// advanced returns a topology after the next step of its update, if one is due. It needs writing.
func (t *Term) advanced(top topology) topology {
	if u := top.Record.Update; u == nil || u.Phase != gale.UpdateRolling || top.Base.Status == storm.Killed {
		return top
	}
	update, changed := rollout.Advance(top.Topology, conf.NimbusTaskLaunchSecs.Duration(t.Policy.Conf), func(i int) rollout.WorkerStatus {
		f := t.figuresOf(top.ID, top.Assignment.Slots[i])
		waited := min(time.Since(time.Unix(top.Assignment.StartSecs[i], 0)), time.Since(t.begun))
		return rollout.WorkerStatus{Stats: f.Latest, Exit: f.exit, Waited: waited}
	})
	if next := top; changed && t.putUpdate(&next, update) == nil {
		t.publish(next)
		return next
	}
	return top
}
