// Package blobs keeps Nimbus's files on its local disk. [Store] has the blobs, in Storm's layout. [Inbox] and
// [Downloads] have the uploads and downloads that are under way.
package blobs

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2"

	"github.com/gale/gale/internal/auth/fileperm"
	"github.com/gale/gale/internal/cluster/stormwire"
	"github.com/gale/gale/internal/thrift"
	"github.com/gale/gale/internal/thrift/gale"
)

const (
	dataPrefix = "data_"
	metaPrefix = "meta_"
	// stormName is the file that Storm reads in each of a blob's two directories.
	stormName   = "data"
	maxFileName = 255
)

// Store is a directory of blobs.
//
// Each version of a blob is a file of its own, so a new version can be written and copied to other Nimbuses before
// it becomes current. The file that Storm reads is a link to the current version. A version's file name also holds
// the cluster's id, and the store removes no files with another id. So a Nimbus that is given the wrong ZooKeeper
// root destroys nothing.
type Store struct {
	dir, scratch, versionPrefix string
	lock                        *flock.Flock
	// mu is held while directories are created, filled or removed, but not while content is written.
	mu sync.Mutex
}

// OpenStore returns a cluster's store in the directory blobs under parent. It closes that directory to other
// accounts, which also protects any files in it that are readable by all.
func OpenStore(parent, cluster string) (*Store, error) {
	s := &Store{dir: filepath.Join(parent, "blobs"), scratch: filepath.Join(parent, "blobs.tmp"), versionPrefix: cluster + "."}
	if err := errors.Join(fileperm.MkdirPrivate(s.dir), fileperm.MkdirPrivate(s.dir+filesSuffix)); err != nil {
		return nil, err
	}
	s.lock = flock.New(s.dir + ".lock")
	if locked, err := s.lock.TryLock(); err != nil {
		return nil, err
	} else if !locked {
		return nil, fmt.Errorf("another Nimbus uses %s: give each a folder of its own", s.dir)
	}
	if err := errors.Join(os.RemoveAll(s.scratch), os.Mkdir(s.scratch, 0o700)); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// Close lets another process use the directory.
func (s *Store) Close() error { return s.lock.Unlock() }

// Version returns the version of a blob with this content.
func Version(content []byte) int64 {
	hash := stormwire.NewBlobHash()
	hash.Write(content)
	return int64(hash.Sum32())
}

// FileKeyPrefix begins the key of a file in the file store. No user's key can contain an @.
const FileKeyPrefix = "file@"

// filesSuffix names the directory of the file store's blobs. It lies beside the others, since a Nimbus of Storm
// would take its contents for broken blobs.
const filesSuffix = ".files"

func (s *Store) directory(name string) string {
	if strings.HasPrefix(name, dataPrefix+FileKeyPrefix) {
		return filepath.Join(s.dir+filesSuffix, name)
	}
	return filepath.Join(s.dir, stormwire.BlobDirectory(name))
}

func (s *Store) versionName(version int64) string {
	return s.versionPrefix + strconv.FormatInt(version, 10)
}

func (s *Store) file(blob gale.Blob) (string, error) {
	if len(dataPrefix+blob.Key) > maxFileName || strings.ContainsAny(blob.Key, "/\x00") {
		return "", fmt.Errorf("%.300q is not a blob's key: %w", blob.Key, fs.ErrNotExist)
	}
	return filepath.Join(s.directory(dataPrefix+blob.Key), s.versionName(blob.Version)), nil
}

// Put durably stores the content that write produces. It fails unless that content has the blob's version.
func (s *Store) Put(blob gale.Blob, write func(io.Writer) error) error {
	_, err := s.put(blob, true, write)
	return err
}

// Receive is like Put, for content whose version is not known yet.
func (s *Store) Receive(key string, write func(io.Writer) error) (gale.Blob, error) {
	return s.put(gale.Blob{Key: key}, false, write)
}

func (s *Store) put(blob gale.Blob, known bool, write func(io.Writer) error) (gale.Blob, error) {
	if _, err := s.file(blob); err != nil {
		return blob, err
	}
	file, err := os.CreateTemp(s.scratch, "")
	if err != nil {
		return blob, err
	}
	defer os.Remove(file.Name())
	hash := stormwire.NewBlobHash()
	if err = write(io.MultiWriter(file, hash)); err == nil && known && int64(hash.Sum32()) != blob.Version {
		err = fmt.Errorf("the content of %s has version %d, not %d: it was damaged on its way", blob.Key, hash.Sum32(), blob.Version)
	}
	if err == nil {
		err = errors.Join(fileperm.ChownLike(file, s.dir), file.Sync())
	}
	if err := errors.Join(err, file.Close()); err != nil {
		return blob, err
	}
	blob.Version = int64(hash.Sum32())
	path, _ := s.file(blob)
	dir := filepath.Dir(path)
	s.mu.Lock()
	err = errors.Join(fileperm.MkdirPrivate(s.dir), os.MkdirAll(dir, 0o755), os.Rename(file.Name(), path))
	s.mu.Unlock()
	for ; err == nil && len(dir) >= len(s.dir); dir = filepath.Dir(dir) {
		err = syncDirectory(dir)
	}
	return blob, err
}

func syncDirectory(path string) error {
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

// Expose puts a stored version and its settings where Storm looks for them. It need not be durable: gale writes
// both again after a crash, and reads them only in a takeover.
func (s *Store) Expose(entry gale.BlobEntry) error {
	path, err := s.file(entry.Blob)
	if err != nil {
		return err
	}
	meta, err := thrift.Marshal(entry.Meta)
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	// Before 2.7, Storm takes the file's time for its version.
	if err := os.Chtimes(path, time.Time{}, time.UnixMilli(cmp.Or(entry.StormVersion, entry.Version))); err != nil {
		return err
	}
	link := filepath.Join(filepath.Dir(path), stormName)
	if target, _ := os.Readlink(link); target != filepath.Base(path) {
		if err := renameio.Symlink(filepath.Base(path), link); err != nil {
			return err
		}
	}
	metaPath := filepath.Join(s.directory(metaPrefix+entry.Key), stormName)
	if stored, _ := os.ReadFile(metaPath); bytes.Equal(stored, meta) {
		return nil
	}
	return errors.Join(os.MkdirAll(filepath.Dir(metaPath), 0o755), os.WriteFile(metaPath, meta, 0o644))
}

// Has reports whether this version is stored.
func (s *Store) Has(blob gale.Blob) bool {
	path, err := s.file(blob)
	if err == nil {
		_, err = os.Stat(path)
	}
	return err == nil
}

// Open returns a version's content, or an error that is [fs.ErrNotExist].
func (s *Store) Open(blob gale.Blob) (*os.File, error) {
	path, err := s.file(blob)
	if err != nil {
		return nil, err
	}
	return os.Open(path)
}

// Read returns all of a version.
func (s *Store) Read(blob gale.Blob) ([]byte, error) {
	path, err := s.file(blob)
	if err != nil {
		return nil, err
	}
	return os.ReadFile(path)
}

// Keys returns the keys that have a directory, whichever cluster it belongs to.
func (s *Store) Keys() (keys []string, _ error) {
	directories, err := fs.Glob(os.DirFS(s.dir), "*/"+dataPrefix+"*")
	files, filesErr := fs.Glob(os.DirFS(s.dir+filesSuffix), dataPrefix+"*")
	for _, directory := range append(directories, files...) {
		keys = append(keys, strings.TrimPrefix(filepath.Base(directory), dataPrefix))
	}
	return keys, errors.Join(err, filesErr)
}

// Trim removes the versions of a key that are not wanted. As long as any version is wanted, the exposed one stays
// too. No Put can finish between the call of wanted and the removal.
func (s *Store) Trim(key string, wanted func(key string) []int64) error {
	path, err := s.file(gale.Blob{Key: key})
	if err != nil {
		return nil
	}
	dir := filepath.Dir(path)
	s.mu.Lock()
	defer s.mu.Unlock()
	keep := wanted(key)
	exposed, _ := os.Readlink(filepath.Join(dir, stormName))
	if len(keep) == 0 && strings.HasPrefix(exposed, s.versionPrefix) {
		meta := s.directory(metaPrefix + key)
		if err := errors.Join(os.RemoveAll(meta), os.Remove(filepath.Join(dir, stormName))); err != nil {
			return err
		}
		removeIfEmpty(filepath.Dir(meta))
		exposed = ""
	}
	files, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, file := range files {
		name := file.Name()
		kept := name == exposed || slices.ContainsFunc(keep, func(version int64) bool { return name == s.versionName(version) })
		if !kept && strings.HasPrefix(name, s.versionPrefix) {
			err = errors.Join(err, os.Remove(filepath.Join(dir, name)))
		}
	}
	if len(keep) == 0 {
		removeIfEmpty(dir)
		if !strings.HasPrefix(key, FileKeyPrefix) {
			removeIfEmpty(filepath.Dir(dir))
		}
	}
	return err
}

func removeIfEmpty(dir string) { _ = os.Remove(dir) }
