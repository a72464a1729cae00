package worker_test

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gale/gale/topology"
	"github.com/gale/gale/worker/internal/running"
	"github.com/gale/gale/worker/workertest"
)

func TestCrashFailsHeldTuplesAtOnceAndRestarts(t *testing.T) {
	var instances, closed atomic.Int64
	top := topology.New()
	top.Spout("numbers", replayingUpTo(100)).Emits("n")
	top.Bolt("fragile", func() topology.Bolt {
		first := instances.Add(1) == 1
		return hooks{close: func() { closed.Add(1) }, execute: func(in topology.Tuple, out *topology.Collector) error {
			if !first {
				return relay(in, out)
			}
			if in.Value(0).Int() == 9 {
				panic("boom")
			}
			in.Keep()
			return nil
		}}
	}).From("numbers", topology.Shuffle()).Emits("n")
	got := workertest.Run(t, top, workertest.AllowCrashes())
	wantError(t, got.Errors, "panic: boom")
	wantError(t, got.Errors, "lifecycle_test.go")
	if got.Failed != 10 || got.TimedOut != 0 || len(got.Emitted("fragile")) != 100 || closed.Load() != 2 {
		t.Errorf("%d failed, %d timed out, %d emitted, %d closed", got.Failed, got.TimedOut, len(got.Emitted("fragile")), closed.Load())
	}
}

func TestCrashLoopBacksOff(t *testing.T) {
	inBubble(t, func(top *topology.Topology) func(*testing.T, testCluster) {
		top.Spout("broken", spoutOf(func(context.Context, *topology.SpoutCollector) error { return errors.New("no broker") }))
		return func(t *testing.T, r testCluster) {
			advanceClock(time.Minute)
			// The first seven delays double from 50 ms, and take 6.35 s. Ten more of 5 s fit into the minute, which
			// makes 18 crashes. If the jitter takes a whole fifth off each, 13 of 4 s fit after 5.08 s, which makes 21.
			if n := r.stats("broken")[0].Restarts; n < 18 || n > 21 {
				t.Errorf("%d restarts", n)
			}
		}
	})
}

type misspelt struct{ topology.BoltFunc }

func (misspelt) Tick() {}

func TestMisuseIsNamed(t *testing.T) {
	var stale *topology.Tuple
	for want, execute := range map[string]topology.BoltFunc{
		"used after its Execute had returned": func(in topology.Tuple, _ *topology.Collector) error {
			if stale != nil {
				stale.Value(0)
			}
			stale = &in
			return nil
		},
		`stream "nope" of "bolt", which is not declared`: func(_ topology.Tuple, out *topology.Collector) error {
			out.Stream("nope").Emit()
			return nil
		},
		`emit of 0 values on stream "default" of "bolt", which has the 1 fields`: func(_ topology.Tuple, out *topology.Collector) error {
			out.Async().EmitAnchored(nil)
			return nil
		},
		"not a direct stream": func(in topology.Tuple, out *topology.Collector) error {
			out.Stream(topology.DefaultStream).To(1).Emit(in.Value(0))
			return nil
		},
		"take a tuple from Keep": func(in topology.Tuple, out *topology.Collector) error {
			out.Ack(in)
			return nil
		},
		"outside its task's goroutine": func(in topology.Tuple, out *topology.Collector) error {
			out.Async().EmitAnchored([]topology.Tuple{in}, in.Value(0))
			return nil
		},
		"anchor after its ack": func(in topology.Tuple, out *topology.Collector) error {
			kept := in.Keep()
			out.Ack(kept)
			out.EmitAnchored([]topology.Tuple{kept}, in.Value(0))
			return nil
		},
		"acked or failed twice": func(in topology.Tuple, out *topology.Collector) error {
			kept := in.Keep()
			out.Ack(kept)
			out.Fail(kept)
			return nil
		},
		"of kind int64, but was read as bool": func(in topology.Tuple, _ *topology.Collector) error {
			in.Value(0).Bool()
			return nil
		},
		`has no field "m", only ["n"]`: func(in topology.Tuple, _ *topology.Collector) error {
			in.Field("m")
			return nil
		},
	} {
		top := topology.New()
		top.Spout("numbers", upTo(2)).Emits("n")
		top.BoltFunc("bolt", execute).From("numbers", topology.Shuffle()).Emits("n")
		wantError(t, workertest.Run(t, top, workertest.AllowCrashes()).Errors, want)
	}
}

func TestNearlyRightMethodIsRefused(t *testing.T) {
	inBubble(t, func(top *topology.Topology) func(*testing.T, testCluster) {
		top.Bolt("bolt", func() topology.Bolt { return misspelt{discard} })
		return func(t *testing.T, r testCluster) {
			wantError(t, []string{r.Workers[0].TakeErrors()[0].Message}, "looks like a topology.Ticker but is none")
		}
	})
}

func TestTicksGoOnAfterTheEnd(t *testing.T) {
	inBubble(t, func(top *topology.Topology) func(*testing.T, testCluster) {
		ticker := hooks{execute: discard, tick: func(out *topology.Collector) error {
			out.Emit()
			return nil
		}}
		top.Bolt("fine", ticker.bolt).TickEvery(100 * time.Millisecond).Emits()
		top.Bolt("by key", ticker.bolt).Set("topology.tick.tuple.freq.secs", 2).Emits()
		top.BoltFunc("sink", discard).From("fine", topology.Shuffle()).From("by key", topology.Shuffle())
		return func(t *testing.T, r testCluster) {
			advanceClock(10 * time.Second)
			if n := r.executed("sink"); n != 105 || !r.Finished() {
				t.Errorf("%d ticks; finished: %v", n, r.Finished())
			}
		}
	})
}

func TestStopDrainsThenCloses(t *testing.T) {
	for _, workers := range []int{1, 2} {
		var flushed, closed atomic.Int64
		top := topology.New()
		top.Spout("numbers", upTo(1e9)).Emits("n")
		top.Bolt("batch", func() topology.Bolt { return batcher(999) }).From("numbers", topology.Shuffle()).Emits("list")
		top.Bolt("sink", func() topology.Bolt {
			var seen int64
			return hooks{
				execute: func(in topology.Tuple, _ *topology.Collector) error { seen += int64(in.Value(0).Len()); return nil },
				flush:   func(*topology.Collector) error { flushed.Store(seen); return nil },
				close:   func() { closed.Add(1) },
			}
		}).From("batch", topology.Shuffle())
		r := start(t, top, workers)
		running.Poll(t.Context(), func() bool { return r.executed("sink") > 10 })
		if err := r.Stop(time.Minute); err != nil {
			t.Fatal(err)
		}
		if out := r.output("numbers"); out.Acked != out.Emitted || flushed.Load() != out.Emitted || closed.Load() != 1 {
			t.Errorf("%d workers: %+v; %d flushed, %d closed", workers, out, flushed.Load(), closed.Load())
		}
	}
}

func TestStopOfOneWorkerFlushesItsBolts(t *testing.T) {
	var flushed atomic.Bool
	top := topology.New()
	top.Spout("numbers", upTo(1e9)).Emits("n")
	top.Bolt("sink", hooks{execute: discard, flush: func(*topology.Collector) error { flushed.Store(true); return nil }}.bolt).
		From("numbers", topology.Shuffle())
	r := start(t, top, 2)
	running.Poll(t.Context(), func() bool { return r.executed("sink") > 0 })
	_ = r.Workers[1].Stop(300 * time.Millisecond)
	r.until(t, "the bolt is flushed", flushed.Load)
	r.Workers = r.Workers[:1]
	r.until(t, "the spout waits for the rest", func() bool { return r.stats("numbers")[0].Unacked > 0 })
	_ = r.Stop(300 * time.Millisecond)
	if got := r.output("numbers"); got.Acked == 0 {
		t.Errorf("the acks of the stopped worker are missing: %+v", got)
	}
}

func TestStopNamesAStuckTask(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		release := make(chan struct{})
		defer close(release)
		top := topology.New()
		top.Spout("numbers", upTo(1e9)).Emits("n")
		top.BoltFunc("deaf", func(topology.Tuple, *topology.Collector) error {
			<-release
			return nil
		}).From("numbers", topology.Shuffle())
		r := start(t, top, 1)
		synctest.Wait()
		if err := r.Stop(time.Second); err == nil || !strings.HasPrefix(err.Error(), "deaf (task 2) did not return") {
			t.Error(err)
		}
	})
}
