package state

import "math/bits"

// A bitset has a bit for each entry of a table.
type bitset []uint64

func (b bitset) has(id uint32) bool { return int(id>>6) < len(b) && b[id>>6]&(1<<(id&63)) != 0 }
func (b bitset) set(id uint32)      { b[id>>6] |= 1 << (id & 63) }
func (b bitset) unset(id uint32)    { b[id>>6] &^= 1 << (id & 63) }

func (b bitset) count() (n int) {
	for _, word := range b {
		n += bits.OnesCount64(word)
	}
	return n
}
