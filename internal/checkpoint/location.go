package checkpoint

import (
	"context"
	"fmt"
	"io"
	"net/url"
	"path/filepath"
	"strings"
)

// Log is the checkpoints of one topology, or one savepoint.
type Log struct {
	files files
	// address is the folder or the bucket's path, and options the query that goes with it.
	address, options string
}

// files is a folder or a part of a bucket. Names have slashes. A file appears whole or not at all, and is durable by then.
type files interface {
	put(ctx context.Context, name string, data []byte) error
	// create fails with fs.ErrExist if there is such a file.
	create(ctx context.Context, name string, data []byte) error
	// get fails with fs.ErrNotExist if there is none. It reads no more than one byte past limit.
	get(ctx context.Context, name string, limit int) ([]byte, error)
	// list returns the files and folders directly in dir, which may be missing.
	list(ctx context.Context, dir string) ([]string, error)
	// remove takes a file, or a folder with its content.
	remove(ctx context.Context, name string) error
}

// Open returns the log at an absolute path or an s3:// URL, or in these folders below it.
// A bucket's keys come from credentials if it has them, and otherwise from the environment.
func Open(location string, credentials map[string]string, below ...string) (*Log, error) {
	if filepath.IsAbs(location) {
		dir := filepath.Join(append([]string{location}, below...)...)
		return &Log{files: folder(dir), address: dir}, nil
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

// String is a location that Open takes.
func (l *Log) String() string {
	if l.options == "" {
		return l.address
	}
	return l.address + "?" + l.options
}

func readUpTo(r io.Reader, limit int) ([]byte, error) {
	return io.ReadAll(io.LimitReader(r, int64(limit)+1))
}
