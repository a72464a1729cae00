package worker_test

import (
	"context"
	"fmt"
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/gale/gale/topology"
	"github.com/gale/gale/worker/internal/running"
)

// BenchmarkGrowth passes acked tuples from spouts to sinks, in a worker of ever more tasks.
// A fan has one spout. In a mesh half of the tasks are spouts, and each feeds every sink.
func BenchmarkGrowth(b *testing.B) {
	groupings := []struct {
		name string
		topology.Grouping
	}{{"shuffle", topology.Shuffle()}, {"fields", topology.Fields("n")}}
	for _, form := range []string{"fan", "mesh"} {
		for _, grouping := range groupings {
			for _, tasks := range []int{2, 80, 800} {
				spouts := 1
				if form == "mesh" {
					spouts = tasks / 2
				}
				b.Run(fmt.Sprintf("%s/%s/%d", form, grouping.name, tasks), func(b *testing.B) {
					grow(b, spouts, tasks-spouts, grouping.Grouping)
				})
			}
		}
	}
}

// warmUp is twice the usual pending limit, so that each spout's ring and batches have their full size.
const warmUp = 1 << 16

func grow(b *testing.B, spouts, sinks int, grouping topology.Grouping) {
	each, begin := b.N/spouts+1, make(chan struct{})
	// Polling the statistics of hundreds of tasks throughout the warm-up would fill the heap with their garbage.
	var warming sync.WaitGroup
	warming.Add(spouts)
	top := topology.New()
	top.Spout("numbers", func() topology.Spout { return &gated{numbers{n: warmUp + each}, sync.OnceFunc(warming.Done), begin} }).
		Parallelism(spouts).Emits("n")
	top.BoltFunc("sink", discard).Parallelism(sinks).From("numbers", grouping)
	r := start(b, top, 1)
	warming.Wait()
	running.Poll(b.Context(), func() bool { return r.executed("sink") >= int64(warmUp*spouts) })
	b.ResetTimer()
	measure(b, func() int64 {
		close(begin)
		running.Poll(b.Context(), r.Finished)
		b.StopTimer()
		return int64(each * spouts)
	})
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	b.ReportMetric(float64(memory.HeapInuse)/(1<<20), "heap-MiB")
	if err := r.Stop(time.Minute); err != nil || r.executed("sink") != int64((warmUp+each)*spouts) {
		b.Fatalf("%d tuples arrived, %v", r.executed("sink"), err)
	}
}

// gated waits after the warm-up, which keeps that out of the measurement.
type gated struct {
	numbers
	warm  func()
	begin chan struct{}
}

func (s *gated) Next(ctx context.Context, out *topology.SpoutCollector) error {
	if s.next == warmUp {
		s.warm()
		select {
		case <-s.begin:
		case <-ctx.Done():
			return nil
		}
	}
	return s.numbers.Next(ctx, out)
}

// hoarder keeps its tuples until it has n of them, and then acks them all.
type hoarder struct {
	n    int
	kept []topology.Tuple
}

func (h *hoarder) Execute(in topology.Tuple, out *topology.Collector) error {
	h.kept = append(h.kept, in.Keep())
	if len(h.kept) == h.n {
		for _, kept := range h.kept {
			out.Ack(kept)
		}
	}
	return nil
}

// Each bolt needs more pending trees than a budget that was split among the spouts, or the usual limit, would allow.
func TestPendingLimitsOfLargeWorkers(t *testing.T) {
	for name, c := range map[string]struct{ spouts, sinks, each int }{
		"many spouts":    {100, 1, 3000},
		"many receivers": {1, 200, 50_000},
	} {
		t.Run(name, func(t *testing.T) {
			inBubble(t, func(top *topology.Topology) func(*testing.T, testCluster) {
				top.Spout("numbers", func() topology.Spout { return &numbers{n: c.each} }).Parallelism(c.spouts).Emits("n")
				top.Bolt("sink", func() topology.Bolt { return &hoarder{n: c.spouts * c.each / c.sinks} }).
					Parallelism(c.sinks).From("numbers", topology.Fields("n"))
				return func(t *testing.T, r testCluster) {
					ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second) // No tree times out so soon.
					defer cancel()
					running.Poll(ctx, r.Finished)
					if !r.Finished() {
						t.Errorf("the topology is stuck after %d tuples", r.executed("sink"))
					}
				}
			})
		})
	}
}
