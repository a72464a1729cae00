package state

import (
	"math"
	"unsafe"

	"github.com/gale/gale/internal/engine/instant"
)

// Entry is what a table has for one key. It has no pointer of its own, so the collector skips a table whose values have
// none, and with a value of one word it fills one cache line.
type Entry[V any] struct {
	Value V
	due   instant.T
	// timerAt is the time of the entry's timer in the heap, or 0. It is never after due. A deadline that moves
	// later keeps its timer, which is set again when it fires, so that sliding a deadline costs no heap operation.
	timerAt instant.T
	order   uint64
	id      uint32
	// deleted marks an entry that only says that its key has no value, whatever the files say.
	deleted bool
	// queued says that the queue on the disk has the key, at the entry's deadline or before it.
	queued bool
	// key has the key's length and then its bytes, so it begins with a short key's packedKey. The length is 0 in a free
	// entry, and longKey if the key is in slabs.longKeys.
	key [26]byte
}

func (e *Entry[V]) isFree() bool { return e.key[0] == 0 }

// Due returns the entry's deadline, or 0.
func (e *Entry[V]) Due() instant.T { return e.due }

const (
	slabSize = 256
	longKey  = math.MaxUint8
)

// slabs hold entries at fixed addresses. A copy of this struct stays valid for the entries that it has.
type slabs[V any] struct {
	// These are no pointers to arrays, since the check of such a pointer for nil would miss the cache.
	entries  [][]Entry[V]
	longKeys [][][]byte
}

func (s *slabs[V]) at(id uint32) *Entry[V] { return &s.entries[id/slabSize][id%slabSize] }

func (s *slabs[V]) keyOf(e *Entry[V]) []byte {
	if e.key[0] == longKey {
		return s.longKeys[e.id/slabSize][e.id%slabSize]
	}
	return e.key[1 : 1+e.key[0]]
}

// A cache has the entries of a table that are in memory. That is all of them until the table has spilled.
type cache[V any] struct {
	slabs[V]
	index hashIndex
	// used counts the ids that have been given out, and free has those that were returned.
	used uint32
	free []uint32
	// dirty has the entries that have changed since the last flush began. stored has those whose keys are in the
	// files, or are being written to them.
	dirty, stored bitset
	// deletions may have the deleted entries that no flush has taken yet.
	deletions []uint32
	timers    timerQueue
	// high is the highest order so far, and notLow the complement of the lowest.
	notLow, high uint64
	// bytes is the memory of all this, without what the values point to.
	bytes int
}

func (c *cache[V]) find(key []byte, hash uint64) *Entry[V] {
	slots := c.index.shardOf(hash).slots
	mask := len(slots) - 1
	for at := int(uint32(hash)) & mask; uint(at) < uint(len(slots)) && slots[at] != 0; at = (at + 1) & mask {
		if slots[at].hash() == uint32(hash) {
			if e := c.at(slots[at].id()); string(c.keyOf(e)) == string(key) {
				return e
			}
		}
	}
	return nil
}

// findPacked is find for a short key.
func (c *cache[V]) findPacked(key packedKey) *Entry[V] {
	hash := key.hash()
	slots := c.index.shardOf(hash).slots
	mask := len(slots) - 1
	for at := int(uint32(hash)) & mask; uint(at) < uint(len(slots)) && slots[at] != 0; at = (at + 1) & mask {
		if slots[at].hash() == uint32(hash) {
			if e := c.at(slots[at].id()); le.Uint64(e.key[:]) == key.low && le.Uint64(e.key[8:]) == key.high {
				return e
			}
		}
	}
	return nil
}

// insert adds an entry for a key that has none, as a deleted one.
func (c *cache[V]) insert(key []byte, hash, order uint64) *Entry[V] {
	id, grown := c.used, 0
	if last := len(c.free) - 1; last >= 0 {
		id, c.free = c.free[last], c.free[:last]
	} else {
		c.used++
	}
	if int(id/slabSize) == len(c.entries) {
		grown += c.addSlab()
	}
	e := c.at(id)
	e.id, e.order, e.deleted = id, order, true
	c.notLow, c.high = max(c.notLow, ^order), max(c.high, order)
	if len(key) < len(e.key) {
		clear(e.key[:1+maxPackedBytes])
		e.key[0] = uint8(copy(e.key[1:], key))
	} else {
		keys := &c.longKeys[id/slabSize]
		if *keys == nil {
			*keys = make([][]byte, slabSize)
			grown += slabSize * int(unsafe.Sizeof(key))
		}
		e.key[0], (*keys)[id%slabSize] = longKey, append([]byte(nil), key...)
		c.bytes += len(key)
	}
	c.noteGrowth(grown + c.index.add(hash, id))
	return e
}

func (c *cache[V]) noteGrowth(bytes int) {
	if bytes > 0 {
		c.bytes += bytes
		heap.noteGrowth(bytes)
	}
}

func (c *cache[V]) addSlab() (bytes int) {
	slab := make([]Entry[V], slabSize)
	c.entries, c.longKeys = append(c.entries, slab), append(c.longKeys, nil)
	c.dirty, c.stored = append(c.dirty, make(bitset, slabSize/64)...), append(c.stored, make(bitset, slabSize/64)...)
	return slabSize * int(unsafe.Sizeof(slab[0]))
}

// release frees a deleted entry. No flush may need it.
func (c *cache[V]) release(e *Entry[V]) {
	key := c.keyOf(e)
	c.index.remove(indexHash(key), e.id)
	if e.key[0] == longKey {
		c.longKeys[e.id/slabSize][e.id%slabSize] = nil
		c.bytes -= len(key)
	}
	e.key[0] = 0
	c.dirty.unset(e.id)
	c.stored.unset(e.id)
	c.free = append(c.free, e.id)
}

// live yields the entries that have a value. Those that are added meanwhile may be left out.
func (c *cache[V]) live(yield func(*Entry[V]) bool) {
	for id := range c.used {
		if e := c.at(id); !e.deleted && !yield(e) {
			return
		}
	}
}
