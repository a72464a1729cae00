package replica

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"slices"
	"time"

	"github.com/gale/gale/internal/thrift/gale"
)

const (
	// A write waits for a second copy while a standby answers, but no longer than fileCopyTimeout.
	fileCopies      = 2
	fileCopyTimeout = 10 * time.Second
)

// KeepFiles registers files of the file store, so that they are kept and replicated. For the files of earlier
// terms, it must be called before [Catalog.Run].
func (c *Catalog) KeepFiles(blobs ...gale.Blob) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, blob := range blobs {
		c.files[blob.Key] = blob.Version
	}
}

// AddFile stores the content of a file here and on a standby. The caller then names it in ZooKeeper.
func (c *Catalog) AddFile(ctx context.Context, blob gale.Blob, content []byte) error {
	release, err := c.Stage(ctx, map[gale.Blob]io.Reader{blob: bytes.NewReader(content)})
	if err != nil {
		return fmt.Errorf("cannot store a file on Nimbus's disk: %w", err)
	}
	defer release()
	c.AwaitCopies(ctx, []gale.Blob{blob}, 1, fileCopies, fileCopyTimeout)
	c.KeepFiles(blob)
	return nil
}

// RemoveFiles drops files that ZooKeeper no longer names. The standbys learn of it with the next list.
func (c *Catalog) RemoveFiles(ctx context.Context, blobs ...gale.Blob) {
	c.mu.Lock()
	for _, blob := range blobs {
		delete(c.files, blob.Key)
	}
	c.mu.Unlock()
	for _, blob := range blobs {
		c.trim(ctx, blob.Key)
	}
}

// ReadFile returns a file's content, and fetches it first if it was written while this Nimbus was away.
func (c *Catalog) ReadFile(ctx context.Context, blob gale.Blob) ([]byte, error) {
	content, err := c.local.Read(blob)
	if !errors.Is(err, fs.ErrNotExist) {
		return content, err
	}
	c.mu.Lock()
	others := slices.Collect(maps.Keys(c.peers))
	c.mu.Unlock()
	from := c.local.newFetcher(others)
	defer from.close()
	if !from.fetch(ctx, blob) {
		return nil, err
	}
	// It may have been removed meanwhile.
	defer c.trim(ctx, blob.Key)
	return c.local.Read(blob)
}

// fileBlobs must be called with mu held.
func (c *Catalog) fileBlobs() (blobs []gale.Blob) {
	for key, version := range c.files {
		blobs = append(blobs, gale.Blob{Key: key, Version: version})
	}
	return blobs
}
