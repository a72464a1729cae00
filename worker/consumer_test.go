package worker_test

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gale/gale/topology"
	"github.com/gale/gale/worker"
	"github.com/gale/gale/worker/workertest"
)

// metricSpout emits 1,000 tuples once it is told to begin.
type metricSpout struct {
	begin func() bool
	sold  *topology.Metric
	count int
}

func (s *metricSpout) Open(task *topology.Task) error {
	s.sold = task.Metric("sold")
	return nil
}

func (s *metricSpout) Next(_ context.Context, out *topology.SpoutCollector) error {
	if !s.begin() {
		return nil
	}
	s.count++
	if s.count > 1000 {
		return topology.ErrEnd
	}
	s.sold.Add(0.5)
	out.Track(topology.Int(s.count)).Emit(topology.Int(s.count))
	return nil
}

func TestConsumersGetTheLastCountsWithAnyAckers(t *testing.T) {
	for _, ackers := range []any{nil, 0, 1} {
		var panics atomic.Int32
		var mu sync.Mutex
		totals := map[string]float64{}
		top := topology.New().Set("topology.acker.executors", ackers)
		top.Spout("in", func() topology.Spout { return &metricSpout{begin: func() bool { return panics.Load() > 2 }} }).Emits("n")
		top.BoltFunc("out", func(topology.Tuple, *topology.Collector) error { return nil }).From("in", topology.Shuffle()).Parallelism(3)
		top.ConsumeMetrics(time.Millisecond, func(context.Context, []topology.DataPoint) error {
			if panics.Add(1) <= 2 {
				panic("the calls must go on")
			}
			return nil
		})
		top.ConsumeMetrics(time.Hour, func(_ context.Context, points []topology.DataPoint) error {
			mu.Lock()
			defer mu.Unlock()
			for _, p := range points {
				totals[p.Component+" "+p.Name] += p.Value
			}
			return nil
		})
		workertest.Run(t, top, workertest.Workers(2))
		if totals["in sold"] != 500 || totals["in __emitted"] != 1000 || totals["out __executed"] != 1000 || totals["out __latency_samples"] == 0 {
			t.Errorf("with %v ackers the totals are %v", ackers, totals)
		}
	}
}

func Example_metricsConsumer() {
	t := topology.New()
	t.Spout("in", func() topology.Spout { return &metricSpout{begin: func() bool { return true }} }).Emits("n")
	t.ConsumeMetrics(time.Hour, func(_ context.Context, points []topology.DataPoint) error {
		for _, p := range points {
			if !strings.HasPrefix(p.Name, "__") {
				fmt.Printf("%s.%s:%g|g\n", p.Component, p.Name, p.Value)
			}
		}
		return nil
	})
	worker.Main(t)
	// Output: in.sold:500|g
}
