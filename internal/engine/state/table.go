package state

import (
	"fmt"
	"reflect"

	"github.com/gale/gale/internal/engine/instant"
	"github.com/gale/gale/internal/engine/lsm"
)

// Table has a value for each key, and may have a deadline for it.
type Table[V any] struct {
	header
	store *Store
	// expired is called when an entry's deadline is reached. The deadline is cleared before the call.
	expired func(*Entry[V], instant.T) error
	// passive says that deadlines are only stored.
	passive bool
	// keys counts the keys that have a value, and parts their further entries, in memory and on the disk.
	keys, parts int
	// lookups counts the calls of Find and Edit since the last batch began.
	lookups int
	coder   coder

	cache[V]
	// tree has the table as it was at the last flush.
	tree lsm.Tree
	// flush is the one that a snapshot has begun, until the task has seen that it has ended.
	flush *flush[V]
	spill
}

// NewTable declares a table. Unless domain is NoTimers, expired is called for each entry whose deadline is
// reached.
func NewTable[V any](s *Store, name string, domain TimeDomain, expired func(*Entry[V], instant.T) error) (*Table[V], error) {
	if err := checkType(reflect.TypeFor[V](), map[reflect.Type]bool{}); err != nil {
		return nil, fmt.Errorf("state %q cannot be saved: %w", name, err)
	}
	t := &Table[V]{header: header{name, domain}, store: s, expired: expired}
	t.tree.Dir, t.deadlines.Dir = s.Dir, s.Dir
	if err := s.declare(t); err != nil {
		return nil, err
	}
	s.add(t)
	return t, nil
}

// KeyOf returns an entry's key.
func (t *Table[V]) KeyOf(e *Entry[V]) Key { return mustParseKey(t.keyOf(e)) }

// Find returns the key's entry for reading, or nil.
func (t *Table[V]) Find(k Key) *Entry[V] {
	if e := t.lookUp(k, false); e != nil && !e.deleted {
		return e
	}
	return nil
}

// Edit returns the key's entry for changing, and creates it if there is none.
func (t *Table[V]) Edit(k Key) *Entry[V] {
	e := t.lookUp(k, true)
	if e.deleted {
		t.revive(e)
	}
	t.MarkChanged(e)
	return e
}

// MarkChanged makes an entry from Find one from Edit.
func (t *Table[V]) MarkChanged(e *Entry[V]) {
	t.store.Edits++
	t.dirty.set(e.id)
}

// lookUp may return a deleted entry. It returns nil only if it is not to create one.
func (t *Table[V]) lookUp(k Key, create bool) *Entry[V] {
	t.lookups++
	if packed := k.pack(); packed.low != 0 {
		if e := t.findPacked(packed); e != nil {
			t.copyBeforeUse(e)
			return e
		} else if !create && !t.spilled {
			return nil
		}
	}
	return t.lookUpStored(k, create)
}

func (t *Table[V]) lookUpStored(k Key, create bool) *Entry[V] {
	key := k.append(t.store.scratch[:0])
	t.store.scratch = key
	hash := indexHash(key)
	switch e := t.find(key, hash); {
	case e != nil:
		t.copyBeforeUse(e)
		return e
	case t.spilled:
		return t.fetch(key, hash, k.order(key))
	case create:
		return t.insert(key, hash, k.order(key))
	}
	return nil
}

func (t *Table[V]) revive(e *Entry[V]) {
	e.deleted = false
	t.count(e, 1)
}

func (t *Table[V]) count(e *Entry[V], n int) {
	if isPart(t.keyOf(e)) {
		t.parts += n
	} else {
		t.keys += n
	}
}

// Remove deletes an entry that came from Find or Edit, or was passed to expired.
func (t *Table[V]) Remove(e *Entry[V]) {
	t.count(e, -1)
	var zero V
	e.Value, e.deleted = zero, true
	e.due, e.timerAt, e.queued = 0, 0, false
	t.MarkChanged(e)
	if t.stored.has(e.id) {
		t.deletions = append(t.deletions, e.id)
	} else {
		t.release(e)
	}
}

// All yields every key with its value, and every part. Keys that are added meanwhile may be left out.
func (t *Table[V]) All(yield func(Key, V) bool) {
	if t.spilled {
		t.scan(yield)
		return
	}
	t.store.scans++
	defer func() { t.store.scans-- }()
	for e := range t.live {
		t.copyBeforeUse(e)
		if !yield(t.KeyOf(e), e.Value) {
			return
		}
	}
}

func (t *Table[V]) close() {
	t.tree.Close()
	t.deadlines.Close()
}
