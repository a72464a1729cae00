package state

import (
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/gale/gale/internal/engine/instant"
)

func TestTimerQueueGivesEachTimerOnceAndInTime(t *testing.T) {
	for _, times := range []int{1, 3, 40, 1000} {
		var q timerQueue
		random, want := rand.New(rand.NewPCG(1, uint64(times))), map[uint32]instant.T{}
		for id := range uint32(5000) {
			// The queue grows and empties in turn.
			if len(want) == 0 || random.IntN(4) < 1+2*int(id/200%2) {
				want[id] = instant.T(1 + random.IntN(times))
				q.push(want[id], id)
				continue
			}
			at, earliest := q.earliest(), slices.Min(slices.Collect(maps.Values(want)))
			popped := q.pop()
			if at != earliest || want[popped] != at || q.len != len(want)-1 {
				t.Fatalf("timer %d of %d came at %d, and the earliest is %d", popped, want[popped], at, earliest)
			}
			delete(want, popped)
		}
		if len(q.links) > 400 {
			t.Errorf("%d links were made, so they are not reused", len(q.links))
		}
	}
}
