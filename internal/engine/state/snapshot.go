package state

import (
	"encoding/binary"
	"errors"
	"iter"
	"slices"
	"sync"

	"github.com/gale/gale/internal/engine/instant"
	"github.com/gale/gale/internal/java/javahash"
)

// Record is one key in a snapshot:
//
//	hash:4 due:8 length:uvarint key length:uvarint value
//
// Integers are big-endian, and the value is MessagePack.
type Record struct {
	// Hash leads to the key's task at any parallelism.
	Hash       int32
	Due        instant.T
	Key, Value []byte
}

var be = binary.BigEndian

// EachRecord walks the records of a snapshot, which borrow from data.
func EachRecord(data []byte, each func(Record) error) error {
	truncated := false
	field := func() (f []byte) {
		size, n := binary.Uvarint(data)
		truncated = truncated || n <= 0 || size > uint64(len(data)-n)
		if !truncated {
			f, data = data[n:][:size], data[n:][size:]
		}
		return f
	}
	for len(data) >= 12 {
		r := Record{Hash: int32(be.Uint32(data)), Due: instant.T(be.Uint64(data[4:]))}
		data = data[12:]
		r.Key, r.Value = field(), field()
		if truncated || len(r.Key) == 0 {
			return errTruncated
		}
		if err := each(r); err != nil {
			return err
		}
	}
	if len(data) > 0 {
		return errTruncated
	}
	return nil
}

var errTruncated = errors.New("a record of keyed state is cut short")

// ChunkWriter takes a table's records, a few megabytes at a time. It must not keep them.
type ChunkWriter func(table string, records []byte, keys int) error

const chunkBytes = 4 << 20

// chunk is records on their way to a sink.
type chunk struct {
	records []byte
	keys    int
}

func (c *chunk) add(key string, due instant.T, value []byte) {
	c.records = be.AppendUint64(be.AppendUint32(c.records, uint32(mustParseKey(key).hash())), uint64(due))
	c.records = append(binary.AppendUvarint(c.records, uint64(len(key))), key...)
	c.records = append(binary.AppendUvarint(c.records, uint64(len(value))), value...)
	c.keys++
}

// WriteRecords passes records that belong to no Store to a sink, as the content of a table. Keys may repeat.
func WriteRecords(table string, records iter.Seq2[Key, []byte], write ChunkWriter) error {
	var c chunk
	for key, value := range records {
		c.add(string(key.append(nil)), 0, value)
		if len(c.records) >= chunkBytes {
			if err := write(table, c.records, c.keys); err != nil {
				return err
			}
			c = chunk{records: c.records[:0]}
		}
	}
	if c.keys == 0 {
		return nil
	}
	return write(table, c.records, c.keys)
}

// Task returns the index of the task that the record belongs to, of so many.
func (r Record) Task(tasks int, scheme javahash.Scheme) int {
	return scheme.Task(r.Hash, isSingleField(r.Key), tasks)
}

// snapshotBuffer gathers the records of the snapshot that is being taken.
//
// The task's pause is only that of counting up the epoch. Another goroutine
// then walks the entries, and the task itself saves any that it comes to first.
type snapshotBuffer struct {
	mu     sync.Mutex
	coder  coder
	chunks []chunk
	err    error
}

// saveBeforeUse must come before any use of an entry but its alarm.
func (t *Table[V]) saveBeforeUse(e *Entry[V]) {
	if e.version.Load() != t.store.version {
		t.save(e, t.store.version)
	}
}

func (t *Table[V]) save(e *Entry[V], version uint32) {
	if t.spill != nil {
		e.version.Store(version) // the disk has its own snapshots
		return
	}
	s := &t.snapshot
	s.mu.Lock()
	defer s.mu.Unlock()
	if e.version.Load() == version {
		return
	}
	if e.key != "" && s.err == nil {
		if len(s.chunks) == 0 || len(s.chunks[len(s.chunks)-1].records) >= chunkBytes {
			s.chunks = append(s.chunks, chunk{})
		}
		var value []byte
		value, s.err = s.coder.encode(&e.Value)
		s.chunks[len(s.chunks)-1].add(e.key, e.due, value)
	}
	e.version.Store(version)
}

// drain passes on all pieces but the last so many.
func (s *snapshotBuffer) drain(name string, leave int, write ChunkWriter) error {
	s.mu.Lock()
	n, err := max(len(s.chunks)-leave, 0), s.err
	full := slices.Clone(s.chunks[:n])
	s.chunks = slices.Delete(s.chunks, 0, n)
	s.mu.Unlock()
	for i := 0; i < n && err == nil; i++ {
		err = write(name, full[i].records, full[i].keys)
	}
	return err
}

func (t *Table[V]) beginSnapshot() func(ChunkWriter) error {
	if t.spill != nil {
		return t.spill.beginSnapshot()
	}
	slabs, version := slices.Clone(t.slabs), t.store.version
	return func(write ChunkWriter) error {
		for _, slab := range slabs {
			for i := range slab {
				if slab[i].version.Load() != version {
					t.save(&slab[i], version)
				}
			}
			if err := t.snapshot.drain(t.name, 1, write); err != nil {
				return err
			}
		}
		return t.snapshot.drain(t.name, 0, write)
	}
}
