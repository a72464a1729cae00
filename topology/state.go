package topology

import (
	"iter"
	"strings"
	"time"

	"github.com/gale/gale/internal/engine/flow"
	"github.com/gale/gale/internal/engine/instant"
	"github.com/gale/gale/internal/engine/state"
)

// Key is what a tuple was grouped by: the values of the fields in the bolt's [Fields] grouping. Under any other
// grouping it has no fields, and stands for the whole task. It is safe to keep.
//
// A Key comes only from a tuple, a timer or state, and cannot be made by hand. So a key's state is always on the task
// that its tuples go to.
type Key state.Key

// Key returns the tuple's key. It panics under a [PartialKey] grouping.
func (t Tuple) Key() Key { return Key(flow.Tuple(t).Key()) }

// Len returns the number of fields.
func (k Key) Len() int { return state.Key(k).Len() }

// Value returns field number i, from 0, in the order of the grouping.
func (k Key) Value(i int) Value { return Value(state.Key(k).Field(i)) }

// String returns the fields for people to read, with commas between. A key of one string is that string.
func (k Key) String() string {
	fields := make([]string, k.Len())
	for i := range fields {
		fields[i] = k.Value(i).String()
	}
	return strings.Join(fields, ", ")
}

// State is keyed state: one value for each of a task's keys. Declare it with [NewState], and use it only on the
// task's goroutine.
//
// Declaring any state turns the topology's checkpoints on. The state is saved in each checkpoint, is restored after a
// failure, and follows its keys when the parallelism changes.
type State[V any] struct {
	table *state.Table[V]
	store *state.Store
	ttl   time.Duration
}

// StateOption changes how state is kept.
type StateOption struct{ ttl time.Duration }

// ExpireAfter gives state a time to live. A key's value is deleted when [State.At] has not been called for it for so
// long, by the wall clock. ExpireAfter panics unless d is positive.
func ExpireAfter(d time.Duration) StateOption {
	must(d > 0, "topology.ExpireAfter: the time must be above 0")
	return StateOption{d}
}

// NewState declares keyed state. Call it in a bolt's Open. Checkpoints identify the state by the bolt's id and this
// name, so keep both when the code changes.
//
// V is saved as MessagePack, with struct fields by name, so fields can be added and removed later. NewState panics if
// V has something that would be lost that way: a field that is not exported, an interface, a channel or a function.
func NewState[V any](task *Task, name string, options ...StateOption) *State[V] {
	var s *State[V]
	s = newState(task, name, options, func(e *state.Entry[V]) { s.table.Remove(e) })
	return s
}

// newState calls expire for each entry whose time to live is over.
func newState[V any](task *Task, name string, options []StateOption, expire func(*state.Entry[V])) *State[V] {
	s, clock := &State[V]{store: task.store(), ttl: ttlOf(options)}, state.NoTimers
	if s.ttl != 0 {
		clock = state.ProcessingTime
	}
	s.table = newTable(task, name, clock, func(e *state.Entry[V], _ instant.T) error {
		expire(e)
		return nil
	})
	return s
}

func ttlOf(options []StateOption) (ttl time.Duration) {
	for _, option := range options {
		ttl = option.ttl
	}
	return ttl
}

func (t *Task) store() *state.Store {
	must(t.info().State != nil, "only bolts have keyed state; a spout saves its place as a topology.Replayer")
	return t.info().State
}

func newTable[V any](task *Task, name string, clock state.TimeDomain, expired func(*state.Entry[V], instant.T) error) *state.Table[V] {
	table, err := state.NewTable(task.store(), name, clock, expired)
	if err != nil {
		panic(err)
	}
	return table
}

func must(ok bool, otherwise string) {
	if !ok {
		panic(otherwise)
	}
}

// At returns a pointer to the key's value, to read and change. A new key gets the zero value. The pointer is valid
// until the bolt's method returns. If At is called in a loop over a state's keys, it is valid for that round only.
func (s *State[V]) At(key Key) *V { return s.edit(key, nil) }

// edit is At. It saves the look-up if the caller has found the key's entry.
func (s *State[V]) edit(key Key, e *state.Entry[V]) *V {
	if e == nil {
		e = s.table.Edit(state.Key(key))
	} else {
		s.table.MarkChanged(e)
	}
	if s.ttl != 0 {
		s.table.SetDue(e, s.store.Times[state.ProcessingTime].Add(s.ttl))
	}
	return &e.Value
}

// Get returns the key's value, if it has one. Do not change the maps, slices or pointers in it; use [State.At] for
// that.
func (s *State[V]) Get(key Key) (v V, ok bool) {
	if e := s.table.Find(state.Key(key)); e != nil {
		return e.Value, true
	}
	return v, false
}

// Delete removes the key's value.
func (s *State[V]) Delete(key Key) {
	if e := s.table.Find(state.Key(key)); e != nil {
		s.table.Remove(e)
	}
}

// All ranges over the task's keys and their values, in no particular order. The loop may change or delete the current
// key.
func (s *State[V]) All() iter.Seq2[Key, V] {
	return func(yield func(Key, V) bool) {
		s.table.All(func(key state.Key, v V) bool { return yield(Key(key), v) })
	}
}
