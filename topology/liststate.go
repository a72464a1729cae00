package topology

import (
	"iter"
	"slices"

	"github.com/gale/gale/internal/engine/state"
)

// ListState is keyed state with a list for each key. The list is stored in pages, so a checkpoint writes only the pages
// that have changed, and only those in use need to be in memory. In all else it is like [State].
type ListState[V any] struct{ pages *State[listPage[V]] }

// A key's own entry has its latest items, and says which parts have the earlier ones.
type listPage[V any] struct {
	Items []V `msgpack:"items"`
	Len   int `msgpack:"len,omitempty"`
	// The parts are those above Dropped, through Last.
	Dropped uint32 `msgpack:"dropped,omitempty"`
	Last    uint32 `msgpack:"last,omitempty"`
}

const listPageItems = 64

// NewListState declares list state, as [NewState] does a value. [ExpireAfter] deletes a key's whole list when nothing has
// been appended to it for that long.
func NewListState[V any](task *Task, name string, options ...StateOption) *ListState[V] {
	s := &ListState[V]{}
	s.pages = newState(task, name, options, func(e *state.Entry[listPage[V]]) { s.Clear(Key(s.pages.table.KeyOf(e))) })
	return s
}

// Append adds items to the end of the key's list.
func (s *ListState[V]) Append(key Key, items ...V) {
	if len(items) == 0 {
		return
	}
	head := s.pages.At(key)
	head.Len += len(items)
	for _, item := range items {
		head.Items = append(head.Items, item)
		if len(head.Items) == listPageItems {
			head.Last++
			s.pages.table.Edit(state.Key(key).WithPart(head.Last)).Value.Items, head.Items = head.Items, nil
		}
	}
}

// Len returns the number of items in the key's list.
func (s *ListState[V]) Len(key Key) int {
	head, _ := s.pages.Get(key)
	return head.Len
}

// All ranges over the key's items, from the first. The loop must not change that list, or the maps and slices in its
// items.
func (s *ListState[V]) All(key Key) iter.Seq[V] {
	return func(yield func(V) bool) {
		head, _ := s.pages.Get(key)
		for part := head.Dropped + 1; part <= head.Last+1; part++ {
			page := head
			if part <= head.Last {
				page = s.pages.table.ReadPart(state.Key(key).WithPart(part), int(part-head.Dropped))
			}
			for _, item := range page.Items {
				if !yield(item) {
					return
				}
			}
		}
	}
}

// RemoveFirst removes the first n items of the key's list, or all if it has fewer.
func (s *ListState[V]) RemoveFirst(key Key, n int) {
	table := s.pages.table
	e := table.Find(state.Key(key))
	if e == nil || n <= 0 {
		return
	}
	table.MarkChanged(e)
	head := &e.Value
	n = min(n, head.Len)
	head.Len -= n
	for n > 0 && head.Dropped < head.Last {
		page := table.Edit(state.Key(key).WithPart(head.Dropped + 1))
		if n < len(page.Value.Items) {
			page.Value.Items = slices.Delete(page.Value.Items, 0, n)
			return
		}
		n -= len(page.Value.Items)
		table.Remove(page)
		head.Dropped++
	}
	head.Items = slices.Delete(head.Items, 0, n)
	if head.Len == 0 {
		table.Remove(e)
	}
}

// Clear removes the key's list.
func (s *ListState[V]) Clear(key Key) { s.RemoveFirst(key, s.Len(key)) }

// Keys ranges over the task's keys that have a list, in no particular order.
func (s *ListState[V]) Keys() iter.Seq[Key] { return s.pages.ownKeys }

// ownKeys leaves out the parts of lists and maps.
func (s *State[V]) ownKeys(yield func(Key) bool) {
	s.table.All(func(key state.Key, _ V) bool { return key.Part() != 0 || yield(Key(key)) })
}
