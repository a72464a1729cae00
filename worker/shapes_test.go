package worker_test

import (
	"runtime"
	"syscall"
	"testing"
	"time"

	"github.com/gale/gale/integration/bench/shapes"
	"github.com/gale/gale/worker/internal/running"
)

// runShape passes at least n tuples to the shape's sink, and returns how many.
func runShape(tb testing.TB, s shapes.Shape, n int) int64 {
	fanOut := s.FanOut()
	s.Limit = (n + fanOut - 1) / fanOut
	r := start(tb, s.Topology(), s.Workers)
	running.Poll(tb.Context(), r.Finished)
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
	for _, s := range shapes.Throughput() {
		b.Run(s.Name(), func(b *testing.B) {
			measure(b, func() int64 { return runShape(b, s, b.N) })
		})
	}
}

// measure reports the rate and the cost of the tuples that run counts.
func measure(b *testing.B, run func() int64) {
	b.ReportAllocs()
	before := cpuTime(b)
	tuples := float64(run())
	b.ReportMetric(tuples/b.Elapsed().Seconds(), "tuples/s")
	b.ReportMetric(float64(cpuTime(b)-before)/tuples, "cpu-ns/tuple")
}

func cpuTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		b.Fatal(err)
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// The bounds include start-up. Between workers, strings are copied into shared chunks.
func TestAllocationsPerTuple(t *testing.T) {
	if raceDetector {
		t.Skip("the race detector makes sync.Pool drop batches")
	}
	limits := map[int]struct{ allocations, bytes float64 }{1: {0.02, 4}, 2: {0.1, 230}}
	for _, s := range shapes.Throughput() {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		n := float64(runShape(t, s, 5_000_000))
		runtime.ReadMemStats(&after)
		allocations, bytes := float64(after.Mallocs-before.Mallocs)/n, float64(after.TotalAlloc-before.TotalAlloc)/n
		t.Logf("%s: %.4f allocations and %.1f bytes", s.Name(), allocations, bytes)
		if most := limits[s.Workers]; allocations > most.allocations || bytes > most.bytes {
			t.Errorf("%s allocates too much", s.Name())
		}
	}
}
