package nimbusclient

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/gale/gale/internal/cluster/stormwire"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/thrift"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/internal/thrift/storm"
)

// uploadChunkSize is the size that Storm's client uses, so any frame limit that admits that client admits this
// one.
const uploadChunkSize = 300 << 10

// Upload sends a jar, and returns the location to submit it under.
func (c *Client) Upload(ctx context.Context, jar io.Reader) (string, error) {
	location, err := storm.BeginFileUpload.Call(ctx, c, thrift.Void{})
	if err != nil {
		return "", err
	}
	err = eachChunk(jar, func(chunk []byte) error {
		_, err := storm.UploadChunk.Call(ctx, c, storm.ChunkArgs{Location: location, Chunk: chunk})
		return err
	})
	if err == nil {
		_, err = storm.FinishFileUpload.Call(ctx, c, storm.LocationArgs{Location: location})
	}
	return location, err
}

func eachChunk(content io.Reader, send func([]byte) error) error {
	chunk := make([]byte, uploadChunkSize)
	for {
		n, err := content.Read(chunk)
		if n > 0 {
			if err := send(chunk[:n]); err != nil {
				return err
			}
		}
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
	}
}

// Download writes a blob to w, and checks that it is complete and has the wanted version. After an error, the
// caller must discard what was written.
func (c *Client) Download(ctx context.Context, blob gale.Blob, w io.Writer) error {
	version := stormwire.NewBlobHash()
	if err := c.ReadBlob(ctx, blob.Key, io.MultiWriter(w, version)); err != nil {
		return err
	}
	if got := int64(version.Sum32()); got != blob.Version {
		return fmt.Errorf("download %s: got version %d, not %d: it has changed, or is damaged on Nimbus's disk", blob.Key, got, blob.Version)
	}
	return nil
}

// ReadBlob writes the present content of a blob to w.
func (c *Client) ReadBlob(ctx context.Context, key string, w io.Writer) error {
	download, err := storm.BeginBlobDownload.Call(ctx, c, storm.KeyArgs{Key: key})
	if err == nil {
		err = Receive(ctx, c, download, w)
	}
	if err != nil {
		return fmt.Errorf("download %s: %w", key, err)
	}
	return nil
}

// TopologyConf returns a topology's configuration with its secrets, for submitting it again. gale's Nimbus masks
// them in getTopologyConf, so they are read from the blob, which only the topology's users may download.
func (c *Client) TopologyConf(ctx context.Context, id string) (conf.Config, error) {
	text, err := storm.GetTopologyConf.Call(ctx, c, storm.IDArgs{ID: id})
	if err != nil {
		return nil, err
	}
	if !strings.Contains(text, conf.Hidden) || IsJava(ctx, c) {
		var cfg conf.Config
		err := cfg.UnmarshalJSON([]byte(text))
		return cfg, err
	}
	var stored bytes.Buffer
	if err := c.ReadBlob(ctx, stormwire.ConfKey(id), &stored); err != nil {
		return nil, err
	}
	return stormwire.DecodeConf(stored.Bytes())
}

// TopologyCode is like [Client.TopologyConf], for a topology's components.
func (c *Client) TopologyCode(ctx context.Context, id string) (code storm.StormTopology, err error) {
	if IsJava(ctx, c) {
		return storm.GetUserTopology.Call(ctx, c, storm.IDArgs{ID: id})
	}
	var stored bytes.Buffer
	if err = c.ReadBlob(ctx, stormwire.CodeKey(id), &stored); err == nil {
		err = stormwire.Decode(stored.Bytes(), &code)
	}
	return code, err
}

// Receive writes the chunks of a download that has begun to w.
func Receive(ctx context.Context, from thrift.Caller, download storm.BeginDownloadResult, w io.Writer) error {
	for received := int64(0); ; {
		chunk, err := storm.DownloadBlobChunk.Call(ctx, from, storm.SessionArgs{Session: download.Session})
		if err != nil {
			return err
		}
		received += int64(len(chunk))
		if size := download.DataSize; size != nil && (received > *size || len(chunk) == 0 && received < *size) {
			return fmt.Errorf("got %d bytes, but Nimbus announced %d", received, *size)
		}
		if len(chunk) == 0 {
			return nil
		}
		if _, err := w.Write(chunk); err != nil {
			return err
		}
	}
}
