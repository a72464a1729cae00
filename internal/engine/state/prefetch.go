package state

import (
	"bytes"
	"cmp"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/gale/gale/internal/engine/lsm"
	"github.com/gale/gale/internal/engine/value"
)

const (
	// minPrefetchEntries is the size from which a table no longer fits the processor's nearer caches.
	minPrefetchEntries = 16 << 10
	// A look-up that takes slowRead has waited for a device. Then readers goroutines share a batch's look-ups.
	slowRead = 30 * time.Microsecond
	readers  = 16
)

// A batch has the stored keys of the tuples that a task is about to execute.
type batch struct {
	keys   []Key
	stored []byte
	ends   []int
	hashes []uint64
	// loaded keeps the compiler from dropping the loads of a prefetch.
	loaded uint64
}

func (b *batch) storedKey(i int) []byte { return b.stored[b.ends[i]:b.ends[i+1]] }

// Prefetch is called before a batch of this many tuples. It loads the entries of the keys that appendKeys gives, in each
// large table that the last batch has used for most of its tuples. The cache misses of a whole batch then overlap,
// and so do its reads from the disk.
func (s *Store) Prefetch(tuples int, appendKeys func([]Key) []Key) {
	b, prepared := &s.batch, false
	for _, t := range s.tables {
		if !t.wantsPrefetch(s.lastBatchLen) || tuples < 2 {
			continue
		}
		if !prepared {
			prepared = true
			b.keys, b.stored, b.ends, b.hashes = appendKeys(b.keys[:0]), b.stored[:0], append(b.ends[:0], 0), b.hashes[:0]
			for i, k := range b.keys {
				b.stored = k.append(b.stored)
				b.ends = append(b.ends, len(b.stored))
				b.hashes = append(b.hashes, indexHash(b.storedKey(i)))
			}
		}
		t.prefetch(b)
	}
	s.lastBatchLen = tuples
}

func (t *Table[V]) wantsPrefetch(lastBatchLen int) bool {
	lookups := t.lookups
	t.lookups, t.hints, t.lastHint = 0, t.hints[:0], 0
	return 2*lookups > lastBatchLen && (t.spilled || t.index.len >= minPrefetchEntries)
}

func (t *Table[V]) prefetch(b *batch) {
	for _, hash := range b.hashes {
		t.hints = append(t.hints, t.index.first(hash))
	}
	// The searches have branches that the processor cannot predict, so they are kept apart from the loads that miss.
	for i, hash := range b.hashes {
		if s := t.hints[i]; s != 0 && s.hash() != uint32(hash) {
			t.hints[i] = t.index.search(hash)
		}
	}
	for _, s := range t.hints {
		if s != 0 {
			b.loaded += t.at(s.id()).order + t.dirty[s.id()>>6]
		}
	}
	if !t.spilled {
		return
	}
	missing := t.store.missing[:0]
	for i, s := range t.hints {
		if s == 0 {
			missing = append(missing, wanted{order: b.keys[i].order(b.storedKey(i)), key: b.storedKey(i)})
		}
	}
	t.store.missing = missing
	t.fetchAll(missing)
}

// findHinted returns the entry that the prefetch has found for a key, or nil. It saves encoding and hashing the key again.
func (t *Table[V]) findHinted(k Key) *Entry[V] {
	// A bolt may use a key twice, or skip a few tuples.
	const lookahead = 4
	b := &t.store.batch
	for i := t.lastHint; i < min(t.lastHint+lookahead, len(t.hints)); i++ {
		if !value.Identical(b.keys[i].value, k.value) || b.keys[i].form != k.form || k.part != 0 {
			continue
		}
		t.lastHint = i
		// The entry may have been freed or evicted since.
		if s := t.hints[i]; s != 0 && s.id() < t.used && string(t.keyOf(t.at(s.id()))) == string(b.storedKey(i)) {
			return t.at(s.id())
		}
		break
	}
	return nil
}

// wanted is a key that is to be brought into memory.
type wanted struct {
	order uint64
	key   []byte
}

// fetchAll skips the keys that are in memory.
func (t *Table[V]) fetchAll(keys []wanted) {
	if len(keys) == 0 {
		return
	}
	began := time.Now()
	if t.slowReads {
		t.fetchConcurrently(keys)
		t.slowReads = time.Since(began)*readers > slowRead*time.Duration(len(keys))*4
		return
	}
	t.tree.Prefetch(len(keys), func(i int) uint64 { return keys[i].order }, &t.reader)
	for _, w := range keys {
		if hash := indexHash(w.key); t.find(w.key, hash) == nil {
			t.fetch(w.key, hash, w.order)
		}
	}
	t.slowReads = time.Since(began) > slowRead*time.Duration(len(keys))
}

func (t *Table[V]) fetchConcurrently(keys []wanted) {
	slices.SortFunc(keys, func(a, b wanted) int { return cmp.Compare(a.order, b.order) })
	found := make([]*lsm.Record, len(keys))
	var group errgroup.Group
	for start, step := 0, len(keys)/readers+1; start < len(keys); start += step {
		group.Go(func() error {
			var reader lsm.Reader
			for i := start; i < min(start+step, len(keys)); i++ {
				if ok, err := t.tree.Get(keys[i].order, keys[i].key, &reader); err != nil {
					return err
				} else if ok {
					found[i] = &lsm.Record{Value: bytes.Clone(reader.Value), Due: reader.Due}
				}
			}
			return nil
		})
	}
	check(group.Wait())
	for i, w := range keys {
		if hash := indexHash(w.key); t.find(w.key, hash) == nil {
			e := t.insert(w.key, hash, w.order)
			if found[i] != nil {
				t.fill(e, found[i])
			}
		}
	}
}
