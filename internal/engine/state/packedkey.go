package state

import (
	"encoding/binary"
	"hash/maphash"
	"math/bits"
	"math/rand/v2"

	"github.com/gale/gale/internal/engine/valuewire"
)

// A packedKey is a short stored key in two registers: its length, its bytes, and then zeros, all little-endian. Most keys
// are numbers or words, and a look-up of those then encodes nothing, and hashes and compares without a call. The zero
// packedKey stands for a key that is too long.
type packedKey struct{ low, high uint64 }

const maxPackedBytes = 15

var le = binary.LittleEndian

// packStored reads the key's two ends, which may overlap.
func packStored(stored []byte) packedKey {
	switch n := uint64(len(stored)); {
	case n > maxPackedBytes || n == 0:
		return packedKey{}
	case n >= 8:
		return packedKey{n | le.Uint64(stored)<<8, le.Uint64(stored[n-8:]) >> (8 * (maxPackedBytes - n))}
	case n >= 4:
		return packedKey{low: n | (uint64(le.Uint32(stored))|uint64(le.Uint32(stored[n-4:]))<<(8*(n-4)))<<8}
	default:
		return packedKey{low: n | (uint64(stored[0])|uint64(stored[n/2])<<(8*(n/2))|uint64(stored[n-1])<<(8*(n-1)))<<8}
	}
}

// pack is packStored of the key's stored form, if the key is an integer or a bare string. Otherwise it returns zero.
func (k Key) pack() packedKey {
	switch v := k.value; {
	case k.part != 0:
	case v.IsInt():
		encoded, last, n := valuewire.PackInt(v)
		return packedKey{(n + 1) | uint64(k.form)<<8 | encoded<<16, encoded>>48 | last<<16}
	case k.form == formField && v.IsString() && v.Text() != "" && isBare(v.Text()[0]):
		return packStored(v.View())
	}
	return packedKey{}
}

// The seeds are random, so that no input can be made to collide.
var (
	indexSeed   = maphash.MakeSeed()
	packedSeeds = [...]uint64{rand.Uint64(), rand.Uint64(), rand.Uint64() | 1}
)

// hash folds two products, as wyhash does.
func (p packedKey) hash() uint64 {
	high, low := bits.Mul64(p.low^packedSeeds[0], p.high^packedSeeds[1])
	high, low = bits.Mul64(high^low, packedSeeds[2])
	return high ^ low
}

// indexHash is the hash of a stored key in a hashIndex.
func indexHash(stored []byte) uint64 {
	if p := packStored(stored); p.low != 0 {
		return p.hash()
	}
	return maphash.Bytes(indexSeed, stored)
}
