package window

import (
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/gale/gale/internal/engine/instant"
)

func at(n int) instant.T { return instant.Epoch.Add(time.Duration(n)) }

func accumulators(o *KeyWindows[int]) map[[2]instant.T]int {
	all := map[[2]instant.T]int{}
	var last instant.T
	for p, ok := o.TakeEnded(instant.Last); ok && p.End > last; p, ok = o.TakeEnded(instant.Last) {
		all[[2]instant.T{p.Start, p.End}], last = p.Accumulator, p.End
	}
	return all
}

func TestSlidingWindowsAgainstTheirDefinition(t *testing.T) {
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		size, slide, offset, closed := 1+random.IntN(12), 1+random.IntN(12), random.IntN(21)-10, random.IntN(60)-60
		rule := Spec{Size: time.Duration(size), Slide: time.Duration(slide), Offset: time.Duration(offset)}
		o, want := &KeyWindows[int]{}, map[[2]instant.T]int{}
		for range 30 {
			n, windows, open := random.IntN(100)-50, 0, 0
			for start := offset - 100*slide; start <= n; start += slide {
				if n < start+size {
					windows++
					if start+size > closed {
						open++
						want[[2]instant.T{at(start), at(start + size)}]++
					}
				}
			}
			assigned, late := o.Assign(rule, at(n), at(closed), nil)
			for i := range assigned {
				assigned[i].Accumulator++
			}
			if late != (windows > 0 && open == 0) {
				t.Fatalf("seed %d: %d is in %d windows, %d open, and late is %v", seed, n, windows, open, late)
			}
		}
		if got := accumulators(o); !maps.Equal(got, want) {
			t.Fatalf("seed %d: got %v, want %v", seed, got, want)
		}
	}
}

func TestSessionsDoNotDependOnOrder(t *testing.T) {
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		gap, o := 1+random.IntN(8), &KeyWindows[int]{}
		var times []int
		for range 25 {
			times = append(times, random.IntN(120)-60)
			windows, _ := o.Assign(Spec{Size: time.Duration(gap), Session: true}, at(times[len(times)-1]), 0, func(a *int, b int) { *a += b })
			windows[0].Accumulator++
		}
		slices.Sort(times)
		want, first := map[[2]instant.T]int{}, 0
		for i, n := range times {
			if i+1 == len(times) || times[i+1] >= n+gap {
				want[[2]instant.T{at(times[first]), at(n + gap)}], first = i+1-first, i+1
			}
		}
		if got := accumulators(o); !maps.Equal(got, want) {
			t.Fatalf("seed %d: got %v, want %v", seed, got, want)
		}
	}
}

func TestWindowsOfAnEarlierSpecKeepTheirBoundsAndCloseInTime(t *testing.T) {
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		o, want := &KeyWindows[int]{}, map[[2]instant.T]int{}
		for range 2 {
			size, slide := 1+random.IntN(12), 1+random.IntN(12)
			if seed%2 == 0 {
				slide = size
			}
			rule := Spec{Size: time.Duration(size), Slide: time.Duration(slide)}
			for range 10 {
				n := random.IntN(40)
				for start := -20 * slide; start <= n; start += slide {
					if n < start+size {
						want[[2]instant.T{at(start), at(start + size)}]++
					}
				}
				assigned, _ := o.Assign(rule, at(n), 0, nil)
				for i, w := range assigned {
					if len(assigned) == 1 || rule.Has(w.Start, w.End) {
						assigned[i].Accumulator++
					}
				}
			}
		}
		got := map[[2]instant.T]int{}
		for now := range 60 {
			for w, ok := o.TakeEnded(at(now)); ok; w, ok = o.TakeEnded(at(now)) {
				got[[2]instant.T{w.Start, at(now)}] = w.Accumulator
			}
		}
		if !maps.Equal(got, want) {
			t.Fatalf("seed %d: got %v, want %v", seed, got, want)
		}
	}
}

func TestALongerGapJoinsAllSessionsWithinIt(t *testing.T) {
	o := &KeyWindows[int]{}
	for _, tuple := range []struct{ at, gap int }{{2, 1}, {4, 1}, {6, 1}, {0, 10}} {
		windows, _ := o.Assign(Spec{Size: time.Duration(tuple.gap), Session: true}, at(tuple.at), 0, func(a *int, b int) { *a += b })
		windows[0].Accumulator++
	}
	if got := accumulators(o); !maps.Equal(got, map[[2]instant.T]int{{at(0), at(10)}: 4}) {
		t.Error(got)
	}
}
