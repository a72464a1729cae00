package state

import (
	"bytes"
	"cmp"
	"math"
	"math/bits"
	"slices"
)

type sortKey struct {
	order uint64
	id    uint32
}

// sortEntries returns entries in the order of the files. Orders are hashes, and so are spread evenly over the task's
// range. One pass into buckets therefore nearly sorts them, several times as fast as comparing would.
func sortEntries[V any](s *slabs[V], ids bitset) []sortKey {
	const keysPerBucket = 4
	unsorted := make([]sortKey, 0, ids.count())
	low, high := uint64(math.MaxUint64), uint64(0)
	for id := range ids.all() {
		order := s.at(id).order
		unsorted = append(unsorted, sortKey{order, id})
		low, high = min(low, order), max(high, order)
	}
	if len(unsorted) == 0 {
		return nil
	}
	shift := max(bits.Len64(high-low)-bits.Len(uint(len(unsorted)/keysPerBucket)), 0)
	ends := make([]uint32, (high-low)>>shift+2)
	for _, k := range unsorted {
		ends[(k.order-low)>>shift+1]++
	}
	for i := 1; i < len(ends); i++ {
		ends[i] += ends[i-1]
	}
	sorted := make([]sortKey, len(unsorted))
	for _, k := range unsorted {
		end := &ends[(k.order-low)>>shift]
		sorted[*end] = k
		*end++
	}
	byKey := func(a, b sortKey) int {
		if a.order != b.order {
			return cmp.Compare(a.order, b.order)
		}
		return bytes.Compare(s.keyOf(s.at(a.id)), s.keyOf(s.at(b.id)))
	}
	start := uint32(0)
	for _, end := range ends[:len(ends)-1] {
		if bucket := sorted[start:end]; !sortFew(bucket) {
			slices.SortFunc(bucket, byKey)
		}
		start = end
	}
	return sorted
}

// sortFew is an insertion sort without a call for each comparison. It gives up on a long list, and on equal orders.
func sortFew(keys []sortKey) bool {
	if len(keys) > 24 {
		return false
	}
	for i := 1; i < len(keys); i++ {
		k, at := keys[i], i
		for ; at > 0 && keys[at-1].order > k.order; at-- {
			keys[at] = keys[at-1]
		}
		keys[at] = k
		if at > 0 && keys[at-1].order == k.order {
			return false
		}
	}
	return true
}
