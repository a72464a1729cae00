package lsm

import (
	"slices"
	"sync"
)

// maxFilteredRecords bounds the oldest run that gets Bloom filters. That run has most keys, so its filters take the
// most memory, and they only help keys that are new.
const maxFilteredRecords = 8 << 20

// A Tree holds the records of one table. One goroutine at a time may change it or take a view, while others call Get.
type Tree struct {
	Dir Dir

	// mu guards runs and their content against Get.
	mu sync.RWMutex
	// runs has the oldest first.
	runs []*run
	// filtersOldest says that the oldest run is small enough for Bloom filters.
	filtersOldest bool
	// merges are under way. Each takes only runs that are later than those of the merges before it.
	merges []*merge
}

// change calls f while no Get is under way.
func (t *Tree) change(f func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	f()
	if len(t.runs) > 0 {
		_, records := t.runs[0].size()
		t.filtersOldest = records <= maxFilteredRecords && (len(t.merges) == 0 || t.merges[0].output != t.runs[0])
	}
}

// Adopt starts an empty tree with segments that lie in its directory, in the order of [View.Segments].
func (t *Tree) Adopt(segments []Segment) {
	t.change(func() {
		for _, list := range splitRuns(segments) {
			var r run
			for _, s := range list {
				r = append(r, slice{newFile(t.Dir, s), s.First})
			}
			t.runs = append(t.runs, &r)
		}
	})
}

// Append adds a run with the records that fill writes, and returns its size.
func (t *Tree) Append(fill func(*Writer) error) (bytes int, _ error) {
	r, err := writeRun(Writer{dir: t.Dir}, fill)
	if len(r) > 0 {
		t.change(func() { t.runs = append(t.runs, &r) })
	}
	bytes, _ = r.size()
	return bytes, err
}

// Close empties the tree. Its files are removed, unless a view has them.
func (t *Tree) Close() {
	t.change(func() {
		for _, m := range t.merges {
			m.source.close()
		}
		for _, r := range t.runs {
			for _, s := range *r {
				s.closeIndex()
			}
			r.release()
		}
		t.runs, t.merges = nil, nil
	})
}

// Size counts the records that later ones have replaced too.
func (t *Tree) Size() (bytes, records int) {
	for _, r := range t.runs {
		b, n := r.size()
		bytes, records = bytes+b, records+n
	}
	return bytes, records
}

// A Reader has the buffer of one goroutine's look-ups, and the record that the last one has found.
type Reader struct {
	Record
	block []byte
	// loaded keeps the compiler from dropping the loads of Prefetch.
	loaded uint64
}

// Prefetch loads what the look-ups of n orders will need of the indexes, so that their cache misses overlap. No Get may
// be under way.
func (t *Tree) Prefetch(n int, orderAt func(i int) uint64, reader *Reader) {
	t.mu.RLock()
	defer t.mu.RUnlock()
	for _, r := range t.runs {
		for i := range n {
			order := orderAt(i)
			if at := r.find(order); at < len(*r) && (*r)[at].index != nil && (*r)[at].first <= order {
				reader.loaded += (*r)[at].index.prefetch(order, r == t.runs[0])
			}
		}
	}
}

// Get reports whether the tree has a value for a key, and leaves its record in reader.
func (t *Tree) Get(order uint64, key []byte, reader *Reader) (bool, error) {
	t.mu.RLock()
	defer t.mu.RUnlock()
	for age, r := range slices.Backward(t.runs) {
		at := r.find(order)
		if at == len(*r) || (*r)[at].first > order {
			continue
		}
		f := (*r)[at].file
		f.indexing.Do(func() { f.index, f.indexErr = f.buildIndex(age > 0 || t.filtersOldest) })
		if f.indexErr != nil {
			return false, f.indexErr
		}
		if found, err := f.index.get(order, key, reader); found || err != nil {
			return found && !reader.Deleted, err
		}
	}
	return false, nil
}

// A View is a tree's content at one moment. Its files stay until it is released.
type View struct {
	dir Dir
	all run
}

// View returns the present content.
func (t *Tree) View() View {
	v := View{dir: t.Dir}
	for _, r := range t.runs {
		v.all = append(v.all, *r...)
	}
	for _, s := range v.all {
		s.users.Add(1)
	}
	return v
}

// Segments lists the files, run by run, and the oldest run first.
func (v View) Segments() []Segment { return v.all.segments() }

// Scan is [Scan] of all of the view.
func (v View) Scan(each func(*Record) error) error { return Scan(v.Segments(), v.dir.open, each) }

// Release may be called on any goroutine, but only once.
func (v View) Release() { v.all.release() }
