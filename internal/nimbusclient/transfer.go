package nimbusclient

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/gale/gale/internal/stormwire"
	"github.com/gale/gale/thrift"
	"github.com/gale/gale/thrift/gale"
	"github.com/gale/gale/thrift/storm"
)

// uploadChunkSize is that of Storm's client, so any frame limit that suits it suits us.
const uploadChunkSize = 300 << 10

// Upload sends a jar, and returns the location to submit it under.
func (c *Client) Upload(ctx context.Context, jar io.Reader) (string, error) {
	location, err := storm.BeginFileUpload.Call(ctx, c, thrift.Void{})
	if err != nil {
		return "", err
	}
	chunk := make([]byte, uploadChunkSize)
	for {
		n, err := jar.Read(chunk)
		if n > 0 {
			if _, err := storm.UploadChunk.Call(ctx, c, storm.ChunkArgs{Location: location, Chunk: chunk[:n]}); err != nil {
				return "", err
			}
		}
		if errors.Is(err, io.EOF) {
			_, err = storm.FinishFileUpload.Call(ctx, c, storm.LocationArgs{Location: location})
			return location, err
		}
		if err != nil {
			return "", err
		}
	}
}

// Download writes a blob to w, and checks that it is whole and of the wanted
// version. After an error, what was written is of no use.
func (c *Client) Download(ctx context.Context, blob gale.Blob, w io.Writer) error {
	download, err := storm.BeginBlobDownload.Call(ctx, c, storm.KeyArgs{Key: blob.Key})
	if err != nil {
		return fmt.Errorf("download %s: %w", blob.Key, err)
	}
	version := stormwire.NewBlobHash()
	w = io.MultiWriter(w, version)
	for received := int64(0); ; {
		chunk, err := storm.DownloadBlobChunk.Call(ctx, c, storm.SessionArgs{Session: download.Session})
		if received += int64(len(chunk)); err == nil && (download.DataSize == nil || received > *download.DataSize) {
			err = errors.New("more data than Nimbus announced")
		}
		if err == nil {
			_, err = w.Write(chunk)
		}
		if err != nil {
			return fmt.Errorf("download %s: %w", blob.Key, err)
		}
		if len(chunk) == 0 {
			break
		}
	}
	if got := int64(version.Sum32()); got != blob.Version {
		return fmt.Errorf("download %s: got version %d, not %d: it has changed, or is damaged on Nimbus's disk", blob.Key, got, blob.Version)
	}
	return nil
}
