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
				offsets = append(offsets, p.nextOffset+random.Int64N(2))
				ids = append(ids, p.track(&Record{Offset: offsets[len(ids)]}))
			} else if len(ids) > 0 {
				i := random.IntN(min(len(ids), 50))
				if got := p.inFlightByID(ids[i]).record.Offset; got != offsets[i] {
					t.Fatalf("the record at %d has become that at %d", offsets[i], got)
				}
				p.ack(ids[i])
				ids, offsets = slices.Delete(ids, i, i+1), slices.Delete(offsets, i, i+1)
			}
			if want := append(offsets, p.nextOffset)[0]; p.firstUnacked() != want {
				t.Fatalf("done is %d, not %d", p.firstUnacked(), want)
			}
		}
	}
}

func TestASteadyFlowOfRecordsDoesNotAllocate(t *testing.T) {
	p, r := &partition{}, &Record{}
	for range 1000 {
		p.track(r)
	}
	if n := testing.AllocsPerRun(10, func() {
		for range 10_000 {
			p.ack(p.track(r) - 1000)
		}
	}); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func TestAPositionCoversAllButTheRecordsThatAwaitARetry(t *testing.T) {
	p := &partition{}
	var ids []int64
	for offset := range int64(8) {
		ids = append(ids, p.track(&Record{Offset: offset}))
	}
	p.barrier, p.toDivertAtBarrier = 7, []int64{20}
	p.ack(ids[0])
	p.ack(ids[2])
	p.inFlightByID(ids[3]).awaitsRetry = true
	for _, id := range []int64{ids[5], ids[7]} {
		p.inFlightByID(id).awaitsRetry, p.inFlightByID(id).diverted = true, true
	}
	if got := fmt.Sprintln(p.checkpointPosition()); got != "1 [{1 3} {4 5} {6 7}] [5 20]\n" {
		t.Error(got)
	}
}
