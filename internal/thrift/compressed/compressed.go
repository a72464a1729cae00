// Package compressed expands the values that Storm stores: with gzip up to Storm 2, and with Zstandard since Storm 3.
package compressed

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"sync"

	"github.com/klauspost/compress/zstd"
)

const (
	zstdMagic = "\x28\xb5\x2f\xfd"
	// maxWindow bounds the memory that a Zstandard frame can ask for. It is the window of level 19, Storm's highest.
	maxWindow = 8 << 20
)

// The readers are pooled, since a new leader reads thousands of nodes.
var (
	gzipReaders = sync.Pool{New: func() any { return new(gzip.Reader) }}
	zstdReaders = sync.Pool{New: func() any {
		// The options are valid. With a concurrency of 1 the reader starts no goroutine, and need not be closed.
		r, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxWindow))
		return r
	}}
)

type resettableReader interface {
	io.Reader
	Reset(io.Reader) error
}

// Expand returns the content of a stored value in either form. It fails if that is longer than limit bytes.
func Expand(stored []byte, limit int) ([]byte, error) {
	pool := &gzipReaders
	if bytes.HasPrefix(stored, []byte(zstdMagic)) {
		pool = &zstdReaders
	}
	r := pool.Get().(resettableReader)
	defer pool.Put(r)
	if err := r.Reset(bytes.NewReader(stored)); err != nil {
		return nil, fmt.Errorf("not compressed with gzip or Zstandard, as Storm stores its values since 0.10: %w", err)
	}
	data, err := io.ReadAll(io.LimitReader(r, int64(limit)+1))
	if len(data) > limit {
		return nil, fmt.Errorf("the value expands to more than %d bytes", limit)
	}
	return data, err
}
