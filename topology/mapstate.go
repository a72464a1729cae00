package topology

import (
	"iter"
	"math/bits"
	"reflect"
	"slices"

	"github.com/gale/gale/internal/engine/keyhash"
	"github.com/gale/gale/internal/engine/state"
	"github.com/gale/gale/internal/engine/value"
)

// MapKey is the types that the keys within a [MapState] can have.
type MapKey interface {
	~string | ~int | ~int8 | ~int16 | ~int32 | ~int64 | ~uint | ~uint8 | ~uint16 | ~uint32 | ~uint64
}

// MapState is keyed state with a map for each key. The map is stored in pages, so a checkpoint writes only the pages
// that have changed, and only those in use need to be in memory. In all else it is like [State].
type MapState[K MapKey, V any] struct{ pages *State[mapPage[K, V]] }

// The pages are the buckets of linear hashing, which grows a table by splitting one bucket at a time. A key's own entry
// is its first bucket, and its parts are the others. An empty one is not stored.
type mapPage[K MapKey, V any] struct {
	Entries []mapEntry[K, V] `msgpack:"entries"`
	// Len and LastBucket are only in the key's own entry.
	Len        int    `msgpack:"len,omitempty"`
	LastBucket uint32 `msgpack:"last,omitempty"`
}

type mapEntry[K MapKey, V any] struct {
	Key   K `msgpack:"k"`
	Value V `msgpack:"v"`
}

const entriesPerBucket = 16

// NewMapState declares map state, as [NewState] does a value. [ExpireAfter] deletes a key's whole map when
// [MapState.At] has not been called for it for that long.
func NewMapState[K MapKey, V any](task *Task, name string, options ...StateOption) *MapState[K, V] {
	s := &MapState[K, V]{}
	s.pages = newState(task, name, options, func(e *state.Entry[mapPage[K, V]]) { s.Clear(Key(s.pages.table.KeyOf(e))) })
	return s
}

// bucketOf is the same in every process, and for every width of an integer.
func bucketOf[K MapKey](k K, lastBucket uint32) uint32 {
	if lastBucket == 0 {
		return 0
	}
	var field value.Value
	switch v := reflect.ValueOf(&k).Elem(); {
	case v.CanInt():
		field = value.Int64(v.Int())
	case v.CanUint():
		field = value.Int64(int64(v.Uint()))
	default:
		field = value.String(v.String())
	}
	mask := uint32(1)<<bits.Len32(lastBucket) - 1
	bucket := uint32(keyhash.Seed.Add(field)) & mask
	if bucket > lastBucket {
		bucket &= mask >> 1
	}
	return bucket
}

func (p *mapPage[K, V]) index(k K) int {
	return slices.IndexFunc(p.Entries, func(e mapEntry[K, V]) bool { return e.Key == k })
}

// At returns a pointer to the value of k in the key's map, to read and change. A new k gets the zero value. The pointer
// is valid as that of [State.At] is, but only until the next call of At or Delete for this key.
func (s *MapState[K, V]) At(key Key, k K) *V {
	head := s.pages.At(key)
	page := &s.pages.table.Edit(state.Key(key).WithPart(bucketOf(k, head.LastBucket))).Value
	if at := page.index(k); at >= 0 {
		return &page.Entries[at].Value
	}
	page.Entries = append(page.Entries, mapEntry[K, V]{Key: k})
	head.Len++
	if head.Len > entriesPerBucket*int(head.LastBucket+1) {
		s.split(key, head)
		return s.At(key, k)
	}
	return &page.Entries[len(page.Entries)-1].Value
}

// split adds a bucket, which takes about half of the entries of an earlier one.
func (s *MapState[K, V]) split(key Key, head *mapPage[K, V]) {
	head.LastBucket++
	table, added := s.pages.table, head.LastBucket
	from := table.Edit(state.Key(key).WithPart(added &^ (1 << (bits.Len32(added) - 1))))
	to := table.Edit(state.Key(key).WithPart(added))
	entries := from.Value.Entries
	from.Value.Entries = nil
	for _, entry := range entries {
		page := &from.Value
		if bucketOf(entry.Key, added) == added {
			page = &to.Value
		}
		page.Entries = append(page.Entries, entry)
	}
	s.removeIfEmpty(from)
	s.removeIfEmpty(to)
}

func (s *MapState[K, V]) removeIfEmpty(e *state.Entry[mapPage[K, V]]) {
	if len(e.Value.Entries) == 0 && e.Value.Len == 0 {
		s.pages.table.Remove(e)
	}
}

// find returns the entry of k's bucket and k's position in it, or nil.
func (s *MapState[K, V]) find(key Key, k K) (head, page *state.Entry[mapPage[K, V]], at int) {
	head = s.pages.table.Find(state.Key(key))
	if head == nil {
		return nil, nil, 0
	}
	page = s.pages.table.Find(state.Key(key).WithPart(bucketOf(k, head.Value.LastBucket)))
	if page == nil || page.Value.index(k) < 0 {
		return head, nil, 0
	}
	return head, page, page.Value.index(k)
}

// Get returns the value of k in the key's map, if it has one. Do not change the maps, slices or pointers in it.
func (s *MapState[K, V]) Get(key Key, k K) (v V, ok bool) {
	if _, page, at := s.find(key, k); page != nil {
		return page.Value.Entries[at].Value, true
	}
	return v, false
}

// Delete removes k from the key's map.
func (s *MapState[K, V]) Delete(key Key, k K) {
	head, page, at := s.find(key, k)
	if page == nil {
		return
	}
	s.pages.table.MarkChanged(head)
	s.pages.table.MarkChanged(page)
	page.Value.Entries = slices.Delete(page.Value.Entries, at, at+1)
	head.Value.Len--
	if page != head {
		s.removeIfEmpty(page)
	}
	s.removeIfEmpty(head)
}

// Len returns the number of entries in the key's map.
func (s *MapState[K, V]) Len(key Key) int {
	head, _ := s.pages.Get(key)
	return head.Len
}

// All ranges over the key's map, in no particular order. The loop may change or delete the current entry, but must add none.
func (s *MapState[K, V]) All(key Key) iter.Seq2[K, V] {
	return func(yield func(K, V) bool) {
		head, _ := s.pages.Get(key)
		for bucket := range head.LastBucket + 1 {
			page := s.pages.table.ReadPart(state.Key(key).WithPart(bucket), int(bucket))
			for _, entry := range slices.Clone(page.Entries) {
				if !yield(entry.Key, entry.Value) {
					return
				}
			}
		}
	}
}

// Clear removes the key's map.
func (s *MapState[K, V]) Clear(key Key) {
	head, _ := s.pages.Get(key)
	for bucket := range head.LastBucket + 1 {
		s.pages.Delete(Key(state.Key(key).WithPart(bucket)))
	}
}

// Keys ranges over the task's keys that have a map, in no particular order.
func (s *MapState[K, V]) Keys() iter.Seq[Key] { return s.pages.ownKeys }
