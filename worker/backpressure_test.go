package worker_test

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gale/gale/topology"
	"github.com/gale/gale/worker/workertest"
)

// slowBolt is a bolt that takes as long for each tuple as it is told, until its task ends.
type slowBolt struct {
	each *atomic.Int64
	task *topology.Task
}

func taking(d time.Duration) (func() topology.Bolt, *atomic.Int64) {
	each := new(atomic.Int64)
	each.Store(int64(d))
	return func() topology.Bolt { return &slowBolt{each: each} }, each
}

func (p *slowBolt) Open(task *topology.Task) error { p.task = task; return nil }

func (p *slowBolt) Execute(in topology.Tuple, out *topology.Collector) error {
	select {
	case <-time.After(time.Duration(p.each.Load())):
	case <-p.task.Context().Done():
	}
	return relay(in, out)
}

// chain adds relays behind a component, and returns the id of the last.
func chain(top *topology.Topology, from string, hops int) string {
	for hop := range hops {
		id := fmt.Sprint("hop", hop)
		top.BoltFunc(id, relay).From(from, topology.Shuffle()).Emits("n")
		from = id
	}
	return from
}

func TestASlowBoltSlowsTheSpoutAndNothingElse(t *testing.T) {
	for _, each := range []time.Duration{20 * time.Millisecond, 2 * time.Second} {
		for _, shape := range []struct{ hops, spouts, fanOut int }{{0, 1, 1}, {9, 1, 1}, {0, 32, 1}, {1, 1, 40}} {
			inBubble(t, func(top *topology.Topology) func(*testing.T, testCluster) {
				top.Spout("numbers", replayingUpTo(1e9)).Emits("n").Parallelism(shape.spouts)
				top.BoltFunc("fan", func(in topology.Tuple, out *topology.Collector) error {
					for range shape.fanOut {
						out.Emit(in.Value(0))
					}
					return nil
				}).From("numbers", topology.Shuffle()).Emits("n")
				slow, _ := taking(each)
				top.Bolt("slow", slow).From(chain(top, "fan", shape.hops), topology.Shuffle()).Emits("n")
				return func(t *testing.T, r testCluster) {
					const span = 4 * time.Minute
					advanceClock(span)
					var acked, timedOut int64
					for _, task := range r.stats("numbers") {
						acked, timedOut = acked+task.Outputs[0].Acked, timedOut+task.Outputs[0].TimedOut
					}
					if want := int64(span/each)/int64(shape.fanOut) - 1; acked < want || timedOut > 0 {
						t.Errorf("%v, %+v: %d acked of %d, %d timed out", each, shape, acked, want, timedOut)
					}
				}
			})
		}
	}
}

func TestADeclaredRateTimesNothingOut(t *testing.T) {
	inBubble(t, func(top *topology.Topology) func(*testing.T, testCluster) {
		top.Spout("numbers", replayingUpTo(1e9)).Emits("n")
		top.BoltFunc("limited", discard).From("numbers", topology.Shuffle()).MaxRate(100)
		return func(t *testing.T, r testCluster) {
			advanceClock(3 * time.Minute)
			if got := r.output("numbers"); got.Acked < 17_900 || got.TimedOut > 0 || got.Emitted > got.Acked+50 {
				t.Errorf("%+v", got)
			}
		}
	})
}

func TestAcksFlowThroughAThousandfoldSlowdown(t *testing.T) {
	inBubble(t, func(top *topology.Topology) func(*testing.T, testCluster) {
		slow, each := taking(100 * time.Microsecond)
		top.Spout("numbers", replayingUpTo(1e9)).Emits("n")
		top.Bolt("slow", slow).From(chain(top, "numbers", 2), topology.Shuffle()).Emits("n")
		return func(t *testing.T, r testCluster) {
			advanceClock(5 * time.Second)
			each.Store(int64(100 * time.Millisecond))
			for range 20 {
				before := r.output("numbers").Acked
				advanceClock(time.Minute)
				if got := r.output("numbers"); got.Acked < before+590 || got.TimedOut > 0 {
					t.Fatalf("after %d acks: %+v", before, got)
				}
			}
			if got := r.stats("numbers")[0].Unacked; got > 20 {
				t.Errorf("%d tuples are still queued", got)
			}
		}
	})
}

func TestABarrierCrossesABackpressuredTopology(t *testing.T) {
	y := newWindowCountJob(t, 1e9)
	y.available.Store(y.length)
	inBubble(t, func(top *topology.Topology) func(*testing.T, testCluster) {
		slow, _ := taking(100 * time.Millisecond)
		top.ExactlyOnce().Spout("journal", y.spout).Emits("n")
		top.Bolt("slow", slow).From(chain(top, "journal", 9), topology.Shuffle()).Emits("n")
		return func(t *testing.T, r testCluster) {
			for range 30 {
				before := r.checkpoints().ID
				advanceClock(10 * time.Second)
				if got := r.checkpoints(); got.ID == before || got.DurationMillis > 4000 {
					t.Fatalf("after checkpoint %d: %+v", before, got)
				}
			}
		}
	})
}

func TestLargeTuplesAreBoundedForEachTaskAndNotForEachPair(t *testing.T) {
	inBubble(t, func(top *topology.Topology) func(*testing.T, testCluster) {
		top.Spout("flood", flood(topology.String(strings.Repeat("x", 30<<20)))).Emits("v").Parallelism(16)
		top.Bolt("stuck", stuck).From("flood", topology.Shuffle()).Parallelism(16)
		return func(t *testing.T, r testCluster) {
			advanceClock(time.Minute)
			for _, task := range r.stats("flood") {
				if n := task.Outputs[0].Emitted; n > 2 {
					t.Errorf("task %d has emitted %d", task.Task, n)
				}
			}
		}
	})
}

func TestACycleSlowsTheSpout(t *testing.T) {
	const tuples, rounds = 25_000, 100
	payload := topology.String(strings.Repeat("x", 4<<10))
	top := topology.New()
	top.Spout("numbers", upTo(tuples)).Emits("n")
	top.BoltFunc("load", func(_ topology.Tuple, out *topology.Collector) error {
		out.Emit(topology.Int(0), payload)
		return nil
	}).From("numbers", topology.Shuffle()).Emits("round", "payload")
	top.BoltFunc("loop", func(in topology.Tuple, out *topology.Collector) error {
		if round := in.Value(0).Int(); round < rounds {
			out.Emit(topology.Int(round+1), in.Value(1))
		}
		return nil
	}).From("load", topology.Shuffle()).From("loop", topology.Shuffle()).Emits("round", "payload")
	if got := workertest.Run(t, top); got.Acked != tuples {
		t.Errorf("%d acked, %d failed: %.200q", got.Acked, got.Failed, got.Errors)
	}
}

func TestACheckpointBehindManySendersDoesNotTimeOut(t *testing.T) {
	inBubble(t, func(top *topology.Topology) func(*testing.T, testCluster) {
		slow, _ := taking(2 * time.Second)
		top.Set("gale.checkpoint.dir", t.TempDir()).Set("gale.checkpoint.timeout.secs", 10)
		top.Spout("numbers", replayingUpTo(1e9)).Emits("n").Parallelism(4)
		top.BoltFunc("relay", relay).From("numbers", topology.Shuffle()).Emits("n").Parallelism(4)
		top.Bolt("slow", slow).From("relay", topology.Shuffle()).Emits("n")
		top.Bolt("count", new(finalCounts).counter(nil)).From("slow", topology.Fields("n"))
		return func(t *testing.T, r testCluster) {
			advanceClock(5 * time.Minute)
			if got := r.checkpoints(); got.ID < 4 || got.Rollbacks > 0 {
				t.Errorf("%+v, %q", got, r.errors())
			}
		}
	})
}
