// Package blobs keeps Nimbus's files: the blobs of topologies, in Storm's
// layout on disk, and the uploads and downloads that are under way.
package blobs

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/google/renameio/v2"

	"github.com/gale/gale/internal/javahash"
	"github.com/gale/gale/internal/stormwire"
	"github.com/gale/gale/thrift"
	"github.com/gale/gale/thrift/storm"
)

const (
	dataPrefix  = "data_"
	metaPrefix  = "meta_"
	buckets     = 1024
	maxFileName = 255
)

// Store is a folder of blobs.
type Store struct{ dir string }

// NewStore returns the store in the folder blobs under parent.
func NewStore(parent string) (*Store, error) {
	dir := filepath.Join(parent, "blobs")
	return &Store{dir}, os.MkdirAll(dir, 0o755)
}

// Version returns the version of a blob with this content.
func Version(content []byte) int64 {
	hash := stormwire.NewBlobHash()
	hash.Write(content)
	return int64(hash.Sum32())
}

func (s *Store) file(name string) (string, error) {
	if len(name) > maxFileName || strings.ContainsAny(name, "/\x00") {
		return "", fmt.Errorf("%.300q is not a blob's key: %w", name, fs.ErrNotExist)
	}
	hash := int64(javahash.String(name))
	return filepath.Join(s.dir, strconv.FormatInt(max(hash, -hash)%buckets, 10), name, "data"), nil
}

// Put creates or replaces a blob, durably and in one step.
func (s *Store) Put(key string, content io.Reader) error {
	// No entries grant access to all, as long as Storm does not validate ACLs.
	meta, err := thrift.Marshal(storm.SettableBlobMeta{})
	if err == nil {
		err = s.write(metaPrefix+key, bytes.NewReader(meta))
	}
	if err == nil {
		err = s.write(dataPrefix+key, content)
	}
	return err
}

func (s *Store) write(name string, content io.Reader) error {
	path, err := s.file(name)
	if err != nil {
		return err
	}
	dir := filepath.Dir(path)
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	// What a crash leaves in the blob's own folder goes when the blob does.
	file, err := renameio.NewPendingFile(path, renameio.WithTempDir(dir), renameio.WithPermissions(0o644))
	if err != nil {
		return err
	}
	defer func() { _ = file.Cleanup() }()
	if _, err := io.Copy(file, content); err != nil {
		return err
	}
	if err := file.CloseAtomicallyReplace(); err != nil {
		return err
	}
	return syncFolder(dir)
}

func syncFolder(path string) error {
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

// Open returns a blob's content, or an error that is [fs.ErrNotExist].
func (s *Store) Open(key string) (*os.File, error) {
	path, err := s.file(dataPrefix + key)
	if err != nil {
		return nil, err
	}
	return os.Open(path)
}

// Read returns all of a blob.
func (s *Store) Read(key string) ([]byte, error) {
	path, err := s.file(dataPrefix + key)
	if err != nil {
		return nil, err
	}
	return os.ReadFile(path)
}

// Delete removes a blob. A missing one is no error. It may not overlap with a Put.
func (s *Store) Delete(key string) error {
	for _, prefix := range []string{dataPrefix, metaPrefix} {
		path, err := s.file(prefix + key)
		if err == nil {
			err = os.RemoveAll(filepath.Dir(path))
		}
		if err != nil {
			return err
		}
		// This fails unless the bucket has become empty.
		_ = os.Remove(filepath.Dir(filepath.Dir(path)))
	}
	return nil
}
