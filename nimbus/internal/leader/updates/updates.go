// Package updates is the controller of rolling updates and their rollbacks. It stores the releases, and carries out
// the steps that the package rollout decides. Start at [Controller.Begin] and [Controller.Advance].
package updates

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/gale/gale/internal/cluster"
	"github.com/gale/gale/internal/compat/javacode"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/java/jvm"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/internal/thrift/storm"
	"github.com/gale/gale/nimbus/internal/admission"
	"github.com/gale/gale/nimbus/internal/blobs"
	"github.com/gale/gale/nimbus/internal/leader/blobservice"
	"github.com/gale/gale/nimbus/internal/leader/term"
	"github.com/gale/gale/nimbus/internal/leader/topologies"
	"github.com/gale/gale/nimbus/internal/leader/workers"
	"github.com/gale/gale/nimbus/internal/rollout"
)

// A Controller runs rolling updates. Their state is in the topologies' records, so a new leader carries on.
type Controller struct {
	Term       *term.Term
	Config     conf.Config
	Policy     admission.Policy
	Records    *cluster.RecordStore
	Topologies *topologies.Editor
	Loader     *topologies.Loader
	Blobs      *blobservice.Writer
	Hosts      interface{ Supervisors() []cluster.Supervisor }
	Workers    interface {
		Metrics(topologyID string, slot gale.Slot) workers.Metrics
	}
	Health interface {
		RecordEvent(topologyID string, kind gale.EventKind, text string)
	}
}

// Begin starts a rolling update. The topology keeps its jar, and any library, that uploaded lacks.
func (c *Controller) Begin(args gale.UpdateArgs, uploaded blobs.Package) error {
	old, files, err := c.Loader.Running(args.Name)
	if err != nil {
		return err
	}
	if err := admission.RequireNoUpdate(old.Topology); err != nil {
		return err
	}
	maps.Copy(files.Libraries, uploaded.Libraries)
	oldJar := files.Jar.Path
	if uploaded.Jar.Path != "" {
		files.Jar = uploaded.Jar
	}
	next, err := c.Policy.WithSupervisors(c.Hosts.Supervisors()).Update(old, args.Topology, args.JSONConf, files.Jar.Path)
	if err == nil && args.Topology == nil && jvm.Family(jvm.Release(old.Record.Runtime)) != "" {
		err = javacode.CheckReplacesJar(&old.Code, oldJar, files.Jar.Path)
	}
	if err != nil {
		return admission.Invalid(err)
	}
	update, err := rollout.Begin(old.Topology, args.Pace, args.First)
	if err != nil {
		return admission.Invalid(err)
	}
	c.Term.WarnOfKeys(old.ID, next.Warnings)
	var batch blobservice.Batch
	next.Record.Runtime, next.Record.CodeVersion = old.Record.Runtime, old.Record.CodeVersion+1
	batch.AddSubmission(old.ID, next, files)
	return c.switchRelease(old.Topology, &batch, next.Record.Release(), update)
}

func requireUpdate(top cluster.Topology) error {
	if top.Record.Update == nil {
		return admission.Invalid(fmt.Errorf("topology %q has not been updated since it was submitted or reconfigured", top.Base.Name))
	}
	return nil
}

// RollBack answers [gale.RollBack].
func (c *Controller) RollBack(name string) error {
	top, err := c.Topologies.Stored(topologies.Ref{Name: name})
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
	var batch blobservice.Batch
	return c.switchRelease(top, &batch, c.Blobs.AddCopy(&batch, top.Record.Update.From, top.ID+topologies.PreviousInfix, top.ID), rollout.Reverse(top))
}

// switchRelease makes next, whose blobs are in batch, a topology's release, and keeps the present release for the
// workers that the update has yet to reach. The blobs are staged without the write lock, so it fails if the topology
// has changed since the caller has seen it.
func (c *Controller) switchRelease(seen cluster.Topology, batch *blobservice.Batch, next cluster.Release, update cluster.Update) error {
	update.From = c.Blobs.AddCopy(batch, seen.Record.Release(), seen.ID, seen.ID+topologies.PreviousInfix)
	release, err := c.Blobs.Stage(batch, c.Config)
	if err != nil {
		return err
	}
	defer release()
	defer c.Term.RequestReconcile()
	return c.Topologies.Modify(topologies.Ref{ID: seen.ID}, func(top *topologies.Topology) error {
		before := top.Record
		switch {
		case top.Base.Status != storm.Active && top.Base.Status != storm.Inactive:
			return admission.Invalid(fmt.Errorf("cannot update topology %q while it is %s", top.Base.Name, top.Base.Status))
		case before.CodeVersion != seen.Record.CodeVersion || before.Revisions != seen.Record.Revisions:
			return admission.Invalid(errors.New("the topology was changed meanwhile: try again"))
		case slices.ContainsFunc(c.Hosts.Supervisors(), func(s cluster.Supervisor) bool {
			return s.IsJava() && slices.ContainsFunc(top.Assignment.Slots, func(slot gale.Slot) bool { return slot.Node == s.ID })
		}):
			return admission.Invalid(errors.New("a Java supervisor runs some of its workers, and knows no rolling update: replace it with gale's first"))
		case update.Back:
			// The update may have gone on meanwhile.
			from := update.From
			update = rollout.Reverse(top.Topology)
			update.From = from
		}
		top.Record = before.WithRelease(next)
		top.Record.Update = &update
		if err := c.Term.StepDownOnError(c.Records.Put(c.Term.Context(), top.ID, top.Record)); err != nil {
			return err
		}
		c.Blobs.Commit(topologies.BlobEntries(top.Topology)...)
		c.Blobs.DropUnused(before, top.Record)
		c.Blobs.KeepLegacyFiles(top.Topology)
		c.Term.Log.Info("update begun", "topology", top.ID, "rollback", update.Back)
		text := "an update has begun"
		if update.Back {
			text = "the update is being undone"
		}
		c.Health.RecordEvent(top.ID, gale.Updated, text)
		return nil
	})
}

// Resume answers [gale.ResumeUpdate].
func (c *Controller) Resume(args gale.ResumeArgs) error {
	defer c.Term.RequestReconcile()
	return c.Topologies.Modify(topologies.Ref{Name: args.Name}, func(top *topologies.Topology) error {
		if err := requireUpdate(top.Topology); err != nil {
			return err
		}
		update, err := rollout.Resume(top.Topology, args.Next)
		if err != nil {
			return admission.Invalid(err)
		}
		return c.putUpdate(top, update)
	})
}

func (c *Controller) putUpdate(top *topologies.Topology, update cluster.Update) error {
	top.Record.Update = &update
	c.Term.Log.Info("update", "topology", top.ID, "phase", update.Phase, "switched", len(update.Switched), "reason", update.Reason)
	return c.Term.StepDownOnError(c.Records.Put(c.Term.Context(), top.ID, top.Record))
}

// Status answers [gale.GetUpdate].
func (c *Controller) Status(name string) (gale.UpdateStatus, error) {
	top, err := c.Topologies.Stored(topologies.Ref{Name: name})
	if err == nil {
		err = requireUpdate(top)
	}
	if err != nil {
		return gale.UpdateStatus{}, err
	}
	return rollout.Status(top), nil
}

// Advance takes the next step of a topology's update if one is due, and returns the topology after it. The
// scheduler then restarts the workers whose code version has changed. The caller holds the write lock.
func (c *Controller) Advance(top topologies.Topology) topologies.Topology {
	if u := top.Record.Update; u == nil || u.Phase != gale.UpdateRolling || top.Base.Status == storm.Killed {
		return top
	}
	update, changed := rollout.Advance(top.Topology, conf.NimbusTaskLaunchSecs.Duration(c.Config), func(i int) rollout.WorkerStatus {
		metrics := c.Workers.Metrics(top.ID, top.Assignment.Slots[i])
		waited := min(time.Since(time.Unix(top.Assignment.StartSecs[i], 0)), c.Term.Age())
		return rollout.WorkerStatus{Stats: metrics.Latest, Exit: metrics.Exit, Waited: waited}
	})
	if next := top; changed && c.putUpdate(&next, update) == nil {
		c.Topologies.Publish(next)
		return next
	}
	return top
}
