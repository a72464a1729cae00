package javahash

// Random gives the sequence of java.util.Random, which Storm's partial key grouping draws from.
type Random uint64

const (
	multiplier = 0x5DEECE66D
	stateMask  = 1<<48 - 1
)

// NewRandom is new Random(seed).
func NewRandom(seed int64) Random { return Random(seed^multiplier) & stateMask }

func (r *Random) next31() int32 {
	*r = (*r*multiplier + 11) & stateMask
	return int32(*r >> 17)
}

// Intn is nextInt(n).
func (r *Random) Intn(n int32) int32 {
	if n&(n-1) == 0 {
		return int32(int64(n) * int64(r.next31()) >> 31)
	}
	for {
		// A draw from the last, incomplete run of n overflows here, and is thrown away.
		if bits := r.next31(); bits-bits%n+(n-1) >= 0 {
			return bits % n
		}
	}
}
