package format

import (
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/gale/gale/connector"
	"github.com/gale/gale/topology"
)

const (
	// maxCached limits the schemas that a decoder caches, and separately the ids that have failed.
	maxCached = 1000
	// failedIDTTL is how long a failed id is cached. It is short, because the registry may learn the id soon.
	failedIDTTL = 5 * time.Second
)

// A readFunc fills the columns from a payload whose schema id has been removed.
type readFunc func(payload []byte, into []topology.Value) error

// Decoder decodes payloads into fields. It is not safe for concurrent use.
type Decoder struct {
	registry *registry
	// readerOf makes the reader for the schema that a payload was written with.
	readerOf func(*schema) (readFunc, error)
	// read is the only reader of a format without a registry.
	read      readFunc
	readers   map[int]readFunc
	failedIDs map[int]cachedError
}

type cachedError struct {
	err   error
	until time.Time
}

// NewDecoder returns a decoder that extracts the given fields, which need not be those of f.Fields. It reads the schema
// files, but does not contact the registry yet.
func NewDecoder(task *topology.Task, f connector.Format, fields []Field) (*Decoder, error) {
	if err := ValidateDecoding(f); err != nil {
		return nil, err
	}
	c, err := newCodec(task, f)
	if err != nil {
		return nil, err
	}
	columns, err := columnsOf(fields, c.times)
	if err != nil {
		return nil, err
	}
	d := &Decoder{readers: map[int]readFunc{}, failedIDs: map[int]cachedError{}}
	d.readerOf, err = c.readers(columns)
	if err == nil && f.Registry == nil {
		d.read, err = d.readerOf(c.file)
	}
	if err != nil {
		return nil, fmt.Errorf("schema %s: %w", f.Schema, err)
	}
	d.registry, err = newRegistry(task, f)
	if err != nil {
		return nil, err
	}
	return d, nil
}

// Decode sets into[i] to the value of the decoder's ith field. into must have room for all fields. The values share no
// memory with payload. Do not call Decode for a tombstone, which has no payload.
func (d *Decoder) Decode(payload []byte, into []topology.Value) error {
	if len(payload) > maxBytes {
		return errTooLarge
	}
	if d.registry == nil {
		return d.read(payload, into)
	}
	id, rest, err := new(sr.ConfluentHeader).DecodeID(payload)
	// A registry would answer a larger id in the same way as a wrong path, which counts as an outage.
	if err != nil || id < 0 || id > math.MaxInt32 {
		return errors.New("the payload does not begin with a zero byte and a schema id; if its writer uses no registry, remove registry")
	}
	read, err := d.readerByID(id)
	if err != nil {
		return err
	}
	return read(rest, into)
}

func (d *Decoder) readerByID(id int) (read readFunc, _ error) {
	if read, ok := d.readers[id]; ok {
		return read, nil
	}
	if failed := d.failedIDs[id]; time.Now().Before(failed.until) {
		return nil, failed.err
	}
	s, err := d.registry.byID(id)
	if err == nil {
		read, err = d.readerOf(s)
	} else if !isUnusable(err) {
		return nil, err
	}
	if err != nil {
		err = fmt.Errorf("the schema %d: %w", id, err)
		putBounded(d.failedIDs, id, cachedError{err, time.Now().Add(failedIDTTL)})
		return nil, err
	}
	putBounded(d.readers, id, read)
	return read, nil
}

// putBounded adds an entry to a cache. If the cache is full, it first drops an arbitrary entry.
func putBounded[T any](cache map[int]T, id int, entry T) {
	for other := range cache {
		if len(cache) < maxCached {
			break
		}
		delete(cache, other)
	}
	cache[id] = entry
}

// Close closes the connections to the registry.
func (d *Decoder) Close() error {
	d.registry.close()
	return nil
}
