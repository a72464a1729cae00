package lsm

import (
	"bytes"
	"math/bits"
	"os"
	"slices"
	"sort"
)

const (
	// blockBytes is about how much a look-up reads.
	blockBytes = 768
	// A filter with this many bits for each key lets about one in fifty absent keys pass.
	filterBitsPerKey = 10
)

// An index finds the one block of a file that can have a record.
type index struct {
	file *os.File
	// blocks ends with one that only marks the end of the file.
	blocks []block
	// blocksPerOrder lets a search begin where evenly spread orders would put the block.
	blocksPerOrder float64
	// filter is a Bloom filter with all bits of a key in one word, so that a test costs one cache miss. It may be nil.
	filter []uint64
}

type block struct {
	firstOrder uint64
	offset     int64
}

func (f *file) buildIndex(filtered bool) (*index, error) {
	buf := buffers.Get().(*[]byte)
	defer buffers.Put(buf)
	data, err := f.dir.Read(f.written, *buf)
	*buf = data
	if err != nil {
		return nil, err
	}
	x := &index{blocks: make([]block, 0, min(len(data)/blockBytes, f.written.Records)+2)}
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
		if at == 0 || (at >= blockEnd || n >= blockBytes) && r.Order != previous {
			x.blocks, blockEnd = append(x.blocks, block{r.Order, int64(at)}), at+blockBytes
		}
		if filtered {
			word, mask := x.filterBits(r.Order)
			*word |= mask
		}
		at += n
	}
	x.blocksPerOrder = float64(len(x.blocks)) / (float64(f.written.Last-x.blocks[0].firstOrder) + 1)
	x.blocks = append(x.blocks, block{offset: int64(len(data))})
	x.file, err = os.Open(f.dir.Path(f.written.Name))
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

func (x *index) guessBlock(order uint64) int {
	return min(int(float64(order-x.blocks[0].firstOrder)*x.blocksPerOrder), len(x.blocks)-2)
}

// prefetch loads the block's entry too if the key is likely to be in the file.
func (x *index) prefetch(order uint64, likely bool) (loaded uint64) {
	if x.filter != nil {
		word, _ := x.filterBits(order)
		loaded = *word
	}
	if likely {
		loaded += x.blocks[x.guessBlock(order)].firstOrder
	}
	return loaded
}

// findBlock returns the last block that does not begin above order.
func (x *index) findBlock(order uint64) int {
	const nearby = 16
	blocks, at := x.blocks[:len(x.blocks)-1], x.guessBlock(order)
	for range nearby {
		switch {
		case blocks[at].firstOrder > order:
			at--
		case at+1 < len(blocks) && blocks[at+1].firstOrder <= order:
			at++
		default:
			return at
		}
	}
	return sort.Search(len(blocks), func(i int) bool { return blocks[i].firstOrder > order }) - 1
}

// get looks a key up whose order is within the file's range.
func (x *index) get(order uint64, key []byte, reader *Reader) (found bool, _ error) {
	if x.filter != nil {
		if word, mask := x.filterBits(order); *word&mask != mask {
			return false, nil
		}
	}
	at := x.findBlock(order)
	start, end := x.blocks[at].offset, x.blocks[at+1].offset
	reader.block = slices.Grow(reader.block[:0], int(end-start))[:end-start]
	if _, err := x.file.ReadAt(reader.block, start); err != nil {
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
