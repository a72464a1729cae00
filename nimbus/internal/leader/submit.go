package leader

import (
	"cmp"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gale/gale/internal/auth"
	"github.com/gale/gale/internal/backoff"
	"github.com/gale/gale/internal/cluster"
	"github.com/gale/gale/internal/cluster/store"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/model"
	"github.com/gale/gale/internal/thrift/storm"
	"github.com/gale/gale/nimbus/internal/admission"
	"github.com/gale/gale/nimbus/internal/blobs"
	"github.com/gale/gale/nimbus/internal/dialect"
	"github.com/gale/gale/nimbus/internal/leader/access"
	"github.com/gale/gale/nimbus/internal/leader/blobservice"
	"github.com/gale/gale/nimbus/internal/leader/checkpoints"
	"github.com/gale/gale/nimbus/internal/leader/history"
	"github.com/gale/gale/nimbus/internal/leader/topologies"
)

// The Submitter creates topologies.
//
// # The order of a submit
//
// ZooKeeper cannot write all of a topology's nodes at once, and its blobs are not in ZooKeeper at all. Nimbus may
// crash or lose the lead between any two steps. The order below keeps two invariants: a topology that exists is
// complete, and whatever an interrupted submit leaves can be found and removed.
//
//  1. Admission checks the request. Nothing is written.
//  2. The blobs are staged: written to this Nimbus's disk, and copied to a standby if one answers. This may take
//     long, so the write lock is not held. Staged blobs that no node comes to name are swept by the next leader.
//  3. The write lock is taken. The name and the users' blobs are checked again, since they may have changed.
//  4. The record is stored. It is the first node, so the cleaner finds the id of any submit that got this far.
//  5. The workers' ZooKeeper login, the keys of their tokens, and the credentials are stored. The login precedes the
//     nodes that the workers use, since a node gets its ACL when it is created. The blobs are committed meanwhile.
//  6. The status is stored. That makes the topology exist, for gale and for a legacy Nimbus alike.
//  7. A topology that the new one replaces is removed. A crash just before leaves both, which is better than neither.
//  8. The topology is published and scheduled. If this is lost, the next leader schedules it.
//
// The simpler order, with the status first, would let the next leader find a topology without code or record. And if
// the blobs were copied after the status, the loss of this host could leave a topology that nobody can start.
type Submitter struct {
	core
	Access      *access.Control
	Credentials *access.Credentials
	Storage     *checkpoints.Storage
	History     *history.History

	lifecycle  *Lifecycle
	reconciler *reconciler
	// submissions numbers the ids of this term.
	submissions atomic.Int64
}

// NameAllowed reports whether a topology could be submitted under this name now.
func (s *Submitter) NameAllowed(name string) bool {
	return model.ValidateName(name) == nil && s.requireFree(name, "") == nil
}

// requireFree fails if a topology has this name, unless its id is replaced.
func (s *Submitter) requireFree(name, replaced string) error {
	if top, err := s.Topologies.Find(topologies.Ref{Name: name}); err == nil && top.ID != replaced {
		return &storm.AlreadyAliveException{Msg: fmt.Sprintf("a topology named %q already exists, and is %s", name, top.Base.Status)}
	}
	return nil
}

// Submit checks, stores and schedules a topology from a client of Storm. Its jar lies in inbox.
func (s *Submitter) Submit(caller auth.Caller, args storm.SubmitArgs, inbox *blobs.Inbox) error {
	if err := s.requireFree(args.Name, ""); err != nil {
		return err
	}
	jar, err := inbox.Take(args.UploadedJarLocation, time.Now())
	if err != nil {
		return admission.Invalid(err)
	}
	_, err = s.Launch(Request{Caller: caller, Client: dialect.StormClient{}, Args: args, Files: blobs.Package{Jar: jar}})
	return err
}

// A Request is a submit from any kind of client.
type Request struct {
	Caller auth.Caller
	// Owner, if set, takes the caller's place as the owner.
	Owner string
	Args  storm.SubmitArgs
	Files blobs.Package
	// Client and NoJava are as in [admission.Policy].
	Client dialect.Client
	NoJava error
	// Replaces is the id of a topology of the same name. Once the new one is accepted, the old one's spouts
	// pause for Drain, and then it is removed.
	Replaces string
	Drain    time.Duration
}

// Launch checks, stores and schedules a topology, and returns its id.
func (s *Submitter) Launch(req Request) (id string, _ error) {
	if err := s.requireFree(req.Args.Name, req.Replaces); err != nil {
		return "", err
	}
	policy := s.Policy.WithSupervisors(s.Hosts.Supervisors())
	policy.Client, policy.NoJava, policy.Caller = req.Client, req.NoJava, req.Caller
	owner, err := s.Access.OwnerOf(req.Caller)
	if err != nil {
		return "", err
	} else if owner != "" {
		policy.Owner = cmp.Or(req.Owner, owner)
	}
	submission, err := policy.Submit(req.Args, req.Files.Jar.Path)
	if err != nil {
		return "", admission.Invalid(err)
	}
	id, submission.Base.LaunchTimeSecs = s.newID(req.Args.Name)
	s.Term.WarnOfKeys(id, submission.Warnings)
	if why := submission.Record.WhyStock; why != "" {
		s.Term.Log.Warn("a Java topology runs on stock workers", "topology", id, "because", why)
	}
	return id, s.launch(id, submission, req)
}

func (s *Submitter) launch(id string, submission *admission.Submission, req Request) (err error) {
	if err := s.Blobs.Require(submission.Record.Files); err != nil {
		return err
	}
	if err := s.Access.PermitFiles(req.Caller, submission); err != nil {
		return err
	}
	if err := s.Storage.Place(id, submission, req.Replaces); err != nil {
		return admission.Invalid(err)
	}
	// The key applies to this submit only. A restart reuses the stored configuration, and must not start fresh again.
	fresh := conf.CheckpointFresh.Get(submission.Conf)
	delete(submission.Conf, conf.CheckpointFresh.Name)
	if spec := &submission.Record.Workers; conf.UseOldAssignment.Get(submission.Conf) && spec.Constraints == nil {
		spec.Constraints, err = s.Policy.Dialect.PreviousPlacement(s.Term.Context(), req.Args.Name, submission.Record.Tasks)
		if err != nil {
			return err
		}
	}
	s.Access.LendCredentials(req.Caller, submission)
	s.Policy.Dialect.SetID(submission.Conf, id)
	if err := s.Credentials.Populate(req.Caller, submission); err != nil {
		return err
	}
	var contents blobservice.Batch
	contents.AddSubmission(id, submission, req.Files)
	release, err := s.Blobs.Stage(&contents, submission.Conf)
	if err != nil {
		return err
	}
	defer release()
	top := topologies.Topology{Topology: cluster.Topology{ID: id, Base: submission.Base, Record: submission.Record}}
	top.Controls.Credentials = submission.Credentials
	if req.Drain > 0 && s.lifecycle.Deactivate(req.Args.Name) == nil {
		backoff.Sleep(s.Term.Context(), req.Drain)
	}
	return s.Term.Write(func() error {
		if err := cmp.Or(s.requireFree(req.Args.Name, req.Replaces), s.Blobs.Require(top.Record.Files)); err != nil {
			return err
		}
		if err := s.Term.StepDownOnError(s.create(&top, submission.Conf)); err != nil {
			s.reconciler.purge(top.ID)
			if errors.Is(err, store.ErrTooLarge) {
				return admission.Invalid(fmt.Errorf("the topology has too many components or credentials to be stored: %w", err))
			}
			return err
		}
		if old, err := s.Topologies.Find(topologies.Ref{ID: req.Replaces}); err == nil {
			s.reconciler.remove(old)
		}
		s.Blobs.KeepLegacyFiles(top.Topology)
		s.Term.Log.Info("topology submitted", "topology", top.ID)
		if resumes := top.Record.Storage.Resumes; resumes != "" {
			s.Term.Log.Info("topology resumes from the last checkpoint under its name", "topology", top.ID, "of", resumes)
		} else if fresh {
			s.Term.Warn("cannot forget the checkpoints under its name", s.Storage.Forget(topologies.StorageKey(top.Topology)), "topology", top.ID)
		}
		s.Topologies.Publish(top)
		s.Notifier.Submitted(req.Caller, top.Base.Name)
		s.reconciler.reconcile()
		return nil
	})
}

// newID counts from 1 in each term, as Storm does, but never repeats the id of an earlier term.
func (s *Submitter) newID(name string) (id string, launchSecs int32) {
	launchSecs = int32(time.Now().Unix())
	for id == "" || s.History.Contains(id) {
		id = fmt.Sprintf("%s-%d-%d", name, s.submissions.Add(1), launchSecs)
	}
	return id, launchSecs
}

// create writes a new topology's nodes: steps 4 to 6 in the comment of [Submitter].
func (s *Submitter) create(top *topologies.Topology, cfg conf.Config) error {
	if err := s.State.Records.Put(s.Term.Context(), top.ID, top.Record); err != nil {
		return err
	}
	if err := s.Credentials.GrantZooKeeperAccess(top.ID, cfg); err != nil {
		return err
	}
	if _, err := s.Credentials.RenewTokens(top); err != nil {
		return err
	}
	// The blobs' nodes take most of a submit's round trips, and the others do not depend on them.
	var committing sync.WaitGroup
	defer committing.Wait()
	committing.Go(func() { s.Blobs.Commit(topologies.BlobEntries(top.Topology)...) })
	if len(top.Controls.Credentials) > 0 {
		if err := s.State.Credentials.Put(s.Term.Context(), top.ID, top.Controls.Credentials); err != nil {
			return err
		}
	}
	return s.State.Topologies.Create(s.Term.Context(), top.ID, top.Base)
}
