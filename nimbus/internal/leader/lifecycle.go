package leader

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/internal/cluster"
	"github.com/gale/gale/internal/cluster/store"
	"github.com/gale/gale/internal/plan"
	"github.com/gale/gale/internal/stormwire"
	"github.com/gale/gale/nimbus/internal/admission"
	"github.com/gale/gale/nimbus/internal/blobs"
	"github.com/gale/gale/nimbus/internal/status"
	"github.com/gale/gale/thrift/gale"
	"github.com/gale/gale/thrift/storm"
)

var errTermEnded = &gale.Unavailable{Reason: "this Nimbus has just stopped leading: try again"}

// NameAllowed says whether a topology could be submitted under this name now.
func (t *Term) NameAllowed(name string) bool {
	return plan.ValidateName(name) == nil && t.requireFree(name) == nil
}

func (t *Term) requireFree(name string) error {
	if top, err := t.find(Ref{Name: name}); err == nil {
		return &storm.AlreadyAliveException{Msg: fmt.Sprintf("a topology named %q already exists, and is %s", name, top.Base.Status)}
	}
	return nil
}

// Submit checks, stores and schedules a new topology, whose jar lies in inbox.
func (t *Term) Submit(args storm.SubmitArgs, inbox *blobs.Inbox) error {
	if err := t.requireFree(args.Name); err != nil {
		return err
	}
	jar, err := inbox.Take(args.UploadedJarLocation, time.Now())
	if err != nil {
		return invalid(err)
	}
	submission, err := t.Policy.Submit(args, jar.Path)
	if err != nil {
		return invalid(err)
	}
	return t.change(func() error {
		if err := t.requireFree(args.Name); err != nil {
			return err
		}
		t.submissions++
		now := time.Now().Unix()
		top := cluster.Topology{ID: fmt.Sprintf("%s-%d-%d", args.Name, t.submissions, now), Base: submission.Base, Record: submission.Record}
		top.Base.LaunchTimeSecs = int32(now)
		submission.Conf[admission.TopologyIDKey] = top.ID
		if err := t.create(&top, submission, jar); err != nil {
			t.purge(top.ID)
			if errors.Is(err, store.ErrTooLarge) {
				return invalid(fmt.Errorf("the topology has too many components to be stored: %w", err))
			}
			return err
		}
		t.Log.Info("topology submitted", "topology", top.ID)
		t.publish(topology{Topology: top})
		t.reconcile()
		return nil
	})
}

func invalid(cause error) error { return &storm.InvalidTopologyException{Msg: cause.Error()} }

func (t *Term) create(top *cluster.Topology, s *admission.Submission, jar blobs.Jar) error {
	code, codeErr := stormwire.Encode(s.Code)
	cfg, confErr := stormwire.EncodeConf(s.Conf)
	if err := errors.Join(codeErr, confErr); err != nil {
		return invalid(err)
	}
	jarFile, err := os.Open(jar.Path)
	if err != nil {
		return err
	}
	defer jarFile.Close()

	record := &top.Record
	record.Jar = gale.Blob{Key: stormwire.JarKey(top.ID), Version: jar.Version}
	record.Code = gale.Blob{Key: stormwire.CodeKey(top.ID), Version: blobs.Version(code)}
	record.Conf = gale.Blob{Key: stormwire.ConfKey(top.ID), Version: blobs.Version(cfg)}
	if err := t.wrote(t.State.PutRecord(t.ctx, top.ID, *record)); err != nil {
		return err
	}
	var writes errgroup.Group
	for key, content := range map[string]io.Reader{record.Jar.Key: jarFile, record.Code.Key: bytes.NewReader(code), record.Conf.Key: bytes.NewReader(cfg)} {
		writes.Go(func() error { return t.Blobs.Put(key, content) })
	}
	writes.Go(func() error { return t.wrote(t.announceBlobs(*record)) })
	if err := writes.Wait(); err != nil {
		return err
	}
	return t.wrote(t.State.CreateTopology(t.ctx, top.ID, top.Base))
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
		if top.Base, err = status.Rebalance(top.Base, options, top.Record.MessageTimeoutSecs); err != nil {
			return top.Base, err
		}
		if top.broken != "" {
			return top.Base, invalid(errors.New(top.broken))
		}
		stored, err := t.storedConf(top.Record)
		if err != nil {
			return top.Base, err
		}
		if err := t.Policy.Rebalance(top.Topology, stored); err != nil {
			return top.Base, invalid(err)
		}
		if _, err := t.needsAfter(top.Record, options); err != nil {
			return top.Base, invalid(err)
		}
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
			err = t.wrote(t.State.PutBase(t.ctx, top.ID, base))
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
	content, err := t.Blobs.Read(r.Conf.Key)
	if err != nil {
		return nil, err
	}
	return stormwire.DecodeConf(content)
}

func (t *Term) remove(id string) {
	if t.wrote(t.State.RemoveTopology(t.ctx, id)) == nil {
		t.unpublish(id)
		t.Log.Info("topology removed", "topology", id)
		t.purge(id)
	}
}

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
	record.Conf.Version = blobs.Version(content)
	record.CodeVersion++
	record.MessageTimeoutSecs = int32(conf.TopologyMessageTimeoutSecs.Get(cfg))
	if err := t.Blobs.Put(record.Conf.Key, bytes.NewReader(content)); err != nil {
		return record, err
	}
	if err := t.wrote(t.State.AnnounceBlob(t.ctx, record.Conf.Key, t.Self, true)); err != nil {
		return record, err
	}
	return record, t.wrote(t.State.PutRecord(t.ctx, top.ID, record))
}
