package leader

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/gale/gale/internal/cluster"
	"github.com/gale/gale/internal/cluster/store"
	"github.com/gale/gale/internal/cluster/stormwire"
	"github.com/gale/gale/internal/java/jvm"
	"github.com/gale/gale/internal/model"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/nimbus/internal/admission"
	"github.com/gale/gale/nimbus/internal/blobs"
)

// An estate is the stored state at the start of a term, while it is brought
// up to date with what a Java Nimbus has done since gale last led, if ever.
type estate struct {
	*Term
	policy admission.Policy
	// byTime says that the cluster's Storm takes a blob's time for its version.
	byTime bool
	java   map[string]bool
	// entries holds every blob by key, and renewed those that Storm has written.
	entries map[string]gale.BlobEntry
	renewed map[string]bool
}

// inherit changes topologies in place, and returns the users' blobs. It deletes nothing, and
// fails rather than lead without a topology, since supervisors would then stop its workers.
func (t *Term) inherit(topologies []cluster.Topology, users []gale.BlobEntry) ([]gale.BlobEntry, error) {
	e := estate{Term: t, policy: t.policyNow(), java: map[string]bool{}, entries: map[string]gale.BlobEntry{}, renewed: map[string]bool{}}
	if t.State.Layout.Family() == jvm.JStorm {
		e.policy.Family = jvm.JStorm
	}
	for _, s := range e.policy.Supervisors {
		if s.IsJava() {
			e.java[s.ID], e.byTime = true, e.byTime || jvm.Before(s.Runtimes[0], 2, 7)
		}
	}
	for _, entry := range users {
		e.entries[entry.Key] = entry
	}
	live := map[string]string{}
	for _, top := range topologies {
		live[stormwire.JarKey(top.ID)], live[stormwire.CodeKey(top.ID)], live[stormwire.ConfKey(top.ID)] = top.ID, top.ID, top.ID
		if top.Record.Runtime != "" {
			for _, entry := range entriesOf(top) {
				e.entries[entry.Key], live[entry.Key] = entry, top.ID
			}
		}
	}
	if err := e.renewBlobs(live); err != nil {
		return nil, err
	}
	for i := range topologies {
		if err := e.takeOver(&topologies[i]); err != nil {
			return nil, err
		}
	}
	maps.DeleteFunc(e.entries, func(key string, _ gale.BlobEntry) bool { return live[key] != "" })
	return slices.Collect(maps.Values(e.entries)), nil
}

func (t *Term) policyNow() admission.Policy {
	policy := t.Policy
	policy.Supervisors = t.liveSupervisors()
	return policy
}

// renewBlobs takes in the blobs that Storm has made or updated. live gives the topologies' ids by their keys.
func (e *estate) renewBlobs(live map[string]string) error {
	sequences, err := e.State.Blobs.Sequences(e.ctx, func(key string) bool {
		known, exists := e.entries[key]
		return exists && !e.Blobs.IsExposed(known.Blob) || !exists && (live[key] != "" || !blobs.IsTopologyKey(key))
	})
	if err != nil {
		return err
	}
	for key := range live {
		if _, exists := e.entries[key]; !exists {
			sequences[key] = max(sequences[key], 1)
		}
	}
	for key, sequence := range sequences {
		known, exists := e.entries[key]
		if exists && sequence <= known.Sequence {
			// Storm's file may be the only copy here, as after a restore. If there is none, the catalog looks for one.
			found, err := e.Blobs.ImportLegacy(key, true)
			// The sequence starts over when Storm deletes a blob and makes it anew, so only the file's time tells.
			if err != nil || live[key] != "" || e.Blobs.Has(known.Blob) || time.UnixMilli(found.StormVersion).Unix() < known.WrittenSecs {
				continue
			}
			sequence = known.Sequence + 1
		}
		entry, err := e.obtain(key, live[key])
		if err != nil {
			e.warn("cannot take over a blob of Storm", err, "key", key)
			continue
		}
		entry.Sequence, entry.WrittenSecs = sequence, time.Now().Unix()
		e.entries[key], e.renewed[key] = entry, true
		if live[key] == "" {
			if err := e.State.Blobs.Put(e.ctx, entry); err != nil {
				return err
			}
		}
	}
	return nil
}

func (e *estate) takeOver(top *cluster.Topology) error {
	before := top.Record
	if before.Runtime == cluster.NativeRuntime && len(e.java) == 0 {
		return nil
	}
	theirs, err := e.State.Assignments.Legacy(e.ctx, top.ID)
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return err
	}
	native := before.Runtime == cluster.NativeRuntime
	if native && !slices.ContainsFunc(slices.Collect(maps.Keys(theirs.NodeHost)), func(node string) bool { return e.java[node] }) {
		return nil
	}
	renewed := native || before.Runtime == "" || e.isRenumbered(top) || slices.ContainsFunc(before.Blobs(), func(b gale.Blob) bool { return e.renewed[b.Key] })
	if renewed {
		record, err := e.recordOf(*top)
		switch {
		case err != nil && before.Runtime == "":
			return cannotTakeOver(top.ID, err)
		case err != nil:
			e.warn("cannot read what Storm has changed of a topology", err, "topology", top.ID)
		default:
			top.Record = record
		}
	}
	if top.Record.Runtime == cluster.NativeRuntime {
		return nil
	}
	if native {
		// Its native workers, if any are left, cannot talk to the JVMs.
		top.Assignment.Slots, top.Assignment.StartSecs = nil, nil
	}
	next, moved, err := top.Assignment.Adopt(theirs, top.Record.CodeVersion)
	top.Assignment = next
	if err == nil && before.Runtime == "" {
		var placed []model.Executor
		for _, slot := range next.Slots {
			placed = append(placed, slot.Executors...)
		}
		err = model.CheckPlaced(top.Record.Tasks, top.Base.ComponentExecutors, placed)
	}
	if err != nil {
		return cannotTakeOver(top.ID, err)
	}
	if renewed {
		e.Log.Info("topology taken over", "topology", top.ID, "runtime", top.Record.Runtime)
		err = e.State.Records.Put(e.ctx, top.ID, top.Record)
	}
	if renewed && err == nil && e.State.Layout.Family() == jvm.JStorm {
		// JStorm's nodes do not say how many workers it asks for.
		err = e.State.Topologies.PutBase(e.ctx, top.ID, top.Base)
	}
	if moved && err == nil {
		err = e.State.Assignments.Put(e.ctx, top.ID, next, top.Base.Owner, e.LocalDir)
	}
	return err
}

func cannotTakeOver(id string, cause error) error {
	return fmt.Errorf("%w: cannot take over the topology %s, whose workers run on: %w; start the Java Nimbus again, and see gale migrate check",
		cluster.ErrUnreadable, id, cause)
}

func (e *estate) recordOf(top cluster.Topology) (cluster.Record, error) {
	var own []gale.BlobEntry
	for _, key := range []string{stormwire.JarKey(top.ID), stormwire.CodeKey(top.ID), stormwire.ConfKey(top.ID)} {
		entry, exists := e.entries[key]
		own = append(own, entry)
		if !exists {
			return top.Record, e.lacks(key)
		}
	}
	located := cluster.Record{Jar: own[0].Blob, Code: own[1].Blob, Conf: own[2].Blob}
	stored, err := e.stored(located)
	if err != nil {
		return top.Record, err
	}
	r, err := e.policy.TakeOver(stored, top.Record)
	r.Jar, r.Code, r.Conf, r.TakenOver = located.Jar, located.Code, located.Conf, own
	if err == nil {
		err = e.addJStorms(top.ID, &r, stored)
	}
	for _, file := range r.Files {
		if _, exists := e.entries[file.Blob.Key]; !exists {
			err = cmp.Or(err, e.lacks(file.Blob.Key))
		}
	}
	return r, err
}

func (e *estate) lacks(key string) error {
	return fmt.Errorf("this Nimbus has no copy of the blob %s: give it the Java Nimbus's storm.local.dir, or let it copy as a standby first", key)
}

func (t *Term) stored(r cluster.Record) (s admission.Stored, err error) {
	jar, err := t.Blobs.Open(r.Jar)
	if err != nil {
		return s, err
	}
	defer jar.Close()
	s.JarPath = jar.Name()
	content, err := t.Blobs.Read(r.Code)
	if err == nil {
		err = stormwire.Decode(content, &s.Code)
	}
	if err == nil {
		s.Conf, err = t.storedConf(r)
	}
	return s, err
}

// SetRuntime answers [gale.SetRuntime].
func (t *Term) SetRuntime(args gale.RuntimeArgs) (runtime string, _ error) {
	err := t.change(func() error {
		top, err := t.find(Ref{Name: args.Name})
		if err != nil {
			return err
		}
		if err := requireNoUpdate(top.Topology); err != nil {
			return err
		}
		stored, err := t.stored(top.Record)
		if err != nil {
			return err
		}
		policy, next := t.policyNow(), *top
		policy.Family = jvm.Family(cmp.Or(jvm.Family(args.Runtime), top.Record.Runtime))
		next.Record, err = policy.ChangeRuntime(&stored, top.Record, args.Runtime)
		if err != nil {
			return invalid(err)
		}
		runtime = next.Record.Runtime
		if runtime == top.Record.Runtime {
			return nil
		}
		for _, slot := range top.Assignment.Slots {
			if !slices.ContainsFunc(policy.Supervisors, func(s cluster.Supervisor) bool { return s.ID == slot.Node && jvm.Serves(s.Runtimes, runtime) }) {
				return invalid(fmt.Errorf("it has a worker on %s, whose supervisor does not run %s: replace that one, or drain the host", slot.Host, runtime))
			}
		}
		return t.storeMove(next, stored)
	})
	return runtime, err
}

func (t *Term) storeMove(top topology, stored admission.Stored) error {
	before := top.Record
	top.Record.CodeVersion, top.Record.Update = before.CodeVersion+1, nil
	// Native workers and Storm's have their secrets under different keys, so the configuration changes too.
	if native := top.Record.Runtime == cluster.NativeRuntime; native || before.Runtime == cluster.NativeRuntime {
		cfg, err := stormwire.EncodeConf(stored.Conf)
		if err != nil {
			return err
		}
		top.Record.Conf.Version = blobs.Version(cfg)
		changed := map[gale.Blob]io.Reader{top.Record.Conf: bytes.NewReader(cfg)}
		if native {
			code, err := stormwire.EncodeCode(stored.Code, stored.Conf, top.Record.Runtime)
			if err != nil {
				return err
			}
			top.Record.Code.Version = blobs.Version(code)
			changed[top.Record.Code] = bytes.NewReader(code)
		}
		release, err := t.replicate(changed, stored.Conf, reconfigureWait)
		if err != nil {
			return err
		}
		defer release()
	}
	if err := t.wrote(t.State.Records.Put(t.ctx, top.ID, top.Record)); err != nil {
		return err
	}
	t.commitBlobs(entriesOf(top.Topology)...)
	t.dropUnused(before, top.Record)
	t.Log.Info("runtime set", "topology", top.ID, "runtime", top.Record.Runtime)
	t.publish(top)
	t.reconcile()
	return nil
}
