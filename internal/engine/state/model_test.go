package state

import (
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/gale/gale/internal/engine/instant"
	"github.com/gale/gale/internal/engine/lsm"
	"github.com/gale/gale/internal/engine/value"
	"github.com/gale/gale/internal/java/javahash"
)

// item has a slice that is changed in place, which a shallow snapshot would get wrong.
type item struct {
	counts []int
	due    instant.T
}

type model map[string]item

func (m model) clone() model {
	copied := model{}
	for name, it := range m {
		copied[name] = item{slices.Clone(it.counts), it.due}
	}
	return copied
}

// A subject is a table that is compared with a model.
type subject struct {
	*testing.T
	store *Store
	table *Table[[]int]
	fired map[string]instant.T
}

func newSubject(t *testing.T, dir string, maxBytes int) *subject {
	s := &subject{T: t, store: &Store{Dir: lsm.Dir(dir), MaxBytes: maxBytes}, fired: map[string]instant.T{}}
	var err error
	var last instant.T
	s.table, err = NewTable(s.store, "t", EventTime, func(e *Entry[[]int], due instant.T) error {
		if due < last {
			t.Errorf("the deadline %d fires after %d", due, last)
		}
		last = due
		s.fired[s.table.KeyOf(e).Field(0).Text()] += due
		s.table.Remove(e)
		return nil
	})
	s.check(err)
	return s
}

func (s *subject) check(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *subject) collect(into model) model {
	before := len(into)
	for k, counts := range s.table.All {
		into[k.Field(0).Text()] = item{slices.Clone(counts), s.table.Find(k).Due()}
	}
	if s.table.keys != len(into)-before {
		s.Errorf("the table counts %d of its %d keys", s.table.keys, len(into)-before)
	}
	return into
}

func nameOf(n int) string { return fmt.Sprint("key", n, strings.Repeat("-long", n%3*3)) }

func (s *subject) changeBatch(random *rand.Rand, m model, keys int, now instant.T) {
	var batch []Key
	for range 20 {
		batch = append(batch, FieldKey(value.String(nameOf(random.IntN(keys)))))
	}
	s.table.slowReads = random.IntN(10) == 0
	s.store.Prefetch(len(batch), func(keys *KeyBatch) {
		for _, k := range batch {
			keys.Add(k)
		}
	})
	for _, key := range batch {
		s.change(random, m, key, now)
	}
	s.store.EvictIfFull()
}

func (s *subject) change(random *rand.Rand, m model, key Key, now instant.T) {
	name := key.Field(0).Text()
	it := m[name]
	if random.IntN(5) == 0 {
		if e := s.table.Find(key); e != nil {
			s.table.Remove(e)
		}
		delete(m, name)
		return
	}
	e := s.table.Edit(key)
	if !slices.Equal(e.Value, it.counts) || e.Due() != it.due {
		s.Fatalf("%s has %v at %d, not %v", name, e.Value, e.Due(), it)
	}
	if it.counts == nil {
		e.Value, it.counts = []int{0}, []int{0}
	}
	e.Value[0]++
	it.counts[0]++
	if random.IntN(2) == 0 {
		it.due = []instant.T{0, now + 500, now + 1 + instant.T(random.IntN(9000))}[random.IntN(3)]
		s.table.SetDue(e, it.due)
	}
	m[name] = it
}

func (s *subject) advance(m model, now instant.T) {
	want := map[string]instant.T{}
	maps.DeleteFunc(m, func(name string, it item) bool {
		if it.due != 0 && it.due <= now {
			want[name] = it.due
		}
		return want[name] != 0
	})
	clear(s.fired)
	s.check(s.store.Advance(EventTime, now))
	if !maps.Equal(s.fired, want) {
		s.Fatalf("%d deadlines fired, not the %d that were due", len(s.fired), len(want))
	}
}

// split restores a snapshot on three tasks, and returns all that they have.
func (s *subject) split(files TableFiles, scheme javahash.Scheme) model {
	restored := model{}
	for index := range 3 {
		part, share := newSubject(s.T, s.TempDir(), s.store.MaxBytes), Share{index, 3, scheme}
		segments := slices.DeleteFunc(slices.Clone(files.Segments), func(segment lsm.Segment) bool { return !share.MayBeIn(segment) })
		open := func(segment lsm.Segment) (io.ReadCloser, error) {
			return os.Open(filepath.Join(string(s.store.Dir), segment.Name))
		}
		s.check(part.store.Load("t", share, func(each func(*lsm.Record) error) error { return lsm.Scan(segments, open, each) }))
		if part.table.keys < files.Keys/5 {
			s.Errorf("task %d got %d of %d keys", index, part.table.keys, files.Keys)
		}
		part.collect(restored)
		part.store.Close()
	}
	return restored
}

// The table changes while its snapshots are written. Some rounds change most keys and others few, and some end in a
// rollback.
func TestTableFollowsAModel(t *testing.T) {
	for name, maxBytes := range map[string]int{"in memory": 0, "on disk": 60_000} {
		t.Run(name, func(t *testing.T) {
			random, dir, m, now := rand.New(rand.NewPCG(7, 7)), t.TempDir(), model{}, instant.Epoch
			s := newSubject(t, dir, maxBytes)
			for range 300 {
				s.changeBatch(random, m, 3000, now)
			}
			for round := range 40 {
				saved, write, written := m.clone(), s.store.Snapshot(), make(chan error, 1)
				var files []TableFiles
				go func() {
					var err error
					files, err = write()
					written <- err
				}()
				for range []int{0, 2, 5, 5, 10, 200}[random.IntN(6)] {
					s.changeBatch(random, m, 3000, now)
				}
				savedAt := now
				now += 100
				s.advance(m, now)
				s.check(<-written)
				if round%4 == 0 {
					if got := s.split(files[0], []javahash.Scheme{ByRange, javahash.Storm}[round/4%2]); !reflect.DeepEqual(got, saved) {
						t.Fatalf("round %d: %d keys of %d are restored, or other values", round, len(got), len(saved))
					}
				}
				if round%7 == 6 {
					s.store.Close()
					s, m, now = newSubject(t, dir, maxBytes), saved, savedAt
					s.check(s.store.Adopt(files))
				}
				if round%3 == 0 && !reflect.DeepEqual(s.collect(model{}), m) {
					t.Fatalf("round %d: the table differs from the model", round)
				}
			}
			if s.table.spilled != (maxBytes > 0) {
				t.Errorf("spilled is %v", s.table.spilled)
			}
			s.advance(m, instant.Last)
			s.store.Close()
		})
	}
}

func snapshotOf(t testing.TB, s *Store) TableFiles {
	files, err := s.Snapshot()()
	if err != nil {
		t.Fatal(err)
	}
	return append(files, TableFiles{})[0]
}

// newBytes sums the segments that have not been seen.
func newBytes(files TableFiles, seen map[string]bool) (bytes int) {
	for _, s := range files.Segments {
		if !seen[s.Name] {
			seen[s.Name], bytes = true, bytes+s.Bytes
		}
	}
	return bytes
}

func TestSnapshotsCostWhatHasChanged(t *testing.T) {
	const keys = 50_000
	s, seen := &Store{Dir: lsm.Dir(t.TempDir())}, map[string]bool{}
	defer s.Close()
	table, _ := NewTable[int](s, "t", NoTimers, nil)
	for i := range keys {
		table.Edit(FieldKey(value.Int64(int64(i)))).Value = i
	}
	full := newBytes(snapshotOf(t, s), seen)
	if idle := newBytes(snapshotOf(t, s), seen); idle != 0 {
		t.Errorf("an idle table writes %d bytes", idle)
	}
	written := 0
	for range 100 {
		for i := range keys / 100 {
			table.Edit(FieldKey(value.Int64(int64(i)))).Value++
		}
		files := snapshotOf(t, s)
		written += newBytes(files, seen)
		if len(files.Segments) > 10 {
			t.Fatalf("there are %d files", len(files.Segments))
		}
	}
	if written > 2*full {
		t.Errorf("100 snapshots of a hundredth of the keys have written %d bytes, and the whole table has %d", written, full)
	}
	for i := range keys {
		table.Remove(table.Find(FieldKey(value.Int64(int64(i)))))
		if i%(keys/20) == 0 {
			snapshotOf(t, s)
		}
	}
	for range 3 {
		snapshotOf(t, s)
	}
	if left, _ := os.ReadDir(string(s.Dir)); len(left) > 0 || table.index.len > 0 {
		t.Errorf("an empty table has %d files and %d entries", len(left), table.index.len)
	}
}
