package jstormd

import (
	"context"
	"path"
	"time"

	"github.com/gale/gale/internal/auth"
	"github.com/gale/gale/internal/cluster/stormwire"
	"github.com/gale/gale/internal/thrift"
	"github.com/gale/gale/internal/thrift/jstorm"
	"github.com/gale/gale/internal/thrift/storm"
	"github.com/gale/gale/nimbus/internal/blobs"
	"github.com/gale/gale/nimbus/internal/leader"
)

// bindFiles binds the uploads and downloads of files. A client's path is never opened, but only looked up among
// the uploads or the blobs.
func (s service) bindFiles() {
	handleQuery(s, jstorm.BeginFileUpload, func(*leader.Leader, thrift.Void) (string, error) { return s.Inbox.Begin(nil, time.Now()) })
	handleVoid(s, jstorm.BeginLibUpload, func(_ *leader.Leader, a storm.NameArgs) error { return s.Inbox.BeginLibrary(a.Name, time.Now()) })
	handleVoid(s, jstorm.UploadChunk, func(_ *leader.Leader, a storm.ChunkArgs) error {
		return s.Inbox.Append(s.Inbox.Locate(a.Location, time.Now()), a.Chunk, time.Now())
	})
	handleVoid(s, jstorm.FinishFileUpload, func(_ *leader.Leader, a storm.LocationArgs) error {
		return s.Inbox.Finish(s.Inbox.Locate(a.Location, time.Now()), time.Now())
	})
	handleQuery(s, jstorm.BeginFileDownload, func(l *leader.Leader, a storm.FileArgs) (string, error) {
		download, err := l.Blobs.Download(s.Downloads, keyOf(a.File))
		return download.Session, err
	})
	handleAnywhere(s, jstorm.DownloadChunk, func(a storm.IDArgs) ([]byte, error) { return s.Downloads.Chunk(a.ID, time.Now()) })
	// A download ends with its last chunk.
	handleAnywhere(s, jstorm.FinishFileDownload, func(storm.IDArgs) (thrift.Void, error) { return thrift.Void{}, nil })
}

// keyOf returns the key of the blob for a file of JStorm up to 2.1. The path is ID/NAME or ID/lib/NAME, under any
// directory.
func keyOf(file string) string {
	dir, name := path.Dir(file), path.Base(file)
	if path.Base(dir) == "lib" {
		return stormwire.LibraryKey(path.Base(path.Dir(dir)), name)
	}
	return path.Base(dir) + "-" + name
}

func (s service) bindBlobs() {
	begin := func(l *leader.Leader, target blobs.Target) (string, error) {
		if err := l.Blobs.CheckUpload(target); err != nil {
			return "", err
		}
		return s.Inbox.Begin(&target, time.Now())
	}
	handle(s, jstorm.BeginCreateBlob, func(ctx context.Context, l *leader.Leader, a jstorm.BlobMetaArgs) (string, error) {
		return begin(l, blobs.Target{Key: a.Key, Caller: auth.CallerOf(ctx), Create: &storm.SettableBlobMeta{ReplicationFactor: a.Meta.ReplicationFactor}})
	})
	handleQuery(s, jstorm.BeginUpdateBlob, func(l *leader.Leader, a storm.KeyArgs) (string, error) { return begin(l, blobs.Target{Key: a.Key}) })
	handleVoid(s, jstorm.UploadBlobChunk, func(_ *leader.Leader, a storm.BlobChunkArgs) error {
		return s.Inbox.Append(a.Session, a.Chunk, time.Now())
	})
	handleVoid(s, jstorm.FinishBlobUpload, func(l *leader.Leader, a storm.SessionArgs) error {
		return s.Inbox.Deliver(a.Session, time.Now(), l.Blobs.Store)
	})
	handleVoid(s, jstorm.CancelBlobUpload, func(_ *leader.Leader, a storm.SessionArgs) error { return s.Inbox.Cancel(a.Session, time.Now()) })
	handleVoid(s, jstorm.CreateStateInZookeeper, func(l *leader.Leader, a storm.KeyArgs) error { return l.Blobs.Writer.Announce(a.Key) })
	handleVoid(s, jstorm.DeleteBlob, func(l *leader.Leader, a storm.KeyArgs) error { return l.Blobs.Delete(a.Key) })
	handleQuery(s, jstorm.ListBlobs, func(l *leader.Leader, a storm.SessionArgs) (storm.ListBlobsResult, error) {
		return l.Blobs.List(a.Session), nil
	})

	handleQuery(s, jstorm.BeginBlobDownload, func(l *leader.Leader, a storm.KeyArgs) (storm.BeginDownloadResult, error) {
		return l.Blobs.Download(s.Downloads, a.Key)
	})
	handleAnywhere(s, jstorm.DownloadBlobChunk, func(a storm.SessionArgs) ([]byte, error) { return s.Downloads.Chunk(a.Session, time.Now()) })

	handleQuery(s, jstorm.GetBlobMeta, func(l *leader.Leader, a storm.KeyArgs) (jstorm.ReadableBlobMeta, error) {
		entry, err := l.Blobs.Entry(a.Key)
		return jstorm.ReadableBlobMeta{Settable: jstorm.SettableBlobMeta{ReplicationFactor: entry.Meta.ReplicationFactor}, Version: entry.Version}, err
	})
	setFactor := func(l *leader.Leader, key string, factor int32) error {
		return l.Blobs.EditMeta(key, func(meta *storm.SettableBlobMeta) { meta.ReplicationFactor = factor })
	}
	handleVoid(s, jstorm.SetBlobMeta, func(l *leader.Leader, a jstorm.BlobMetaArgs) error {
		return setFactor(l, a.Key, a.Meta.ReplicationFactor)
	})
	handleQuery(s, jstorm.GetBlobReplication, func(l *leader.Leader, a storm.KeyArgs) (int32, error) { return l.Blobs.Replication(a.Key) })
	handleQuery(s, jstorm.UpdateBlobReplication, func(l *leader.Leader, a storm.ReplicationArgs) (int32, error) {
		if err := setFactor(l, a.Key, a.Replication); err != nil {
			return 0, err
		}
		return l.Blobs.Replication(a.Key)
	})
}
