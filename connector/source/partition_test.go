package source

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestDoneIsTheOldestOffsetInFlightWhateverTheOrderOfAcks(t *testing.T) {
	random, p := rand.New(rand.NewPCG(1, 2)), &partition{index: 3}
	var ids, offsets []int64
	for _, pending := range []int{1, 70, 20_000, 5, 300, 0} {
		for range 60_000 {
			if len(ids) < pending {
				offsets = append(offsets, p.next+random.Int64N(2))
				ids = append(ids, p.launch(&Record{Offset: offsets[len(ids)]}))
			} else if len(ids) > 0 {
				i := random.IntN(min(len(ids), 50))
				if got := p.flight(ids[i]).record.Offset; got != offsets[i] {
					t.Fatalf("the record at %d has become that at %d", offsets[i], got)
				}
				p.land(ids[i])
				ids, offsets = slices.Delete(ids, i, i+1), slices.Delete(offsets, i, i+1)
			}
			if want := append(offsets, p.next)[0]; p.done() != want {
				t.Fatalf("done is %d, not %d", p.done(), want)
			}
		}
	}
}

func TestASteadyFlowOfFlightsDoesNotAllocate(t *testing.T) {
	p, r := &partition{}, &Record{}
	for range 1000 {
		p.launch(r)
	}
	if n := testing.AllocsPerRun(10, func() {
		for range 10_000 {
			p.land(p.launch(r) - 1000)
		}
	}); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func TestAPositionCoversAllButTheRecordsThatAwaitARetry(t *testing.T) {
	p := &partition{}
	var ids []int64
	for offset := range int64(8) {
		ids = append(ids, p.launch(&Record{Offset: offset}))
	}
	p.barrier, p.toDivertAtBarrier = 7, []int64{20}
	p.land(ids[0])
	p.land(ids[2])
	p.flight(ids[3]).awaitsRetry = true
	for _, id := range []int64{ids[5], ids[7]} {
		p.flight(id).awaitsRetry, p.flight(id).diverted = true, true
	}
	if got := fmt.Sprintln(p.position()); got != "1 [{1 3} {4 5} {6 7}] [5 20]\n" {
		t.Error(got)
	}
}
