package state

import (
	"math"
	"slices"
	"unsafe"

	"github.com/gale/gale/internal/engine/lsm"
	"github.com/gale/gale/internal/engine/value"
	"github.com/gale/gale/internal/engine/valuewire"
)

// Adopt restores tables from files that lie in the store's directory, and have only this task's keys. Later snapshots
// go on from those files. It removes all others from the directory, so it must come first, even with no tables.
func (s *Store) Adopt(tables []TableFiles) error {
	wanted := map[string]bool{}
	for _, files := range tables {
		for _, segment := range files.Segments {
			wanted[segment.Name] = true
		}
	}
	if err := s.Dir.RemoveOthers(func(name string) bool { return wanted[name] }); err != nil {
		return err
	}
	s.retained = [][]lsm.View{nil}
	for _, files := range tables {
		t := s.table(files.Table)
		view := t.adopt(files)
		s.retained[0] = append(s.retained[0], view)
		if err := t.loadAdopted(view); err != nil {
			return err
		}
	}
	return nil
}

func (t *Table[V]) adopt(files TableFiles) lsm.View {
	t.tree.Adopt(files.Segments)
	t.keys, t.parts = files.Keys, files.Parts
	return t.tree.View()
}

// loadAdopted reads as much into memory as fits. It reads on only to find the deadlines.
func (t *Table[V]) loadAdopted(view lsm.View) error {
	// A table that will spill gets no index for all of its keys.
	if n := t.keys + t.parts; t.index.len == 0 && t.store.MaxBytes == 0 && int64(n)*int64(unsafe.Sizeof(Entry[V]{})) < heap.room.Load() {
		t.noteGrowth(t.index.reserve(n))
	}
	scan := func(each func(*lsm.Record) error) error {
		return view.Scan(func(r *lsm.Record) error {
			if t.spilled && t.domain == NoTimers {
				return lsm.ErrStop
			}
			return each(r)
		})
	}
	return t.loadInGroups(scan, func(r *lsm.Record, hash uint64) *Entry[V] {
		e := t.insert(r.Key, hash, r.Order)
		t.stored.set(e.id)
		return e
	})
}

// A Scan calls each for some records, which need no order. A record is valid only until that call returns.
type Scan func(each func(*lsm.Record) error) error

// Load restores the keys of the named table that belong to the share. It is for checkpoints whose files cannot be adopted.
// The keys count as changed, so the next snapshot has them.
func (s *Store) Load(name string, share Share, scan Scan) error {
	t := s.table(name)
	return t.load(func(each func(*lsm.Record) error) error {
		var own lsm.Record
		return scan(func(r *lsm.Record) error {
			k, err := ParseKey(r.Key)
			if err != nil || !share.Has(k) {
				return err
			} else if hasMapOrNaN(k.value) {
				return t.loadCanonical(k, r)
			}
			own = *r
			own.Order = k.order(r.Key)
			return each(&own)
		})
	})
}

func (t *Table[V]) load(scan Scan) error {
	return t.loadInGroups(scan, func(r *lsm.Record, hash uint64) *Entry[V] {
		if e := t.find(r.Key, hash); e != nil {
			t.Remove(e)
		}
		e := t.insert(r.Key, hash, r.Order)
		t.revive(e)
		t.dirty.set(e.id)
		return e
	})
}

func hasMapOrNaN(v value.Value) bool {
	switch v.Kind() {
	case value.KindFloat32, value.KindFloat64:
		return math.IsNaN(v.Float())
	case value.KindList:
		return slices.ContainsFunc(v.Items(), hasMapOrNaN)
	default:
		return v.Kind() == value.KindMap
	}
}

// loadCanonical restores a key in the form that tuples now give it. Format 1 may have one key in several forms, since it kept
// the order of a map and the bits of a NaN. The further ones become parts of the key, so their timers and windows still fire.
func (t *Table[V]) loadCanonical(k Key, r *lsm.Record) error {
	k.value = valuewire.Canonical(k.value)
	for t.Find(k) != nil {
		k.part++
	}
	defer t.store.EvictIfFull()
	return t.decodeInto(t.Edit(k), r.Value, r.Due)
}

// loadInGroups decodes each record into the entry that add makes for it. It touches the index for a group of records first,
// so that the cache misses overlap. Otherwise a key would cost more to restore the larger its table is.
func (t *Table[V]) loadInGroups(scan Scan, add func(r *lsm.Record, hash uint64) *Entry[V]) error {
	const groupBytes = 8 << 10
	var group lsm.Records
	var hashes []uint64
	endGroup := func() error {
		for _, hash := range hashes {
			t.store.batch.loaded += uint64(t.index.first(hash))
		}
		rest := hashes
		for r := range group.All {
			if err := t.decodeInto(add(r, rest[0]), r.Value, r.Due); err != nil {
				return err
			}
			rest = rest[1:]
		}
		group, hashes = group[:0], hashes[:0]
		t.store.EvictIfFull()
		return nil
	}
	err := scan(func(r *lsm.Record) error {
		group.Add(r)
		hashes = append(hashes, indexHash(r.Key))
		if len(group) < groupBytes {
			return nil
		}
		return endGroup()
	})
	if err != nil {
		return err
	}
	return endGroup()
}
