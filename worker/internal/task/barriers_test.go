package task

import (
	"fmt"
	"testing"

	"github.com/gale/gale/internal/engine/flow"
)

func TestABarrierStopsAtALostOrRepeatedBatch(t *testing.T) {
	for batches, want := range map[int]string{
		1: "task 7 has sent 6 tuples, but 3 have arrived", 2: "<nil>", 3: "task 7 has sent 6 tuples, but 9 have arrived",
	} {
		a := &barrierAligner{bolt: &bolt{Task: &Task{component: &flow.Component{}}}, received: map[int]int64{}, arrived: map[int]bool{}}
		for range batches {
			_ = a.observe(&flow.Batch{From: 7, Plain: 3})
			_ = a.observe(&flow.Batch{From: 8, Plain: 1})
		}
		err := a.observe(&flow.Batch{From: 7, Control: flow.ControlEvent{Kind: flow.Barrier, Arg: 1, Count: 6}})
		if fmt.Sprint(err) != want || a.arrived[7] != (err == nil) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
