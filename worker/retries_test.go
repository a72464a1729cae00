package worker_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gale/gale/topology"
)

// runningTotal counts the tuples of each key, and emits each new total.
type runningTotal struct{ totals *topology.State[int] }

func (b *runningTotal) Open(task *topology.Task) error {
	b.totals = topology.NewState[int](task, "totals")
	return nil
}

func (b *runningTotal) Execute(in topology.Tuple, out *topology.Collector) error {
	total := b.totals.At(in.Key())
	*total++
	out.Emit(in.Value(0), topology.Int(*total))
	return nil
}

// totals is a topology in which a bolt stores the running total of each key.
type totals struct {
	mu      sync.Mutex
	written map[int][]int
}

func (s *totals) declare(t *testing.T, top *topology.Topology, keys int, spout func() topology.Spout, fault func(key, total int) error) {
	s.written = map[int][]int{}
	top.Set("gale.checkpoint.dir", t.TempDir())
	top.Spout("numbers", spout).Emits("n")
	top.BoltFunc("key", func(in topology.Tuple, out *topology.Collector) error {
		out.Emit(topology.Int(in.Value(0).Int() % keys))
		return nil
	}).From("numbers", topology.Shuffle()).Emits("key")
	top.Bolt("total", func() topology.Bolt { return &runningTotal{} }).From("key", topology.Fields("key")).Emits("key", "total").Parallelism(2)
	top.BoltFunc("store", func(in topology.Tuple, _ *topology.Collector) error {
		key, total := in.Value(0).Int(), in.Value(1).Int()
		if err := fault(key, total); err != nil {
			return err
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		s.written[key] = append(s.written[key], total)
		return nil
	}).From("total", topology.Fields("key"))
}

func (s *totals) want(t *testing.T, r testCluster, written, dead int) {
	t.Helper()
	r.until(t, "it finishes", r.Finished)
	advanceClock(time.Minute)
	got := 0
	for key, totals := range s.written {
		got += len(totals)
		if !slices.IsSorted(totals) {
			t.Errorf("key %d was written in the order %.200v", key, fmt.Sprint(totals))
		}
	}
	if letters := len(r.deadLetters(t)); got != written || letters != dead {
		t.Errorf("%d are written, and %d dead", got, letters)
	}
}

func failsIf(fail bool) error { return map[bool]error{true: fails()}[fail] }

func TestARetriedResultDoesNotOverwriteALaterOne(t *testing.T) {
	nowAndThen := onceAt(7, fails)
	for name, c := range map[string]struct {
		keys, n, dead int
		fault         func(key, total int) error
	}{
		"now and then":            {3, 120, 0, func(_, total int) error { return nowAndThen(total) }},
		"poison":                  {3, 120, 1, func(key, total int) error { return failsIf(key == 0 && total == 6) }},
		"the only key":            {1, 8, 1, func(_, total int) error { return failsIf(total == 6) }},
		"a burst on the only key": {1, 20, 8, func(_, total int) error { return failsIf(total > 5 && total < 14) }},
		"a key that always fails": {2, 24_000, 12_000, func(key, _ int) error { return failsIf(key == 0) }},
	} {
		t.Run(name, func(t *testing.T) {
			inBubble(t, func(top *topology.Topology) func(*testing.T, testCluster) {
				var s totals
				s.declare(t, top, c.keys, seekableUpTo(c.n), c.fault)
				return func(t *testing.T, r testCluster) { s.want(t, r, c.n-c.dead, c.dead) }
			})
		})
	}
}

func TestRestoredRetriesStayAheadOfLaterResults(t *testing.T) {
	const keys, each = 4, 10
	inBubble(t, func(top *topology.Topology) func(*testing.T, testCluster) {
		var s totals
		var available atomic.Int64
		var mended, crashes atomic.Bool
		s.declare(t, top, keys, func() topology.Spout { return &seekable{n: keys * each, available: &available} }, func(_, total int) error {
			if crashes.Swap(false) {
				return panics()
			}
			return failsIf(total <= each/2 && !mended.Load())
		})
		return func(t *testing.T, r testCluster) {
			available.Store(keys * each / 2)
			advanceClock(3 * time.Second)
			crashes.Store(true)
			r.until(t, "it rolls back", func() bool { return r.checkpoints().Rollbacks == 1 })
			available.Store(keys * each)
			advanceClock(time.Second)
			mended.Store(true)
			s.want(t, r, keys*each, 0)
		}
	})
}

func TestAnOutageUnderABacklogCountsNothingTwice(t *testing.T) {
	const n = 25_000
	inBubble(t, func(top *topology.Topology) func(*testing.T, testCluster) {
		var s totals
		var mended atomic.Bool
		s.declare(t, top, 20, replayingUpTo(n), func(int, int) error { return failsIf(!mended.Load()) })
		return func(t *testing.T, r testCluster) {
			advanceClock(2 * time.Minute)
			mended.Store(true)
			s.want(t, r, n, 0)
		}
	})
}

func TestAnOutageOfSomeKeysMakesDeadLettersOnlyAfterLong(t *testing.T) {
	const n = 50
	for _, exactlyOnce := range []bool{false, true} {
		for _, outage := range []time.Duration{5 * time.Minute, time.Hour} {
			inBubble(t, func(top *topology.Topology) func(*testing.T, testCluster) {
				var down atomic.Bool
				down.Store(true)
				top.Set("gale.exactly.once", exactlyOnce).Set("gale.checkpoint.dir", t.TempDir())
				top.Spout("numbers", seekableUpTo(n)).Emits("n")
				top.Bolt("count", new(finalCounts).counter(func(n int) error {
					if n == 10 && down.Load() {
						return fmt.Errorf("the shard: %w", os.ErrDeadlineExceeded)
					}
					return nil
				})).From("numbers", topology.Fields("n"))
				return func(t *testing.T, r testCluster) {
					for began := time.Now(); time.Since(began) < outage && !r.Finished(); {
						advanceClock(time.Minute)
					}
					down.Store(false)
					r.until(t, "it finishes", r.Finished)
					advanceClock(time.Minute)
					if got := r.deadLetters(t); len(got) != int(outage/time.Hour) {
						t.Errorf("exactly once %v, after %v: %+v", exactlyOnce, outage, got)
					}
				}
			})
		}
	}
}

func TestAWindowThatCannotBeEmittedBecomesADeadLetter(t *testing.T) {
	for name, fault := range map[string]func() error{"error": fails, "panic": panics} {
		t.Run(name, func(t *testing.T) {
			inBubble(t, func(top *topology.Topology) func(*testing.T, testCluster) {
				var y finalCounts
				top.Set("gale.checkpoint.dir", t.TempDir())
				top.Spout("numbers", seekableUpTo(110)).Emits("n").Watermarks(0)
				top.Bolt("windows", topology.Windowed(topology.EventTime.Tumbling(10*time.Second), topology.Aggregate[struct{}]{
					Emit: func(w topology.Window, _ struct{}, out *topology.Collector) error {
						if w.Start.Unix() == 0 {
							return fault()
						}
						out.Emit(topology.Int64(w.Start.Unix()/10 - 1))
						return nil
					},
				})).From("numbers", topology.Global()).Emits("n")
				top.Bolt("store", y.counter(nil)).From("windows", topology.Fields("n"))
				return func(t *testing.T, r testCluster) {
					r.until(t, "it finishes", r.Finished)
					y.wantEach(t, 10, 1)
					r.until(t, "the letter is stored", func() bool { return len(r.deadLetters(t)) > 0 })
					if got := r.deadLetters(t); len(got) != 1 || !strings.Contains(got[0].Reason, "the window") || !strings.Contains(got[0].Reason, "injected") {
						t.Errorf("%+v", got)
					}
				}
			})
		})
	}
}

func TestManyTuplesThatCrashTheirBoltCostSecondsEach(t *testing.T) {
	const n, every = 2000, 100
	inBubble(t, func(top *topology.Topology) func(*testing.T, testCluster) {
		var y finalCounts
		began := time.Now()
		top.Set("gale.checkpoint.dir", t.TempDir())
		top.Spout("numbers", seekableUpTo(n)).Emits("n")
		top.Bolt("count", y.counter(func(n int) error {
			if n%every == every/2 {
				return panics()
			}
			return nil
		})).From("numbers", topology.Fields("n"))
		return func(t *testing.T, r testCluster) {
			r.until(t, "all are stored", func() bool { return r.Finished() && len(r.deadLetters(t)) == n/every })
			// The clock is a fake one.
			if took := time.Since(began); took > 2*time.Minute || len(y.counts) != n-n/every {
				t.Errorf("%d are counted after %v", len(y.counts), took)
			}
		}
	})
}
