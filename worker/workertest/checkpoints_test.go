package workertest_test

import (
	"context"
	"fmt"
	"os"
	"testing"

	"github.com/gale/gale/topology"
	"github.com/gale/gale/worker/workertest"
)

func TestRunBoltKeepsKeysApartAndLeavesRealCheckpointsAlone(t *testing.T) {
	for _, exactlyOnce := range []bool{false, true} {
		dir := t.TempDir()
		top := topology.New().Set("gale.exactly.once", exactlyOnce).Set("gale.checkpoint.dir", dir)
		top.Spout("words", func() topology.Spout {
			return topology.SpoutFunc(func(context.Context, *topology.SpoutCollector) error { return topology.ErrEnd })
		}).Emits("word")
		top.Bolt("pairs", topology.Windowed(topology.TumblingCount(2), topology.Aggregate[struct{}]{
			Emit: func(w topology.Window, _ struct{}, out *topology.Collector) error {
				out.Emit(topology.String(w.Key.String()), topology.Int64(w.Count))
				return nil
			},
		})).From("words", topology.Fields("word")).Emits("word", "n").Parallelism(4)
		a, b := workertest.From("words", topology.String("a")), workertest.From("words", topology.String("b"))
		if got := fmt.Sprint(workertest.RunBolt(t, top, "pairs", a, b, a).Emitted("pairs")); got != "[[a 2] [b 1]]" {
			t.Errorf("exactly once %v: %s", exactlyOnce, got)
		}
		if entries, _ := os.ReadDir(dir); len(entries) > 0 {
			t.Errorf("the test has written %v", entries)
		}
	}
}
