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

// A KeyBatch has the keys of the tuples that a task is about to execute.
type KeyBatch struct {
	hashes []uint64
	// forFiles says that the keys may have to be read from the disk. Only then are stored, ends and orders filled.
	forFiles bool
	stored   []byte
	ends     []int
	orders   []uint64

	fields []value.Value
	slots  []slot
	// loaded keeps the compiler from dropping the loads of a prefetch.
	loaded uint64
}

// Add appends a key.
func (b *KeyBatch) Add(k Key) {
	if packed := k.pack(); packed.low != 0 && !b.forFiles {
		b.hashes = append(b.hashes, packed.hash())
		return
	}
	start := len(b.stored)
	b.stored = k.append(b.stored)
	b.hashes = append(b.hashes, indexHash(b.stored[start:]))
	if b.forFiles {
		b.ends, b.orders = append(b.ends, len(b.stored)), append(b.orders, k.order(b.stored[start:]))
	} else {
		b.stored = b.stored[:start]
	}
}

// AddFields appends the key that has several of a tuple's fields.
func (b *KeyBatch) AddFields(tuple []value.Value, fields []int) {
	if len(b.fields) <= len(fields) {
		b.fields = make([]value.Value, len(fields)+1)
	}
	b.Add(FieldsKey(value.Select(b.fields, tuple, fields)))
}

func (b *KeyBatch) reset(forFiles bool) {
	b.hashes, b.forFiles, b.stored, b.ends, b.orders = b.hashes[:0], forFiles, b.stored[:0], append(b.ends[:0], 0), b.orders[:0]
}

// Prefetch is called before a batch of this many tuples. It loads the entries of the keys that collect adds, in each
// large table that the last batch has used for most of its tuples. The cache misses of a whole batch then overlap,
// and so do its reads from the disk.
func (s *Store) Prefetch(tuples int, collect func(*KeyBatch)) {
	b, prepared := &s.batch, false
	for _, t := range s.tables {
		needed, fromFiles := t.wantsPrefetch(s.lastBatchLen)
		if !needed || tuples < 2 {
			continue
		}
		if !prepared || fromFiles && !b.forFiles {
			prepared = true
			b.reset(fromFiles)
			collect(b)
		}
		t.prefetch(b)
	}
	s.lastBatchLen = tuples
}

func (t *Table[V]) wantsPrefetch(lastBatchLen int) (needed, fromFiles bool) {
	lookups := t.lookups
	t.lookups = 0
	return 2*lookups > lastBatchLen && (t.spilled || t.keys >= minPrefetchEntries), t.spilled
}

func (t *Table[V]) prefetch(b *KeyBatch) {
	b.slots = b.slots[:0]
	for _, hash := range b.hashes {
		b.slots = append(b.slots, t.index.first(hash))
	}
	// The searches have branches that the processor cannot predict, so they are kept apart from the loads that miss.
	for i, hash := range b.hashes {
		if s := b.slots[i]; s != 0 && s.hash() != uint32(hash) {
			b.slots[i] = t.index.search(hash)
		}
	}
	for _, s := range b.slots {
		if s != 0 {
			b.loaded += uint64(t.at(s.id()).key[0]) + t.dirty[s.id()>>6]
		}
	}
	if !t.spilled {
		return
	}
	missing := t.store.missing[:0]
	for i, s := range b.slots {
		if s == 0 {
			missing = append(missing, wanted{order: b.orders[i], key: b.stored[b.ends[i]:b.ends[i+1]]})
		}
	}
	t.store.missing = missing
	t.fetchAll(missing)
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
