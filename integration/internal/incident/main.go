// Command incident is a topology that a test can break and repair by creating and removing files.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/gale/gale/topology"
	"github.com/gale/gale/worker"
)

var (
	count  = flag.Int64("count", -1, "stop emitting after this many tuples")
	end    = flag.Bool("end", false, "then end the input")
	lock   = flag.String("lock", "", "a file that makes the store hang while it exists")
	faults = flag.String("faults", "", "a file that makes the store report errors while it exists")
	names  = flag.Int("names", 0, "add this many bolts with long names")
)

func main() {
	flag.Parse()
	t := topology.New().Set("topology.max.spout.pending", 100)
	t.Spout("orders", func() topology.Spout { return &orders{} }).Emits("n")
	t.Bolt("store", func() topology.Bolt { return &store{} }).From("orders", topology.Shuffle()).Parallelism(5)
	patterns := []string{"enrich-customer-orders-%d-with-the-regional-price-list", "订单实时统计与风险控制处理节点第%d号分区的汇总结果", strings.Repeat("W", 200) + "%d"}
	for i := range *names {
		t.BoltFunc(fmt.Sprintf(patterns[i%len(patterns)], i), func(topology.Tuple, *topology.Collector) error { return nil }).From("orders", topology.Shuffle())
	}
	worker.Main(t)
}

type orders struct{ emitted int64 }

func (o *orders) Next(ctx context.Context, out *topology.SpoutCollector) error {
	switch {
	case o.emitted != *count:
		time.Sleep(50 * time.Millisecond)
		o.emitted++
		out.Track(topology.Int64(o.emitted)).Emit(topology.Int64(o.emitted))
	case *end:
		return topology.ErrEnd
	default:
		<-ctx.Done()
	}
	return nil
}

type store struct {
	task     *topology.Task
	reported time.Time
}

func (s *store) Open(task *topology.Task) error {
	s.task = task
	return nil
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func waitForLock() {
	for exists(*lock) {
		time.Sleep(100 * time.Millisecond)
	}
}

func (s *store) Execute(in topology.Tuple, _ *topology.Collector) error {
	waitForLock()
	if exists(*faults) && time.Since(s.reported) > 2*time.Second {
		s.reported = time.Now()
		s.task.ReportError(fmt.Errorf("the card of order %d was declined\n\tat charge\n\tat checkout", in.Value(0).Int64()))
	}
	return nil
}
