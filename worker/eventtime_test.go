package worker_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gale/gale/topology"
	"github.com/gale/gale/worker/workertest"
)

// windowsOfTen counts an eventSpout's keys into a recordingBolt.
func windowsOfTen(top *topology.Topology, windows topology.Windows) (eventSpout, *recordingBolt) {
	in, out := make(eventSpout), &recordingBolt{}
	top.Spout("in", in.spout).Emits("key").Watermarks(0)
	top.Bolt("count", counted(windows)).From("in", topology.Fields("key")).Emits("text")
	top.Bolt("out", out.bolt).From("count", topology.Global())
	return in, out
}

func TestATimeAheadOfTheClockOrOutOfRangeMovesNoWatermark(t *testing.T) {
	inBubble(t, func(top *topology.Topology) func(*testing.T, testCluster) {
		in, out := windowsOfTen(top.Set("gale.checkpoint.dir", t.TempDir()), topology.EventTime.Tumbling(10*time.Second))
		return func(t *testing.T, r testCluster) {
			in.send("a", 1, time.Now().Add(time.Hour).Unix(), time.Date(2200, 1, 1, 0, 0, 0, 0, time.UTC).Unix(), 1<<40, -1<<40)
			in.send("a", 2, 3, 10)
			out.expect(t, "a 0-10:3")
			if got := r.deadLetters(t); len(got) != 2 || r.checkpoints().Rollbacks > 0 {
				t.Errorf("%+v, %q", got, r.errors())
			}
		}
	})
}

func TestAWindowTakesTuplesForItsAllowedLateness(t *testing.T) {
	inBubble(t, func(top *topology.Topology) func(*testing.T, testCluster) {
		in, out := windowsOfTen(top.Set("gale.checkpoint.dir", t.TempDir()), topology.EventTime.Tumbling(10*time.Second).AllowedLateness(5*time.Second))
		return func(t *testing.T, r testCluster) {
			in.send("a", 1, 14)
			out.expect(t, "a 0-10:1")
			in.send("a", 2)
			in.send("b", 3)
			out.expect(t, "a 0-10:2", "b 0-10:1")
			in.send("a", 15)
			in.send("a", 4)
			out.expect(t)
			if got := r.deadLetters(t); len(got) != 1 || got[0].Kind != "late" || got[0].EventTime.Unix() != 4 {
				t.Errorf("%+v", got)
			}
		}
	})
}

func TestALateStreamThatNoBoltReadsLosesNothing(t *testing.T) {
	inBubble(t, func(top *topology.Topology) func(*testing.T, testCluster) {
		in := make(eventSpout)
		top.Set("gale.checkpoint.dir", t.TempDir()).Spout("in", in.spout).Emits("key").Watermarks(0)
		top.Bolt("count", counted(topology.EventTime.Tumbling(10*time.Second))).From("in", topology.Fields("key")).Emits("text").Stream(topology.LateStream, "key")
		return func(t *testing.T, r testCluster) {
			in.send("a", 20)
			in.send("a", 1)
			if len(r.deadLetters(t)) != 1 {
				t.Error("the late tuple has gone")
			}
		}
	})
}

func TestAWatermarkThatWasStoredFarAheadIsRepaired(t *testing.T) {
	dir := t.TempDir()
	run := func(maxAhead time.Duration, check func(*testing.T, eventSpout, *recordingBolt)) {
		inBubble(t, func(top *topology.Topology) func(*testing.T, testCluster) {
			top.Set("gale.checkpoint.dir", dir).Set("gale.event.time.max.ahead.ms", maxAhead.Milliseconds())
			in, out := windowsOfTen(top, topology.EventTime.Tumbling(10*time.Second))
			return func(t *testing.T, _ testCluster) { check(t, in, out) }
		})
	}
	run(20*24*time.Hour, func(t *testing.T, in eventSpout, out *recordingBolt) {
		in.send("a", 1, time.Now().AddDate(0, 0, 10).Unix())
		out.expect(t, "a 0-10:1")
	})
	run(0, func(t *testing.T, in eventSpout, out *recordingBolt) {
		in.send("a", 21, 22)
		in.send("a", 30)
		out.expect(t, "a 20-30:2")
	})
}

func TestTheWatermarkWaitsForATupleThatIsRetried(t *testing.T) {
	top := topology.New()
	fail := onceAt(7, fails)
	top.Spout("numbers", seekableUpTo(100)).Emits("n").Watermarks(0)
	top.BoltFunc("flaky", func(in topology.Tuple, out *topology.Collector) error {
		if err := fail(in.Value(0).Int()); err != nil {
			return err
		}
		return relay(in, out)
	}).From("numbers", topology.Shuffle()).Emits("n").Parallelism(2)
	top.Bolt("count", counted(topology.EventTime.Tumbling(50*time.Second))).From("flaky", topology.Global()).Emits("text")
	got := workertest.Run(t, top, workertest.Workers(2))
	if rows := got.Emitted("count"); !slices.EqualFunc(rows, []string{" 0-50:50", " 50-100:50"}, func(row []topology.Value, want string) bool { return row[0].String() == want }) {
		t.Errorf("%v, %v", rows, got.DeadLetters)
	}
}

// The fake clock stands still while the tasks are busy, so only the count of emits can send a watermark.
func TestWatermarksKeepUpWithABacklog(t *testing.T) {
	const tuples = 100_000
	inBubble(t, func(top *topology.Topology) func(*testing.T, testCluster) {
		var task *topology.Task
		var executed, mostBehind atomic.Int64
		top.Set("gale.checkpoint.dir", t.TempDir()).Spout("numbers", seekableUpTo(tuples)).Emits("n").Watermarks(0)
		top.BoltFunc("relay", relay).From("numbers", topology.Shuffle()).Emits("n")
		top.Bolt("sink", hooks{
			open: func(opened *topology.Task) error {
				task = opened
				return nil
			},
			execute: func(in topology.Tuple, _ *topology.Collector) error {
				behind := in.Time().Unix() - max(task.Watermark().Unix(), 0)
				if behind < 0 {
					t.Errorf("the watermark has passed the tuple of %v", in.Time())
				}
				executed.Add(1)
				mostBehind.Store(max(mostBehind.Load(), behind))
				return nil
			},
		}.bolt).From("relay", topology.Global())
		return func(t *testing.T, _ testCluster) {
			advanceClock(time.Second)
			// The tuples are a second apart, and each of the two hops may lag by one watermark.
			if executed.Load() != tuples || mostBehind.Load() > 3*8192 {
				t.Errorf("%d tuples came, and the watermark was up to %d behind", executed.Load(), mostBehind.Load())
			}
		}
	})
}

// The input has ended before any watermark is sent.
func TestATimerThatSetsItselfAgainRunsToTheEndOfTheInput(t *testing.T) {
	for _, assigner := range []string{"spout", "bolt"} {
		top := topology.New()
		spout := top.Spout("numbers", seekableUpTo(6)).Emits("n")
		bolt := top.BoltFunc("relay", func(in topology.Tuple, out *topology.Collector) error {
			out.SetTime(in.Time())
			if assigner == "bolt" || in.Value(0).Int() == 0 {
				return relay(in, out)
			}
			return nil
		}).From("numbers", topology.Shuffle()).Emits("n")
		if assigner == "bolt" {
			bolt.Watermarks(time.Hour)
		} else {
			spout.Watermarks(time.Hour)
		}
		var timers *topology.Timers
		top.Bolt("repeat", hooks{
			open: func(task *topology.Task) error {
				timers = topology.NewTimers(task, "next", topology.EventTime, func(key topology.Key, at time.Time, out *topology.Collector) error {
					out.Emit(topology.Int64(at.Unix()))
					timers.Set(key, at.Add(time.Second))
					return nil
				})
				return nil
			},
			execute: func(in topology.Tuple, _ *topology.Collector) error {
				timers.Set(in.Key(), time.Unix(1, 0))
				return nil
			},
		}.bolt).From("relay", topology.Global()).Emits("second")
		if got := fmt.Sprint(workertest.Run(t, top).Emitted("repeat")); got != "[[1] [2] [3] [4] [5] [6]]" {
			t.Errorf("with times from the %s, these fired: %s", assigner, got)
		}
	}
}

// delayingBolt keeps each tuple for some ticks, and then passes it on.
func delayingBolt(ticks int) func() topology.Bolt {
	return func() topology.Bolt {
		kept := make([][]topology.Tuple, ticks)
		return hooks{
			execute: func(in topology.Tuple, _ *topology.Collector) error {
				kept[ticks-1] = append(kept[ticks-1], in.Keep())
				return nil
			},
			tick: func(out *topology.Collector) error {
				for _, t := range kept[0] {
					out.EmitAnchored([]topology.Tuple{t}, t.Value(0))
					out.Ack(t)
				}
				kept = append(kept[1:], nil)
				return nil
			},
		}
	}
}

// queue hands out numbers, each with that time unless it is bare. It forgets those that are acked, and puts a failed one behind later ones.
type queue struct {
	acked   *sync.Map
	bare    bool
	waiting []int
}

func (q *queue) Open(*topology.Task) error {
	for n := range 1000 {
		if _, gone := q.acked.Load(n); !gone {
			q.waiting = append(q.waiting, n)
		}
	}
	return nil
}

func (q *queue) Next(_ context.Context, out *topology.SpoutCollector) error {
	if len(q.waiting) == 0 {
		return nil
	}
	n := q.waiting[0]
	q.waiting = q.waiting[1:]
	if !q.bare {
		out.SetTime(time.Unix(int64(n), 0))
	}
	out.Track(topology.Int(n)).Emit(topology.Int(n))
	return nil
}

func (q *queue) Ack(id topology.Value, _ *topology.SpoutCollector) error {
	q.acked.Store(id.Int(), true)
	return nil
}

func (q *queue) Fail(id topology.Value, _ *topology.SpoutCollector) error {
	q.waiting = slices.Insert(q.waiting, min(50, len(q.waiting)), id.Int())
	return nil
}

func TestATupleThatItsSpoutReplaysIsNotLate(t *testing.T) {
	for _, bare := range []bool{false, true} {
		var acked, whole sync.Map
		dir, fail, crash := t.TempDir(), onceAt(170, fails), onceAt(450, panics)
		for _, span := range []time.Duration{12 * time.Second, 3 * time.Minute} {
			inBubble(t, func(top *topology.Topology) func(*testing.T, testCluster) {
				spout := top.Set("gale.checkpoint.dir", dir).Spout("queue", func() topology.Spout { return &queue{acked: &acked, bare: bare} }).Emits("n").MaxRate(10)
				top.Bolt("hold", delayingBolt(3)).From("queue", topology.Shuffle()).Emits("n").TickEvery(time.Second)
				parse := top.BoltFunc("parse", func(in topology.Tuple, out *topology.Collector) error {
					n := in.Value(0).Int()
					if err := errors.Join(fail(n), crash(n)); err != nil {
						return err
					} else if bare {
						out.SetTime(time.Unix(int64(n), 0))
					}
					return relay(in, out)
				}).From("hold", topology.Shuffle()).Emits("n")
				if bare {
					parse.Watermarks(0)
				} else {
					spout.Watermarks(0)
				}
				top.Bolt("count", topology.Windowed(topology.EventTime.Tumbling(10*time.Second), topology.Aggregate[[10]bool]{
					Add: func(seen *[10]bool, in topology.Tuple) error {
						seen[in.Value(0).Int()%10] = true
						return nil
					},
					Emit: func(w topology.Window, seen [10]bool, _ *topology.Collector) error {
						whole.Store(w.Start.Unix(), !slices.Contains(seen[:], false))
						return nil
					},
				})).From("parse", topology.Global())
				return func(*testing.T, testCluster) { advanceClock(span) }
			})
		}
		for start := int64(0); start < 990; start += 10 {
			if got, _ := whole.Load(start); got != true {
				t.Errorf("with the time set by a bolt %v, the window from %d is whole: %v", bare, start, got)
			}
		}
	}
}
