package code

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"

	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/supervisor/internal/unpack"
)

// blobsDir has a subdirectory for each blob, which holds its versions.
const blobsDir = ".blobs"

// localize gives a topology this version of a blob. As in Storm, the blob is a symbolic link beside the resources
// directory, which is switched atomically. A blob that is no dependency also appears among the resources.
func (c *Cache) localize(ctx context.Context, t *Topology, f gale.File) error {
	if !filepath.IsLocal(f.LocalName) || filepath.Base(f.LocalName) != f.LocalName || f.LocalName == blobsDir {
		return errors.New("that cannot name a file; choose another localname")
	}
	link := filepath.Join(t.Dir, f.LocalName)
	previous, err := os.Readlink(link)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return errors.New("the supervisor uses that name itself; choose another localname")
	}
	versions := filepath.Join(t.Dir, blobsDir, fmt.Sprintf("%x", sha256.Sum256([]byte(f.LocalName))))
	content := filepath.Join(versions, fmt.Sprintf("%08x", f.Blob.Version))
	if previous == content {
		return nil
	}
	if _, err := os.Stat(content); err != nil {
		if err := c.downloadFile(ctx, f, content); err != nil {
			return err
		}
	}
	if !f.Dependency {
		// A resource of that name stays, since Storm allows both.
		if err := os.Symlink(link, filepath.Join(t.ResourceDir, f.LocalName)); err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	if err := renameio.Symlink(content, link); err != nil {
		return err
	}
	// The previous version stays, for a worker that is halfway through it.
	entries, err := os.ReadDir(versions)
	for _, entry := range entries {
		if old := filepath.Join(versions, entry.Name()); old != content && old != previous {
			err = errors.Join(err, os.RemoveAll(old))
		}
	}
	return err
}

func (c *Cache) downloadFile(ctx context.Context, f gale.File, content string) error {
	scratch := content + ".new"
	if err := errors.Join(os.RemoveAll(scratch), os.MkdirAll(scratch, 0o755)); err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	whole := filepath.Join(scratch, "blob")
	if err := c.save(ctx, f.Blob, whole); err != nil {
		return err
	}
	if f.Uncompress {
		archive := whole
		whole += ".unpacked"
		if err := unpack.To(whole, archive); err != nil {
			return err
		}
	}
	return os.Rename(whole, content)
}

func (c *Cache) save(ctx context.Context, blob gale.Blob, file string) error {
	f, err := os.Create(file)
	if err != nil {
		return err
	}
	return errors.Join(c.source.Download(ctx, blob, f), f.Close())
}
