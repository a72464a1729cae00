// Package takeover brings gale's records up to date with what a Java Nimbus has done, at the start of each term.
//
// A Java Nimbus may have led since gale last did, or gale may never have led. That Nimbus has submitted topologies,
// moved workers and updated blobs in the legacy nodes only. [Run] derives gale's nodes from those, so that every
// worker keeps running where it is. If no Java Nimbus has led, it finds nothing to do.
package takeover

import (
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
	"github.com/gale/gale/nimbus/internal/dialect"
	"github.com/gale/gale/nimbus/internal/leader/term"
	"github.com/gale/gale/nimbus/internal/leader/topologies"
	"github.com/gale/gale/nimbus/internal/replica"
)

// Cluster is what a takeover works on.
type Cluster struct {
	Term *term.Term
	// Policy must list the live supervisors.
	Policy   admission.Policy
	Dialect  dialect.Takeover
	State    *cluster.State
	Blobs    *replica.Local
	Loader   *topologies.Loader
	LocalDir string
}

// A run is one takeover.
type run struct {
	Cluster
	// byTime says that the cluster's release of Storm uses a blob's modification time as its version.
	byTime          bool
	javaSupervisors map[string]bool
	// entries holds every blob by key, and imported marks those that the Java Nimbus has written.
	entries  map[string]gale.BlobEntry
	imported map[string]bool
}

// Run updates the stored topologies in place, and returns the users' blobs. It deletes nothing. It fails if it cannot
// take over a topology, because the supervisors would stop that topology's workers under a leader that lacks it.
func Run(c Cluster, stored []cluster.Topology, users []gale.BlobEntry) ([]gale.BlobEntry, error) {
	tk := run{Cluster: c, javaSupervisors: map[string]bool{}, entries: map[string]gale.BlobEntry{}, imported: map[string]bool{}}
	for _, s := range tk.Policy.Supervisors {
		if s.IsJava() {
			tk.javaSupervisors[s.ID] = true
			tk.byTime = tk.byTime || jvm.Before(s.Runtimes[0], 2, 7)
		}
	}
	for _, entry := range users {
		tk.entries[entry.Key] = entry
	}
	live := map[string]string{}
	for _, top := range stored {
		for _, key := range []string{stormwire.JarKey(top.ID), stormwire.CodeKey(top.ID), stormwire.ConfKey(top.ID)} {
			live[key] = top.ID
		}
		if top.Record.Runtime != "" {
			for _, entry := range topologies.BlobEntries(top) {
				tk.entries[entry.Key], live[entry.Key] = entry, top.ID
			}
		}
	}
	if err := tk.importBlobs(live); err != nil {
		return nil, err
	}
	for i := range stored {
		if err := tk.takeOverTopology(&stored[i]); err != nil {
			return nil, err
		}
	}
	maps.DeleteFunc(tk.entries, func(key string, _ gale.BlobEntry) bool { return live[key] != "" })
	return slices.Collect(maps.Values(tk.entries)), nil
}

// importBlobs imports the blobs that the Java Nimbus has created or updated. live maps the keys of topologies' blobs
// to the topologies' ids.
func (tk *run) importBlobs(live map[string]string) error {
	sequences, err := tk.State.Blobs.Sequences(tk.Term.Context(), func(key string) bool {
		known, exists := tk.entries[key]
		return exists && !tk.Blobs.IsExposed(known.Blob) || !exists && (live[key] != "" || !blobs.IsTopologyKey(key))
	})
	if err != nil {
		return err
	}
	for key := range live {
		if _, exists := tk.entries[key]; !exists {
			sequences[key] = max(sequences[key], 1)
		}
	}
	for key, sequence := range sequences {
		known, exists := tk.entries[key]
		if exists && sequence <= known.Sequence {
			// Storm's file may be the only copy on this disk, as after a restore, so it is imported. If there is none, the
			// catalog later looks for a copy on other Nimbuses.
			found, err := tk.Blobs.ImportLegacy(key, true)
			// The sequence number starts over when Storm deletes a blob and creates it again, so only the file's time shows
			// that.
			if err != nil || live[key] != "" || tk.Blobs.Has(known.Blob) || time.UnixMilli(found.StormVersion).Unix() < known.WrittenSecs {
				continue
			}
			sequence = known.Sequence + 1
		}
		entry, err := tk.fetch(key, live[key])
		if err != nil {
			tk.Term.Warn("cannot take over a blob of Storm", err, "key", key)
			continue
		}
		entry.Sequence, entry.WrittenSecs = sequence, time.Now().Unix()
		tk.entries[key], tk.imported[key] = entry, true
		if live[key] == "" {
			if err := tk.State.Blobs.Put(tk.Term.Context(), entry); err != nil {
				return err
			}
		}
	}
	return nil
}

// fetch imports a blob from this disk or from a Java Nimbus. id names the topology that the blob belongs to, if any.
// Such a blob may also lie among the dialect's legacy files.
func (tk *run) fetch(key, id string) (gale.BlobEntry, error) {
	entry, err := tk.Blobs.FetchLegacy(tk.Term.Context(), key, tk.byTime)
	if err == nil || id == "" {
		return entry, err
	}
	file, absent := tk.Dialect.OpenFile(id, key)
	if absent != nil {
		return entry, err
	}
	defer file.Close()
	entry.Blob, err = tk.Blobs.Receive(key, func(w io.Writer) error {
		_, err := io.Copy(w, file)
		return err
	})
	return entry, err
}

// takeOverTopology updates and stores a topology's record and assignment, if the Java Nimbus has changed them.
func (tk *run) takeOverTopology(top *cluster.Topology) error {
	before := top.Record
	if cluster.IsNative(before.Runtime) && len(tk.javaSupervisors) == 0 {
		return nil
	}
	legacy, err := tk.State.Assignments.Legacy(tk.Term.Context(), top.ID)
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return err
	}
	native := cluster.IsNative(before.Runtime)
	if native && !slices.ContainsFunc(slices.Collect(maps.Keys(legacy.NodeHost)), func(node string) bool { return tk.javaSupervisors[node] }) {
		return nil
	}
	changed := native || before.Runtime == "" || tk.Dialect.Renumbered(tk.Term.Context(), *top) ||
		slices.ContainsFunc(before.Blobs(), func(b gale.Blob) bool { return tk.imported[b.Key] })
	if changed {
		record, err := tk.recordOf(*top)
		switch {
		case err != nil && before.Runtime == "":
			return cannotTakeOver(top.ID, err)
		case err != nil:
			tk.Term.Warn("cannot read what Storm has changed of a topology", err, "topology", top.ID)
		default:
			top.Record = record
		}
	}
	if cluster.IsNative(top.Record.Runtime) {
		return nil
	}
	if native {
		// The topology now runs on stock workers, and any native workers that are left cannot talk to those.
		top.Assignment.Slots, top.Assignment.StartSecs = nil, nil
	}
	next, moved, err := top.Assignment.Adopt(legacy, top.Record.CodeVersion)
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
	if changed {
		tk.Term.Log.Info("topology taken over", "topology", top.ID, "runtime", top.Record.Runtime)
		err = tk.State.Records.Put(tk.Term.Context(), top.ID, top.Record)
	}
	if changed && err == nil && !tk.Dialect.StoresWholeBase() {
		err = tk.State.Topologies.PutBase(tk.Term.Context(), top.ID, top.Base)
	}
	if moved && err == nil {
		err = tk.State.Assignments.Put(tk.Term.Context(), top.ID, next, top.Base.Owner, tk.LocalDir)
	}
	return err
}

func cannotTakeOver(id string, cause error) error {
	return fmt.Errorf("%w: cannot take over the topology %s, whose workers run on: %w; start the Java Nimbus again, and see gale migrate check",
		cluster.ErrUnreadable, id, cause)
}

// recordOf builds a topology's record from its blobs.
func (tk *run) recordOf(top cluster.Topology) (cluster.Record, error) {
	var own []gale.BlobEntry
	for _, key := range []string{stormwire.JarKey(top.ID), stormwire.CodeKey(top.ID), stormwire.ConfKey(top.ID)} {
		entry, exists := tk.entries[key]
		own = append(own, entry)
		if !exists {
			return top.Record, errLacks(key)
		}
	}
	located := cluster.Record{Jar: own[0].Blob, Code: own[1].Blob, Conf: own[2].Blob}
	stored, err := tk.Loader.Stored(located)
	if err != nil {
		return top.Record, err
	}
	r, err := tk.Policy.TakeOver(stored, top.Record)
	r.Jar, r.Code, r.Conf, r.TakenOver = located.Jar, located.Code, located.Conf, own
	if err == nil {
		err = tk.Dialect.CompleteRecord(tk.Term.Context(), &r, dialect.LegacyTopology{
			ID: top.ID, Code: &stored.Code, Conf: stored.Conf, ClusterConf: tk.Policy.Conf,
			Library: func(key string) (gale.BlobEntry, error) { return tk.library(key, top.ID) },
		}, tk.Term.Warn)
	}
	for _, file := range r.Files {
		if _, exists := tk.entries[file.Blob.Key]; !exists {
			err = cmp.Or(err, errLacks(file.Blob.Key))
		}
	}
	return r, err
}

// library returns the entry of one of a topology's libraries, and imports it if need be.
func (tk *run) library(key, id string) (gale.BlobEntry, error) {
	if entry, known := tk.entries[key]; known {
		return entry, nil
	}
	entry, err := tk.fetch(key, id)
	if err != nil {
		return entry, errors.Join(errLacks(key), err)
	}
	entry.Sequence = 1
	return entry, nil
}

func errLacks(key string) error {
	return fmt.Errorf("this Nimbus has no copy of the blob %s: give it the Java Nimbus's storm.local.dir, or let it copy as a standby first", key)
}
