package state

import "math/bits"

// hashIndex maps the hash of a key to the ids of the entries that may have it.
//
// Go's map would do, but for three costs at millions of keys. The collector scans all of its keys, which are strings.
// Each key is an allocation, and so one more cache miss for each tuple. And the slots of a whole batch cannot be
// fetched ahead. This is open addressing with linear probing, in shards so that growing pauses the task only briefly.
type hashIndex struct {
	shards [1 << shardBits]shard
	len    int
}

const shardBits = 6

// A slot has the low half of a hash above the entry's id plus one. It is 0 if it is empty.
type slot uint64

func (s slot) hash() uint32 { return uint32(s >> 32) }
func (s slot) id() uint32   { return uint32(s) - 1 }

type shard struct {
	// slots has a power of two for its length, or is empty.
	slots []slot
	len   int
}

func (x *hashIndex) shardOf(hash uint64) *shard { return &x.shards[hash>>(64-shardBits)] }

// first returns the slot at which the search for a hash begins.
func (x *hashIndex) first(hash uint64) slot {
	slots := x.shardOf(hash).slots
	if len(slots) == 0 {
		return 0
	}
	return slots[int(uint32(hash))&(len(slots)-1)]
}

// add returns by how many bytes the index has grown.
func (x *hashIndex) add(hash uint64, id uint32) (grown int) {
	s := x.shardOf(hash)
	if 4*(s.len+1) > 3*len(s.slots) {
		grown = s.resize(max(2*len(s.slots), 4))
	}
	s.place(slot(hash<<32 | uint64(id+1)))
	s.len++
	x.len++
	return grown
}

// reserve makes room in an empty index for about n entries, and returns by how many bytes it has grown.
func (x *hashIndex) reserve(n int) (grown int) {
	if each := n >> shardBits; each > 0 {
		for i := range x.shards {
			grown += x.shards[i].resize(1 << bits.Len(uint(each*4/3)))
		}
	}
	return grown
}

func (s *shard) resize(slots int) (grown int) {
	old := s.slots
	s.slots = make([]slot, slots)
	for _, entry := range old {
		if entry != 0 {
			s.place(entry)
		}
	}
	return 8 * (slots - len(old))
}

func (s *shard) place(entry slot) {
	mask := len(s.slots) - 1
	at := int(entry.hash()) & mask
	for s.slots[at] != 0 {
		at = (at + 1) & mask
	}
	s.slots[at] = entry
}

// remove moves later slots back into the gap, so that no search ends early at it.
func (x *hashIndex) remove(hash uint64, id uint32) {
	s := x.shardOf(hash)
	mask := len(s.slots) - 1
	gap := int(uint32(hash)) & mask
	for s.slots[gap].id() != id {
		gap = (gap + 1) & mask
	}
	for at := (gap + 1) & mask; s.slots[at] != 0; at = (at + 1) & mask {
		if home := int(s.slots[at].hash()); (at-home)&mask >= (at-gap)&mask {
			s.slots[gap], gap = s.slots[at], at
		}
	}
	s.slots[gap] = 0
	s.len--
	x.len--
}

// search returns the first slot that has a hash, or 0.
func (x *hashIndex) search(hash uint64) slot {
	slots := x.shardOf(hash).slots
	mask := len(slots) - 1
	for at := int(uint32(hash)) & mask; uint(at) < uint(len(slots)) && slots[at] != 0; at = (at + 1) & mask {
		if slots[at].hash() == uint32(hash) {
			return slots[at]
		}
	}
	return 0
}
