package worker_test

import (
	"context"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/topology"
	"github.com/gale/gale/worker/workertest"
)

// callRecordingSpout emits once and then blocks. It notes its calls without a lock, so the race detector sees any overlap.
type callRecordingSpout struct {
	calls   []string
	emitted bool
}

func (d *callRecordingSpout) record(call string) error {
	d.calls = append(d.calls, call)
	return nil
}

func (d *callRecordingSpout) Open(*topology.Task) error               { return d.record("open") }
func (d *callRecordingSpout) Close() error                            { return d.record("close") }
func (d *callRecordingSpout) Activate(*topology.SpoutCollector) error { return d.record("activate") }
func (d *callRecordingSpout) Deactivate(*topology.SpoutCollector) error {
	return d.record("deactivate")
}
func (d *callRecordingSpout) Ack(topology.Value, *topology.SpoutCollector) error {
	return d.record("ack")
}

func (d *callRecordingSpout) Next(ctx context.Context, out *topology.SpoutCollector) error {
	_ = d.record("next")
	if !d.emitted {
		d.emitted = true
		out.Track(topology.Int(1)).Emit(topology.Int(1))
	}
	<-ctx.Done()
	return ctx.Err()
}

func TestBlockedNextMakesWayAndCostsNothing(t *testing.T) {
	d := &callRecordingSpout{}
	inBubble(t, func(top *topology.Topology) func(*testing.T, testCluster) {
		top.Spout("spout", func() topology.Spout { return d }).Emits("n")
		top.BoltFunc("sink", func(topology.Tuple, *topology.Collector) error {
			time.Sleep(time.Second)
			return nil
		}).From("spout", topology.Shuffle())
		return func(_ *testing.T, r testCluster) {
			for _, active := range []bool{false, true} {
				advanceClock(time.Hour)
				r.Workers[0].Direct(gale.Directive{Active: active})
			}
			advanceClock(time.Hour)
		}
	})
	want := []string{"open", "activate", "next", "ack", "next", "deactivate", "activate", "next", "deactivate", "close"}
	if !slices.Equal(d.calls, want) {
		t.Errorf("got  %q\nwant %q", d.calls, want)
	}
}

// contextIgnoringSpout ignores its context, as a spout on a blocking client does.
type contextIgnoringSpout struct {
	input   chan int
	settled *atomic.Int64
}

func (d contextIgnoringSpout) Next(_ context.Context, out *topology.SpoutCollector) error {
	n, ok := <-d.input
	if !ok {
		return topology.ErrEnd
	}
	out.Track(topology.Int(n)).Emit(topology.Int(n))
	return nil
}

func (d contextIgnoringSpout) Settle(_ topology.Value, acked bool) error {
	if acked {
		d.settled.Add(1)
	}
	return nil
}

func TestConcurrentSettlerHearsAcksDuringNext(t *testing.T) {
	for single, during := range map[bool]int64{false: 1, true: 0} {
		inBubble(t, func(top *topology.Topology) func(*testing.T, testCluster) {
			d := contextIgnoringSpout{make(chan int), new(atomic.Int64)}
			top.Set("spout.single.thread", single)
			top.Spout("spout", func() topology.Spout { return d }).Emits("n")
			top.BoltFunc("sink", func(topology.Tuple, *topology.Collector) error {
				time.Sleep(time.Millisecond)
				return nil
			}).From("spout", topology.Shuffle())
			return func(t *testing.T, _ testCluster) {
				d.input <- 1
				advanceClock(time.Second)
				got := d.settled.Load()
				close(d.input)
				advanceClock(time.Second)
				if got != during || d.settled.Load() != 1 {
					t.Errorf("single thread %v: %d settled during Next, %d in all", single, got, d.settled.Load())
				}
			}
		})
	}
}

func TestConcurrentSettlerUnderLoad(t *testing.T) {
	const n = 20000
	for _, ackers := range []int{0, 1} {
		d := contextIgnoringSpout{make(chan int, n), new(atomic.Int64)}
		for i := range n {
			d.input <- i
		}
		close(d.input)
		top := topology.New().Set("topology.max.spout.pending", 30).Set("topology.acker.executors", ackers)
		top.Spout("spout", func() topology.Spout { return d }).Emits("n")
		top.BoltFunc("sink", discard).Parallelism(2).From("spout", topology.All())
		workertest.Run(t, top)
		if d.settled.Load() != n {
			t.Errorf("%d ackers: %d settled", ackers, d.settled.Load())
		}
	}
}

func TestEmptyNextIsPolledSlowly(t *testing.T) {
	inBubble(t, func(top *topology.Topology) func(*testing.T, testCluster) {
		var calls atomic.Int64
		top.Spout("spout", spoutOf(func(context.Context, *topology.SpoutCollector) error {
			calls.Add(1)
			return nil
		}))
		return func(t *testing.T, _ testCluster) {
			advanceClock(time.Second)
			if n := calls.Load(); n < 100 || n > 110 {
				t.Errorf("%d calls in a second", n)
			}
		}
	})
}

func TestOneFreePlaceUnderThePendingLimitIsUsed(t *testing.T) {
	const limit, more = 2000, 50
	inBubble(t, func(top *topology.Topology) func(*testing.T, testCluster) {
		top.Set("topology.max.spout.pending", limit)
		top.Spout("numbers", upTo(limit+more)).Emits("n")
		top.BoltFunc("hoard", func(in topology.Tuple, _ *topology.Collector) error {
			if in.Value(0).Int() < limit-1 {
				in.Keep()
			}
			return nil
		}).From("numbers", topology.Shuffle())
		return func(t *testing.T, r testCluster) {
			advanceClock(more * 4 * time.Millisecond)
			if got := r.output("numbers"); got.Acked != more+1 {
				t.Errorf("%+v", got)
			}
		}
	})
}
