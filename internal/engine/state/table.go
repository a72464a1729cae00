package state

import (
	"container/heap"
	"fmt"
	"reflect"
	"sync/atomic"

	"github.com/gale/gale/internal/engine/instant"
)

// Table has a value for each key, and may have a deadline for it.
type Table[V any] struct {
	header
	store *Store
	// expired is called when an entry's deadline is reached. The deadline is cleared before the call.
	expired func(*Entry[V], instant.T) error
	// passive says that deadlines are only stored.
	passive bool

	entries map[string]*Entry[V]
	// slabs hold the entries at fixed addresses, where a snapshot can walk them while the map changes.
	slabs  [][]Entry[V]
	free   []*Entry[V]
	timers timerHeap[V]

	snapshot snapshotBuffer
	spill    *spill[V] // nil without a disk
}

// Entry is what a table has for one key.
type Entry[V any] struct {
	Value V
	key   string // empty in a free entry
	due   instant.T
	// timerAt is the time of the entry's timer in the heap, or 0. It is never after due. A deadline that moves
	// later keeps its timer, which is set again when it fires, so that sliding a deadline costs no heap operation.
	timerAt instant.T
	// storedDue is the deadline that the disk has for the entry.
	storedDue instant.T
	// version is that of the last snapshot that no longer needs the entry.
	version atomic.Uint32
	// dirty says that the entry has changed since it was written to the disk, and stored that the disk has it.
	dirty, stored bool
}

// Key returns the entry's key.
func (e *Entry[V]) Key() Key { return mustParseKey(e.key) }

// Due returns the entry's deadline, or 0.
func (e *Entry[V]) Due() instant.T { return e.due }

const maxSlab = 1024

// NewTable declares a table. Unless domain is NoTimers, expired is called for each entry whose deadline is
// reached.
func NewTable[V any](s *Store, name string, domain TimeDomain, expired func(*Entry[V], instant.T) error) (*Table[V], error) {
	if err := checkType(reflect.TypeFor[V](), map[reflect.Type]bool{}); err != nil {
		return nil, fmt.Errorf("state %q cannot be saved: %w", name, err)
	}
	t := &Table[V]{header: header{name, domain}, store: s, expired: expired, entries: map[string]*Entry[V]{}}
	if s.Disk != nil {
		t.spill = &spill[V]{Table: t, number: byte(len(s.tables)), capacity: initialCapacity}
	}
	return t, s.add(t)
}

// Find returns the key's entry for reading, or nil.
func (t *Table[V]) Find(k Key) *Entry[V] {
	var e *Entry[V]
	if text, ok := k.bare(); ok {
		e = t.entries[text]
	} else {
		t.store.scratch = k.append(t.store.scratch[:0])
		e = t.entries[string(t.store.scratch)]
	}
	if e != nil {
		t.saveBeforeUse(e)
	} else if t.spill != nil {
		t.store.scratch = k.append(t.store.scratch[:0])
		return t.spill.fetch(t.store.scratch)
	}
	return e
}

// Edit returns the key's entry for changing, and creates it if there is none.
func (t *Table[V]) Edit(k Key) *Entry[V] {
	t.store.Edits++
	// This is the fast path: a string key whose entry is in memory, and that no snapshot still needs.
	if text, ok := k.bare(); ok {
		if e := t.entries[text]; e != nil && e.version.Load() == t.store.version {
			e.dirty = true
			return e
		}
	}
	e := t.Find(k)
	if e == nil {
		t.store.scratch = k.append(t.store.scratch[:0])
		e = t.insert(string(t.store.scratch))
	}
	e.dirty = true
	return e
}

func (t *Table[V]) insert(key string) *Entry[V] {
	var e *Entry[V]
	if last := len(t.free) - 1; last >= 0 {
		e, t.free = t.free[last], t.free[:last]
		t.saveBeforeUse(e)
	} else {
		last := len(t.slabs) - 1
		if last < 0 || len(t.slabs[last]) == cap(t.slabs[last]) {
			last++
			t.slabs = append(t.slabs, make([]Entry[V], 0, min(len(t.entries)+8, maxSlab)))
		}
		slab := t.slabs[last]
		t.slabs[last] = slab[:len(slab)+1]
		e = &t.slabs[last][len(slab)]
		e.version.Store(t.store.version)
	}
	e.key, t.entries[key] = key, e
	return e
}

// Remove deletes an entry that came from Find or Edit, or was passed to expired.
func (t *Table[V]) Remove(e *Entry[V]) {
	t.store.Edits++
	if e.stored {
		t.spill.erase(e)
	}
	delete(t.entries, e.key)
	var zero V
	e.Value, e.key = zero, ""
	e.due, e.timerAt, e.storedDue = 0, 0, 0
	e.dirty, e.stored = false, false
	t.free = append(t.free, e)
}

// SetDue sets the deadline of an entry that came from Edit, or clears it if due is 0.
func (t *Table[V]) SetDue(e *Entry[V], due instant.T) {
	e.due = due
	if t.passive {
		return
	}
	t.store.latest[t.domain] = max(t.store.latest[t.domain], due)
	if due != 0 && (e.timerAt == 0 || due < e.timerAt) {
		e.timerAt = due
		heap.Push(&t.timers, timer[V]{due, e})
		if len(t.timers) > 2*len(t.entries)+maxSlab {
			t.timers.rebuild(t.entries)
		}
	}
}

func (t *Table[V]) nextTimer() (next instant.T) {
	if len(t.timers) > 0 {
		next = t.timers[0].at
	}
	if t.spill != nil {
		next = instant.Earlier(next, t.spill.nextTimer())
	}
	return next
}

// expire fires the timers that are due by now, the earliest first.
func (t *Table[V]) expire(now instant.T) error {
	for next := t.nextTimer(); next != 0 && next <= now; next = t.nextTimer() {
		if len(t.timers) == 0 || t.timers[0].at > next {
			t.spill.fetchDue(now)
			continue
		}
		e := heap.Pop(&t.timers).(timer[V]).entry
		if e.timerAt != next {
			continue
		}
		t.saveBeforeUse(e)
		due := e.due
		e.timerAt = 0
		if due != next {
			t.SetDue(e, due)
			continue
		}
		e.due, e.dirty = 0, true
		if err := t.expired(e, due); err != nil {
			return err
		}
		t.store.EvictIfFull()
	}
	return nil
}

// All yields every key with its value. Keys that are added meanwhile may be left out.
func (t *Table[V]) All(yield func(Key, V) bool) {
	if t.spill != nil {
		t.spill.all(yield)
		return
	}
	for _, e := range t.entries {
		t.saveBeforeUse(e)
		if !yield(e.Key(), e.Value) {
			return
		}
	}
}

func (t *Table[V]) evictIfFull() {
	if t.spill != nil && len(t.entries) >= t.spill.capacity {
		t.spill.evict()
	}
}

func (t *Table[V]) load(r Record) error {
	e := t.insert(string(r.Key))
	e.dirty = true
	if t.domain != NoTimers || t.passive {
		t.SetDue(e, r.Due)
	}
	return decode(r.Value, &e.Value)
}

type timer[V any] struct {
	at    instant.T
	entry *Entry[V]
}

// timerHeap has the earliest timer first. Timers are not removed from it: one whose time differs from its entry's
// timerAt is stale, and is skipped.
type timerHeap[V any] []timer[V]

func (a timerHeap[V]) Len() int           { return len(a) }
func (a timerHeap[V]) Less(i, j int) bool { return a[i].at < a[j].at }
func (a timerHeap[V]) Swap(i, j int)      { a[i], a[j] = a[j], a[i] }
func (a *timerHeap[V]) Push(x any)        { *a = append(*a, x.(timer[V])) }

func (a *timerHeap[V]) Pop() any {
	last := (*a)[len(*a)-1]
	*a = (*a)[:len(*a)-1]
	return last
}

// rebuild drops the stale timers.
func (a *timerHeap[V]) rebuild(entries map[string]*Entry[V]) {
	*a = (*a)[:0]
	for _, e := range entries {
		if e.timerAt != 0 {
			*a = append(*a, timer[V]{e.timerAt, e})
		}
	}
	heap.Init(a)
}
