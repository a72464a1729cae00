package nimbusclient

import (
	"context"
	"io"

	"github.com/gale/gale/internal/thrift/storm"
)

// CreateBlob stores a new blob.
func (c *Client) CreateBlob(ctx context.Context, key string, meta storm.SettableBlobMeta, content io.Reader) error {
	session, err := storm.BeginCreateBlob.Call(ctx, c, storm.BlobMetaArgs{Key: key, Meta: meta})
	if err != nil {
		return err
	}
	return c.sendBlob(ctx, key, session, content)
}

// UpdateBlob replaces the content of a blob.
func (c *Client) UpdateBlob(ctx context.Context, key string, content io.Reader) error {
	session, err := storm.BeginUpdateBlob.Call(ctx, c, storm.KeyArgs{Key: key})
	if err != nil {
		return err
	}
	return c.sendBlob(ctx, key, session, content)
}

func (c *Client) sendBlob(ctx context.Context, key, session string, content io.Reader) error {
	err := eachChunk(content, func(chunk []byte) error {
		_, err := storm.UploadBlobChunk.Call(ctx, c, storm.BlobChunkArgs{Session: session, Chunk: chunk})
		return err
	})
	if err != nil {
		// An upload that cannot be cancelled expires.
		_, _ = storm.CancelBlobUpload.Call(ctx, c, storm.SessionArgs{Session: session})
		return err
	}
	if _, err := storm.FinishBlobUpload.Call(ctx, c, storm.SessionArgs{Session: session}); err != nil {
		return err
	}
	// Storm's Nimbus replicates a blob only after this call.
	_, err = storm.CreateStateInZookeeper.Call(ctx, c, storm.KeyArgs{Key: key})
	return err
}

// BlobKeys returns the keys of all blobs.
func (c *Client) BlobKeys(ctx context.Context) (keys []string, _ error) {
	for session := ""; ; {
		page, err := storm.ListBlobs.Call(ctx, c, storm.SessionArgs{Session: session})
		if err != nil || len(page.Keys) == 0 {
			return keys, err
		}
		keys, session = append(keys, page.Keys...), page.Session
	}
}
