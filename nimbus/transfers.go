package nimbus

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"strings"
	"time"

	"github.com/gale/gale/internal/auth"
	"github.com/gale/gale/internal/thrift"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/internal/thrift/storm"
	"github.com/gale/gale/nimbus/internal/blobs"
	"github.com/gale/gale/nimbus/internal/leader"
)

func (s service) bindUploads() {
	handle(s, storm.BeginFileUpload, func(context.Context, *leader.Leader, thrift.Void) (string, error) {
		return s.inbox.Begin(nil, time.Now())
	})
	handleVoid(s, storm.UploadChunk, func(_ *leader.Leader, a storm.ChunkArgs) error {
		return s.inbox.Append(a.Location, a.Chunk, time.Now())
	})
	handleVoid(s, storm.FinishFileUpload, func(_ *leader.Leader, a storm.LocationArgs) error {
		return s.inbox.Finish(a.Location, time.Now())
	})

	begin := func(l *leader.Leader, target blobs.Target) (string, error) {
		if err := l.Blobs.CheckUpload(target); err != nil {
			return "", err
		}
		return s.inbox.Begin(&target, time.Now())
	}
	handle(s, storm.BeginCreateBlob, func(ctx context.Context, l *leader.Leader, a storm.BlobMetaArgs) (string, error) {
		return begin(l, blobs.Target{Key: a.Key, Create: &a.Meta, Caller: auth.CallerOf(ctx)})
	})
	handle(s, storm.BeginUpdateBlob, func(_ context.Context, l *leader.Leader, a storm.KeyArgs) (string, error) {
		return begin(l, blobs.Target{Key: a.Key})
	})
	handleVoid(s, storm.UploadBlobChunk, func(_ *leader.Leader, a storm.BlobChunkArgs) error {
		return s.inbox.Append(a.Session, a.Chunk, time.Now())
	})
	handleVoid(s, storm.FinishBlobUpload, func(l *leader.Leader, a storm.SessionArgs) error {
		return s.inbox.Deliver(a.Session, time.Now(), l.Blobs.Store)
	})
	handleVoid(s, storm.CancelBlobUpload, func(_ *leader.Leader, a storm.SessionArgs) error {
		return s.inbox.Cancel(a.Session, time.Now())
	})
	handleVoid(s, storm.CreateStateInZookeeper, func(l *leader.Leader, a storm.KeyArgs) error { return l.Blobs.Writer.Announce(a.Key) })
}

func (s service) bindDownloads() {
	handle(s, storm.BeginBlobDownload, func(_ context.Context, l *leader.Leader, a storm.KeyArgs) (storm.BeginDownloadResult, error) {
		return l.Blobs.Download(s.downloads, a.Key)
	})
	handle(s, storm.BeginFileDownload, func(_ context.Context, l *leader.Leader, a storm.FileArgs) (string, error) {
		key := a.File
		// Storm 1.x names a blob. Earlier releases name a file in a directory that has the topology's id.
		if strings.Contains(key, "/") {
			key = path.Base(path.Dir(key)) + "-" + path.Base(key)
		}
		download, err := l.Blobs.Download(s.downloads, key)
		return download.Session, err
	})
	thrift.Handle(s.server, storm.DownloadBlobChunk, func(_ context.Context, a storm.SessionArgs) ([]byte, error) {
		return s.downloads.Chunk(a.Session, time.Now())
	})
	thrift.Handle(s.server, storm.DownloadChunk, func(_ context.Context, a storm.IDArgs) ([]byte, error) {
		return s.downloads.Chunk(a.ID, time.Now())
	})

	thrift.Handle(s.server, gale.HoldBlobs, s.mirror.Hold)
	thrift.Handle(s.server, gale.GetCopies, s.mirror.Copies)
	thrift.Handle(s.server, gale.BeginCopy, func(_ context.Context, blob gale.Blob) (storm.BeginDownloadResult, error) {
		return s.downloads.Begin(blob, time.Now())
	})
}

func (s service) bindBlobs() {
	handle(s, storm.GetBlobMeta, func(_ context.Context, l *leader.Leader, a storm.KeyArgs) (storm.ReadableBlobMeta, error) {
		entry, err := l.Blobs.Entry(a.Key)
		return storm.ReadableBlobMeta{Settable: entry.Meta, Version: cmp.Or(entry.StormVersion, entry.Version)}, err
	})
	handleVoidWithCaller(s, storm.SetBlobMeta, func(l *leader.Leader, caller auth.Caller, a storm.BlobMetaArgs) error {
		return l.Blobs.SetMeta(caller, a.Key, a.Meta)
	})
	handleVoid(s, storm.DeleteBlob, func(l *leader.Leader, a storm.KeyArgs) error { return l.Blobs.Delete(a.Key) })
	handle(s, storm.ListBlobs, func(_ context.Context, l *leader.Leader, a storm.SessionArgs) (storm.ListBlobsResult, error) {
		return l.Blobs.List(a.Session), nil
	})
	handle(s, storm.IsRemoteBlobExists, func(_ context.Context, l *leader.Leader, a storm.BlobKeyArgs) (bool, error) {
		_, missing := l.Blobs.Entry(a.BlobKey)
		return missing == nil, nil
	})
	handle(s, storm.GetBlobReplication, func(_ context.Context, l *leader.Leader, a storm.KeyArgs) (int32, error) {
		return l.Blobs.Replication(a.Key)
	})
	// Every Nimbus copies every blob, so the replication factor is only stored, and the answer is the real number of
	// copies.
	handle(s, storm.UpdateBlobReplication, func(_ context.Context, l *leader.Leader, a storm.ReplicationArgs) (int32, error) {
		if a.Replication < 1 {
			return 0, fmt.Errorf("the replication factor must be at least 1, not %d", a.Replication)
		}
		if err := l.Blobs.EditMeta(a.Key, func(meta *storm.SettableBlobMeta) { meta.ReplicationFactor = a.Replication }); err != nil {
			return 0, err
		}
		return l.Blobs.Replication(a.Key)
	})
}
