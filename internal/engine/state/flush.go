package state

import (
	"math"
	"math/bits"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/gale/gale/internal/engine/lsm"
)

// Copy-on-write flushes
//
// A checkpoint needs the changed entries as they were at the barrier, but the task should not pause while all of them
// are encoded. So another goroutine writes them, and the task encodes an entry itself only if it needs that entry first.
// The "copy" is the encoded record. It is made before a read too, since user code can change a value in place through a
// slice or a pointer that it has read.
//
// Invariants:
//
//  1. The entries in flush.pending keep their place and their key until the flush has ended. They all count as stored,
//     so Remove only marks them as deleted.
//  2. The writer has finished with the slabs through flush.finished, and may be reading the pending entries of the slab
//     flush.begun. It reads which those are under flush.mu, when it begins the slab.
//  3. The task uses a pending entry only once the writer has finished with its slab. Before the writer has begun that
//     slab, the task instead copies the entry, under flush.mu, and the entry is then no longer pending.
//  4. A table has one flush at a time.
//
// Steps:
//
//  1. At the barrier, beginFlush takes the set of dirty entries. That is the task's whole pause.
//  2. The writer walks the slabs, and encodes their pending entries without the lock. It sorts them and the task's
//     copies into runs of the table's tree.
//  3. Meanwhile the task calls copyBeforeUse on each entry that it is about to use. It waits only for the one slab that
//     the writer is in.
//
// The simpler designs fail. Encoding at the barrier stops the task for a time that grows with its changes. A shallow
// copy shares the slices and maps within the values, which the task goes on changing. And a lock that the writer holds
// while it encodes is held nearly always, so the task would sleep at each copy.

const (
	// smallTableBytes is the size up to which a table is written whole, since more files would cost more than they save.
	smallTableBytes = 16 << 10
	// A flush sorts at most this many bytes in memory, and no more than this share of the memory limit.
	maxSortBytes, sortShare = 128 << 20, 32
)

type flush[V any] struct {
	slabs[V]
	// low and high bound the entries' orders, and count is their number.
	low, high uint64
	count     int
	// whole says that all entries are pending, so the new runs replace the others.
	whole bool
	// live is the number of the table's entries that have a value, and searched says that the table has spilled.
	live     int
	searched bool
	// deletions has the entries that can be freed after the flush, if they are still deleted.
	deletions []uint32

	// finished and begun are -1 at first.
	finished atomic.Int32
	mu       sync.Mutex
	advanced sync.Cond
	begun    int32
	// Only the task changes pending, so it reads that without the lock.
	pending bitset
	copies  lsm.Records
	err     error
}

// beginFlush returns nil if no entry has changed.
func (t *Table[V]) beginFlush() *flush[V] {
	changed := t.dirty.count()
	if changed == 0 {
		return nil
	}
	outdated, stored := 0, t.stored.count()
	for i, word := range t.dirty {
		outdated += bits.OnesCount64(word & t.stored[i])
		t.stored[i] |= word
	}
	f := &flush[V]{
		slabs: t.slabs, low: ^t.notLow, high: t.high, count: changed, pending: t.dirty,
		live: t.keys + t.parts, searched: t.spilled, deletions: t.deletions,
	}
	f.advanced.L, f.begun = &f.mu, -1
	f.finished.Store(-1)
	t.dirty, t.deletions = make(bitset, len(t.dirty)), nil
	// If most of the files' records are outdated, encoding all again is cheaper than merging them later.
	if bytes, _ := t.tree.Size(); !t.spilled && (2*outdated >= stored || bytes < smallTableBytes) {
		f.pending, f.count, f.whole = slices.Clone(t.stored), f.live, true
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
		t.flush.copyIfPending(e, &t.coder)
	}
}

func (f *flush[V]) copyIfPending(e *Entry[V], c *coder) {
	slab := int32(e.id / slabSize)
	if slab <= f.finished.Load() || !f.pending.has(e.id) {
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	for slab <= f.begun && slab > f.finished.Load() {
		f.advanced.Wait()
	}
	if slab <= f.finished.Load() {
		return
	}
	var r lsm.Record
	if err := f.encode(e, c, &r); err != nil {
		f.err = err
	}
	f.copies.Add(&r)
	f.pending.unset(e.id)
}

func (f *flush[V]) encode(e *Entry[V], c *coder, r *lsm.Record) (err error) {
	r.Order, r.Key, r.Due, r.Deleted, r.Value = e.order, f.keyOf(e), e.due, e.deleted, nil
	if !e.deleted {
		r.Value, err = c.encode(&e.Value)
	}
	return err
}

// writeTo adds the flush to a tree, on any goroutine.
func (f *flush[V]) writeTo(tree *lsm.Tree) error {
	defer f.pass(math.MaxInt32)
	if f.whole {
		tree.Close()
	}
	w := flushWriter[V]{flush: f, sorter: lsm.NewSorter(f.count, f.low, f.high)}
	defer w.sorter.Release()
	written, limit := 0, min(int(heap.limit.Load()/sortShare), maxSortBytes)
	for slab := range int32(len(f.entries)) {
		if err := w.addSlab(slab); err != nil {
			return err
		}
		if w.sorter.Bytes() < limit && int(slab) < len(f.entries)-1 {
			continue
		}
		f.pass(slab)
		bytes, err := tree.Append(w.sorter.Drain)
		if err != nil {
			return err
		}
		written += bytes
	}
	if f.whole {
		return nil
	}
	return tree.Compact(written, f.live, f.searched)
}

// pass says that the writer has finished with a slab, and has not begun the next.
func (f *flush[V]) pass(slab int32) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.finished.Store(slab)
	f.advanced.Broadcast()
}

// flushWriter has what belongs to the goroutine that writes a flush.
type flushWriter[V any] struct {
	flush  *flush[V]
	sorter *lsm.Sorter
	coder  coder
	copies lsm.Records
}

// addSlab takes a slab's pending entries, and the copies that the task has made so far.
func (w *flushWriter[V]) addSlab(slab int32) error {
	pending, err := w.begin(slab)
	for r := range w.copies.All {
		w.add(r)
	}
	var r lsm.Record
	for i, word := range pending {
		for ; word != 0 && err == nil; word &= word - 1 {
			err = w.flush.encode(&w.flush.entries[slab][i<<6|bits.TrailingZeros64(word)], &w.coder, &r)
			w.add(&r)
		}
	}
	return err
}

func (w *flushWriter[V]) begin(slab int32) (pending [slabSize / 64]uint64, _ error) {
	f := w.flush
	f.mu.Lock()
	defer f.mu.Unlock()
	f.finished.Store(slab - 1)
	f.begun = slab
	f.advanced.Broadcast()
	copy(pending[:], f.pending[int(slab)*len(pending):])
	w.copies, f.copies = f.copies, w.copies[:0]
	return pending, f.err
}

func (w *flushWriter[V]) add(r *lsm.Record) {
	if !r.Deleted || !w.flush.whole {
		w.sorter.Add(r)
	}
}
