package flow

import (
	"math"
	"math/rand/v2"
	"testing"
)

func TestModulusIsFloorMod(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for round := range 5000 {
		n := round + 1
		if round%2 == 1 && round > 100 {
			n = maxTask - random.IntN(maxTask)
		}
		m := newModulus(n)
		for _, hash := range []int32{math.MinInt32, math.MaxInt32, -1, 0, int32(n), int32(-n), int32(random.Uint32()), int32(random.Uint32())} {
			if got, want := int(m.of(hash)), (int(hash)%n+n)%n; got != want {
				t.Fatalf("%d mod %d: got %d, want %d", hash, n, got, want)
			}
		}
	}
}
