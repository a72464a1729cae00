package state

import (
	"math"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/gale/gale/internal/engine/lsm"
)

// Copy-on-write flushes
//
// A checkpoint needs the changed entries as they were at the barrier, but the task should not pause while all of them
// are encoded. So another goroutine writes them, in the order of the files, and the task encodes an entry itself only
// if it needs that entry first. The "copy" is the encoded record. It is made before a read too, since user code can
// change a value in place through a slice or a pointer that it has read.
//
// Invariants:
//
//  1. The entries in flush.ids keep their place, key and order until the flush has ended. They all count as stored,
//     so Remove only marks them as deleted.
//  2. The writer has finished with the entries below flush.written, and may be reading those from there up to
//     flush.claimed. It reads an entry above that only after it has claimed it, under flush.mu.
//  3. The task uses an entry of the flush only if the writer has finished with it, or if it has a copy. It makes the
//     copy under flush.mu, and only of an entry that is not claimed. The writer then takes the copy instead.
//  4. A table has one flush at a time.
//
// Steps:
//
//  1. At the barrier, beginFlush takes the set of dirty entries. That is the task's whole pause.
//  2. The writer sorts them. It then claims a few at a time, encodes them without the lock, and moves written on.
//  3. Meanwhile the task calls copyBeforeUse on each entry that it is about to use. It waits only for an entry among
//     the few that are claimed.
//
// The simpler designs fail. Encoding at the barrier stops the task for a time that grows with its changes. A shallow
// copy shares the slices and maps within the values, which the task goes on changing. And a lock that the writer holds
// while it encodes is held nearly always, so the task would sleep at each copy.

// claimSize is how many entries the writer claims at a time.
const claimSize = 128

// smallTableBytes is the size up to which a table is written whole, since more files would cost more than they save.
const smallTableBytes = 16 << 10

type flush[V any] struct {
	slabs[V]
	ids bitset
	// whole says that ids has all entries, so the new run replaces the others.
	whole bool
	// live is the number of the table's entries that have a value, and searched says that the table has spilled.
	live     int
	searched bool
	// deletions has the entries that can be freed after the flush, if they are still deleted.
	deletions []uint32

	written  atomic.Uint64
	mu       sync.Mutex
	advanced sync.Cond
	claimed  uint64
	ended    bool
	// Only the task changes these.
	copied bitset
	copies []lsm.Record
	arena  []byte
	err    error
}

// beginFlush returns nil if no entry has changed.
func (t *Table[V]) beginFlush() *flush[V] {
	changed := t.dirty.count()
	if changed == 0 {
		return nil
	}
	for i, word := range t.dirty {
		t.stored[i] |= word
	}
	f := &flush[V]{slabs: t.slabs, ids: t.dirty, live: t.keys + t.parts, searched: t.spilled, deletions: t.deletions, copied: make(bitset, len(t.dirty))}
	f.advanced.L = &f.mu
	t.dirty, t.deletions = make(bitset, len(t.dirty)), nil
	// Encoding all again is cheaper than merging the changes into the files later.
	if bytes, _ := t.tree.Size(); !t.spilled && (2*changed >= f.live || bytes < smallTableBytes) {
		f.ids, f.whole = slices.Clone(t.stored), true
	}
	return f
}

// endFlush is called on the task's goroutine once the flush is in the tree.
func (t *Table[V]) endFlush() {
	if t.flush == nil {
		return
	}
	for _, id := range t.flush.deletions {
		if e := t.at(id); e.deleted && t.stored.has(id) && !t.dirty.has(id) {
			t.release(e)
		}
	}
	t.flush = nil
}

// copyBeforeUse must come before the task reads or changes an entry's value, deadline or deletion.
func (t *Table[V]) copyBeforeUse(e *Entry[V]) {
	if t.flush != nil {
		t.flush.copyIfNeeded(e, &t.coder)
	}
}

func (f *flush[V]) copyIfNeeded(e *Entry[V], c *coder) {
	if e.order < f.written.Load() || !f.ids.has(e.id) || f.copied.has(e.id) {
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	for !f.ended && e.order >= f.written.Load() && e.order <= f.claimed && f.claimed != 0 {
		f.advanced.Wait()
	}
	if f.ended || e.order < f.written.Load() {
		return
	}
	r, err := f.recordOf(e, c)
	if err != nil {
		f.err = err
	}
	if len(r.Value) > cap(f.arena)-len(f.arena) {
		f.arena = make([]byte, 0, max(len(r.Value), 16<<10))
	}
	f.arena = append(f.arena, r.Value...)
	r.Value = f.arena[len(f.arena)-len(r.Value):]
	e.copyAt, f.copies = uint32(len(f.copies)), append(f.copies, r)
	f.copied.set(e.id)
}

func (f *flush[V]) recordOf(e *Entry[V], c *coder) (r lsm.Record, err error) {
	r = lsm.Record{Order: e.order, Key: f.keyOf(e), Due: e.due, Deleted: e.deleted}
	if !e.deleted {
		r.Value, err = c.encode(&e.Value)
	}
	return r, err
}

// writeTo adds the flush to a tree, on any goroutine.
func (f *flush[V]) writeTo(tree *lsm.Tree) error {
	if f.whole {
		return tree.Replace(f.write)
	}
	bytes, err := tree.Append(f.write)
	if err != nil {
		return err
	}
	return tree.Compact(bytes, f.live, f.searched)
}

// end lets the task go on, also if the writer has failed or has never run.
func (f *flush[V]) end() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.ended = true
	f.written.Store(math.MaxUint64)
	f.advanced.Broadcast()
}

func (f *flush[V]) write(w *lsm.Writer) (err error) {
	defer f.end()
	var c coder
	var copies []*lsm.Record
	for sorted := sortEntries(&f.slabs, f.ids); len(sorted) > 0; {
		n := min(claimSize, len(sorted))
		for n < len(sorted) && sorted[n].order == sorted[n-1].order {
			n++
		}
		// These loads do not depend on each other, so the processor waits for all of their cache misses at once.
		for i := range sorted[:n] {
			sorted[i].order = f.at(sorted[i].id).order
		}
		copies, err = f.claim(sorted[:n], copies[:0])
		for i := 0; i < n && err == nil; i++ {
			err = f.writeEntry(w, f.at(sorted[i].id), copies[i], &c)
		}
		if err != nil {
			return err
		}
		sorted = sorted[n:]
	}
	return nil
}

// claim gives up the previous claim and takes the next entries. It appends the copy of each, or nil.
func (f *flush[V]) claim(next []sortKey, copies []*lsm.Record) ([]*lsm.Record, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.written.Store(next[0].order)
	f.claimed = max(next[len(next)-1].order, 1)
	f.advanced.Broadcast()
	for _, k := range next {
		if f.copied.has(k.id) {
			copies = append(copies, &f.copies[f.at(k.id).copyAt])
		} else {
			copies = append(copies, nil)
		}
	}
	return copies, f.err
}

func (f *flush[V]) writeEntry(w *lsm.Writer, e *Entry[V], r *lsm.Record, c *coder) error {
	if r == nil {
		own, err := f.recordOf(e, c)
		if err != nil {
			return err
		}
		r = &own
	}
	if r.Deleted && f.whole {
		return nil
	}
	return w.Add(r)
}
