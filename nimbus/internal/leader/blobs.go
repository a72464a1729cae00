package leader

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"os"
	"slices"
	"time"

	"github.com/gale/gale/internal/auth"
	"github.com/gale/gale/internal/cluster"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/internal/thrift/storm"
	"github.com/gale/gale/nimbus/internal/blobs"
)

const (
	// safeCopies survive the loss of the leader. A change waits for them whenever a standby answers.
	safeCopies = 2
	maxBlobs   = 100_000
	// keysPerPage keeps a page of the longest keys within the 1 MiB that Storm's clients accept.
	keysPerPage = 2000
)

// entriesOf returns the blobs of a topology.
func entriesOf(top cluster.Topology) (entries []gale.BlobEntry) {
	for _, blob := range append(top.Record.Blobs(), top.Record.KeptBlobs()...) {
		entry := gale.BlobEntry{Blob: blob, Sequence: 1, Meta: blobs.OpenMeta(), WrittenSecs: int64(top.Base.LaunchTimeSecs)}
		if top.Base.Principal != "" {
			// That is for a Nimbus of Storm, should one take over.
			entry.Meta = blobs.OwnMeta(top.Base.Owner)
		}
		if blob == top.Record.Conf {
			entry.Sequence = int32(top.Record.CodeVersion)
		}
		if i := slices.IndexFunc(top.Record.TakenOver, func(e gale.BlobEntry) bool { return e.Key == blob.Key }); i >= 0 {
			entry = top.Record.TakenOver[i]
			if entry.Blob != blob {
				entry.Blob, entry.StormVersion, entry.Sequence = blob, 0, entry.Sequence+int32(top.Record.CodeVersion)
			}
		}
		// A rollback lowers the code version by one.
		entry.Sequence += 2 * top.Record.Revisions
		entries = append(entries, entry)
	}
	return entries
}

// Blob returns the entry of a key.
func (t *Term) Blob(key string) (gale.BlobEntry, error) {
	entry, exists := t.catalog.Lookup(key)
	if !exists {
		return entry, &storm.KeyNotFoundException{Msg: fmt.Sprintf("there is no blob %.300q", key)}
	}
	return entry, nil
}

// Download starts that of the present content of a blob.
func (t *Term) Download(downloads *blobs.Downloads, key string) (storm.BeginDownloadResult, error) {
	entry, err := t.Blob(key)
	if err != nil {
		return storm.BeginDownloadResult{}, err
	}
	download, err := downloads.Begin(entry.Blob, time.Now())
	// An update may have replaced that version in between.
	if next, _ := t.Blob(key); err != nil && next.Blob != entry.Blob {
		entry = next
		download, err = downloads.Begin(next.Blob, time.Now())
	}
	download.Version = cmp.Or(entry.StormVersion, entry.Version)
	return download, err
}

// Replication returns the number of Nimbuses that hold a blob.
func (t *Term) Replication(key string) (int32, error) {
	entry, err := t.Blob(key)
	return int32(t.catalog.Copies(entry.Blob)), err
}

// ListBlobs answers [storm.ListBlobs]. A session is the last key so far, so it needs no state and never expires.
func (t *Term) ListBlobs(session string) storm.ListBlobsResult {
	keys := t.catalog.Keys()
	start, found := slices.BinarySearch(keys, session)
	if found {
		start++
	}
	page := storm.ListBlobsResult{Keys: keys[start:min(start+keysPerPage, len(keys))], Session: session}
	if len(page.Keys) > 0 {
		page.Session = page.Keys[len(page.Keys)-1]
	}
	return page
}

// AdmitBlob says why an upload to this target would be refused, if so.
func (t *Term) AdmitBlob(target blobs.Target) error {
	_, err := t.nextEntry(target)
	return err
}

// nextEntry returns what target will be after an upload, but for its version.
func (t *Term) nextEntry(target blobs.Target) (entry gale.BlobEntry, err error) {
	if err := blobs.CheckKey(target.Key); err != nil {
		return entry, err
	}
	entry, err = t.Blob(target.Key)
	switch {
	case target.Create == nil:
	case err == nil:
		err = &storm.KeyAlreadyExistsException{Msg: fmt.Sprintf("the blob %q already exists: update it, or choose another key", target.Key)}
	case t.catalog.Len() >= maxBlobs:
		err = fmt.Errorf("the cluster holds %d blobs, which is the limit: delete some", maxBlobs)
	default:
		entry.Meta, err = blobs.NormalizeMeta(target.Key, *target.Create, t.Auth.User(target.Caller), blobs.AllAccess)
	}
	entry.Key, entry.WrittenSecs, entry.StormVersion = target.Key, time.Now().Unix(), 0
	entry.Sequence++
	return entry, err
}

// StoreBlob makes an upload the content of a user's blob, and tells the topologies that use it.
func (t *Term) StoreBlob(target blobs.Target, upload blobs.Upload) error {
	content, err := os.Open(upload.Path)
	if err != nil {
		return err
	}
	defer content.Close()
	blob := gale.Blob{Key: target.Key, Version: upload.Version}
	release, err := t.replicate(map[gale.Blob]io.Reader{blob: content}, t.Policy.Conf, forever)
	if err != nil {
		return err
	}
	defer release()
	return t.change(func() error {
		// Two submits may bring the same artifact at once.
		if present, _ := t.Blob(blob.Key); present.Blob != blob {
			entry, err := t.nextEntry(target)
			entry.Blob = blob
			if err == nil {
				err = t.putBlob(entry)
			}
			if err != nil {
				return err
			}
		}
		t.Log.Info("blob stored", "key", blob.Key, "version", blob.Version)
		t.refreshUsersOf(blob.Key)
		return nil
	})
}

const forever = time.Duration(math.MaxInt64)

// replicate stages new content, and waits at most limit for the copies that cfg asks for.
// As in Storm, a change goes ahead without them once the wait is over.
func (t *Term) replicate(contents map[gale.Blob]io.Reader, cfg conf.Config, limit time.Duration) (release func(), _ error) {
	release, err := t.catalog.Stage(t.ctx, contents)
	if err != nil {
		return nil, fmt.Errorf("cannot store a blob on Nimbus's disk: %w", err)
	}
	if secs := conf.TopologyMaxReplicationWaitSecs.Get(cfg); secs > 0 {
		limit = min(limit, time.Duration(secs)*time.Second)
	}
	staged, need := slices.Collect(maps.Keys(contents)), conf.TopologyMinReplicationCount.Get(cfg)
	if copies := t.catalog.AwaitCopies(t.ctx, staged, need, safeCopies, limit); copies < need && !t.Ended() {
		t.Log.Warn("going ahead with too few copies of a blob", "key", staged[0].Key, "copies", copies, conf.TopologyMinReplicationCount.Name, need)
	}
	return release, nil
}

// putBlob needs writing.
func (t *Term) putBlob(entry gale.BlobEntry) error {
	err := t.wrote(t.State.Blobs.Put(t.ctx, entry))
	if err == nil {
		t.commitBlobs(entry)
	}
	return err
}

// commitBlobs needs writing. What can fail is only the view of Storm's tools, which each term writes anew.
func (t *Term) commitBlobs(entries ...gale.BlobEntry) {
	t.warn("cannot announce a blob", t.catalog.Commit(t.ctx, entries...), "key", entries[0].Key)
}

// SetBlobMeta replaces the settings of a user's blob.
func (t *Term) SetBlobMeta(caller auth.Caller, key string, meta storm.SettableBlobMeta) error {
	meta, err := blobs.NormalizeMeta(key, meta, t.Auth.User(caller), storm.MayAdminister)
	if err != nil {
		return err
	}
	return t.EditBlobMeta(key, func(old *storm.SettableBlobMeta) { *old = meta })
}

// EditBlobMeta changes them, and checks nothing of the ACL.
func (t *Term) EditBlobMeta(key string, edit func(*storm.SettableBlobMeta)) error {
	return t.change(func() error {
		entry, err := t.Blob(key)
		if err := cmp.Or(err, blobs.CheckKey(key)); err != nil {
			return err
		}
		edit(&entry.Meta)
		return t.putBlob(entry)
	})
}

// DeleteBlob removes a blob that no topology uses.
func (t *Term) DeleteBlob(key string) error {
	return t.change(func() error {
		if _, err := t.Blob(key); err != nil {
			return err
		}
		if users := t.usersOf(key); len(users) > 0 {
			// Not an IllegalStateException: a client of Storm 1.x would skip that, and report success.
			return fmt.Errorf("the blob %q is in use by the topology %q: kill that first", key, users[0].Base.Name)
		}
		return t.dropBlob(key)
	})
}

func (t *Term) dropBlob(key string) error {
	err := t.wrote(t.State.Blobs.Delete(t.ctx, key))
	if err == nil {
		t.catalog.Remove(t.ctx, key)
		t.Log.Info("blob deleted", "key", key)
	}
	return err
}

func (t *Term) usersOf(key string) []*topology {
	return slices.DeleteFunc(t.all(), func(top *topology) bool {
		return !slices.ContainsFunc(append(top.blobs(), top.Record.KeptBlobs()...), func(b gale.Blob) bool { return b.Key == key })
	})
}

// refreshUsersOf needs writing.
func (t *Term) refreshUsersOf(key string) {
	for _, top := range t.usersOf(key) {
		t.publish(*top)
	}
	t.kick()
}

func (t *Term) requireBlobs(files []gale.File) error {
	var missing []error
	for _, file := range files {
		if _, exists := t.catalog.Lookup(file.Blob.Key); !exists {
			missing = append(missing, fmt.Errorf("the topology needs the blob %.300q, which does not exist: store it with blobstore create", file.Blob.Key))
		}
	}
	if len(missing) > 0 {
		return invalid(errors.Join(missing...))
	}
	return nil
}

// dropOwnJars removes those of these blobs that were uploaded for a single
// submit, are unused, and were written at least minAge ago. It needs writing.
func (t *Term) dropOwnJars(keys []string, minAge time.Duration) {
	keys = slices.DeleteFunc(keys, func(key string) bool { return !blobs.IsOwnJarKey(key) })
	if len(keys) == 0 {
		return
	}
	used := map[string]bool{}
	for _, top := range t.all() {
		for _, file := range top.Record.Files {
			used[file.Blob.Key] = true
		}
	}
	for _, key := range keys {
		entry, exists := t.catalog.Lookup(key)
		if exists && !used[key] && (minAge == 0 || time.Since(time.Unix(entry.WrittenSecs, 0)) >= minAge) && t.dropBlob(key) != nil {
			return
		}
	}
}
