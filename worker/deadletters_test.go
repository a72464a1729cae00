package worker_test

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gale/gale/internal/engine/checkpoint"
	"github.com/gale/gale/internal/engine/deadletter"
	"github.com/gale/gale/topology"
	"github.com/gale/gale/worker/workertest"
)

func lettersOf(got *workertest.Result) (letters []string) {
	for _, l := range got.DeadLetters {
		letters = append(letters, fmt.Sprint(l.Component, " ", l.Kind, " ", l.Record))
	}
	return slices.Sorted(slices.Values(letters))
}

func TestAPoisonTupleBecomesADeadLetterAndTheRestGoOn(t *testing.T) {
	const n = 300
	for name, fault := range map[string]func() error{"error": fails, "panic": panics} {
		for _, exactlyOnce := range []bool{false, true} {
			t.Run(fmt.Sprint(name, exactlyOnce), func(t *testing.T) {
				inBubble(t, func(top *topology.Topology) func(*testing.T, testCluster) {
					var y finalCounts
					top.Set("gale.exactly.once", exactlyOnce).Set("gale.checkpoint.dir", t.TempDir())
					top.Spout("numbers", seekableUpTo(n+1)).Emits("n")
					top.BoltFunc("parse", func(in topology.Tuple, out *topology.Collector) error {
						if v := in.Value(0).Int(); v == 100 {
							return fault()
						} else if v > 100 {
							out.Emit(topology.Int(v - 1))
							return nil
						}
						return relay(in, out)
					}).From("numbers", topology.Shuffle()).Emits("n")
					top.Bolt("count", y.counter(nil)).From("parse", topology.Fields("n"))
					return func(t *testing.T, r testCluster) {
						r.until(t, "it finishes", r.Finished)
						y.wantEach(t, n, 1)
						r.until(t, "the letter is stored", func() bool { return len(r.deadLetters(t)) > 0 })
						if got := r.deadLetters(t); len(got) != 1 || got[0].Kind != "poison" || !strings.Contains(got[0].Reason, "injected") {
							t.Errorf("%+v", got)
						}
					}
				})
			})
		}
	}
}

func TestAnOutageMakesNoDeadLetters(t *testing.T) {
	const n = 50
	for _, exactlyOnce := range []bool{false, true} {
		inBubble(t, func(top *topology.Topology) func(*testing.T, testCluster) {
			var y finalCounts
			var down atomic.Bool
			down.Store(true)
			top.Set("gale.exactly.once", exactlyOnce).Set("gale.checkpoint.dir", t.TempDir())
			top.Spout("numbers", seekableUpTo(n)).Emits("n")
			top.Bolt("count", y.counter(func(n int) error {
				if n >= 10 && down.Load() {
					return fails()
				}
				return nil
			})).From("numbers", topology.Fields("n"))
			return func(t *testing.T, r testCluster) {
				advanceClock(10 * time.Minute)
				wantError(t, r.errors(), "injected")
				down.Store(false)
				r.until(t, "it finishes", r.Finished)
				y.wantEach(t, n, 1)
				if len(r.deadLetters(t)) > 0 {
					t.Errorf("%+v", r.deadLetters(t))
				}
			}
		})
	}
}

func rejectingOdd(in topology.Tuple, out *topology.Collector) error {
	if in.Value(0).Int()%2 == 1 {
		out.Reject(in, errors.New("it is odd"))
		return nil
	}
	out.Emit(topology.Int(in.Value(0).Int() / 2))
	return nil
}

func TestARejectedTupleIsStoredOnceThroughRollbacks(t *testing.T) {
	const n = 400
	var y finalCounts
	top := topology.New().Set("topology.state.checkpoint.interval.ms", 10)
	top.Spout("numbers", seekableUpTo(2*n)).Emits("n")
	top.BoltFunc("check", rejectingOdd).From("numbers", topology.Shuffle()).Emits("n").Parallelism(2)
	top.Bolt("count", y.counter(onceAt(100, panics))).From("check", topology.Fields("n"))
	got := workertest.Run(t, top, workertest.Workers(2), workertest.AllowCrashes())
	y.wantEach(t, n, 1)
	if letters := lettersOf(got); len(letters) != n || len(slices.Compact(letters)) != n || got.DeadLetters[0].Reason != "it is odd" {
		t.Errorf("%d letters: %.300v", len(got.DeadLetters), fmt.Sprint(letters))
	}
}

func TestAFullStoreHoldsTheStreamUntilThereIsRoom(t *testing.T) {
	const n = 400
	var acked atomic.Int64
	large := errors.New(strings.Repeat("x", 4000))
	top := topology.New().Set("gale.checkpoint.dir", t.TempDir()).Set("gale.dead.letters.max.mb", 1).Set("topology.max.spout.pending", 10)
	top.Spout("numbers", func() topology.Spout { return &acking{numbers{n: n}, &acked} }).Emits("n")
	top.BoltFunc("check", func(in topology.Tuple, out *topology.Collector) error {
		out.Reject(in, large)
		return nil
	}).From("numbers", topology.Shuffle())
	r := start(t, top, 1)
	r.until(t, "the store is full", func() bool { return strings.Contains(fmt.Sprint(r.errors()), "gale dead-letters") })
	heard := acked.Load()
	stored := len(r.deadLetters(t))
	if heard > int64(stored) || stored >= n {
		t.Errorf("%d are acked, and %d stored", heard, stored)
	}
	if err := os.RemoveAll(r.DeadLetters); err != nil {
		t.Fatal(err)
	}
	r.until(t, "all are acked", func() bool { return acked.Load() == n })
	r.stop(t)
	if stored+len(r.deadLetters(t)) != n {
		t.Errorf("%d and %d letters", stored, len(r.deadLetters(t)))
	}
}

func (r testCluster) deadLetters(t *testing.T) (letters []deadletter.Letter) {
	t.Helper()
	log, err := checkpoint.Open(r.DeadLetters, nil)
	if err != nil {
		t.Fatal(err)
	}
	stored, err := deadletter.Read(t.Context(), log.FileStore())
	if err == nil {
		err = stored.Each(func(l *deadletter.Letter) error {
			letters = append(letters, *l)
			return nil
		})
	}
	if err != nil {
		t.Fatal(err)
	}
	return letters
}
