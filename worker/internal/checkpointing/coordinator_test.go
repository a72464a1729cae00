package checkpointing

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gale/gale/internal/engine/checkpoint"
	"github.com/gale/gale/internal/thrift/gale"
)

func TestAnAttemptStartsOnlyWhenAllWorkersHaveRestored(t *testing.T) {
	withCoordinator(t, func(f *fixture) {
		f.a.send()
		f.b.Epoch = 0
		f.b.send()
		if got := f.command(); got.Attempt != 0 {
			f.Fatalf("one worker lacks the assignment, and the other got %+v", got)
		}
		f.b.Epoch = 1
		f.b.send()
		if a, b := f.a.command(), f.b.command(); a.Attempt == 0 || a.Attempt != b.Attempt || a.Process != 100 || b.Process != 200 {
			f.Fatalf("the workers got %+v and %+v", a, b)
		}

		f.a.restore()
		advanceClock(2 * testTimeout)
		if got := f.command(); got.Started || got.Canceled || !f.hasReported("not all tasks have restored") {
			f.Fatalf("one worker has restored, and got %+v", got)
		}
		f.b.progress = progress{Attempt: f.command().Attempt, Restored: true, Traits: Traits{Replayers: []string{"spout"}}}
		f.b.send()
		if got := f.command(); !got.Started || got.Barrier != got.Attempt+1 || !slices.Equal(got.Traits.Replayers, []string{"spout"}) {
			f.Errorf("both have restored, and got %+v", got)
		}
	})
}

func TestACheckpointCompletesOnlyWhenAllWorkersHaveSaved(t *testing.T) {
	withStartedAttempt(t, func(f *fixture) {
		for range 2 {
			before, id := f.command().Complete, f.command().Barrier
			f.b.save()
			advanceClock(testTimeout / 2)
			if got := f.command(); got.Complete != before || got.Barrier != id || f.latestInLog() != before {
				f.Fatalf("one worker has saved checkpoint %d; the log has %d, and the command is %+v", id, f.latestInLog(), got)
			}
			f.a.save()
			m, err := f.log.Read(f.Context(), id)
			f.check(err)
			if len(m.Snapshots) != 2 || m.Snapshots[0].Index != 0 || m.Snapshots[1].Index != 1 {
				f.Errorf("the snapshots are %+v", m.Snapshots)
			}
			if f.a.command().Complete != id || f.b.command().Complete != id || f.stats().ID != id {
				f.Errorf("checkpoint %d was not announced: %+v, %+v", id, f.command(), f.stats())
			}
			f.timeUntilBarrier(id + 1)
		}
	})
}

func TestAFailureRollsBackToTheLastCompleteCheckpoint(t *testing.T) {
	for cause, inject := range map[string]func(*fixture){
		"a bolt has crashed": func(f *fixture) { f.b.fail("a bolt has crashed") },
		"a worker has restarted": func(f *fixture) {
			f.b.Process, f.b.progress = 201, progress{}
			f.b.send()
		},
		"the tasks were reassigned": func(f *fixture) {
			f.assign(2)
			f.a.Epoch, f.b.Epoch = 2, 2
			f.both((*fakeWorker).send)
		},
		"has made no progress": func(*fixture) { advanceClock(testTimeout) },
	} {
		t.Run(cause, func(t *testing.T) {
			withStartedAttempt(t, func(f *fixture) {
				complete := f.completeCheckpoint()
				f.timeUntilBarrier(complete + 1)
				f.a.save()
				inject(f)
				failed := f.command()
				if stats := f.stats(); !failed.Canceled || stats.Rollbacks != 1 || !strings.Contains(stats.Failure, cause) {
					f.Fatalf("the command is %+v, and the statistics are %+v", failed, stats)
				}

				f.timeUntilAttemptAfter(failed.Attempt)
				if got := f.b.command(); got.Base != complete || got.Started || got.Canceled || got.Process != f.b.Process {
					f.Errorf("after checkpoint %d, the next attempt is %+v", complete, got)
				}
				f.both((*fakeWorker).restore)
				// A sink may have begun the transaction that follows the failed checkpoint.
				if next := f.completeCheckpoint(); next <= failed.Barrier+1 {
					f.Errorf("the number %d follows the failed checkpoint %d", next, failed.Barrier)
				}
			})
		})
	}
}

func TestACheckpointThatAdvancesDoesNotTimeOut(t *testing.T) {
	withStartedAttempt(t, func(f *fixture) {
		for range 5 {
			advanceClock(testTimeout - time.Second)
			f.b.Advances++
			f.b.send()
		}
		f.completeCheckpoint()
		if got := f.stats(); got.Rollbacks != 0 {
			f.Errorf("%+v", got)
		}
	})
}

func TestTheStatusOfAnEarlierAttemptDoesNotCount(t *testing.T) {
	withStartedAttempt(t, func(f *fixture) {
		first := f.command().Attempt
		f.b.fail("a bolt has crashed")
		f.timeUntilAttemptAfter(first)

		// The second worker still says that it has restored and failed.
		f.a.restore()
		f.b.send()
		if got := f.command(); got.Started || got.Canceled {
			f.Fatalf("the earlier attempt's status has led to %+v", got)
		}
		f.b.restore()
		second := f.command().Attempt
		f.a.save()
		f.b.Attempt = first
		f.b.save()
		if got := f.command(); got.Complete != 0 || f.latestInLog() != 0 {
			f.Fatalf("the earlier attempt's snapshot has led to %+v", got)
		}
		f.b.Attempt = second
		f.completeCheckpoint()
	})
}

func TestADamagedBaseIsSkipped(t *testing.T) {
	withStartedAttempt(t, func(f *fixture) {
		older := f.completeCheckpoint()
		f.timeUntilBarrier(older + 1)
		newer := f.completeCheckpoint()
		for _, step := range []struct {
			damaged bool
			base    int64
		}{{false, newer}, {true, older}} {
			attempt := f.command().Attempt
			f.b.progress = progress{Attempt: attempt, Damaged: step.damaged}
			f.b.fail("a chunk cannot be read")
			f.timeUntilAttemptAfter(attempt)
			if got := f.command().Base; got != step.base || f.hasReported("is damaged") != step.damaged {
				f.Errorf("%+v: the base is %d", step, got)
			}
		}
	})
}

func TestAStopTakesAFinalCheckpoint(t *testing.T) {
	withStartedAttempt(t, func(f *fixture) {
		previous := f.completeCheckpoint()
		f.b.Stopping = true
		f.b.send()
		if got := f.command(); got.Barrier != previous+1 || !got.Final {
			f.Fatalf("the stop has led to %+v", got)
		}
		final := f.completeCheckpoint()
		f.a.commit()
		if f.command().Canceled {
			f.Fatal("the attempt has ended before all workers have committed")
		}
		f.b.commit()
		advanceClock(time.Minute)
		if got := f.command(); !got.Canceled || got.Barrier != final || f.stats().Rollbacks != 0 {
			f.Fatalf("the command is %+v, and the statistics are %+v", got, f.stats())
		}

		f.b.status = status{Task: 2, Process: 201, Epoch: 1, Mode: On}
		f.b.send()
		if got := f.command(); got.Base != final || got.Canceled {
			f.Errorf("with the worker's successor, the command is %+v", got)
		}
	})
}

func TestTheEndOfTheInputFinishesOnceItIsCommitted(t *testing.T) {
	withStartedAttempt(t, func(f *fixture) {
		previous := f.completeCheckpoint()
		f.a.InputEnded, f.b.InputEnded = true, true
		f.both((*fakeWorker).send)
		if waited := f.timeUntilBarrier(previous + 1); waited != 0 {
			f.Errorf("the checkpoint came %v after the end", waited)
		}
		f.both(func(w *fakeWorker) { w.saveSnapshot(checkpoint.TaskSnapshot{Ended: true}) })
		f.a.commit()
		if f.command().Finished {
			f.Fatal("it has finished before all workers have committed")
		}
		f.b.commit()
		if !f.command().Finished {
			f.Errorf("%+v", f.command())
		}
	})
}

func TestProcessedStaysBehindATupleThatAwaitsItsRetry(t *testing.T) {
	withStartedAttempt(t, func(f *fixture) {
		first := f.completeCheckpoint()
		for id := first + 1; id <= first+2; id++ {
			f.timeUntilBarrier(id)
			f.a.save()
			f.b.saveSnapshot(checkpoint.TaskSnapshot{Unprocessed: first + 1})
			if got := f.command(); got.Complete != id || got.Processed != first {
				f.Errorf("%+v", got)
			}
		}
		f.timeUntilBarrier(first + 3)
		if id := f.completeCheckpoint(); f.command().Processed != id {
			f.Errorf("%+v", f.command())
		}
	})
}

func TestCheckpointsArePaced(t *testing.T) {
	const quick, slow = time.Second / 2, 2 * testInterval
	for name, c := range map[string]struct {
		// durations are those of successive checkpoints, and want is the pause after the last.
		durations []time.Duration
		bytes     int
		requested bool
		want      time.Duration
	}{
		"the interval counts from the start":         {durations: []time.Duration{quick}, want: testInterval - quick},
		"a request cuts the pause short":             {durations: []time.Duration{quick}, requested: true},
		"a request leaves the tuples their time":     {durations: []time.Duration{quick, quick}, requested: true, want: quick},
		"one slow checkpoint is only a stall":        {durations: []time.Duration{0, slow}, bytes: 50e6},
		"large state leaves the tuples half":         {durations: []time.Duration{slow, slow}, bytes: 50e6, want: slow},
		"small state was only slowed down by tuples": {durations: []time.Duration{slow, slow}, want: time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			withStartedAttempt(t, func(f *fixture) {
				id := f.command().Barrier
				for _, duration := range c.durations {
					f.timeUntilBarrier(id)
					advanceClock(duration)
					f.a.save()
					f.b.saveSnapshot(checkpoint.TaskSnapshot{Chunks: []checkpoint.Chunk{{Bytes: c.bytes}}})
					id++
				}
				if c.requested {
					f.b.Requested = id
					f.b.send()
				}
				if got := f.timeUntilBarrier(id); got != c.want {
					f.Errorf("the pause was %v, want %v", got, c.want)
				}
			})
		})
	}
}

func TestRollbacksBackOffUntilAnAttemptMakesProgress(t *testing.T) {
	for name, makeProgress := range map[string]func(*fixture){
		"checkpoints": func(f *fixture) {
			f.timeUntilBarrier(f.completeCheckpoint() + 1)
			f.completeCheckpoint()
		},
		"poison skipped": func(f *fixture) { f.b.PoisonSkipped = true },
	} {
		t.Run(name, func(t *testing.T) {
			withStartedAttempt(t, func(f *fixture) {
				failAndExpectPause := func(ceiling time.Duration) {
					attempt := f.command().Attempt
					f.b.fail("a bolt has crashed")
					if got := f.timeUntilAttemptAfter(attempt); got < ceiling*4/5 || got > ceiling {
						f.Errorf("the pause was %v, want up to a fifth less than %v", got, ceiling)
					}
					f.both((*fakeWorker).restore)
				}
				for retry := range 4 {
					failAndExpectPause(rollbackBackoff.Min << retry)
				}
				makeProgress(f)
				failAndExpectPause(rollbackBackoff.Min)
			})
		})
	}
}

func TestASavepointIsWrittenOnceItsCheckpointIsCommitted(t *testing.T) {
	withStartedAttempt(t, func(f *fixture) {
		previous := f.completeCheckpoint()
		f.requestSavepoint(gale.SavepointRequest{Label: "label"})
		if got := f.command(); got.Barrier != previous+1 || got.Final {
			f.Fatalf("the request has led to %+v", got)
		}
		id := f.completeCheckpoint()
		f.a.commit()
		if got := f.stats().Savepoint; got != nil {
			f.Fatalf("%+v came before all workers have committed", got)
		}
		f.b.commit()
		result := f.stats().Savepoint
		if result == nil || result.Label != "label" || result.Error != "" {
			f.Fatalf("the result is %+v", result)
		}
		savepoint, err := checkpoint.Open(result.Location, nil)
		f.check(err)
		m, err := savepoint.Newest(f.Context())
		f.check(err)
		if m.ID != id || len(m.Snapshots) != 2 || m.Snapshots[0].Transaction != nil {
			f.Errorf("the savepoint of checkpoint %d is %+v", id, m)
		}
		if waited := f.timeUntilBarrier(id + 1); waited != testInterval {
			f.Errorf("the next checkpoint came after %v", waited)
		}
	})
}

func TestALastSavepointHaltsCheckpointsUntilItIsWithdrawn(t *testing.T) {
	withStartedAttempt(t, func(f *fixture) {
		f.completeCheckpoint()
		f.requestSavepoint(gale.SavepointRequest{Label: "label", Last: true})
		id := f.completeCheckpoint()
		f.both((*fakeWorker).commit)
		advanceClock(time.Hour)
		if got := f.command(); got.Barrier != id || !got.Final || got.Canceled {
			f.Fatalf("an hour after savepoint %d, the command is %+v", id, got)
		}
		f.requestSavepoint(gale.SavepointRequest{})
		if got := f.command(); got.Barrier != id+1 || got.Final {
			f.Errorf("after the withdrawal, the command is %+v", got)
		}
	})
}

func TestAReplacedCoordinatorCompletesNothing(t *testing.T) {
	withStartedAttempt(t, func(f *fixture) {
		complete := f.completeCheckpoint()
		f.timeUntilBarrier(complete + 1)
		attempt := f.command().Attempt

		head, err := f.log.Head(f.Context(), map[int64]error{})
		f.check(err)
		successor, err := f.log.Claim(f.Context(), head, checkpoint.Writer{Topology: "t", Lineage: "t", Epoch: 2})
		f.check(err)

		f.both((*fakeWorker).save)
		advanceClock(time.Minute)
		if got := f.command(); got.Complete != complete || got.Attempt != attempt || !got.Canceled {
			f.Errorf("the command is %+v", got)
		}
		ids, err := f.log.IDs(f.Context())
		f.check(err)
		if ids[0] != successor || f.latestInLog() != complete || f.stats().Error != checkpoint.ErrFenced.Error() {
			f.Errorf("after the claim %d, the log has %v, and the statistics are %+v", successor, ids, f.stats())
		}
	})
}
