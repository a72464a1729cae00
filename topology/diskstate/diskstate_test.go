package diskstate

import (
	"context"
	"testing"
	"time"

	"github.com/gale/gale/topology"
	"github.com/gale/gale/worker/workertest"
)

func TestWindowsOfMoreKeysThanFit(t *testing.T) {
	const keys = 30_000
	top := topology.New()
	top.Spout("numbers", func() topology.Spout {
		return topology.SpoutFunc(func(_ context.Context, out *topology.SpoutCollector) error {
			for i := range 2 * keys {
				out.SetTime(time.Unix(int64(i), 0))
				out.Emit(topology.Int(i % keys))
			}
			return topology.ErrEnd
		})
	}).Emits("n").Watermarks(0)
	top.Bolt("count", topology.Windowed(topology.EventTime.Tumbling(24*time.Hour), topology.Aggregate[struct{}]{
		Emit: func(w topology.Window, _ struct{}, out *topology.Collector) error {
			out.Emit(w.Key.Value(0), topology.Int64(w.Count))
			return nil
		},
	})).From("numbers", topology.Fields("n")).Emits("n", "count")
	Use(top, "count", 0)
	rows, right := workertest.Run(t, top, workertest.Timeout(10*time.Minute)).Emitted("count"), map[int]bool{}
	for _, row := range rows {
		if row[1].Int() == 2 {
			right[row[0].Int()] = true
		}
	}
	if len(rows) != keys || len(right) != keys {
		t.Errorf("%d windows, of which %d are right", len(rows), len(right))
	}
}
