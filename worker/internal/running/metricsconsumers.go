package running

import (
	"context"
	"maps"
	"runtime/debug"
	"slices"
	"sync/atomic"
	"time"

	"github.com/gale/gale/internal/engine/blueprint"
	"github.com/gale/gale/internal/observe/stats"
	"github.com/gale/gale/internal/thrift/gale"
)

// metricsConsumers are the goroutines that pass metrics to the user's functions.
type metricsConsumers struct {
	// last is closed to make each goroutine call its function one last time.
	last    chan struct{}
	ending  atomic.Bool
	running atomic.Int32
}

func (c *metricsConsumers) end() {
	if !c.ending.Swap(true) {
		close(c.last)
	}
}

func (c *metricsConsumers) ended() bool { return c.running.Load() == 0 }

func (w *Worker) startConsumers(declared []blueprint.Consumer) {
	w.consumers.last = make(chan struct{})
	for _, c := range declared {
		w.consumers.running.Add(1)
		go func() {
			defer w.consumers.running.Add(-1)
			ticker := time.NewTicker(c.Interval)
			defer ticker.Stop()
			for last := false; !last; w.consume(c) {
				select {
				case <-ticker.C:
				case <-w.consumers.last:
				}
				last = w.consumers.ending.Load()
			}
		}()
	}
}

func (w *Worker) consume(c blueprint.Consumer) {
	defer func() {
		if cause := recover(); cause != nil {
			w.env.Logger.Error("a consumer of metrics panicked", "panic", cause, "stack", string(debug.Stack()))
		}
	}()
	var points []blueprint.DataPoint
	for _, t := range w.tasks {
		points = appendPoints(points, t.Stats())
	}
	ctx, cancel := context.WithTimeout(context.Background(), max(c.Interval, time.Second))
	defer cancel()
	if err := c.Consume(ctx, points); err != nil {
		w.env.Logger.Error("a consumer of metrics failed", "error", err)
	}
}

func appendPoints(points []blueprint.DataPoint, t gale.TaskStats) []blueprint.DataPoint {
	c := stats.CountsOf(t)
	values := map[string]float64{
		"__emitted": float64(c.Emitted), "__executed": float64(c.Executed), "__acked": float64(c.Acked),
		"__failed": float64(c.Failed), "__timed_out": float64(c.TimedOut),
		"__queued": float64(t.Queued), "__unacked": float64(t.Unacked), "__restarts": float64(t.Restarts),
		"__latency_samples": float64(t.Latency.Count), "__latency_seconds": float64(t.Latency.SumNanos) / 1e9,
	}
	maps.Copy(values, t.Metrics)
	for _, name := range slices.Sorted(maps.Keys(values)) {
		points = append(points, blueprint.DataPoint{Component: t.Component, Task: int(t.Task), Name: name, Value: values[name]})
	}
	return points
}
