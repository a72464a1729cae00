package checkpoint

import (
	"context"
	"fmt"
	"io"
	"net/url"
	"path"
	"path/filepath"
	"strings"
)

// Log is the checkpoints of one topology, or one savepoint.
type Log struct {
	files FileStore
	// address is the directory or the bucket's URL, and options the URL's query.
	address, options string
	pruner           pruner
}

// FileStore is a directory, a prefix in a bucket, or a directory that Nimbus keeps. Names are separated by
// slashes. A file appears whole or not at all.
type FileStore interface {
	// Put stores a file that is durable at the latest when the next Create has returned.
	Put(ctx context.Context, name string, data []byte) error
	// Create stores a durable file. It fails with fs.ErrExist if the file exists.
	Create(ctx context.Context, name string, data []byte) error
	// Get returns a file, or fs.ErrNotExist. It reads no more than one byte past limit.
	Get(ctx context.Context, name string, limit int) ([]byte, error)
	// List returns the files and directories directly in dir. A missing dir is empty.
	List(ctx context.Context, dir string) ([]string, error)
	// Remove deletes a file, or a directory with its content. With an empty name it deletes the store's own
	// directory, if that is empty.
	Remove(ctx context.Context, name string) error
}

// FileStore returns the store at the log's location.
func (l *Log) FileStore() FileStore { return l.files }

// NimbusScheme is the prefix of a location that Nimbus keeps.
const NimbusScheme = "nimbus:"

// These directories lie beside those of the topologies' checkpoints.
const (
	SavepointsDir  = "savepoints"
	DeadLettersDir = "dead-letters"
)

// Opener opens any kind of location.
type Opener struct {
	// Credentials may have a bucket's keys. Otherwise those come from the environment.
	Credentials map[string]string
	// Nimbus returns the store for a directory that Nimbus keeps. It is nil outside a cluster.
	Nimbus func(dir string) FileStore
}

// Open returns the log at a location. The elements of below name a subdirectory of it.
func (o Opener) Open(location string, below ...string) (*Log, error) {
	dir, onNimbus := strings.CutPrefix(location, NimbusScheme)
	if !onNimbus {
		return Open(location, o.Credentials, below...)
	}
	if o.Nimbus == nil {
		return nil, fmt.Errorf("%s is kept by Nimbus, so only a topology on its cluster can use it", location)
	}
	dir = path.Join(dir, path.Join(below...))
	return &Log{files: o.Nimbus(dir), address: NimbusScheme + dir}, nil
}

// Open is [Opener.Open] for an absolute path or an s3:// URL.
func Open(location string, credentials map[string]string, below ...string) (*Log, error) {
	if filepath.IsAbs(location) {
		dir := filepath.Join(append([]string{location}, below...)...)
		return &Log{files: directory(dir), address: dir}, nil
	}
	u, err := url.Parse(location)
	if err != nil || u.Scheme != "s3" || u.Host == "" {
		return nil, fmt.Errorf("%q is neither an absolute path nor a URL like s3://BUCKET/FOLDER", location)
	}
	if u.User != nil {
		return nil, fmt.Errorf("%s holds a key, which everybody could read; pass it in %s and %s", u.Redacted(), accessKey, secretKey)
	}
	u.Path = "/" + strings.Trim(strings.Join(append([]string{strings.Trim(u.Path, "/")}, below...), "/"), "/")
	b, err := openBucket(u, credentials)
	l := &Log{files: b}
	l.address, l.options, _ = strings.Cut(u.String(), "?")
	return l, err
}

// String returns the log's location, in a form that Open takes.
func (l *Log) String() string {
	if l.options == "" {
		return l.address
	}
	return l.address + "?" + l.options
}

func readUpTo(r io.Reader, limit int) ([]byte, error) {
	return io.ReadAll(io.LimitReader(r, int64(limit)+1))
}
