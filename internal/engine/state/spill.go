package state

import (
	"bytes"
	"cmp"
	"fmt"
	"math/bits"
	"slices"

	"github.com/gale/gale/internal/engine/instant"
	"github.com/gale/gale/internal/engine/lsm"
)

// spill is what a table needs once it has outgrown memory. Its entries in memory are then a write-back cache of its tree.
type spill struct {
	// spilled says that the tree may have keys that the cache lacks.
	spilled bool
	// deadlines has each key that has a deadline and is not in memory, at that deadline or before it. A record's key
	// begins with the order. Nothing is deleted from it: a key that comes up too early is just brought into memory.
	deadlines lsm.Queue
	reader    lsm.Reader
	// pinned says that entries are in use across a call of the user's code.
	pinned bool
	// held has the entries that had changed when a scan began, and heldCount their number. It is nil if there are none.
	held      bitset
	heldCount int
	// slowReads says that look-ups have been waiting for a device, and not just copying from the page cache.
	slowReads bool
	// valueBytes is about how much memory a value points to. It was sampled when the cache had sampledAt entries.
	valueBytes, sampledAt int
}

// inflation is about how many times larger a value is in memory than encoded.
const inflation = 3

// fetch brings a key into memory. If it has no value, its entry is a deleted one, which saves the next look-up.
func (t *Table[V]) fetch(key []byte, hash, order uint64) *Entry[V] {
	found, err := t.tree.Get(order, key, &t.reader)
	check(err)
	e := t.insert(key, hash, order)
	if found {
		t.fill(e, &t.reader.Record)
	}
	return e
}

// cachedParts is how many of a key's parts ReadPart brings into memory, since a short list may be read for each tuple.
const cachedParts = 64

// ReadPart returns a key's value, or the zero value, for round n of a loop over one key's parts. Nothing is evicted
// within such a loop, and the parts may exceed the memory. So it brings only the first few into the cache.
func (t *Table[V]) ReadPart(k Key, n int) (v V) {
	if t.spilled && n >= cachedParts {
		key := k.append(t.store.scratch[:0])
		t.store.scratch = key
		if t.find(key, indexHash(key)) == nil {
			return t.readStored(key, k.order(key))
		}
	}
	if e := t.Find(k); e != nil {
		return e.Value
	}
	return v
}

func (t *Table[V]) readStored(key []byte, order uint64) (v V) {
	found, err := t.tree.Get(order, key, &t.reader)
	check(err)
	if found {
		check(t.decode(t.reader.Value, &v))
	}
	return v
}

// fill gives a new entry what the tree has for it.
func (t *Table[V]) fill(e *Entry[V], r *lsm.Record) {
	check(t.decodeInto(e, r.Value, r.Due))
	e.queued = true
	t.stored.set(e.id)
}

func (t *Table[V]) decodeInto(e *Entry[V], value []byte, due instant.T) error {
	e.deleted = false
	if t.domain != NoTimers || t.passive {
		t.SetDue(e, due)
	}
	return t.decode(value, &e.Value)
}

func (t *Table[V]) decode(value []byte, into *V) error {
	if err := t.coder.decode(value, into); err != nil {
		return fmt.Errorf("state %q does not fit its type: %w; keep the type, or give the state another name", t.name, err)
	}
	return nil
}

// memory estimates what the cache takes. It samples the values again if asked to, or if their number has doubled.
func (t *Table[V]) memory(sample bool) int {
	if n := t.index.len; n > 0 && (sample || n >= 2*t.sampledAt) {
		const samples = 64
		encoded, seen := 0, 0
		for id, step := uint32(0), t.used/samples+1; id < t.used; id += step {
			// The flush only reads too, so no copy is needed. A value that cannot be encoded fails there.
			if e := t.at(id); !e.deleted {
				value, _ := t.coder.encode(&e.Value)
				encoded += len(value)
			}
			seen++
		}
		t.valueBytes, t.sampledAt = inflation*encoded/seen, n
	}
	return t.bytes + t.valueBytes*t.index.len
}

// writeBack brings the tree up to date.
func (t *Table[V]) writeBack() {
	t.store.awaitSnapshot()
	t.flush = t.beginFlush()
	if t.flush != nil {
		check(t.flush.writeTo(&t.tree))
		t.endFlush()
	}
}

// evict empties the whole cache. Hot keys are soon back, whereas an LRU list would slow down every access.
// It reports false if the entries are in use.
func (t *Table[V]) evict() bool {
	if t.pinned || t.held != nil && t.index.len-t.heldCount < max(slabSize, int(t.used/4)) {
		return false
	}
	t.writeBack()
	if t.domain != NoTimers {
		check(t.deadlines.Push(t.writeDeadlines))
	}
	t.spilled, t.sampledAt = true, 0
	if t.held == nil {
		t.cache = cache[V]{}
		return true
	}
	for id := range t.used {
		if e := t.at(id); !e.isFree() && !t.held.has(id) {
			t.release(e)
			*e = Entry[V]{id: id, deleted: true}
		}
	}
	return true
}

// hold keeps the changed entries at their addresses during a scan, and marks them as changed again after it. The user's
// code may have pointers to their values, and write through those within the loop or after it.
func (t *Table[V]) hold() (release func()) {
	outer, outerCount := t.held, t.heldCount
	t.markHeld()
	held := slices.Clone(t.dirty)
	for i, word := range outer {
		held[i] |= word
	}
	if n := held.count(); n > 0 {
		t.held, t.heldCount = held, n
	}
	return func() {
		t.markHeld()
		t.held, t.heldCount = outer, outerCount
	}
}

func (t *Table[V]) markHeld() {
	for i, word := range t.held {
		for ; word != 0; word &= word - 1 {
			if id := uint32(i<<6 | bits.TrailingZeros64(word)); !t.at(id).deleted {
				t.dirty.set(id)
			}
		}
	}
}

func (t *Table[V]) writeDeadlines(w *lsm.Writer) (err error) {
	var keys []timer
	for e := range t.live {
		if e.due != 0 && !e.queued {
			keys = append(keys, timer{at: e.due, id: e.id})
		}
	}
	// Keys with one deadline are read back together, which is quickest in the order of the tree.
	slices.SortFunc(keys, func(a, b timer) int {
		if a.at != b.at {
			return cmp.Compare(a.at, b.at)
		}
		return cmp.Compare(t.at(a.id).order, t.at(b.id).order)
	})
	var key []byte
	for i := 0; i < len(keys) && err == nil; i++ {
		e := t.at(keys[i].id)
		key = append(be.AppendUint64(key[:0], e.order), t.keyOf(e)...)
		err = w.Add(&lsm.Record{Order: uint64(keys[i].at), Key: key})
	}
	return err
}

// fetchDue brings the entries with the earliest deadlines into memory.
func (t *Table[V]) fetchDue(now instant.T) {
	t.store.EvictIfFull()
	var missing []wanted
	left := slabSize
	check(t.deadlines.Pop(func(r *lsm.Record) bool {
		if left == 0 || instant.T(r.Order) > now {
			return false
		}
		left--
		missing = append(missing, wanted{order: be.Uint64(r.Key), key: bytes.Clone(r.Key[8:])})
		return true
	}))
	t.fetchAll(missing)
	for _, w := range missing {
		t.find(w.key, indexHash(w.key)).queued = false
	}
}

// scan is All for a table that has spilled.
func (t *Table[V]) scan(yield func(Key, V) bool) {
	for _, each := range t.store.tables {
		defer each.hold()()
	}
	t.writeBack()
	view := t.tree.View()
	defer view.Release()
	check(view.Scan(func(r *lsm.Record) error {
		var v V
		if err := t.decode(r.Value, &v); err != nil {
			return err
		} else if !yield(mustParseKey(r.Key), v) {
			return lsm.ErrStop
		}
		t.store.EvictIfFull()
		return nil
	}))
}
