package lsm

import (
	"bytes"
	"math/bits"
	"os"
	"slices"
)

const (
	// blockBytes is about how much a look-up reads.
	blockBytes = 1 << 10
	// A filter with this many bits for each key lets about one in fifty absent keys pass.
	filterBitsPerKey = 10
)

// An index finds the one block of a file that can have a record.
type index struct {
	file *os.File
	// orders has the first order of each block. offsets has its start, and then the end of the file.
	orders  []uint64
	offsets []uint32
	// filter is a Bloom filter with all bits of a key in one word, so that a test costs one cache miss. It may be nil.
	filter []uint64
}

func (f *file) buildIndex(filtered bool) (*index, error) {
	buf := buffers.Get().(*[]byte)
	defer buffers.Put(buf)
	data, err := f.dir.Read(f.written, *buf)
	*buf = data
	if err != nil {
		return nil, err
	}
	blocks := min(len(data)/blockBytes+2, f.written.Records+1)
	x := &index{orders: make([]uint64, 0, blocks), offsets: make([]uint32, 0, blocks)}
	if filtered {
		x.filter = make([]uint64, f.written.Records*filterBitsPerKey/64+1)
	}
	var r Record
	for at, blockEnd := 0, 0; at < len(data); {
		previous := r.Order
		n := r.parse(data[at:])
		if n == 0 {
			return nil, errTruncated
		}
		if at == 0 || at+n > blockEnd && r.Order != previous {
			x.orders, x.offsets, blockEnd = append(x.orders, r.Order), append(x.offsets, uint32(at)), at+blockBytes
		}
		if filtered {
			word, mask := x.filterBits(r.Order)
			*word |= mask
		}
		at += n
	}
	x.offsets = append(x.offsets, uint32(len(data)))
	x.file, err = os.Open(f.dir.path(f.written.Name))
	if err != nil {
		return nil, err
	}
	return x, nil
}

func (x *index) filterBits(order uint64) (word *uint64, mask uint64) {
	// The orders of one file share their high bits, so the two halves of a product are folded to mix them.
	high, low := bits.Mul64(order, 0x9e3779b97f4a7c15)
	mixed := high ^ low
	position, _ := bits.Mul64(low, uint64(len(x.filter)))
	return &x.filter[position], 1<<(mixed&63) | 1<<(mixed>>6&63) | 1<<(mixed>>12&63) | 1<<(mixed>>18&63) | 1<<(mixed>>24&63)
}

// get looks a key up whose order is within the file's range.
func (x *index) get(order uint64, key []byte, reader *Reader) (found bool, _ error) {
	if x.filter != nil {
		if word, mask := x.filterBits(order); *word&mask != mask {
			return false, nil
		}
	}
	block, exact := slices.BinarySearch(x.orders, order)
	if !exact {
		block = max(block-1, 0)
	}
	start, end := x.offsets[block], x.offsets[block+1]
	reader.block = slices.Grow(reader.block[:0], int(end-start))[:end-start]
	if _, err := x.file.ReadAt(reader.block, int64(start)); err != nil {
		return false, err
	}
	for data, r := reader.block, &reader.Record; len(data) > 0; {
		n := r.parse(data)
		switch {
		case n == 0:
			return false, errTruncated
		case r.Order > order:
			return false, nil
		case r.Order == order && bytes.Equal(r.Key, key):
			return true, nil
		}
		data = data[n:]
	}
	return false, nil
}
