package blobservice

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/gale/gale/internal/cluster"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/nimbus/internal/admission"
	"github.com/gale/gale/nimbus/internal/blobs"
	"github.com/gale/gale/nimbus/internal/dialect"
	"github.com/gale/gale/nimbus/internal/leader/term"
	"github.com/gale/gale/nimbus/internal/leader/topologies"
	"github.com/gale/gale/nimbus/internal/replica"
)

const (
	// safeCopies is the number of copies that survives the loss of the leader. A change waits for that many whenever
	// a standby answers.
	safeCopies = 2
	noLimit    = time.Duration(math.MaxInt64)
)

// A Writer adds and removes blobs. To add one, call [Writer.Stage] or [Writer.Replicate], store the node that names
// the blob, call [Writer.Commit], and then release the staged content.
type Writer struct {
	Term       *term.Term
	Catalog    *replica.Catalog
	Files      *blobs.Store
	Index      *cluster.BlobIndex
	Topologies *topologies.Editor
	Legacy     dialect.LegacyFiles
}

// Stage is [Writer.Replicate] for a batch, with no limit on the wait but cfg's. Call it without the write lock, so
// that a large jar or an absent standby delays no other change.
func (w *Writer) Stage(s *Batch, cfg conf.Config) (release func(), _ error) {
	for _, file := range s.files {
		defer file.Close()
	}
	if s.err != nil {
		return nil, s.err
	}
	return w.Replicate(s.contents, cfg, noLimit)
}

// Replicate writes new content to disk, and waits at most limit for the copies that cfg asks for. As in Storm, the
// change goes ahead with fewer copies once the wait is over.
func (w *Writer) Replicate(contents map[gale.Blob]io.Reader, cfg conf.Config, limit time.Duration) (release func(), _ error) {
	release, err := w.Catalog.Stage(w.Term.Context(), contents)
	if err != nil {
		return nil, fmt.Errorf("cannot store a blob on Nimbus's disk: %w", err)
	}
	if secs := conf.TopologyMaxReplicationWaitSecs.Get(cfg); secs > 0 {
		limit = min(limit, time.Duration(secs)*time.Second)
	}
	staged, need := slices.Collect(maps.Keys(contents)), conf.TopologyMinReplicationCount.Get(cfg)
	if copies := w.Catalog.AwaitCopies(w.Term.Context(), staged, need, safeCopies, limit); copies < need && !w.Term.Ended() {
		w.Term.Log.Warn("going ahead with too few copies of a blob", "key", staged[0].Key, "copies", copies, conf.TopologyMinReplicationCount.Name, need)
	}
	return release, nil
}

// put stores and commits the entry of a user's blob. The caller holds the write lock.
func (w *Writer) put(entry gale.BlobEntry) error {
	err := w.Term.StepDownOnError(w.Index.Put(w.Term.Context(), entry))
	if err == nil {
		w.Commit(entry)
	}
	return err
}

// Commit makes blobs current, once the store names them. The caller holds the write lock. A failure is only logged:
// it affects just the nodes and files that Storm's tools read, and each term writes those again.
func (w *Writer) Commit(entries ...gale.BlobEntry) {
	w.Term.Warn("cannot announce a blob", w.Catalog.Commit(w.Term.Context(), entries...), "key", entries[0].Key)
}

// Announce writes the nodes and files that Storm's tools read of a blob, if it exists. It takes the write lock.
func (w *Writer) Announce(key string) error {
	return w.Term.Write(func() error { return w.Catalog.Publish(w.Term.Context(), key) })
}

// KeepLegacyFiles puts a topology's blobs where a legacy Nimbus would look for them besides the blob store.
func (w *Writer) KeepLegacyFiles(top cluster.Topology) { w.Legacy.KeepFiles(top, w.Files, w.Term.Warn) }

func (w *Writer) drop(key string) error {
	err := w.Term.StepDownOnError(w.Index.Delete(w.Term.Context(), key))
	if err == nil {
		w.Catalog.Remove(w.Term.Context(), key)
		w.Term.Log.Info("blob deleted", "key", key)
	}
	return err
}

// usersOf returns the topologies that need a blob, or would need it for a rollback.
func (w *Writer) usersOf(key string) []*topologies.Topology {
	return slices.DeleteFunc(w.Topologies.All(), func(top *topologies.Topology) bool {
		return !slices.ContainsFunc(append(top.NeededBlobs(), top.Record.KeptBlobs()...), func(b gale.Blob) bool { return b.Key == key })
	})
}

// RefreshUsersOf publishes the topologies that use a blob again, after its version or its presence has changed.
// The caller holds the write lock.
func (w *Writer) RefreshUsersOf(key string) {
	for _, top := range w.usersOf(key) {
		w.Topologies.Publish(*top)
	}
	w.Term.RequestReconcile()
}

// Require fails unless all of these blobs exist.
func (w *Writer) Require(files []gale.File) error {
	var missing []error
	for _, file := range files {
		if _, exists := w.Catalog.Lookup(file.Blob.Key); !exists {
			missing = append(missing, fmt.Errorf("the topology needs the blob %.300q, which does not exist: store it with blobstore create", file.Blob.Key))
		}
	}
	if len(missing) > 0 {
		return admission.Invalid(errors.Join(missing...))
	}
	return nil
}

// DropUnused removes the blobs that only the earlier of two records of a topology has. The caller holds the write lock.
func (w *Writer) DropUnused(before, after cluster.Record) {
	used := append(after.Blobs(), after.KeptBlobs()...)
	for _, blob := range slices.Concat(before.Libraries, before.KeptBlobs()) {
		if !slices.ContainsFunc(used, func(b gale.Blob) bool { return b.Key == blob.Key }) && w.drop(blob.Key) != nil {
			return
		}
	}
}

// DropSubmitJars removes those of these blobs that were uploaded for a single submit, are unused, and are at least
// minAge old. The caller holds the write lock.
func (w *Writer) DropSubmitJars(keys []string, minAge time.Duration) {
	keys = slices.DeleteFunc(keys, func(key string) bool { return !blobs.IsOwnJarKey(key) })
	if len(keys) == 0 {
		return
	}
	used := map[string]bool{}
	for _, top := range w.Topologies.All() {
		for _, file := range top.Record.Files {
			used[file.Blob.Key] = true
		}
	}
	for _, key := range keys {
		entry, exists := w.Catalog.Lookup(key)
		if exists && !used[key] && (minAge == 0 || time.Since(time.Unix(entry.WrittenSecs, 0)) >= minAge) && w.drop(key) != nil {
			return
		}
	}
}
