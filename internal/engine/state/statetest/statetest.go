// Package statetest compares keyed state with a plain map, with or without a disk. [Run] is its test suite.
package statetest

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"github.com/gale/gale/internal/engine/instant"
	"github.com/gale/gale/internal/engine/state"
	"github.com/gale/gale/internal/engine/value"
	"github.com/gale/gale/internal/java/javahash"
)

// item has a slice that is changed in place, which a shallow snapshot would get wrong.
type item struct {
	counts []int
	due    instant.T
}

type subject struct {
	t     *testing.T
	store *state.Store
	table *state.Table[[]int]
	fired map[string]instant.T
}

func newSubject(t *testing.T, disk state.Disk) *subject {
	s := &subject{t: t, store: &state.Store{Disk: disk}, fired: map[string]instant.T{}}
	var err error
	s.table, err = state.NewTable(s.store, "t", state.EventTime, func(e *state.Entry[[]int], due instant.T) error {
		s.fired[e.Key().Field(0).Text()] += due
		s.table.Remove(e)
		return nil
	})
	s.check(err)
	return s
}

func (s *subject) check(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s *subject) collect(into map[string]item) {
	for k, counts := range s.table.All {
		into[k.Field(0).Text()] = item{slices.Clone(counts), s.table.Find(k).Due()}
	}
}

// Run changes a table at random while snapshots are written, and splits each of those among three tasks.
func Run(t *testing.T, newDisk func() state.Disk) {
	random, s, model := rand.New(rand.NewPCG(7, 7)), newSubject(t, newDisk()), map[string]item{}
	defer func() { s.check(s.store.Close()) }()
	now := instant.Epoch
	for round := range 4 {
		saved := map[string]item{}
		for name, it := range model {
			saved[name] = item{slices.Clone(it.counts), it.due}
		}
		var chunks [][]byte
		write, written := s.store.Snapshot(), make(chan error)
		go func() {
			written <- write(func(_ string, records []byte, _ int) error {
				chunks = append(chunks, slices.Clone(records))
				return nil
			})
		}()
		for step := range 8000 {
			s.change(random, model, now)
			if step%500 == 0 {
				now += 100
				s.advance(model, now)
			}
		}
		s.check(<-written)

		present, restored := map[string]item{}, map[string]item{}
		s.collect(present)
		for index := range 3 {
			part := newSubject(t, newDisk())
			for _, records := range chunks {
				s.check(part.store.Load("t", records, index, 3, javahash.Storm))
			}
			before := len(restored)
			part.collect(restored)
			if len(restored)-before < len(saved)/5 {
				t.Errorf("task %d got %d of %d keys", index, len(restored)-before, len(saved))
			}
			s.check(part.store.Close())
		}
		if !reflect.DeepEqual(present, model) || !reflect.DeepEqual(restored, saved) {
			t.Fatalf("round %d: %d keys of %d, and %d restored of %d, or other values", round, len(present), len(model), len(restored), len(saved))
		}
	}
	s.advance(model, instant.Last)
}

func (s *subject) change(random *rand.Rand, model map[string]item, now instant.T) {
	name := fmt.Sprint("key", random.IntN(4000))
	key, it := state.FieldKey(value.String(name)), model[name]
	defer s.store.EvictIfFull()
	if random.IntN(5) == 0 {
		if e := s.table.Find(key); e != nil {
			s.table.Remove(e)
		}
		delete(model, name)
		return
	}
	e := s.table.Edit(key)
	if !slices.Equal(e.Value, it.counts) {
		s.t.Fatalf("%s has %v, not %v", name, e.Value, it.counts)
	}
	if it.counts == nil {
		e.Value, it.counts = []int{0}, []int{0}
	}
	e.Value[0]++
	it.counts[0]++
	if random.IntN(2) == 0 {
		it.due = []instant.T{0, now + 500, now + 1 + instant.T(random.IntN(3000))}[random.IntN(3)]
		s.table.SetDue(e, it.due)
	}
	model[name] = it
}

func (s *subject) advance(model map[string]item, now instant.T) {
	want := map[string]instant.T{}
	maps.DeleteFunc(model, func(name string, it item) bool {
		if it.due != 0 && it.due <= now {
			want[name] = it.due
		}
		return want[name] != 0
	})
	clear(s.fired)
	s.check(s.store.Advance(state.EventTime, now))
	if !maps.Equal(s.fired, want) {
		s.t.Fatalf("%d deadlines fired, not the %d that were due", len(s.fired), len(want))
	}
}
