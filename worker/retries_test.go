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

// runningTotal counts the numbers of each remainder of 3, and emits each new total.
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

func TestARetriedResultDoesNotOverwriteALaterOne(t *testing.T) {
	const each = 40
	for name, fault := range map[string]func(int) error{
		"now and then": onceAt(7, fails),
		"poison":       func(total int) error { return map[int]error{6: fails()}[total] },
	} {
		t.Run(name, func(t *testing.T) {
			bubble(t, func(top *topology.Topology) func(*testing.T, running) {
				var mu sync.Mutex
				written := map[int][]int{}
				top.Set("gale.checkpoint.dir", t.TempDir())
				top.Spout("numbers", seekableUpTo(3*each)).Emits("n")
				top.BoltFunc("key", func(in topology.Tuple, out *topology.Collector) error {
					out.Emit(topology.Int(in.Value(0).Int() % 3))
					return nil
				}).From("numbers", topology.Shuffle()).Emits("key")
				top.Bolt("total", func() topology.Bolt { return &runningTotal{} }).From("key", topology.Fields("key")).Emits("key", "total")
				top.BoltFunc("store", func(in topology.Tuple, _ *topology.Collector) error {
					key, total := in.Value(0).Int(), in.Value(1).Int()
					if key == 0 {
						if err := fault(total); err != nil {
							return err
						}
					}
					mu.Lock()
					defer mu.Unlock()
					written[key] = append(written[key], total)
					return nil
				}).From("total", topology.Fields("key"))
				return func(t *testing.T, r running) {
					r.until(t, "it finishes", r.Finished)
					pass(time.Minute)
					for key, totals := range written {
						if !slices.IsSorted(totals) {
							t.Errorf("key %d was written in the order %v", key, totals)
						}
					}
					dead := len(r.deadLetters(t))
					if len(written[0])+dead != each || (dead == 1) != (name == "poison") {
						t.Errorf("%d are written, and %d dead", len(written[0]), dead)
					}
				}
			})
		})
	}
}

func TestAnOutageOfSomeKeysMakesDeadLettersOnlyAfterLong(t *testing.T) {
	const n = 50
	for _, exactlyOnce := range []bool{false, true} {
		for _, outage := range []time.Duration{5 * time.Minute, time.Hour} {
			bubble(t, func(top *topology.Topology) func(*testing.T, running) {
				var down atomic.Bool
				down.Store(true)
				top.Set("gale.exactly.once", exactlyOnce).Set("gale.checkpoint.dir", t.TempDir())
				top.Spout("numbers", seekableUpTo(n)).Emits("n")
				top.Bolt("count", new(tallies).counter(func(n int) error {
					if n == 10 && down.Load() {
						return fmt.Errorf("the shard: %w", os.ErrDeadlineExceeded)
					}
					return nil
				})).From("numbers", topology.Fields("n"))
				return func(t *testing.T, r running) {
					for began := time.Now(); time.Since(began) < outage && !r.Finished(); {
						pass(time.Minute)
					}
					down.Store(false)
					r.until(t, "it finishes", r.Finished)
					pass(time.Minute)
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
			bubble(t, func(top *topology.Topology) func(*testing.T, running) {
				var y tallies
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
				return func(t *testing.T, r running) {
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
	bubble(t, func(top *topology.Topology) func(*testing.T, running) {
		var y tallies
		began := time.Now()
		top.Set("gale.checkpoint.dir", t.TempDir())
		top.Spout("numbers", seekableUpTo(n)).Emits("n")
		top.Bolt("count", y.counter(func(n int) error {
			if n%every == every/2 {
				return panics()
			}
			return nil
		})).From("numbers", topology.Fields("n"))
		return func(t *testing.T, r running) {
			r.until(t, "all are stored", func() bool { return r.Finished() && len(r.deadLetters(t)) == n/every })
			// The clock is a fake one.
			if took := time.Since(began); took > 2*time.Minute || len(y.counts) != n-n/every {
				t.Errorf("%d are counted after %v", len(y.counts), took)
			}
		}
	})
}
