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

// Copy-on-write snapshots
//
// A checkpoint needs the state as it was at the barrier, but the task should not pause while all of it is encoded.
// So a snapshot is written by another goroutine, and the task encodes an entry itself only if it needs that entry
// first. The "copy" is the encoded record. It is made before a read too, since user code can change a value in
// place through a slice or a pointer that it has read.
//
// Invariants:
//
//  1. An entry whose version differs from Store.version still has its content of the barrier, and is not in the
//     snapshot yet. Either goroutine may encode it, under snapshotBuffer.mu, and neither may change it.
//  2. An entry whose version equals Store.version belongs to the task alone. The writer reads nothing of it but
//     the version.
//  3. save sets the version last, and checks it again under the lock. So each entry is encoded once, and the task
//     never changes an entry that is being encoded.
//  4. Entries never move. They lie in slabs, and the writer has its own copy of the list of slabs, with their
//     lengths at the barrier. A new entry either lies past those lengths, or reuses a free one, whose version is
//     brought up to date before it gets its key.
//  5. One snapshot is written at a time.
//
// Steps:
//
//  1. Store.Snapshot raises the version, and copies the lists of slabs. That is the task's whole pause.
//  2. The writer walks the slabs, and saves each entry that still has an old version. After each slab it passes
//     the full chunks on, without the lock.
//  3. Meanwhile the task calls saveBeforeUse on every entry that it is about to use. Once the entry is saved, that
//     costs one atomic load.
//
// A table with a Disk needs none of this. It writes its changed entries back at the barrier, and the snapshot
// reads a View of the disk.
//
// The simpler designs fail. Encoding everything at the barrier stops the task for a time that grows with its
// state. A shallow copy of the map also takes that long, and shares the slices and maps within the values, which
// the task goes on changing. And Go does not let the writer range over a map that the task writes to.

// Record is one key in a snapshot:
//
//	hash:4 due:8 length:uvarint key length:uvarint value
//
// Integers are big-endian, and the value is MessagePack.
type Record struct {
	// Hash is the key's routing hash, from which its task follows at any parallelism.
	Hash       int32
	Due        instant.T
	Key, Value []byte
}

var be = binary.BigEndian

// EachRecord calls each for the records of a chunk. Their slices point into data.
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

// ChunkWriter takes a table's encoded records, a few megabytes at a time. It must not keep the slice.
type ChunkWriter func(table string, records []byte, keys int) error

const chunkBytes = 4 << 20

// chunk collects records for one call of a ChunkWriter.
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

// WriteRecords writes records that belong to no Store as if they were the content of a table. Keys may repeat.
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

// Task returns the index of the task that the record belongs to, if the bolt has this many tasks.
func (r Record) Task(tasks int, scheme javahash.Scheme) int {
	return scheme.Task(r.Hash, isSingleField(r.Key), tasks)
}

// snapshotBuffer collects a table's records for the snapshot that is being written.
type snapshotBuffer struct {
	mu     sync.Mutex
	coder  coder
	chunks []chunk
	err    error
}

// saveBeforeUse must come before the task reads or changes an entry. Only timerAt, which no snapshot reads, is
// exempt.
func (t *Table[V]) saveBeforeUse(e *Entry[V]) {
	if e.version.Load() != t.store.version {
		t.save(e, t.store.version)
	}
}

// save adds an entry to the snapshot with this version, unless it is in there already or is free.
func (t *Table[V]) save(e *Entry[V], version uint32) {
	if t.spill != nil {
		e.version.Store(version) // The snapshot reads a View of the disk.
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

// drain writes the collected chunks, but for the last leave of them.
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

// beginSnapshot runs on the task's goroutine, and returns the function that writes the table.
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
