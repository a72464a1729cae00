package task

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/engine/flow"
	"github.com/gale/gale/internal/engine/taskinfo"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/topology"
	"github.com/gale/gale/worker/internal/checkpointing"
)

const (
	// defaultMaxPending applies when topology.max.spout.pending is not set.
	defaultMaxPending = 32768
	// Acks that wait for a checkpoint take little room, so then heldPerPending count as one open tree.
	heldPerPending = 8
	// exactlyOnceMaxPending has room for all that a sink keeps until the next checkpoint.
	exactlyOnceMaxPending = 1 << 20
	// A spout that returns with nothing is asked ever more rarely.
	firstIdle, lastIdle = time.Millisecond, 10 * time.Millisecond
	// A spout that has reached a pending limit of at least gatherFrom waits
	// until a quarter is free, but no longer than gatherFor once any is.
	gatherFrom, gatherFor = 1024, 2 * time.Millisecond
)

// spout is the state of a spout task.
type spout struct {
	*Task
	trees *flow.AckTracker
	// These are the current instance's. source is nil unless that is a connector.
	settler *settler
	source  taskinfo.Source
	// expires says that trees time out. checkpointed says that the instance takes part in checkpoints.
	expires, checkpointed bool

	// These pass between the task's goroutine and the one that attends to checkpoints.
	// going is the run in which the spout may emit, and pausedFor the final barrier that it has paused for.
	going      atomic.Pointer[checkpointing.Run]
	pausedFor  atomic.Int64
	inputEnded atomic.Bool
	// endMarkedAfter is how many trees had failed when the end of the input was sent in this run, or -1.
	endMarkedAfter atomic.Int64

	// inNext is for the statistics.
	inNext atomic.Bool

	active bool
	// ended says that Next has returned ErrEnd since the last fail.
	ended bool
	idle  time.Duration
	alarm alarm
	// heldBack says that the spout has waited for credit or for its pending limit.
	heldBack bool
	// gathering says that it waits for more room than it has, until resumeAt if that is set.
	gathering bool
	resumeAt  int64
}

func newSpout(t *Task) *spout {
	s := &spout{Task: t, trees: flow.NewAckTracker(flow.AckTrackerOptions{
		Task: t.id, Untracked: t.tracksNothing(), MaxPending: cmp.Or(conf.TopologyMaxSpoutPending.Get(t.conf), defaultMaxPending),
		Clock: &t.env.Clock, Emitter: t.bell, Acks: t.inbox,
	})}
	t.out = flow.NewSpoutOutbox(t.links, s.trees)
	return s
}

func (t *Task) tracksNothing() bool {
	ackers, set := conf.TopologyAckerExecutors.Lookup(t.env.Conf)
	return set && ackers == 0
}

func (s *spout) serve(life context.Context, instance any) (err error) {
	s.active, s.ended, s.idle, s.resumeAt, s.expires, s.checkpointed = false, false, 0, 0, true, false
	s.source, _ = instance.(taskinfo.Source)
	s.going.Store(nil)
	s.inputEnded.Store(false)
	s.endMarkedAfter.Store(-1)
	var barriers *spoutBarriers
	if s.run != nil {
		barriers, err = s.resume(life, instance)
		if err != nil {
			return err
		}
	}
	eventTime := newSpoutTime(s)
	defer eventTime.stop()
	s.settler = newSettler(s, instance, nil)
	s.settler.start()
	defer func() { s.settler.stop() }()
	defer s.alarm.stop()
	_, replays := instance.(topology.Replayer)
	call := s.bell.Context()
	for {
		if s.bell.ClearInterrupt() || call.Err() != nil {
			call = s.bell.Context()
		}
		if err := context.Cause(life); err != nil || s.run != nil && s.run.Context.Err() != nil {
			return err
		}
		if !s.checkpointed && !replays && s.env.Checkpointed() {
			s.followRuns(life, instance)
		}
		if s.checkpointed && s.out.AcceptAttempt() {
			s.markedAt = -1
			eventTime.restart()
		}
		s.out.ApplyTap()
		phase := s.env.Phase()
		if err := s.attend(instance, phase); err != nil || phase == Closing {
			return err
		}
		ended := s.markEndOfInput(phase)
		if barriers != nil {
			if err := barriers.attend(); err != nil {
				return err
			}
		}
		paused := s.paused()
		if eventTime != nil {
			eventTime.announce(s.heldBack || !s.active || paused, ended)
		}
		if err := s.step(call, instance.(topology.Spout), phase, paused); err != nil {
			return fmt.Errorf("in Next: %w", err)
		}
	}
}

// markEndOfInput tells the bolts when the input has ended, and reports whether it has.
func (s *spout) markEndOfInput(phase Phase) bool {
	ended := s.ended || phase > Running && s.checkpointed && s.env.StopEndsInput
	if !s.checkpointed {
		if ended {
			s.markEnd(flow.EndOfStream, 0)
		}
		return ended
	}
	if s.inputEnded.Swap(ended) != ended {
		s.inbox.Interrupt()
	}
	// The end closes windows, so it waits for the tuples that may yet fail and come again.
	status := s.trees.CheckpointStatus()
	if !ended || status.Active > 0 || s.settler.telling() || s.paused() {
		return false
	}
	s.markEnd(flow.EndOfStream, 0)
	s.endMarkedAfter.Store(status.Failures)
	return true
}

// paused reports whether the spout is between two runs, or behind a final barrier.
func (s *spout) paused() bool {
	if !s.checkpointed {
		return false
	}
	run := s.going.Load()
	if run == nil || run.Context.Err() != nil {
		return true
	}
	barrier, final := run.Barrier(), run.Final()
	if final && s.pausedFor.Swap(barrier) != barrier {
		s.inbox.Interrupt()
	}
	return final
}

// step calls Next if it may, and otherwise waits.
func (s *spout) step(call context.Context, code topology.Spout, phase Phase, paused bool) error {
	s.throttle.spendEmits(s.out.Operations())
	unsettled, limit := s.settler.unsettled()
	switch {
	case s.ended || phase > Running:
		if !s.ended && !s.checkpointed {
			s.markEnd(flow.Stop, 0)
		}
		s.park(unsettled == 0)
	case paused:
		s.parkFor(&s.times.down, false)
	case !s.active:
		s.park(false)
	case s.lacksRoom(unsettled, limit):
		// Held acks are taking the room, and only a checkpoint frees it.
		if run := s.going.Load(); run != nil && 2*limit <= s.trees.MaxPending {
			run.Hurry()
		}
		s.heldBack = true
		s.parkFor(&s.times.limited, false)
	case s.out.WatchCongestion():
		s.heldBack = true
		s.parkFor(&s.times.blocked, false)
	case s.throttled():
		s.heldBack = true
	default:
		if s.heldBack {
			s.heldBack = false
			s.out.NoteResumed()
		}
		return s.pump(call, code, (*topology.SpoutCollector)(s.out))
	}
	return nil
}

// lacksRoom applies the pending limit. A spout that went on at each ack would send ever smaller batches.
func (s *spout) lacksRoom(unsettled, limit int) bool {
	switch {
	case unsettled >= limit:
		s.gathering = limit >= gatherFrom
		return true
	case !s.gathering || unsettled <= limit-limit/4:
	case s.resumeAt == 0:
		s.resumeAt = flow.Now() + int64(gatherFor)
		s.alarm.set(gatherFor, s.bell)
		return true
	case flow.Now() < s.resumeAt:
		return true
	}
	s.gathering, s.resumeAt = false, 0
	return false
}

// attend does what the bell may have rung for.
func (s *spout) attend(instance any, phase Phase) error {
	if err := s.settler.betweenCalls(); err != nil {
		return err
	}
	if s.settler.takeFailure() {
		s.ended = false
	}
	active := s.env.Active.Load() && phase == Running
	if active == s.active {
		return nil
	}
	s.active = active
	activator, ok := instance.(topology.Activator)
	switch {
	case !ok:
		return nil
	case active:
		return activator.Activate((*topology.SpoutCollector)(s.out))
	default:
		return activator.Deactivate((*topology.SpoutCollector)(s.out))
	}
}

// pump calls Next until the bell rings, or the spout has nothing.
func (s *spout) pump(ctx context.Context, code topology.Spout, out *topology.SpoutCollector) error {
	s.inNext.Store(true)
	defer s.inNext.Store(false)
	bell, outbox := s.bell, s.out
	first, throttled := outbox.Operations(), s.throttle != nil
	for events := first; !bell.Interrupted(); events = outbox.Operations() {
		err := code.Next(ctx, out)
		if err == nil && outbox.Operations() != events {
			if throttled {
				break
			}
			continue
		}
		switch {
		case errors.Is(err, topology.ErrEnd):
			s.ended = true
		case err != nil && (ctx.Err() == nil || !errors.Is(err, context.Canceled)):
			return err
		case ctx.Err() == nil:
			s.rest(events != first)
		}
		break
	}
	return nil
}

func (s *spout) rest(wasBusy bool) {
	if wasBusy {
		s.idle = 0
	}
	s.idle = min(max(2*s.idle, firstIdle), lastIdle)
	s.alarm.set(s.idle, s.bell)
	s.park(false)
}

func (s *spout) crashed(cause error) {
	s.trees.Abandon(s.out)
	// The next instance can join only a new run.
	if s.checkpointed && s.run == nil {
		s.env.Recovery.Fail(cause)
	}
	s.checkpointed = false
}

func (s *spout) enterRun() { s.out.SetAttempt(s.run.ID) }
func (s *spout) leaveRun() { s.trees.Abandon(s.out) }

func (s *spout) clockTicked() {
	if s.trees.Pending() > 0 {
		s.inbox.Interrupt()
	}
}

func (s *spout) addStats(stats *gale.TaskStats) {
	stats.Latency, stats.Unacked = thriftHistogram(s.trees.Latency.Snapshot()), s.trees.Pending()
	stats.OutsideNext = !s.inNext.Load()
}
