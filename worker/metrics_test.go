package worker_test

import (
	"context"
	"log/slog"
	"math"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gale/gale/internal/engine/blueprint"
	"github.com/gale/gale/internal/observe/stats"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/multilang"
	"github.com/gale/gale/topology"
	"github.com/gale/gale/worker/internal/local"
	"github.com/gale/gale/worker/internal/running"
)

// keySource emits tracked keys for ever. Of each hundred, 60 are -1 and 10 are -2.
type keySource struct{ n int32 }

func (s *keySource) Next(_ context.Context, out *topology.SpoutCollector) error {
	s.n++
	key := s.n
	if place := s.n * 37 % 100; place < 60 {
		key = -1
	} else if place < 70 {
		key = -2
	}
	out.Track(topology.Int32(s.n)).Emit(topology.Int32(key))
	return nil
}

func keyTopology() *topology.Topology {
	top := topology.New()
	top.Spout("keys", func() topology.Spout { return &keySource{} }).Emits("key")
	return top
}

// watchBolt runs a topology, and returns a function that waits until the tasks of "bolt" meet a condition.
func watchBolt(t *testing.T, top *topology.Topology) (until func(holds func([]gale.TaskStats) bool) []gale.TaskStats) {
	cluster, err := local.Start((*blueprint.Blueprint)(top), local.Options{Name: "test", Workers: 1, ResourceDir: t.TempDir(), Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cluster.Stop(0) })
	return func(holds func([]gale.TaskStats) bool) (tasks []gale.TaskStats) {
		t.Helper()
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		if !running.Poll(ctx, func() bool {
			tasks = slices.DeleteFunc(slices.Clone(cluster.Workers[0].Stats().Tasks), func(s gale.TaskStats) bool { return s.Component != "bolt" })
			return holds(tasks)
		}) {
			t.Fatalf("waited in vain, with %+v", tasks)
		}
		return tasks
	}
}

func hasAcked(n int64) func([]gale.TaskStats) bool {
	return func(tasks []gale.TaskStats) bool { return stats.CountsOf(tasks...).Acked >= n }
}

func TestProcessLatencyLastsUntilTheAck(t *testing.T) {
	t.Parallel()
	const delay = 200 * time.Millisecond
	top := keyTopology()
	top.Set("topology.max.spout.pending", 500)
	top.BoltFunc("bolt", func(in topology.Tuple, out *topology.Collector) error {
		kept, async := in.Keep(), out.Async()
		time.AfterFunc(delay, func() { async.Ack(kept) })
		return nil
	}).From("keys", topology.Shuffle())
	task := watchBolt(t, top)(hasAcked(1000))[0]
	acked := stats.CountsOf(task).Acked
	if got := stats.ProcessMs(task.Processed, acked, task.Latency); got < 190 || got > 5000 || stats.Mean(task.Latency) > delay/4 {
		t.Errorf("the process latency is %v ms, and that of Execute %v", got, stats.Mean(task.Latency))
	}
}

func TestHotKeysHaveTheirShareInASaturatedBolt(t *testing.T) {
	t.Parallel()
	top := keyTopology()
	// A bolt that turns slow has long queues. The spout waits, and only the tasks with a backlog go on.
	const whileFast = 300_000
	var executed atomic.Int64
	top.BoltFunc("bolt", func(topology.Tuple, *topology.Collector) error {
		if executed.Add(1) > whileFast {
			time.Sleep(time.Millisecond)
		}
		return nil
	}).Parallelism(4).From("keys", topology.Fields("key"))
	until := watchBolt(t, top)
	for _, acked := range []int64{whileFast + 2000, whileFast + 3000, whileFast + 4000} {
		tasks := until(hasAcked(acked))
		var all float64
		for _, task := range tasks {
			all += stats.RecentInputs(task)
		}
		// Each task has a quarter of the other 30%.
		var shares []float64
		for _, task := range tasks {
			shares = append(shares, stats.RecentInputs(task)/all)
		}
		slices.Sort(shares)
		if slices.ContainsFunc(tasks, func(s gale.TaskStats) bool { return s.RecentInputs == nil }) {
			t.Fatalf("a task has no weight: %+v", tasks)
		}
		if math.Abs(shares[3]-0.675) > 0.04 || math.Abs(shares[2]-0.175) > 0.04 {
			t.Errorf("after %d acks the tasks' shares are %.2f", acked, shares)
		}
	}
}

// slowChild works on each tuple for 50 ms, and hangs in the eleventh.
const slowChild = `
read -r setup; read -r end; printf '{"pid": %d}\nend\n' $$
done=0
while read -r line && read -r end; do
	case $line in *__heartbeat*) printf '{"command": "sync"}\nend\n'; continue;; esac
	[ $done = 10 ] && exec sleep 600
	sleep 0.05; done=$((done + 1)); id=${line#*\"id\":}
	printf '{"command": "ack", "id": %s}\nend\n' "${id%%,*}"
done`

func TestAShellBoltHasTheMetricsOfItsChild(t *testing.T) {
	t.Parallel()
	top := keyTopology()
	top.Bolt("bolt", multilang.Bolt("sh", "-c", slowChild)).From("keys", topology.Shuffle())
	// The child has hung once a tuple that it will never reach is kept for it too.
	task := watchBolt(t, top)(func(tasks []gale.TaskStats) bool { return hasAcked(10)(tasks) && tasks[0].Unacked >= 2 })[0]
	if got, want := stats.CountsOf(task), (stats.Counts{Executed: 10, Acked: 10}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
	if mean := stats.Mean(task.Latency); mean < 45*time.Millisecond || mean > 2*time.Second || task.Latency.Count != 10 {
		t.Errorf("%d samples have a mean of %v", task.Latency.Count, mean)
	}
}
