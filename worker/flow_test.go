package worker_test

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gale/gale/topology"
	"github.com/gale/gale/worker/workertest"
)

func flood(v topology.Value) func() topology.Spout {
	return spoutOf(func(_ context.Context, out *topology.SpoutCollector) error {
		out.Emit(v)
		return nil
	})
}

// stuck is a bolt that takes nothing until its task ends.
func stuck() topology.Bolt {
	var task *topology.Task
	return hooks{
		open: func(t *topology.Task) error { task = t; return nil },
		execute: func(topology.Tuple, *topology.Collector) error {
			<-task.Context().Done()
			return nil
		},
	}
}

func TestStalledBoltStallsOnlyItsFeeders(t *testing.T) {
	for name, c := range map[string]struct {
		value topology.Value
		most  int64
	}{"by tuples": {topology.Int(1), 30000}, "by bytes": {topology.String(strings.Repeat("x", 1<<20)), 16}} {
		t.Run(name, func(t *testing.T) {
			inBubble(t, func(top *topology.Topology) func(*testing.T, testCluster) {
				top.Spout("flood", flood(c.value)).Emits("v")
				top.BoltFunc("relay", relay).From("flood", topology.Shuffle()).Emits("v")
				top.Bolt("stuck", stuck).From("relay", topology.Shuffle())
				top.Spout("other", upTo(50000)).Emits("n")
				top.BoltFunc("free", discard).From("other", topology.Shuffle())
				return func(t *testing.T, r testCluster) {
					advanceClock(10 * time.Minute)
					if n := r.output("flood").Emitted; n > c.most {
						t.Errorf("%d tuples were emitted", n)
					}
					if n := r.output("other").Acked; n != 50000 {
						t.Errorf("the other branch acked %d", n)
					}
				}
			})
		})
	}
}

func TestCongestedSpoutStillTimesOut(t *testing.T) {
	inBubble(t, func(top *topology.Topology) func(*testing.T, testCluster) {
		top.Spout("numbers", upTo(1e9)).Emits("n")
		top.Bolt("stuck", stuck).From("numbers", topology.Shuffle())
		return func(t *testing.T, r testCluster) {
			advanceClock(time.Minute)
			if got := r.output("numbers"); got.TimedOut == 0 || got.TimedOut != got.Emitted {
				t.Errorf("%+v", got)
			}
		}
	})
}

func TestNothingWaitsBehindBlockedUserCode(t *testing.T) {
	for _, n := range []int{1, 2, 7, 1000, 1001} {
		inBubble(t, func(top *topology.Topology) func(*testing.T, testCluster) {
			more, release := make(chan struct{}), make(chan struct{})
			top.Spout("burst", spoutOf(func(_ context.Context, out *topology.SpoutCollector) error {
				for i := range n {
					out.Emit(topology.Int(i))
				}
				<-more
				out.Emit(topology.Int(n))
				<-release
				return topology.ErrEnd
			})).Emits("n")
			var seen atomic.Int64
			top.BoltFunc("sink", func(in topology.Tuple, _ *topology.Collector) error {
				if in.Value(0).Int64() != seen.Add(1)-1 {
					t.Errorf("%v is out of order", in.Value(0))
				}
				return nil
			}).From("burst", topology.Shuffle())
			return func(t *testing.T, _ testCluster) {
				defer close(release)
				advanceClock(2 * time.Millisecond)
				burst := seen.Load()
				advanceClock(time.Minute)
				close(more)
				advanceClock(2 * time.Millisecond)
				if burst != int64(n) || seen.Load() != int64(n+1) {
					t.Errorf("%d of %d arrived, then %d", burst, n, seen.Load())
				}
			}
		})
	}
}

func TestAcksDoNotWaitBehindABlockedBolt(t *testing.T) {
	inBubble(t, func(top *topology.Topology) func(*testing.T, testCluster) {
		release := make(chan struct{})
		top.Spout("numbers", upTo(100)).Emits("n")
		top.BoltFunc("sink", func(in topology.Tuple, _ *topology.Collector) error {
			if in.Value(0).Int() == 77 {
				<-release
			}
			return nil
		}).From("numbers", topology.Shuffle())
		return func(t *testing.T, r testCluster) {
			defer close(release)
			advanceClock(2 * time.Millisecond)
			if got := r.output("numbers").Acked; got != 77 {
				t.Errorf("%d acked", got)
			}
		}
	})
}

func TestOrderHoldsAcrossStreams(t *testing.T) {
	for _, sync := range []bool{false, true} {
		const n = 50000
		next, seen := 0, 0
		top := topology.New().Set("storm.messaging.netty.sync.mode", sync)
		top.Spout("spout", spoutOf(func(_ context.Context, out *topology.SpoutCollector) error {
			if next == n {
				return topology.ErrEnd
			}
			if next%3 == 0 {
				out.Stream("wide").Emit(topology.Int(next), topology.String("x"))
			} else {
				out.Emit(topology.Int(next))
			}
			next++
			return nil
		})).Emits("n").Stream("wide", "n", "x")
		top.BoltFunc("sink", func(in topology.Tuple, _ *topology.Collector) error {
			if in.Field("n").Int() != seen || (in.Stream() == "wide") != (in.Len() == 2) || in.Component() != "spout" {
				panic("out of order")
			}
			seen++
			return nil
		}).From("spout", topology.Shuffle()).FromStream("spout", "wide", topology.Shuffle())
		workertest.Run(t, top, workertest.Workers(2))
		if seen != n {
			t.Errorf("sync %v: %d arrived", sync, seen)
		}
	}
}

func TestFullCycleDoesNotDeadlock(t *testing.T) {
	const depth = 14
	var leaves atomic.Int64
	top := topology.New().Set("topology.executor.receive.buffer.size", 8)
	top.Spout("numbers", upTo(1)).Emits("depth")
	top.BoltFunc("fork", func(in topology.Tuple, out *topology.Collector) error {
		if d := in.Value(0).Int(); d < depth {
			out.Emit(topology.Int(d + 1))
			out.Emit(topology.Int(d + 1))
		} else {
			leaves.Add(1)
		}
		return nil
	}).From("numbers", topology.Shuffle()).From("back", topology.Shuffle()).Emits("depth")
	top.BoltFunc("back", relay).From("fork", topology.Shuffle()).Emits("depth")
	if got := workertest.Run(t, top, workertest.Workers(2)); got.Acked != 1 || leaves.Load() != 1<<depth {
		t.Errorf("%d acked, %d leaves", got.Acked, leaves.Load())
	}
}

func TestCycleOverflowFailsAndReports(t *testing.T) {
	big := topology.String(strings.Repeat("x", 1<<20))
	top := topology.New()
	top.Spout("numbers", upTo(1)).Emits("v")
	top.BoltFunc("loop", func(in topology.Tuple, out *topology.Collector) error {
		for i := 0; i < 100 && in.Component() == "numbers"; i++ {
			out.Emit(big)
		}
		return nil
	}).From("numbers", topology.Shuffle()).From("loop", topology.Shuffle()).Emits("v")
	got := workertest.Run(t, top)
	wantError(t, got.Errors, "64 MiB already wait to go round the cycle")
	if got.Failed != 1 {
		t.Errorf("%d failed", got.Failed)
	}
}

func TestOversizedTupleFailsAlone(t *testing.T) {
	nest := func(depth int) (v topology.Value) {
		for range depth {
			v = topology.List(v)
		}
		return v
	}
	values := []topology.Value{
		topology.String(strings.Repeat("x", 10<<20)), topology.String(strings.Repeat("x", 33<<20)), nest(101), nest(100),
	}
	top := topology.New()
	top.Spout("numbers", upTo(len(values))).Emits("n")
	top.BoltFunc("inflate", func(in topology.Tuple, out *topology.Collector) error {
		out.Emit(values[in.Value(0).Int()])
		return nil
	}).From("numbers", topology.Shuffle()).Emits("v")
	got := workertest.Run(t, top, workertest.Workers(2))
	wantError(t, got.Errors, "larger than 32 MiB")
	if rows := got.Emitted("inflate"); got.Failed != 2 || len(rows) != 2 || !rows[0][0].Equal(values[0]) || !rows[1][0].Equal(values[3]) {
		t.Errorf("%d failed, %d arrived", got.Failed, len(rows))
	}
}

func TestTrackedAndUntrackedTuplesShareABatch(t *testing.T) {
	for workers := 1; workers <= 2; workers++ {
		const n = 30000
		next, seen := 0, 0
		top := topology.New()
		top.Spout("spout", spoutOf(func(_ context.Context, out *topology.SpoutCollector) error {
			switch {
			case next == n:
				return topology.ErrEnd
			case next%300 == 299:
				out.Track(topology.Int(next)).Emit(topology.Int(next))
			default:
				out.Emit(topology.Int(next))
			}
			next++
			return nil
		})).Emits("n")
		top.BoltFunc("relay", relay).From("spout", topology.Shuffle()).Emits("n")
		top.BoltFunc("sink", func(in topology.Tuple, _ *topology.Collector) error {
			seen++
			if in.Value(0).Int() != seen-1 || seen%600 == 0 {
				return errors.New("refused")
			}
			return nil
		}).From("relay", topology.Shuffle())
		if got := workertest.Run(t, top, workertest.Workers(workers)); seen != n || got.Acked != n/600 || got.Failed != n/600 {
			t.Errorf("%d workers: %d arrived, %d acked, %d failed", workers, seen, got.Acked, got.Failed)
		}
	}
}

// Siblings that follow each other share an ack, which must not hide the fail of any of them.
func TestAnyFailedSiblingFailsItsTree(t *testing.T) {
	const trees, siblings = 6000, 5
	top := topology.New()
	top.Spout("numbers", upTo(trees)).Emits("n")
	top.BoltFunc("fan", func(in topology.Tuple, out *topology.Collector) error {
		for i := range siblings {
			out.Emit(topology.Bool(in.Value(0).Int()%(siblings+1) == i))
		}
		return nil
	}).From("numbers", topology.Shuffle()).Emits("bad")
	top.BoltFunc("sink", func(in topology.Tuple, _ *topology.Collector) error {
		if in.Value(0).Bool() {
			return errors.New("refused")
		}
		return nil
	}).From("fan", topology.Shuffle())
	if got := workertest.Run(t, top); got.Acked != trees/(siblings+1) || got.Acked+got.Failed != trees {
		t.Errorf("%d acked, %d failed", got.Acked, got.Failed)
	}
}

func TestAFieldPastTheLastIsNamed(t *testing.T) {
	top := topology.New()
	top.Spout("numbers", upTo(2)).Emits("n")
	top.BoltFunc("sink", func(in topology.Tuple, _ *topology.Collector) error {
		if in.Value(0).Int() == 0 {
			in.Value(1)
		}
		return nil
	}).From("numbers", topology.Shuffle())
	wantError(t, workertest.Run(t, top, workertest.AllowCrashes()).Errors, "there is no field 1")
}

func TestATupleAfterTwoCloseOnesLeavesAtOnce(t *testing.T) {
	inBubble(t, func(top *topology.Topology) func(*testing.T, testCluster) {
		in := make(eventSpout)
		top.Spout("in", in.spout).Emits("key")
		top.BoltFunc("sink", discard).From("in", topology.Shuffle())
		return func(t *testing.T, r testCluster) {
			for i, gap := range []time.Duration{time.Second, 0, time.Millisecond, 0, 0, time.Millisecond} {
				advanceClock(gap)
				in <- event{}
				advanceClock(0)
				if r.executed("sink") != int64(i+1) {
					t.Errorf("tuple %d is held back", i)
				}
			}
		}
	})
}
