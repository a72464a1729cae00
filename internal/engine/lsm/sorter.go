package lsm

import (
	"bytes"
	"cmp"
	"math/bits"
	"slices"
	"sync"
)

// A Sorter takes records in any order, and gives them up sorted.
//
// Orders are hashes, and so are spread evenly. The sorter appends each record to one of a few hundred buckets, by its
// order. Each bucket then fits the processor's cache, where a second such pass nearly sorts it. So memory is only read
// and written in sequence, whereas sorting references to the records would miss the cache for each.
type Sorter struct {
	low   uint64
	shift int
	// buckets may have more beyond its length, from an earlier use.
	buckets []bucket
	bytes   int
	// free has the chunks that no bucket uses, and scratch one record or the records of one bucket.
	free    [][]byte
	scratch []byte

	keys, sorted []sortKey
	ends         []uint32
}

// A bucket has its records in chunks, and a record may span several. One slice that grows would leave several times its size
// as garbage.
type bucket struct {
	full [][]byte
	last []byte
}

const chunkBytes = 8 << 10

type sortKey struct {
	order      uint64
	start, end uint32
}

const recordsPerBucket, maxBuckets = 512, 512

var sorters = sync.Pool{New: func() any { return new(Sorter) }}

// NewSorter returns a sorter for about n records with orders from low through high.
func NewSorter(n int, low, high uint64) *Sorter {
	s := sorters.Get().(*Sorter)
	s.low, s.shift = low, shiftFor(high-low, min(n/recordsPerBucket, maxBuckets-1))
	buckets := int((high-low)>>s.shift) + 1
	s.buckets = slices.Grow(s.buckets[:0], buckets)[:buckets]
	return s
}

// shiftFor returns the shift that leaves a distance with about n values, and at most twice that.
func shiftFor(distance uint64, n int) int { return max(bits.Len64(distance)-bits.Len(uint(n)), 0) }

// Release ends the use of a sorter that has been emptied.
func (s *Sorter) Release() {
	if s.bytes == 0 {
		sorters.Put(s)
	}
}

// Add copies a record.
func (s *Sorter) Add(r *Record) {
	b := &s.buckets[(r.Order-s.low)>>s.shift]
	if before := len(b.last); r.maxBytes() <= cap(b.last)-before {
		b.last = r.append(b.last)
		s.bytes += len(b.last) - before
		return
	}
	s.scratch = r.append(s.scratch[:0])
	s.bytes += len(s.scratch)
	for rest := s.scratch; len(rest) > 0; {
		if len(b.last) == cap(b.last) {
			s.addChunk(b)
		}
		n := min(len(rest), cap(b.last)-len(b.last))
		b.last, rest = append(b.last, rest[:n]...), rest[n:]
	}
}

func (s *Sorter) addChunk(b *bucket) {
	if b.last != nil {
		b.full = append(b.full, b.last)
	}
	if n := len(s.free); n > 0 {
		b.last, s.free = s.free[n-1][:0], s.free[:n-1]
	} else {
		b.last = make([]byte, 0, chunkBytes)
	}
}

// take empties a bucket. Its records are valid until the sorter's next call.
func (s *Sorter) take(b *bucket) []byte {
	if b.last == nil {
		return nil
	}
	records := slices.Grow(s.scratch[:0], len(b.full)*chunkBytes+len(b.last))
	for _, chunk := range b.full {
		records = append(records, chunk...)
	}
	s.scratch, s.free = append(records, b.last...), append(append(s.free, b.full...), b.last)
	b.full, b.last = b.full[:0], nil
	return s.scratch
}

// Bytes is the size of the records that the sorter has.
func (s *Sorter) Bytes() int { return s.bytes }

// Drain moves all records to a writer.
func (s *Sorter) Drain(w *Writer) error {
	for i := range s.buckets {
		records := s.take(&s.buckets[i])
		for _, k := range s.sort(records) {
			if err := w.addEncoded(k.order, records[k.start:k.end]); err != nil {
				return err
			}
		}
	}
	s.bytes = 0
	return nil
}

func (s *Sorter) sort(records []byte) []sortKey {
	if len(records) == 0 {
		return nil
	}
	var r Record
	low, high := ^uint64(0), uint64(0)
	s.keys = s.keys[:0]
	for at := 0; at < len(records); {
		n := r.parse(records[at:])
		s.keys = append(s.keys, sortKey{r.Order, uint32(at), uint32(at + n)})
		low, high, at = min(low, r.Order), max(high, r.Order), at+n
	}
	shift := shiftFor(high-low, len(s.keys)/2)
	slots := int((high-low)>>shift) + 1
	s.ends, s.sorted = slices.Grow(s.ends[:0], slots+1)[:slots+1], slices.Grow(s.sorted[:0], len(s.keys))[:len(s.keys)]
	clear(s.ends)
	for _, k := range s.keys {
		s.ends[(k.order-low)>>shift+1]++
	}
	for i := range slots {
		s.ends[i+1] += s.ends[i]
	}
	for _, k := range s.keys {
		end := &s.ends[(k.order-low)>>shift]
		s.sorted[*end] = k
		*end++
	}
	if !sortNearlySorted(s.sorted) {
		slices.SortFunc(s.sorted, func(a, b sortKey) int {
			if a.order != b.order {
				return cmp.Compare(a.order, b.order)
			}
			var other Record
			r.parse(records[a.start:])
			other.parse(records[b.start:])
			return bytes.Compare(r.Key, other.Key)
		})
	}
	return s.sorted
}

// sortNearlySorted is an insertion sort. It gives up on a key that is far from its place, and on equal orders.
func sortNearlySorted(keys []sortKey) bool {
	const furthest = 32
	for i := 1; i < len(keys); i++ {
		k, at := keys[i], i
		for ; at > 0 && keys[at-1].order > k.order; at-- {
			keys[at] = keys[at-1]
		}
		keys[at] = k
		if i-at > furthest || at > 0 && keys[at-1].order == k.order {
			return false
		}
	}
	return true
}
