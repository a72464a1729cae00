package state

import (
	"bytes"
	"cmp"
	"fmt"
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
func (t *Table[V]) evict() {
	if t.pinned {
		return
	}
	t.writeBack()
	if t.domain != NoTimers {
		check(t.deadlines.Push(t.writeDeadlines))
	}
	t.cache, t.spilled, t.sampledAt = cache[V]{}, true, 0
}

func (t *Table[V]) writeDeadlines(w *lsm.Writer) (err error) {
	var keys []timer
	for e := range t.live {
		if e.due != 0 && !e.queued {
			keys = append(keys, timer{e.due, e.id})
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
