package leader

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/gale/gale/internal/auth"
	"github.com/gale/gale/internal/cluster"
	"github.com/gale/gale/internal/cluster/jstormlayout"
	"github.com/gale/gale/internal/cluster/store"
	"github.com/gale/gale/internal/cluster/stormwire"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/model"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/internal/thrift/storm"
	"github.com/gale/gale/nimbus/internal/admission"
	"github.com/gale/gale/nimbus/internal/blobs"
	"github.com/gale/gale/nimbus/internal/status"
)

var errTermEnded = &gale.Unavailable{Reason: "this Nimbus has just stopped leading: try again"}

// NameAllowed says whether a topology could be submitted under this name now.
func (t *Term) NameAllowed(name string) bool {
	return model.ValidateName(name) == nil && t.requireFree(name, "") == nil
}

// requireFree passes over the topology with the id replaced.
func (t *Term) requireFree(name, replaced string) error {
	if top, err := t.find(Ref{Name: name}); err == nil && top.ID != replaced {
		return &storm.AlreadyAliveException{Msg: fmt.Sprintf("a topology named %q already exists, and is %s", name, top.Base.Status)}
	}
	return nil
}

// Submit checks, stores and schedules a new topology, whose jar lies in inbox.
func (t *Term) Submit(caller auth.Caller, args storm.SubmitArgs, inbox *blobs.Inbox) error {
	if err := t.requireFree(args.Name, ""); err != nil {
		return err
	}
	jar, err := inbox.Take(args.UploadedJarLocation, time.Now())
	if err != nil {
		return invalid(err)
	}
	_, err = t.Launch(Launch{Caller: caller, Args: args, Files: blobs.Package{Jar: jar}})
	return err
}

// Launch is a submit in either dialect.
type Launch struct {
	Caller auth.Caller
	// Owner, if set, takes the caller's place as the owner.
	Owner string
	Args  storm.SubmitArgs
	Files blobs.Package
	// Family and NoJava are as in [admission.Policy].
	Family string
	NoJava error
	// Replaces is the id of a topology of the same name. Once the new one is accepted, its spouts pause for Drain, and it ends.
	Replaces string
	Drain    time.Duration
}

// Launch returns the id of the new topology.
func (t *Term) Launch(l Launch) (id string, _ error) {
	if err := t.requireFree(l.Args.Name, l.Replaces); err != nil {
		return "", err
	}
	policy := t.policyNow()
	policy.Family, policy.NoJava = l.Family, l.NoJava
	owner, err := t.ownerOf(l.Caller)
	if err != nil {
		return "", err
	} else if owner != "" {
		policy.Owner = cmp.Or(l.Owner, owner)
	}
	submission, err := policy.Submit(l.Args, l.Files.Jar.Path)
	if err != nil {
		return "", invalid(err)
	}
	id, submission.Base.LaunchTimeSecs = t.newID(l.Args.Name)
	t.warnOfKeys(id, submission.Warnings)
	return id, t.launch(id, submission, l)
}

func (t *Term) warnOfKeys(id string, warnings []string) {
	for _, warning := range warnings {
		t.Log.Warn("a key is set where it has no effect", "topology", id, "detail", warning)
	}
}

func (t *Term) launch(id string, submission *admission.Submission, l Launch) (err error) {
	if err := t.requireBlobs(submission.Record.Files); err != nil {
		return err
	}
	if err := t.permitFiles(l.Caller, submission); err != nil {
		return err
	}
	if err := t.placeCheckpoints(id, submission, l.Replaces); err != nil {
		return invalid(err)
	}
	// It is a request of this submit, which a restart must not repeat.
	fresh := conf.CheckpointFresh.Get(submission.Conf)
	delete(submission.Conf, conf.CheckpointFresh.Name)
	layout, hasBackups := t.State.Layout.(*jstormlayout.Layout)
	if j := &submission.Record.Workers; hasBackups && conf.UseOldAssignment.Get(submission.Conf) && j.Constraints == nil {
		j.Constraints, err = layout.PreviousPlacement(t.ctx, l.Args.Name, submission.Record.Tasks)
		if err != nil {
			return err
		}
	}
	t.lendCredentials(l.Caller, submission)
	admission.SetID(submission.Conf, id)
	var contents shipment
	contents.addSubmission(id, submission, l.Files)
	release, err := t.ship(&contents, submission.Conf)
	if err != nil {
		return err
	}
	defer release()
	top := topology{Topology: cluster.Topology{ID: id, Base: submission.Base, Record: submission.Record}}
	top.controls.Credentials = submission.Credentials
	if l.Drain > 0 && t.Deactivate(l.Args.Name) == nil {
		select {
		case <-time.After(l.Drain):
		case <-t.ctx.Done():
		}
	}
	return t.change(func() error {
		if err := cmp.Or(t.requireFree(l.Args.Name, l.Replaces), t.requireBlobs(top.Record.Files)); err != nil {
			return err
		}
		if err := t.wrote(t.create(&top, submission.Conf)); err != nil {
			t.purge(top.ID)
			if errors.Is(err, store.ErrTooLarge) {
				return invalid(fmt.Errorf("the topology has too many components or credentials to be stored: %w", err))
			}
			return err
		}
		// In this order, a crash leaves both rather than neither.
		if old, err := t.find(Ref{ID: l.Replaces}); err == nil {
			t.remove(old)
		}
		t.keepOldFiles(top.Topology)
		t.Log.Info("topology submitted", "topology", top.ID)
		if resumes := top.Record.Storage.Resumes; resumes != "" {
			t.Log.Info("topology resumes from the last checkpoint under its name", "topology", top.ID, "of", resumes)
		} else if fresh {
			t.warn("cannot forget the checkpoints under its name", t.forgetRetained(storageKeyOf(top.Topology)), "topology", top.ID)
		}
		t.publish(top)
		t.reconcile()
		return nil
	})
}

func invalid(cause error) error { return &storm.InvalidTopologyException{Msg: cause.Error()} }

// newID counts from 1 in each term, as Storm does, but never repeats the id of an earlier term.
func (t *Term) newID(name string) (id string, launchSecs int32) {
	launchSecs = int32(time.Now().Unix())
	for id == "" || t.remembers(id) {
		id = fmt.Sprintf("%s-%d-%d", name, t.submissions.Add(1), launchSecs)
	}
	return id, launchSecs
}

func (t *Term) create(top *topology, cfg conf.Config) error {
	if err := t.State.Records.Put(t.ctx, top.ID, top.Record); err != nil {
		return err
	}
	if err := t.admitWorkers(top.ID, cfg); err != nil {
		return err
	}
	if _, err := t.renewTokens(top); err != nil {
		return err
	}
	// The blobs' nodes take most of a submit's round trips, and the others do not depend on them.
	var committing sync.WaitGroup
	defer committing.Wait()
	committing.Go(func() { t.commitBlobs(entriesOf(top.Topology)...) })
	if len(top.controls.Credentials) > 0 {
		if err := t.State.Credentials.Put(t.ctx, top.ID, top.controls.Credentials); err != nil {
			return err
		}
	}
	return t.State.Topologies.Create(t.ctx, top.ID, top.Base)
}

// Activate lets a topology's spouts run.
func (t *Term) Activate(name string) error {
	return t.transition(name, func(top topology) (storm.StormBase, error) { return status.Activate(top.Base) })
}

// Deactivate pauses a topology's spouts.
func (t *Term) Deactivate(name string) error {
	return t.transition(name, func(top topology) (storm.StormBase, error) { return status.Deactivate(top.Base) })
}

// Kill pauses a topology's spouts, and removes it after the wait.
func (t *Term) Kill(name string, options storm.KillOptions) error {
	return t.transition(name, func(top topology) (storm.StormBase, error) {
		return status.Kill(top.Base, options, top.Record.MessageTimeoutSecs), nil
	})
}

// Rebalance pauses a topology's spouts, and places it afresh after the wait.
func (t *Term) Rebalance(name string, options storm.RebalanceOptions) error {
	return t.transition(name, func(top topology) (_ storm.StormBase, err error) {
		top.Base, err = status.Rebalance(top.Base, options, top.Record.MessageTimeoutSecs)
		if err != nil {
			return top.Base, err
		}
		if err := requireNoUpdate(top.Topology); err != nil {
			return top.Base, err
		}
		if top.broken != "" {
			return top.Base, invalid(errors.New(top.broken))
		}
		stored, err := t.storedConf(top.Record)
		if err != nil {
			return top.Base, err
		}
		top.Record, err = t.retasked(top.Record, options)
		if err != nil {
			return top.Base, invalid(err)
		}
		if err := t.Policy.Rebalance(top.Topology, stored); err != nil {
			return top.Base, invalid(err)
		}
		if _, err := t.needsAfter(top.Record, options); err != nil {
			return top.Base, invalid(err)
		}
		t.warnOfKeys(top.ID, t.Policy.RebalanceWarnings(top.Topology))
		return top.Base, nil
	})
}

// transition returns once all that is due has happened, so a name that was killed without a wait is free.
func (t *Term) transition(name string, next func(topology) (storm.StormBase, error)) error {
	return t.change(func() error {
		top, err := t.find(Ref{Name: name})
		if err != nil {
			return err
		}
		base, err := next(*top)
		if err == nil {
			err = t.wrote(t.State.Topologies.PutBase(t.ctx, top.ID, base))
		}
		if err != nil {
			return err
		}
		t.Log.Info("topology status set", "topology", top.ID, "status", base.Status)
		t.publish(top.withBase(base))
		t.reconcile()
		t.kick()
		return nil
	})
}

func (t *Term) storedConf(r cluster.Record) (conf.Config, error) {
	content, err := t.Blobs.Read(r.Conf)
	if err != nil {
		return nil, err
	}
	return stormwire.DecodeConf(content)
}

func (t *Term) remove(top *topology) {
	if t.retain(t.leftBy(top)) != nil || t.wrote(t.remember(top)) != nil || t.wrote(t.State.Topologies.Remove(t.ctx, top.ID)) != nil {
		return
	}
	t.unpublish(top.ID)
	t.Log.Info("topology removed", "topology", top.ID)
	t.dropUnused(top.Record, cluster.Record{})
	t.purge(top.ID)
	var dependencies []string
	for _, file := range top.Record.Files {
		if file.Dependency {
			dependencies = append(dependencies, file.Blob.Key)
		}
	}
	t.dropOwnJars(dependencies, 0)
}

// reconfigureWait bounds a rebalance's wait for copies, since it holds up every other change.
const reconfigureWait = 5 * time.Second

func (t *Term) reconfigure(top cluster.Topology, options storm.RebalanceOptions) (cluster.Record, error) {
	record := top.Record
	cfg, err := t.storedConf(record)
	if err == nil {
		cfg, err = admission.Reconfigure(cfg, options)
	}
	if err != nil {
		return record, err
	}
	content, err := stormwire.EncodeConf(cfg)
	if err != nil || blobs.Version(content) == record.Conf.Version {
		return record, err
	}
	record, err = t.retasked(record, options)
	if err != nil {
		return record, err
	}
	record.Conf.Version = blobs.Version(content)
	record.CodeVersion, record.Update = record.CodeVersion+1, nil
	record.MessageTimeoutSecs = int32(conf.TopologyMessageTimeoutSecs.Get(cfg))
	release, err := t.replicate(map[gale.Blob]io.Reader{record.Conf: bytes.NewReader(content)}, cfg, reconfigureWait)
	if err != nil {
		return record, err
	}
	defer release()
	if err = t.wrote(t.State.Records.Put(t.ctx, top.ID, record)); err == nil {
		t.dropUnused(top.Record, record)
		top.Record = record
		t.commitBlobs(entriesOf(top)...)
		t.keepOldFiles(top)
	}
	return record, err
}
