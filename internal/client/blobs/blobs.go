// Package blobs has the steps of gale blobstore that take more than one call of Nimbus.
package blobs

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"

	"github.com/gale/gale/internal/cluster/nimbusclient"
	"github.com/gale/gale/internal/thrift"
	"github.com/gale/gale/internal/thrift/storm"
)

// Blob is one entry of a listing.
type Blob struct {
	Key     string
	Version int64
	ACL     []storm.AccessControl
}

// List describes the blobs with the given keys, or else all blobs. missing has the given keys that name no blob.
func List(ctx context.Context, nimbus *nimbusclient.Client, keys []string) (found []Blob, missing []string, err error) {
	all := len(keys) == 0
	if all {
		keys, err = nimbus.BlobKeys(ctx)
		if err != nil {
			return nil, nil, err
		}
	}
	for _, key := range keys {
		meta, err := storm.GetBlobMeta.Call(ctx, nimbus, storm.KeyArgs{Key: key})
		switch {
		case err == nil:
			found = append(found, Blob{key, meta.Version, meta.Settable.ACL})
		case !errors.As(err, new(*storm.KeyNotFoundException)):
			return found, missing, err
		case !all:
			missing = append(missing, key)
		}
	}
	return found, missing, nil
}

// Download writes a blob to a file. A regular file is replaced only once the whole blob has arrived. A link, a pipe or
// a device is written through.
func Download(ctx context.Context, nimbus *nimbusclient.Client, key, file string) error {
	if info, err := os.Lstat(file); err == nil && !info.Mode().IsRegular() {
		out, err := os.Create(file)
		if err != nil {
			return err
		}
		return errors.Join(nimbus.ReadBlob(ctx, key, out), out.Close())
	}
	out, err := renameio.NewPendingFile(file, renameio.WithTempDir(filepath.Dir(file)), renameio.WithPermissions(0o666), renameio.WithExistingPermissions())
	if err != nil {
		return err
	}
	defer func() { _ = out.Cleanup() }()
	if err := nimbus.ReadBlob(ctx, key, out); err != nil {
		return err
	}
	return out.CloseAtomicallyReplace()
}

// SetACL replaces a blob's ACL, and returns the one that now holds. An empty ACL changes nothing.
func SetACL(ctx context.Context, nimbus thrift.Caller, key string, acl []storm.AccessControl) ([]storm.AccessControl, error) {
	meta, err := storm.GetBlobMeta.Call(ctx, nimbus, storm.KeyArgs{Key: key})
	if err != nil || len(acl) == 0 {
		return meta.Settable.ACL, err
	}
	meta.Settable.ACL = acl
	_, err = storm.SetBlobMeta.Call(ctx, nimbus, storm.BlobMetaArgs{Key: key, Meta: meta.Settable})
	return acl, err
}
