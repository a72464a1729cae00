package state

import (
	"bytes"
	"errors"
	"slices"

	"github.com/gale/gale/internal/engine/instant"
)

// Disk is a sorted key-value store. It need not outlive the process, since state is restored from checkpoints.
type Disk interface {
	// Get calls use with the key's value, if it has one.
	Get(key []byte, use func(value []byte) error) error
	// Set and Delete take effect at the next Apply.
	Set(key, value []byte)
	Delete(key []byte)
	Apply() error
	// View returns the present content, which later changes do not affect. Any goroutine may read it.
	View() View
	// CacheBytes is the memory that each table may use for its hot keys.
	CacheBytes() int
	Close() error
}

// View is a Disk's content at one moment.
type View interface {
	// Scan calls each for the keys in [from, to) in order, for as long as it returns true.
	Scan(from, to []byte, each func(key, value []byte) bool) error
	Close() error
}

// A table has two ranges of keys on the disk, behind its number. One has the values, and the other orders the
// deadlines:
//
//	number 0 key        → due:8 value
//	number 1 due:8 key  → nothing
const (
	valueRange = iota
	dueRange
	endOfRanges

	// initialCapacity is the number of entries that stay in memory until their size is known.
	initialCapacity = 256
	// entryBytes is about the memory of an entry without its content. inflation is how many times larger a value
	// is in memory than encoded.
	entryBytes, inflation = 160, 3
)

// spill is the part of a table that is on the disk. The table's entries in memory are a write-back cache of it.
type spill[V any] struct {
	*Table[V]
	number byte
	// capacity is the number of entries at which the cache is full.
	capacity int
	// unread is a key in the range of deadlines. All entries with a deadline before it are in memory. It is nil if
	// that holds for every deadline.
	unread []byte
	// unapplied says that deletes are waiting for Disk.Apply.
	unapplied bool
	key, buf  []byte
}

func (s *spill[V]) valueKey(key string) []byte {
	s.key = append(append(s.key[:0], s.number, valueRange), key...)
	return s.key
}

func (s *spill[V]) dueKey(due instant.T, key string) []byte {
	s.key = append(be.AppendUint64(append(s.key[:0], s.number, dueRange), uint64(due)), key...)
	return s.key
}

func (s *spill[V]) apply() {
	check(s.store.Disk.Apply())
	s.unapplied = false
}

// fetch brings a key's entry into memory. It returns nil if the disk has none.
func (s *spill[V]) fetch(key []byte) (e *Entry[V]) {
	if s.unapplied {
		s.apply()
	}
	check(s.store.Disk.Get(s.valueKey(string(key)), func(stored []byte) error {
		e = s.insert(string(key))
		e.stored, e.storedDue = true, instant.T(be.Uint64(stored))
		s.SetDue(e, e.storedDue)
		return decode(stored[8:], &e.Value)
	}))
	return e
}

func (s *spill[V]) erase(e *Entry[V]) {
	s.store.Disk.Delete(s.valueKey(e.key))
	if e.storedDue != 0 {
		s.store.Disk.Delete(s.dueKey(e.storedDue, e.key))
	}
	s.unapplied = true
}

// writeBack stores the entries that have changed, and estimates from their size how many fit in memory.
func (s *spill[V]) writeBack() {
	disk, written, size := s.store.Disk, 0, 0
	for _, e := range s.entries {
		if !e.dirty {
			continue
		}
		value, err := s.snapshot.coder.encode(&e.Value)
		check(err)
		s.buf = append(be.AppendUint64(s.buf[:0], uint64(e.due)), value...)
		disk.Set(s.valueKey(e.key), s.buf)
		if e.storedDue != e.due && e.storedDue != 0 {
			disk.Delete(s.dueKey(e.storedDue, e.key))
		}
		if e.storedDue != e.due && e.due != 0 {
			disk.Set(s.dueKey(e.due, e.key), nil)
		}
		e.dirty, e.stored, e.storedDue = false, true, e.due
		written++
		size += len(e.key) + inflation*len(value)
	}
	if written > 0 {
		s.capacity = max(disk.CacheBytes()/(entryBytes+size/written), 1)
	}
	s.apply()
}

// evict empties the whole cache. Hot keys are soon back, whereas an LRU list would slow down every access.
func (s *spill[V]) evict() {
	s.writeBack()
	for _, e := range s.entries {
		if e.due != 0 {
			if key := s.dueKey(e.due, e.key); s.unread == nil || bytes.Compare(key, s.unread) < 0 {
				s.unread = append(s.unread[:0], key...)
			}
		}
	}
	clear(s.entries)
	s.slabs, s.free, s.timers = nil, nil, nil
}

func (s *spill[V]) nextTimer() instant.T {
	if s.unread == nil {
		return 0
	}
	return instant.T(be.Uint64(s.unread[2:]))
}

// fetchDue brings the entries with the earliest deadlines into memory.
func (s *spill[V]) fetchDue(now instant.T) {
	s.evictIfFull()
	s.apply()
	view, from := s.store.Disk.View(), s.unread
	defer func() { check(view.Close()) }()
	left := min(s.capacity/2+1, maxSlab)
	s.unread = nil
	check(view.Scan(from, []byte{s.number, endOfRanges}, func(key, _ []byte) bool {
		left--
		if left < 0 || instant.T(be.Uint64(key[2:])) > now {
			s.unread = slices.Clone(key)
			return false
		}
		if s.entries[string(key[10:])] == nil {
			s.fetch(key[10:])
		}
		return true
	}))
}

func (s *spill[V]) scan(view View, each func(key string, stored []byte) bool) error {
	return view.Scan([]byte{s.number, valueRange}, []byte{s.number, dueRange}, func(key, stored []byte) bool {
		return each(string(key[2:]), stored)
	})
}

func (s *spill[V]) all(yield func(Key, V) bool) {
	s.writeBack()
	view := s.store.Disk.View()
	defer func() { check(view.Close()) }()
	check(s.scan(view, func(key string, stored []byte) bool {
		var v V
		check(decode(stored[8:], &v))
		defer s.store.EvictIfFull()
		return yield(mustParseKey(key), v)
	}))
}

func (s *spill[V]) beginSnapshot() func(ChunkWriter) error {
	s.writeBack()
	view := s.store.Disk.View()
	return func(write ChunkWriter) (err error) {
		var c chunk
		scanErr := s.scan(view, func(key string, stored []byte) bool {
			c.add(key, instant.T(be.Uint64(stored)), stored[8:])
			if len(c.records) >= chunkBytes {
				err = write(s.name, c.records, c.keys)
				c = chunk{records: c.records[:0]}
			}
			return err == nil
		})
		if err == nil && c.keys > 0 {
			err = write(s.name, c.records, c.keys)
		}
		return errors.Join(err, scanErr, view.Close())
	}
}
