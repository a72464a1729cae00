package flow

import (
	"math"
	"math/bits"
)

// modulus is Java's Math.floorMod by a fixed number of tasks. Two multiplications
// stand in for the division: the first gives the quotient's fraction, the second scales it.
type modulus struct {
	n, reciprocal uint64
	// offset is a multiple of n that makes every hash positive.
	offset int64
}

func newModulus(n int) modulus {
	return modulus{n: uint64(n), reciprocal: math.MaxUint64/uint64(n) + 1, offset: (1<<31/int64(n) + 1) * int64(n)}
}

func (m *modulus) of(hash int32) uint64 {
	remainder, _ := bits.Mul64(m.reciprocal*uint64(int64(hash)+m.offset), m.n)
	return remainder
}
