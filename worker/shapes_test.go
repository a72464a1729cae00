package worker_test

import (
	"runtime"
	"testing"
	"time"

	"github.com/gale/gale/integration/bench/shapes"
	"github.com/gale/gale/worker/internal/host"
)

func eachShape(workers int, f func(shapes.Shape)) {
	for _, kind := range []string{"chain", "wordcount"} {
		for _, acked := range []bool{false, true} {
			f(shapes.Shape{Kind: kind, Acked: acked, Workers: workers})
		}
	}
}

// runShape passes at least n tuples to the shape's sink, and returns how many.
func runShape(tb testing.TB, s shapes.Shape, n int) int64 {
	fanOut := 1
	if s.Kind == "wordcount" {
		fanOut = shapes.WordsPerSentence
	}
	s.Limit = (n + fanOut - 1) / fanOut
	r := start(tb, s.Topology(), s.Workers)
	host.Poll(tb.Context(), r.Finished)
	if err := r.Stop(time.Minute); err != nil {
		tb.Fatal(err)
	}
	arrived, out := r.executed("sink"), r.output("spout")
	if arrived != int64(s.Limit*fanOut) || s.Acked && out.Acked != int64(s.Limit) {
		tb.Fatalf("%d tuples arrived from %+v", arrived, out)
	}
	return arrived
}

// BenchmarkInProcess counts a tuple at the sink as an operation.
func BenchmarkInProcess(b *testing.B) {
	for _, workers := range []int{1, 2} {
		eachShape(workers, func(s shapes.Shape) {
			b.Run(s.Name(), func(b *testing.B) {
				b.ReportAllocs()
				arrived := runShape(b, s, b.N)
				b.ReportMetric(float64(arrived)/b.Elapsed().Seconds(), "tuples/s")
			})
		})
	}
}

// The bounds include start-up. Between workers, strings are copied into shared chunks.
func TestAllocationsPerTuple(t *testing.T) {
	if raceDetector {
		t.Skip("the race detector makes sync.Pool drop batches")
	}
	for workers, most := range map[int]struct{ allocations, bytes float64 }{1: {0.02, 4}, 2: {0.1, 230}} {
		eachShape(workers, func(s shapes.Shape) {
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			n := float64(runShape(t, s, 5_000_000))
			runtime.ReadMemStats(&after)
			allocations, bytes := float64(after.Mallocs-before.Mallocs)/n, float64(after.TotalAlloc-before.TotalAlloc)/n
			if t.Logf("%s: %.4f allocations and %.1f bytes", s.Name(), allocations, bytes); allocations > most.allocations || bytes > most.bytes {
				t.Errorf("%s allocates too much", s.Name())
			}
		})
	}
}
