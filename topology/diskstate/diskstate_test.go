package diskstate

import (
	"context"
	"os"
	"testing"
	"time"

	"github.com/gale/gale/internal/engine/state"
	"github.com/gale/gale/internal/engine/state/statetest"
	"github.com/gale/gale/topology"
	"github.com/gale/gale/worker/workertest"
)

// smallCacheDisk has room for a few hundred keys.
type smallCacheDisk struct{ state.Disk }

func (smallCacheDisk) CacheBytes() int { return 50_000 }

func TestTableOnDisk(t *testing.T) {
	dir := t.TempDir()
	statetest.Run(t, func() state.Disk {
		d, err := open(dir, minMemory)
		if err != nil {
			t.Fatal(err)
		}
		return smallCacheDisk{d}
	})
	if left, _ := os.ReadDir(dir); len(left) > 0 {
		t.Errorf("%v is left", left)
	}
}

func TestWindowsOfMoreKeysThanFit(t *testing.T) {
	const keys = 12_000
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
