package worker_test

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gale/gale/internal/engine/checkpoint"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/topology"
)

func (y *windowCountJob) spout() topology.Spout {
	return &partitionedSpout{available: &y.available, length: y.length, fault: y.fault}
}

func (y *windowCountJob) sink() topology.Bolt {
	return &transactionalSink{transactionalStore: y.transactionalStore, fault: y.fault}
}

// failOnce injects a fault at the next chance.
func (y *windowCountJob) failOnce() {
	y.mu.Lock()
	defer y.mu.Unlock()
	y.faults, y.spared, y.random = 1, 0, rand.New(rand.NewPCG(0, 0))
}

func (y *windowCountJob) results() map[string]int {
	y.transactionalStore.mu.Lock()
	defer y.transactionalStore.mu.Unlock()
	return maps.Clone(y.committed)
}

// An attempt's first checkpoint comes before its spouts have found that their input is still at its end.
func TestRollbacksAfterTheEndDoNotFlushAgain(t *testing.T) {
	y := newWindowCountJob(t, 10)
	y.available.Store(y.length)
	inBubble(t, func(top *topology.Topology) func(*testing.T, testCluster) {
		script := make(chan error, 4)
		fault := func() (err error) {
			if len(script) > 0 {
				err = <-script
			}
			return err
		}
		top.ExactlyOnce()
		top.Spout("journal", func() topology.Spout {
			return &partitionedSpout{available: &y.available, length: y.length, fault: fault}
		}).Emits("key")
		top.Bolt("total", hooks{execute: discard, flush: func(out *topology.Collector) error {
			out.Emit(topology.String("total"))
			return nil
		}}.bolt).From("journal", topology.Global()).Emits("text")
		top.Bolt("clerk", y.sink).From("total", topology.Global())
		return func(t *testing.T, r testCluster) {
			advanceClock(time.Second / 2)
			// These answer Positions, Resume, and Positions twice.
			for _, err := range []error{errors.New("first"), nil, nil, errors.New("second")} {
				script <- err
			}
			advanceClock(time.Minute)
			if got := y.results(); got["total"] != 1 || r.checkpoints().Rollbacks != 2 || !r.Finished() {
				t.Error(got, r.checkpoints())
			}
		}
	})
}

func TestCheckpointsKeepTheirPaceAfterAStall(t *testing.T) {
	y := newWindowCountJob(t, 400)
	inBubble(t, func(top *topology.Topology) func(*testing.T, testCluster) {
		healed := make(chan struct{})
		y.declare(top, 1).BoltFunc("stalled", func(topology.Tuple, *topology.Collector) error {
			<-healed
			return nil
		}).From("journal", topology.Global())
		return func(t *testing.T, r testCluster) {
			y.available.Store(1)
			advanceClock(time.Minute)
			before := r.checkpoints().ID
			close(healed)
			advanceClock(5 * time.Second)
			if r.checkpoints().ID < before+4 {
				t.Errorf("in 5 s, checkpoint %d has followed %d", r.checkpoints().ID, before)
			}
		}
	})
}

func TestALogThatHasLostEntriesIsNoticed(t *testing.T) {
	for _, whole := range []bool{false, true} {
		y := newWindowCountJob(t, 400)
		inBubble(t, func(top *topology.Topology) func(*testing.T, testCluster) {
			y.declare(top, 2).Set("topology.state.checkpoint.interval.ms", 10_000)
			return func(t *testing.T, r testCluster) {
				y.available.Store(100)
				advanceClock(35 * time.Second)
				last, aside := r.checkpoints(), filepath.Join(t.TempDir(), "aside")
				lost, want := last.Location, "has none of the topology's checkpoints"
				if !whole {
					lost, want = fmt.Sprintf("%s/log/%012d", lost, last.ID), fmt.Sprintf("checkpoint %d is damaged", last.ID)
				}
				if err := os.Rename(lost, aside); err != nil {
					t.Fatal(err)
				}
				y.failOnce()
				advanceClock(time.Minute)
				wantError(t, r.errors(), want)
				if whole {
					if err := errors.Join(os.RemoveAll(lost), os.Rename(aside, lost)); err != nil {
						t.Fatal(err)
					}
				}
				y.available.Store(y.length)
				advanceClock(time.Minute)
				y.verify(t)
			}
		})
	}
}

// Each bubble begins at the same time, so the second is the same topology with a new worker.
func TestTheLastSavepointStaysTheLastThroughARestart(t *testing.T) {
	y, request := newWindowCountJob(t, 400), gale.SavepointRequest{Label: "stop", Last: true}
	var first gale.CheckpointStats
	for restarted := range 2 {
		inBubble(t, func(top *topology.Topology) func(*testing.T, testCluster) {
			asked := make(chan struct{})
			y.declare(top, 1).Bolt("gate", hooks{execute: discard, open: func(*topology.Task) error {
				<-asked
				return nil
			}}.bolt).From("journal", topology.Global())
			return func(t *testing.T, r testCluster) {
				r.Workers[0].Savepoint(request)
				close(asked)
				advanceClock(time.Minute)
				got := r.checkpoints()
				if restarted == 0 {
					first = got
				}
				if got.ID != first.ID || got.Savepoint == nil || *got.Savepoint != *first.Savepoint || got.Savepoint.Error != "" {
					t.Errorf("checkpoint %d and %+v, after %d and %+v", got.ID, got.Savepoint, first.ID, first.Savepoint)
				}
			}
		})
	}
}

func TestNumbersGoOnFromATopologyThatOutranItsSavepoint(t *testing.T) {
	y, from := newWindowCountJob(t, 400), ""
	for _, name := range []string{"old", "new"} {
		onFakeClock(t, func(t *testing.T) {
			r := startNamed(t, name, y.declare(topology.New(), 1).Set("gale.checkpoint.from", from), 1)
			defer r.stop(t)
			r.Workers[0].Savepoint(gale.SavepointRequest{Label: name})
			advanceClock(10 * time.Second)
			from = r.checkpoints().Savepoint.Location
		})
	}
	if got := y.results(); len(got) > 0 {
		t.Error(got)
	}
}

func TestASavepointHasNoTransactionAndTheStatefulBoltsAreKnown(t *testing.T) {
	y := newWindowCountJob(t, 400)
	onFakeClock(t, func(t *testing.T) {
		r := startNamed(t, "saved", y.declare(topology.New(), 1), 1)
		defer r.stop(t)
		r.Workers[0].Savepoint(gale.SavepointRequest{Label: "label"})
		advanceClock(10 * time.Second)
		stats := r.checkpoints()
		for location, want := range map[string]bool{stats.Location: true, stats.Savepoint.Location: false} {
			log, err := checkpoint.Open(location, nil)
			if err != nil {
				t.Fatal(err)
			}
			m, err := log.Newest(t.Context())
			if err != nil || slices.ContainsFunc(m.Snapshots, func(p checkpoint.TaskSnapshot) bool { return p.Transaction != nil }) != want {
				t.Errorf("%s has %+v, %v", location, m, err)
			}
		}
		if stats.Stateful == nil || !slices.Equal(stats.Stateful.IDs, []string{"count"}) {
			t.Errorf("the stateful bolts are %q", stats.Stateful)
		}
	})
}

// lateAbortSink is a transactionalSink whose Abort comes again at the worst time, as from a replaced worker that was still restoring.
type lateAbortSink struct {
	*transactionalSink
	late func() error
}

func (h *lateAbortSink) Abort(after, through int64) error {
	h.late = func() error { return h.transactionalSink.Abort(after, through) }
	return h.late()
}

func (h *lateAbortSink) Commit(transaction topology.Value) error {
	if h.late != nil {
		_ = h.late()
	}
	return h.transactionalSink.Commit(transaction)
}

func TestALateAbortSparesWhatCameAfterIt(t *testing.T) {
	y := newWindowCountJob(t, 1)
	y.available.Store(y.length)
	inBubble(t, func(top *topology.Topology) func(*testing.T, testCluster) {
		top.ExactlyOnce().Spout("journal", y.spout).Emits("key")
		top.Bolt("clerk", func() topology.Bolt { return &lateAbortSink{transactionalSink: y.sink().(*transactionalSink)} }).From("journal", topology.Shuffle())
		return func(t *testing.T, _ testCluster) {
			advanceClock(5 * time.Second)
			if y.results()["0"] != partitions {
				t.Error(y.results())
			}
		}
	})
}

// samePositionSpout is a spout whose tasks all give their position one name.
type samePositionSpout struct{ *partitionedSpout }

func (s samePositionSpout) Positions() (map[string]topology.Value, error) {
	return map[string]topology.Value{"offset": topology.Int(s.task.Index())}, nil
}

func TestACheckpointThatCouldNotBeRestoredIsNotTaken(t *testing.T) {
	y := newWindowCountJob(t, 1)
	inBubble(t, func(top *topology.Topology) func(*testing.T, testCluster) {
		top.ExactlyOnce().Spout("twins", func() topology.Spout { return samePositionSpout{y.spout().(*partitionedSpout)} }).Emits("key").Parallelism(2)
		return func(t *testing.T, r testCluster) {
			wantError(t, r.errors(), `different positions for "offset"`)
			if r.checkpoints().ID != 0 {
				t.Error(r.checkpoints())
			}
		}
	})
}

func TestACommitterThatWouldNeverCommitIsRefused(t *testing.T) {
	y := newWindowCountJob(t, 1)
	inBubble(t, func(top *topology.Topology) func(*testing.T, testCluster) {
		top.Spout("numbers", upTo(1)).Emits("n")
		top.Bolt("clerk", y.sink).From("numbers", topology.Shuffle())
		return func(t *testing.T, r testCluster) {
			wantError(t, r.errors(), "would never be asked to commit")
			if r.output("numbers").Acked != 0 {
				t.Error("a tuple was acked")
			}
		}
	})
}

func TestAnAttemptThatCannotStartSaysSo(t *testing.T) {
	y := newWindowCountJob(t, 1)
	inBubble(t, func(top *topology.Topology) func(*testing.T, testCluster) {
		var opens atomic.Int32
		top.ExactlyOnce().Spout("journal", y.spout).Emits("key")
		top.Bolt("slow", hooks{execute: discard, open: func(*topology.Task) error {
			opens.Add(1)
			time.Sleep(70 * time.Second)
			return nil
		}}.bolt).From("journal", topology.Shuffle())
		return func(t *testing.T, r testCluster) {
			advanceClock(75 * time.Second)
			wantError(t, r.errors(), "not all tasks have restored")
			if opens.Load() != 1 || r.checkpoints().ID == 0 {
				t.Errorf("%d starts, %+v", opens.Load(), r.checkpoints())
			}
		}
	})
}
