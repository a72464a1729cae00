package migrate

import (
	"archive/zip"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/google/renameio/v2"

	"github.com/gale/gale/internal/auth/fileperm"
	"github.com/gale/gale/internal/cluster/layouts"
	"github.com/gale/gale/internal/cluster/nimbusclient"
	"github.com/gale/gale/internal/cluster/store"
	"github.com/gale/gale/internal/cluster/stormwire"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/thrift"
	"github.com/gale/gale/internal/thrift/jstorm"
	"github.com/gale/gale/internal/thrift/storm"
)

const (
	backupFormat  = 1
	indexName     = "index.json"
	maxIndexBytes = 1 << 30
)

// An index holds everything in a backup except the content of blobs. The content of Blobs[i] is the zip entry
// blobs/i.
type index struct {
	Format int            `json:"format"`
	Nodes  []layouts.Node `json:"nodes"`
	Blobs  []savedBlob    `json:"blobs"`
}

type savedBlob struct {
	Key     string `json:"key"`
	Version int64  `json:"version"`
	// Meta is a SettableBlobMeta, as Storm stores it.
	Meta []byte `json:"meta"`
}

// Counts gives the number of ZooKeeper nodes and of blobs in a backup.
type Counts struct{ Nodes, Blobs int }

// Backup writes a cluster's persistent nodes and its blobs to a zip file, which appears atomically.
func Backup(ctx context.Context, nodes store.Store, nimbus *nimbusclient.Client, file string) (Counts, error) {
	if _, err := os.Lstat(file); err == nil {
		return Counts{}, fmt.Errorf("%s exists: choose another name", file)
	}
	pending, err := renameio.NewPendingFile(file, renameio.WithPermissions(0o600), renameio.WithTempDir(filepath.Dir(file)))
	if err != nil {
		return Counts{}, err
	}
	defer pending.Cleanup() //nolint:errcheck // It does nothing after success.
	archive, saved := zip.NewWriter(pending), index{Format: backupFormat}
	// The nodes are read first. A topology's blobs are stored before its nodes, so no saved topology lacks its
	// blobs.
	saved.Nodes, err = layouts.DurableNodes(ctx, nodes)
	if err != nil {
		return Counts{}, err
	}
	if len(saved.Nodes) == 0 {
		return Counts{}, fmt.Errorf("ZooKeeper holds no cluster there: check %s and %s", conf.ZooKeeperServers.Name, conf.ZooKeeperRoot.Name)
	}
	keys, err := nimbus.BlobKeys(ctx)
	if err != nil {
		return Counts{}, fmt.Errorf("cannot list the blobs: %w", err)
	}
	for _, key := range keys {
		blob, err := saveBlob(ctx, nimbus, key, archive, len(saved.Blobs))
		if err != nil {
			return Counts{}, fmt.Errorf("blob %s: %w; if it has just been deleted, try again", key, err)
		}
		saved.Blobs = append(saved.Blobs, blob)
	}
	w, err := archive.Create(indexName)
	if err == nil {
		err = cmp.Or(json.NewEncoder(w).Encode(saved), archive.Close())
	}
	if err == nil {
		err = pending.CloseAtomicallyReplace()
	}
	return Counts{len(saved.Nodes), len(saved.Blobs)}, err
}

func blobName(i int) string { return fmt.Sprint("blobs/", i) }

func saveBlob(ctx context.Context, nimbus *nimbusclient.Client, key string, archive *zip.Writer, i int) (savedBlob, error) {
	meta, err := storm.GetBlobMeta.Call(ctx, nimbus, storm.KeyArgs{Key: key})
	if err != nil {
		// JStorm's own Nimbus answers in a form of its own, without an ACL.
		if theirs, other := jstorm.GetBlobMeta.Call(ctx, nimbus, storm.KeyArgs{Key: key}); other == nil {
			meta, err = storm.ReadableBlobMeta{Version: theirs.Version}, nil
		}
	}
	if err != nil {
		return savedBlob{}, err
	}
	w, err := archive.CreateHeader(&zip.FileHeader{Name: blobName(i), Method: zip.Store})
	if err == nil {
		err = nimbus.ReadBlob(ctx, key, w)
	}
	settings, metaErr := thrift.Marshal(meta.Settable)
	return savedBlob{key, meta.Version, settings}, cmp.Or(err, metaErr)
}

// Restore puts a backup's nodes into a ZooKeeper root that has no topologies, and its blobs into the blob
// directory of this host's Nimbus. It replaces no existing blob. Both gale's and the Java Nimbus can start from
// the result.
func Restore(ctx context.Context, cfg conf.Config, nodes store.Store, file string) (Counts, error) {
	archive, err := zip.OpenReader(file)
	if err != nil {
		return Counts{}, fmt.Errorf("%s is no backup: %w", file, err)
	}
	defer archive.Close()
	saved, err := readIndex(archive)
	if err != nil {
		return Counts{}, fmt.Errorf("%s: %w", file, err)
	}
	if err := layouts.RequireVacant(ctx, nodes); err != nil {
		return Counts{}, err
	}
	dir := filepath.Join(cmp.Or(conf.BlobstoreDir.Get(cfg), conf.StormLocalDir.Get(cfg)), "blobs")
	if err := fileperm.MkdirPrivate(dir); err != nil {
		return Counts{}, err
	}
	for i, blob := range saved.Blobs {
		if err := restoreBlob(archive, blobName(i), blob, dir); err != nil {
			return Counts{}, fmt.Errorf("blob %s: %w", blob.Key, err)
		}
	}
	return Counts{len(saved.Nodes), len(saved.Blobs)}, layouts.PutNodes(ctx, nodes, saved.Nodes)
}

func readIndex(archive fs.FS) (saved index, _ error) {
	r, err := archive.Open(indexName)
	if err != nil {
		return saved, errors.New("it is no backup of a cluster")
	}
	defer r.Close()
	text, err := io.ReadAll(io.LimitReader(r, maxIndexBytes))
	if err == nil {
		err = json.Unmarshal(text, &saved)
	}
	switch {
	case err != nil:
		return saved, fmt.Errorf("it is damaged: %w", err)
	case saved.Format != backupFormat:
		return saved, fmt.Errorf("it has format %d, and this gale knows %d", saved.Format, backupFormat)
	case slices.ContainsFunc(saved.Blobs, func(b savedBlob) bool { return strings.ContainsAny(b.Key, "/\x00") }):
		return saved, errors.New("it names a blob that cannot be a file")
	}
	return saved, nil
}

func restoreBlob(archive fs.FS, name string, blob savedBlob, dir string) error {
	data, meta := filepath.Join(dir, stormwire.BlobDirectory("data_"+blob.Key), "data"), filepath.Join(dir, stormwire.BlobDirectory("meta_"+blob.Key), "data")
	if err := errors.Join(os.MkdirAll(filepath.Dir(data), 0o755), os.MkdirAll(filepath.Dir(meta), 0o755)); err != nil {
		return err
	}
	content, err := archive.Open(name)
	if err != nil {
		return err
	}
	defer content.Close()
	pending, err := renameio.NewPendingFile(data, renameio.WithPermissions(0o600), renameio.WithTempDir(dir))
	if err != nil {
		return err
	}
	defer pending.Cleanup() //nolint:errcheck // It does nothing after success.
	saved, present := stormwire.NewBlobHash(), stormwire.NewBlobHash()
	if _, err := io.Copy(io.MultiWriter(pending, saved), content); err != nil {
		return err
	}
	there, err := os.Open(data)
	if err == nil {
		defer there.Close()
		if _, err := io.Copy(present, there); err != nil || present.Sum32() != saved.Sum32() {
			return errors.Join(fmt.Errorf("%s has other content: move %s away", data, dir), err)
		}
		if _, err := os.Stat(meta); !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		return os.WriteFile(meta, blob.Meta, 0o644)
	} else if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	// Before 2.7, Storm takes the file's time for its version.
	if err := errors.Join(fileperm.ChownLike(pending.File, dir), os.WriteFile(meta, blob.Meta, 0o644), os.Chtimes(pending.Name(), time.Time{}, time.UnixMilli(blob.Version))); err != nil {
		return err
	}
	return pending.CloseAtomicallyReplace()
}
