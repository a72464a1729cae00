package worker_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gale/gale/internal/engine/checkpoint"
	"github.com/gale/gale/internal/engine/flow"
	"github.com/gale/gale/topology"
	"github.com/gale/gale/worker/internal/running"
)

// largeCount counts in keyed state. Its spout emits each key once, and then random ones at a rate.
type largeCount struct {
	keys int
	dir  string
	// perSecond is the rate of the random keys. Those carry the time of their emit.
	perSecond atomic.Int64
	mu        sync.Mutex
	latencies []int64
}

type largeCountSpout struct {
	*largeCount
	next   int
	lastAt int64
}

func (s *largeCountSpout) Positions() (map[string]topology.Value, error) {
	return map[string]topology.Value{"next": topology.Int(s.next)}, nil
}

func (s *largeCountSpout) Resume(positions map[string]topology.Value) error {
	if next, ok := positions["next"]; ok {
		s.next = next.Int()
	}
	return nil
}

func (s *largeCountSpout) Next(_ context.Context, out *topology.SpoutCollector) error {
	if s.next < s.keys {
		out.Emit(topology.Int(s.next), topology.Int(0))
		s.next++
		return nil
	}
	now, rate := flow.Now(), s.perSecond.Load()
	if rate == 0 {
		s.lastAt = now
	}
	for ; rate > 0 && s.lastAt < now; s.lastAt += int64(time.Second) / rate {
		out.Emit(topology.Int(rand.IntN(s.keys)), topology.Int64(flow.Now()))
	}
	return nil
}

type largeCountBolt struct {
	*largeCount
	counts *topology.State[int]
}

func (b *largeCountBolt) Open(task *topology.Task) error {
	b.counts = topology.NewState[int](task, "counts")
	return nil
}

func (b *largeCountBolt) Execute(in topology.Tuple, _ *topology.Collector) error {
	*b.counts.At(in.Key())++
	if emitted := in.Value(1).Int64(); emitted != 0 && in.Value(0).Int()%16 == 0 {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.latencies = append(b.latencies, flow.Now()-emitted)
	}
	return nil
}

// start returns once a checkpoint has all keys.
func (c *largeCount) start(b *testing.B, tasks int) testCluster {
	top := topology.New().ExactlyOnce().Set("gale.checkpoint.dir", c.dir)
	top.Spout("keys", func() topology.Spout { return &largeCountSpout{largeCount: c} }).Emits("key", "emitted")
	top.Bolt("count", func() topology.Bolt { return &largeCountBolt{largeCount: c} }).From("keys", topology.Fields("key")).Parallelism(tasks)
	r := start(b, top, 1)
	awaitInBenchmark(b, func() bool { return r.checkpoints().Keys == int64(c.keys) })
	return r
}

func awaitInBenchmark(b *testing.B, done func() bool) {
	ctx, cancel := context.WithTimeout(b.Context(), 5*time.Minute)
	defer cancel()
	if !running.Poll(ctx, done) {
		b.Fatal("the topology has stalled")
	}
}

func checkInBenchmark(b *testing.B, err error) {
	if err != nil {
		b.Fatal(err)
	}
}

// A hundredth of the keys changes for each checkpoint. The run is long enough to include a merge of all files.
func BenchmarkLargeStateCheckpoints(b *testing.B) {
	const checkpoints = 150
	c := &largeCount{keys: 10_000_000, dir: b.TempDir()}
	r := c.start(b, 2)
	defer func() { checkInBenchmark(b, r.Stop(time.Minute)) }()
	logs, _ := filepath.Glob(filepath.Join(c.dir, "*", "log"))
	log, err := checkpoint.Open(filepath.Dir(logs[0]), nil)
	checkInBenchmark(b, err)
	first, full := r.checkpoints().ID, float64(r.checkpoints().Bytes)
	var shares []float64
	mean := 0.0
	for id := first + 1; id <= first+3+checkpoints; id++ {
		awaitInBenchmark(b, func() bool { return r.checkpoints().ID >= id })
		m, err := log.Read(b.Context(), id)
		checkInBenchmark(b, err)
		switch share := 100 * float64(m.NewBytes()) / full; {
		case id == first+2:
			b.ReportMetric(float64(m.NewBytes()), "idle-bytes")
			c.perSecond.Store(int64(c.keys / 100))
		case id > first+3:
			shares, mean = append(shares, share), mean+share/checkpoints
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	slices.Sort(shares)
	slices.Sort(c.latencies)
	b.ReportMetric(full/1e6, "full-MB")
	b.ReportMetric(mean, "mean-%")
	b.ReportMetric(shares[len(shares)/2], "median-%")
	b.ReportMetric(shares[len(shares)-1], "max-%")
	b.ReportMetric(float64(c.latencies[len(c.latencies)*99/100])/1e6, "p99-ms")
}

// The time of a restore ends with the first checkpoint after it, which after a rescale writes all keys.
func BenchmarkLargeStateRestore(b *testing.B) {
	for _, keys := range []int{1_000_000, 10_000_000} {
		b.Run(fmt.Sprint(keys), func(b *testing.B) {
			c := &largeCount{keys: keys, dir: b.TempDir()}
			checkInBenchmark(b, c.start(b, 2).Stop(time.Minute))
			for _, tasks := range []int{2, 3} {
				before, began := liveHeap(), time.Now()
				r := c.start(b, tasks)
				b.ReportMetric(time.Since(began).Seconds(), fmt.Sprintf("s-on-%d-tasks", tasks))
				b.ReportMetric((liveHeap()-before)/float64(keys), "bytes/key")
				checkInBenchmark(b, r.Stop(time.Minute))
			}
		})
	}
}

// liveHeap collects twice, which also empties the pools.
func liveHeap() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}
