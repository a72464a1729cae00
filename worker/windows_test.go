package worker_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/gale/gale/internal/engine/blueprint"
	"github.com/gale/gale/topology"
	"github.com/gale/gale/worker/workertest"
)

// event is a key at a second since 1970.
type event struct {
	key    string
	second int64
}

// eventSpout is a spout that emits what a test sends it.
type eventSpout chan event

func (f eventSpout) spout() topology.Spout {
	return topology.SpoutFunc(func(ctx context.Context, out *topology.SpoutCollector) error {
		select {
		case e := <-f:
			out.SetTime(time.Unix(e.second, 0))
			out.Emit(topology.String(e.key))
		case <-ctx.Done():
		}
		return nil
	})
}

// send leaves time for the watermarks.
func (f eventSpout) send(key string, seconds ...int64) {
	for _, second := range seconds {
		f <- event{key, second}
	}
	advanceClock(2 * time.Second)
}

// recordingBolt is a bolt that shows a test each tuple.
type recordingBolt struct {
	mu    sync.Mutex
	lines []string
}

func (s *recordingBolt) Execute(in topology.Tuple, _ *topology.Collector) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lines = append(s.lines, strings.TrimPrefix(in.Stream()+" ", "default ")+in.Value(0).String())
	return nil
}

func (s *recordingBolt) bolt() topology.Bolt { return s }

func (s *recordingBolt) expect(t *testing.T, want ...string) {
	t.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	slices.Sort(s.lines)
	if !slices.Equal(s.lines, want) {
		t.Errorf("got %q, want %q", s.lines, want)
	}
	s.lines = nil
}

func counted(windows topology.Windows) func() topology.Bolt {
	return topology.Windowed(windows, topology.Aggregate[struct{}]{
		Emit: func(w topology.Window, _ struct{}, out *topology.Collector) error {
			out.Emit(topology.String(fmt.Sprintf("%v %d-%d:%d", w.Key, w.Start.Unix(), w.End.Unix(), w.Count)))
			return nil
		},
	})
}

func TestWindowsCloseByTheSlowestInputThatIsNotIdle(t *testing.T) {
	inBubble(t, func(top *topology.Topology) func(*testing.T, testCluster) {
		quick, slow, out := make(eventSpout), make(eventSpout), &recordingBolt{}
		top.Spout("quick", quick.spout).Emits("key").Watermarks(5 * time.Second)
		top.Spout("slow", slow.spout).Emits("key").Watermarks(0)
		top.Spout("timeless", make(eventSpout).spout).Emits("key")
		top.BoltFunc("relay", relay).From("quick", topology.Shuffle()).From("slow", topology.Shuffle()).From("timeless", topology.All()).Parallelism(2).Emits("key")
		top.Bolt("count", counted(topology.EventTime.Tumbling(10*time.Second))).From("relay", topology.Fields("key")).Parallelism(2).
			Emits("text").Stream(topology.LateStream, "key")
		top.Bolt("out", out.bolt).From("count", topology.Global()).FromStream("count", topology.LateStream, topology.Global())
		return func(t *testing.T, r testCluster) {
			quick.send("a", 1, 9, 14, 3, 27)
			out.expect(t)
			slow.send("b", 2, 10)
			out.expect(t, "a 0-10:3", "b 0-10:1")
			quick.send("a", 9, 19)
			out.expect(t, "late a")
			for range 35 {
				quick.send("c", 27)
			}
			out.expect(t, "a 10-20:2", "b 10-20:1")
			slow.send("b", 25)
			quick.send("a", 100)
			out.expect(t)
			advanceClock(2 * time.Minute)
			out.expect(t, "a 20-30:1", "b 20-30:1", "c 20-30:35")
			if got := r.stats("count")[0].WatermarkMillis; got == nil || *got != 95_000 {
				t.Errorf("the watermark is %v", got)
			}
		}
	})
}

func TestASourceWithAPartitionThatHasNotBegunHasNoWatermark(t *testing.T) {
	inBubble(t, func(top *topology.Topology) func(*testing.T, testCluster) {
		in := make(eventSpout)
		top.Spout("in", func() topology.Spout {
			return topology.SpoutFunc(func(ctx context.Context, out *topology.SpoutCollector) error {
				out.SetReached(time.Time{})
				return in.spout().Next(ctx, out)
			})
		}).Emits("key").Watermarks(time.Second)
		top.Bolt("count", counted(topology.EventTime.Tumbling(10*time.Second))).From("in", topology.Fields("key")).Emits("text")
		return func(t *testing.T, r testCluster) {
			in.send("a", 1, 100)
			for _, component := range []string{"in", "count"} {
				if got := r.stats(component)[0].WatermarkMillis; got != nil {
					t.Errorf("the watermark of %s is %d", component, *got)
				}
			}
		}
	})
}

func TestWindowsInStages(t *testing.T) {
	inBubble(t, func(top *topology.Topology) func(*testing.T, testCluster) {
		in, out := make(eventSpout), &recordingBolt{}
		top.Spout("in", in.spout).Emits("key")
		top.BoltFunc("parse", func(in topology.Tuple, out *topology.Collector) error {
			out.SetTime(in.Time().Add(1000 * time.Second))
			return relay(in, out)
		}).From("in", topology.Shuffle()).Emits("key").Watermarks(0)
		top.Bolt("sessions", counted(topology.EventTime.Session(5*time.Second))).From("parse", topology.Fields("key")).Emits("text")
		top.Bolt("all", counted(topology.EventTime.Sliding(20*time.Second, 10*time.Second))).From("sessions", topology.Global()).Emits("text")
		top.Bolt("out", out.bolt).From("sessions", topology.Global()).From("all", topology.Global())
		return func(t *testing.T, _ testCluster) {
			in.send("a", 1, 5, 12)
			out.expect(t, " 990-1010:1", "a 1001-1010:2")
			in.send("b", 30)
			out.expect(t, " 1000-1020:2", " 1010-1030:1", "a 1012-1017:1")
		}
	})
}

func TestAWatermarkWaitsForKeptTuples(t *testing.T) {
	inBubble(t, func(top *topology.Topology) func(*testing.T, testCluster) {
		in, out := make(eventSpout), &recordingBolt{}
		top.Spout("in", in.spout).Emits("key").Watermarks(0)
		top.BoltFunc("slow", func(in topology.Tuple, out *topology.Collector) error {
			kept, async := in.Keep(), out.Async()
			time.AfterFunc(10*time.Second, func() {
				async.EmitAnchored([]topology.Tuple{kept}, kept.Value(0))
				async.Ack(kept)
			})
			return nil
		}).From("in", topology.Shuffle()).Emits("key")
		top.Bolt("count", counted(topology.EventTime.Tumbling(10*time.Second))).From("slow", topology.Fields("key")).Emits("text")
		top.Bolt("out", out.bolt).From("count", topology.Global())
		return func(t *testing.T, _ testCluster) {
			in.send("a", 1, 2, 11)
			advanceClock(30 * time.Second)
			out.expect(t, "a 0-10:2")
		}
	})
}

// burst emits three tuples at the first second, and ends.
type burst struct{ done bool }

func (*burst) Resume(map[string]topology.Value) error        { return nil }
func (*burst) Positions() (map[string]topology.Value, error) { return map[string]topology.Value{}, nil }

func (b *burst) Next(_ context.Context, out *topology.SpoutCollector) error {
	out.SetTime(time.Unix(1, 0))
	for n := 1; n <= 3 && !b.done; n++ {
		out.Emit(topology.Int(n))
	}
	b.done = true
	return topology.ErrEnd
}

func TestTheEndOfTheInputWaitsForKeptTuples(t *testing.T) {
	for _, clock := range []topology.Clock{topology.EventTime, topology.ProcessingTime} {
		inBubble(t, func(top *topology.Topology) func(*testing.T, testCluster) {
			out, in := &recordingBolt{}, top.Spout("in", func() topology.Spout { return &burst{} }).Emits("n")
			if clock == topology.EventTime {
				in.Watermarks(0)
			} else {
				top.ExactlyOnce()
			}
			top.BoltFunc("slow", func(in topology.Tuple, out *topology.Collector) error {
				kept, async := in.Keep(), out.Async()
				time.AfterFunc(time.Duration(in.Value(0).Int64())*time.Second, func() {
					async.EmitAnchored([]topology.Tuple{kept}, kept.Value(0))
					async.Ack(kept)
				})
				return nil
			}).From("in", topology.Shuffle()).Emits("n")
			top.Bolt("count", counted(clock.Tumbling(time.Minute))).From("slow", topology.Global()).Emits("text")
			top.Bolt("out", out.bolt).From("count", topology.Global())
			return func(t *testing.T, r testCluster) {
				start := map[topology.Clock]int64{topology.ProcessingTime: time.Now().Unix()}[clock]
				advanceClock(2 * time.Second)
				if r.Finished() {
					t.Error("it has finished with a tuple under way")
				}
				advanceClock(10 * time.Second)
				out.expect(t, fmt.Sprintf(" %d-%d:3", start, start+60))
			}
		})
	}
}

func TestWindowsByTheWallClock(t *testing.T) {
	inBubble(t, func(top *topology.Topology) func(*testing.T, testCluster) {
		in, out, began := make(eventSpout), &recordingBolt{}, time.Now().Unix()
		top.Spout("in", in.spout).Emits("key")
		top.Bolt("count", counted(topology.ProcessingTime.Tumbling(time.Minute).Offset(3*time.Second))).From("in", topology.Fields("key")).Emits("text")
		top.Bolt("out", out.bolt).From("count", topology.Global())
		return func(t *testing.T, _ testCluster) {
			in.send("a", 0, 0)
			out.expect(t)
			in.send("a", 0)
			out.expect(t, fmt.Sprintf("a %d-%d:3", began-57, began+3))
		}
	})
}

func TestWindowsByCount(t *testing.T) {
	for want, windows := range map[string]topology.Windows{
		"[[[0, 1, 2]] [[3, 4, 5]] [[6]]]":             topology.TumblingCount(3),
		"[[[0, 1, 2]] [[2, 3, 4]] [[4, 5, 6]] [[6]]]": topology.SlidingCount(3, 2),
		"[[[0]] [[3]] [[6]]]":                         topology.SlidingCount(1, 3),
	} {
		top := topology.New()
		top.Spout("numbers", upTo(7)).Emits("n")
		top.Bolt("lists", topology.Windowed(windows, topology.Aggregate[[]topology.Value]{
			Add: func(list *[]topology.Value, in topology.Tuple) error {
				*list = append(*list, in.Value(0))
				return nil
			},
			Emit: func(_ topology.Window, list []topology.Value, out *topology.Collector) error {
				out.Emit(topology.List(list...))
				return nil
			},
		})).From("numbers", topology.Shuffle()).Emits("list")
		if got := fmt.Sprint(workertest.Run(t, top).Emitted("lists")); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestExpiryAndTimers(t *testing.T) {
	inBubble(t, func(top *topology.Topology) func(*testing.T, testCluster) {
		in, out := make(eventSpout), &recordingBolt{}
		var counts *topology.State[int]
		var quiet *topology.Timers
		top.Spout("in", in.spout).Emits("key")
		top.Bolt("watch", hooks{
			open: func(task *topology.Task) error {
				counts = topology.NewState[int](task, "counts", topology.ExpireAfter(time.Hour))
				quiet = topology.NewTimers(task, "quiet", topology.ProcessingTime, func(key topology.Key, _ time.Time, out *topology.Collector) error {
					n, _ := counts.Get(key)
					out.Emit(topology.String(fmt.Sprint(key, " ", n)))
					return nil
				})
				return nil
			},
			execute: func(in topology.Tuple, _ *topology.Collector) error {
				*counts.At(in.Key())++
				if in.Time().Unix() == 0 {
					quiet.Cancel(in.Key())
				} else {
					quiet.Set(in.Key(), time.Now().Add(time.Minute))
				}
				return nil
			},
		}.bolt).From("in", topology.Fields("key")).Emits("text")
		top.Bolt("out", out.bolt).From("watch", topology.Global())
		return func(t *testing.T, _ testCluster) {
			for _, c := range []struct {
				after time.Duration
				want  string
			}{{0, "a 2"}, {50 * time.Minute, "a 4"}, {50 * time.Minute, "a 6"}, {time.Hour, "a 2"}} {
				advanceClock(c.after)
				in.send("cancelled", 1, 0)
				for range 2 {
					in.send("a", 1)
					advanceClock(50 * time.Second)
					out.expect(t)
				}
				advanceClock(10 * time.Second)
				out.expect(t, c.want)
			}
		}
	})
}

func TestEventTimeWithoutWatermarksIsRefused(t *testing.T) {
	top := topology.New()
	top.Spout("numbers", upTo(1)).Emits("n")
	top.Bolt("count", counted(topology.EventTime.Tumbling(time.Second))).From("numbers", topology.Shuffle())
	_, err := (*blueprint.Blueprint)(top).DescribeForSubmit()
	wantError(t, []string{fmt.Sprint(err)}, "call Watermarks on the spout")
}
