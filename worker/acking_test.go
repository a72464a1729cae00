package worker_test

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/topology"
	"github.com/gale/gale/worker/workertest"
)

func TestFailsAndTimeOutsAreToldApart(t *testing.T) {
	inBubble(t, func(top *topology.Topology) func(*testing.T, testCluster) {
		top.Spout("numbers", upTo(100)).Emits("n")
		top.BoltFunc("fails", func(in topology.Tuple, _ *topology.Collector) error {
			if in.Value(0).Int() < 10 {
				return errors.New("no")
			}
			return nil
		}).From("numbers", topology.Shuffle())
		top.BoltFunc("forgets", func(in topology.Tuple, _ *topology.Collector) error {
			if in.Value(0).Int() >= 80 {
				in.Keep()
			}
			return nil
		}).From("numbers", topology.Shuffle())
		return func(t *testing.T, r testCluster) {
			want := gale.OutputStats{Stream: "default", Emitted: 100, Transferred: 200, Acked: 70, Failed: 10}
			advanceClock(30 * time.Second)
			if got := r.output("numbers"); got != want {
				t.Errorf("at the time-out: %+v", got)
			}
			advanceClock(4 * time.Second)
			want.TimedOut = 20
			if got := r.output("numbers"); got != want {
				t.Errorf("after the time-out: %+v", got)
			}
			if s := r.stats("forgets")[0]; s.Unacked != 20 || s.Inputs[0].Acked != 80 {
				t.Errorf("the bolt that forgets: %+v", s)
			}
			if s := r.stats("fails")[0]; s.Unacked != 0 || s.Inputs[0].Failed != 10 {
				t.Errorf("the bolt that fails: %+v", s)
			}
			if errs := r.Workers[0].TakeErrors(); len(errs) != 5 {
				t.Errorf("%d errors passed the throttle", len(errs))
			}
		}
	})
}

func TestSlowTreesLiveOnWhenAllowed(t *testing.T) {
	for _, way := range []string{"reset", "time-outs off"} {
		t.Run(way, func(t *testing.T) {
			inBubble(t, func(top *topology.Topology) func(*testing.T, testCluster) {
				top.Set("topology.enable.message.timeouts", way == "reset")
				top.Spout("numbers", upTo(1)).Emits("n")
				top.BoltFunc("slow", func(in topology.Tuple, out *topology.Collector) error {
					for range 5 {
						time.Sleep(20 * time.Second)
						if way == "reset" {
							out.ResetTimeout(in)
						}
					}
					return nil
				}).From("numbers", topology.Shuffle())
				return func(t *testing.T, r testCluster) {
					advanceClock(101 * time.Second)
					if got := r.output("numbers"); got.Acked != 1 {
						t.Errorf("%+v", got)
					}
				}
			})
		})
	}
}

func TestPendingIsCapped(t *testing.T) {
	for limit, want := range map[any]int64{1: 1, 7: 7, nil: 32768} {
		inBubble(t, func(top *topology.Topology) func(*testing.T, testCluster) {
			top.Spout("numbers", upTo(1e9)).Emits("n").Set("topology.max.spout.pending", limit)
			top.BoltFunc("forgets", func(in topology.Tuple, _ *topology.Collector) error {
				in.Keep()
				return nil
			}).From("numbers", topology.Shuffle())
			return func(t *testing.T, r testCluster) {
				if got := r.stats("numbers")[0]; got.Outputs[0].Emitted != want || got.Unacked != want {
					t.Errorf("limit %v: %+v", limit, got)
				}
			}
		})
	}
}

func TestCountsDoNotDependOnAckers(t *testing.T) {
	for _, ackers := range []any{nil, 0, 1} {
		inBubble(t, func(top *topology.Topology) func(*testing.T, testCluster) {
			top.Set("topology.acker.executors", ackers).Set("topology.max.spout.pending", 50)
			top.Spout("numbers", upTo(1000)).Emits("n")
			top.BoltFunc("sink", func(in topology.Tuple, _ *topology.Collector) error {
				if in.Value(0).Int() == 0 {
					return errors.New("no")
				}
				return nil
			}).From("numbers", topology.Shuffle())
			return func(t *testing.T, r testCluster) {
				acked := int64(999)
				if ackers == 0 {
					acked = 1000
				}
				sink := r.stats("sink")[0]
				if r.output("numbers").Acked != acked || sink.Inputs[0].Executed != 1000 || sink.Latency.Count == 0 {
					t.Errorf("ackers %v: %+v, %+v", ackers, r.output("numbers"), sink)
				}
			}
		})
	}
}

// A child of two tuples of one tree has that root once. If it stood twice, the
// grandchild's edge would cancel out, and the tree would be acked too early.
func TestDiamondWaitsForItsLastLeaf(t *testing.T) {
	inBubble(t, func(top *topology.Topology) func(*testing.T, testCluster) {
		release := make(chan struct{})
		var first *topology.Tuple
		top.Spout("numbers", upTo(1)).Emits("n")
		top.BoltFunc("fork", relay).Parallelism(2).From("numbers", topology.All()).Emits("n")
		top.BoltFunc("join", func(in topology.Tuple, out *topology.Collector) error {
			if first == nil {
				first = new(in.Keep())
				return nil
			}
			out.EmitAnchored([]topology.Tuple{*first, in}, in.Value(0))
			out.Ack(*first)
			return nil
		}).From("fork", topology.Global()).Emits("n")
		top.BoltFunc("relay", relay).From("join", topology.Shuffle()).Emits("n")
		top.BoltFunc("leaf", func(topology.Tuple, *topology.Collector) error {
			<-release
			return nil
		}).From("relay", topology.Shuffle())
		return func(t *testing.T, r testCluster) {
			advanceClock(time.Second)
			early := r.output("numbers").Acked
			close(release)
			advanceClock(time.Second)
			if late := r.output("numbers").Acked; early != 0 || late != 1 {
				t.Errorf("%d acked before the leaf, %d after", early, late)
			}
		}
	})
}

// batcher emits one tuple for every size inputs, anchored to them all.
func batcher(size int) topology.Bolt {
	var kept []topology.Tuple
	flush := func(out *topology.Collector) error {
		var items []topology.Value
		for _, t := range kept {
			items = append(items, t.Value(0))
		}
		out.EmitAnchored(kept, topology.List(items...))
		for _, t := range kept {
			out.Ack(t)
		}
		kept = nil
		return nil
	}
	return hooks{flush: flush, execute: func(in topology.Tuple, out *topology.Collector) error {
		kept = append(kept, in.Keep())
		if len(kept) == size {
			return flush(out)
		}
		return nil
	}}
}

func TestEveryNumberArrivesDespiteFails(t *testing.T) {
	run := rapid.Custom(func(t *rapid.T) [5]int {
		return [5]int{
			rapid.IntRange(1, 3).Draw(t, "workers"), rapid.IntRange(1, 3).Draw(t, "tasks"), rapid.IntRange(1, 40).Draw(t, "batch"),
			rapid.IntRange(1, 2000).Draw(t, "inbox"), rapid.IntRange(0, 1).Draw(t, "sync"),
		}
	})
	for seed := range 12 {
		p := run.Example(seed)
		t.Run(fmt.Sprint(p), func(t *testing.T) {
			const n = 3000
			var seen sync.Map
			var calls atomic.Int64
			top := topology.New().Set("topology.executor.receive.buffer.size", p[3]).Set("storm.messaging.netty.sync.mode", p[4] == 1)
			top.Spout("numbers", replayingUpTo(n)).Emits("n").Parallelism(2)
			top.Bolt("batch", func() topology.Bolt { return batcher(p[2]) }).Parallelism(p[1]).From("numbers", topology.Shuffle()).Emits("list")
			top.BoltFunc("unpack", func(in topology.Tuple, out *topology.Collector) error {
				for item := range in.Value(0).Items() {
					out.Emit(item)
				}
				return nil
			}).Parallelism(p[1]).From("batch", topology.Shuffle()).Emits("n")
			top.BoltFunc("sink", func(in topology.Tuple, _ *topology.Collector) error {
				if c := calls.Add(1); c < n && c%500 == 0 {
					return errors.New("not now")
				}
				seen.Store(in.Value(0).Int(), true)
				return nil
			}).Parallelism(p[1]).From("unpack", topology.Fields("n"))
			got := workertest.Run(t, top, workertest.Workers(p[0]))
			for i := range n {
				if _, ok := seen.Load(i); !ok {
					t.Fatalf("%d is missing", i)
				}
			}
			if got.Acked != 2*n || got.Failed == 0 || got.TimedOut != 0 {
				t.Errorf("%d acked, %d failed, %d timed out", got.Acked, got.Failed, got.TimedOut)
			}
		})
	}
}

func TestTupleWithThousandsOfAnchorsFailsThemAll(t *testing.T) {
	top := topology.New()
	top.Spout("numbers", upTo(5000)).Emits("n")
	top.Bolt("batch", func() topology.Bolt { return batcher(3000) }).From("numbers", topology.Shuffle()).Emits("list")
	top.BoltFunc("sink", func(in topology.Tuple, _ *topology.Collector) error {
		if in.Value(0).Len() == 3000 {
			return errors.New("too many")
		}
		return nil
	}).From("batch", topology.Shuffle())
	if got := workertest.Run(t, top, workertest.Workers(2)); got.Failed != 3000 || got.Acked != 2000 {
		t.Errorf("%d failed, %d acked", got.Failed, got.Acked)
	}
}

func TestUnanchoredEmitIsNotTracked(t *testing.T) {
	top := topology.New()
	top.Spout("numbers", upTo(3)).Emits("n")
	top.BoltFunc("loose", func(in topology.Tuple, out *topology.Collector) error {
		out.EmitAnchored(nil, in.Value(0))
		return nil
	}).From("numbers", topology.Shuffle()).Emits("n")
	top.BoltFunc("fails", func(topology.Tuple, *topology.Collector) error { return errors.New("no") }).From("loose", topology.Shuffle())
	if got := workertest.Run(t, top); got.Acked != 3 || len(got.Errors) != 3 {
		t.Errorf("%d acked, errors %q", got.Acked, got.Errors)
	}
}

func TestAsyncEmitsKeepTheirOrderAndTrees(t *testing.T) {
	const n = 2000
	top := topology.New()
	top.Spout("numbers", upTo(n)).Emits("n")
	top.BoltFunc("both", func(in topology.Tuple, out *topology.Collector) error {
		i, kept, async, emitted := in.Value(0).Int(), in.Keep(), out.Async(), make(chan struct{})
		out.Emit(topology.Int(2 * i))
		go func() {
			async.EmitAnchored([]topology.Tuple{kept}, topology.Int(2*i+1))
			close(emitted)
			if i%2 == 0 {
				async.Ack(kept)
			} else {
				async.Fail(kept)
			}
		}()
		<-emitted
		return nil
	}).From("numbers", topology.Shuffle()).Emits("n")
	got := workertest.Run(t, top, workertest.Workers(2))
	for i, row := range got.Emitted("both") {
		if row[0].Int() != i {
			t.Fatalf("%v came in place %d", row, i)
		}
	}
	if len(got.Emitted("both")) != 2*n || got.Acked != n/2 || got.Failed != n/2 {
		t.Errorf("%d emitted, %d acked, %d failed", len(got.Emitted("both")), got.Acked, got.Failed)
	}
}
