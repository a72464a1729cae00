package state

import (
	"github.com/gale/gale/internal/engine/instant"
	"github.com/gale/gale/internal/engine/lsm"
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
	return view.Scan(func(r *lsm.Record) error {
		if t.spilled && t.domain == NoTimers {
			return lsm.ErrStop
		}
		e := t.insert(r.Key, indexHash(r.Key), r.Order)
		t.stored.set(e.id)
		if err := t.decodeInto(e, r.Value, r.Due); err != nil {
			return err
		}
		t.store.EvictIfFull()
		return nil
	})
}

// Load restores one key of the named table, if it belongs to the share. It is for checkpoints whose files cannot be
// adopted. The key counts as changed, so the next snapshot has it.
func (s *Store) Load(name string, share Share, key, value []byte, due instant.T) error {
	k, err := ParseKey(key)
	if err != nil || !share.Has(k) {
		return err
	}
	if err := s.table(name).load(k.order(key), key, value, due); err != nil {
		return err
	}
	s.EvictIfFull()
	return nil
}

func (t *Table[V]) load(order uint64, key, value []byte, due instant.T) error {
	hash := indexHash(key)
	if e := t.find(key, hash); e != nil {
		t.Remove(e)
	}
	e := t.insert(key, hash, order)
	t.revive(e)
	t.dirty.set(e.id)
	return t.decodeInto(e, value, due)
}
