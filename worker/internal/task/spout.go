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
	// These give the pending limit when topology.max.spout.pending is not set. See defaultMaxPending.
	usualMaxPending, pendingPerReceiver, widestMaxPending = 1 << 15, 256, 1 << 17
	// Acks that wait for a checkpoint take little memory, so by default heldPerPending of them count as one open
	// tree.
	heldPerPending = 8
	// exactlyOnceMaxPending has room for all that a sink keeps until the next checkpoint.
	exactlyOnceMaxPending = 1 << 20
	// After a call of Next that emits nothing, the task pauses for a time that doubles from minIdleDelay to
	// maxIdleDelay.
	minIdleDelay, maxIdleDelay = time.Millisecond, 10 * time.Millisecond
	// A spout that has reached a pending limit of at least minLimitToAwaitRoom waits until a quarter of it is free,
	// but no longer than maxRoomWait once any is.
	minLimitToAwaitRoom, maxRoomWait = 1024, 2 * time.Millisecond
)

// spout is the state of a spout task.
type spout struct {
	*Task
	tracker *flow.AckTracker
	turn    *flow.Turn
	// These belong to the current instance. source is nil unless that is a connector.
	dispatcher *ackDispatcher
	source     taskinfo.Source
	// expires says that trees time out. checkpointed says that the instance takes part in checkpoints.
	expires, checkpointed bool

	// These pass between the task's goroutine and the one that sends the barriers. activeAttempt is the attempt in
	// which the spout may emit, and pausedFor the final barrier that it has paused for.
	activeAttempt atomic.Pointer[checkpointing.Attempt]
	pausedFor     atomic.Int64
	inputEnded    atomic.Bool
	// failuresAtEnd is how many trees had failed when EndOfStream was sent in this attempt, or -1 if it was not sent.
	failuresAtEnd atomic.Int64

	// inNext is for the statistics.
	inNext atomic.Bool

	active bool
	// ended says that Next has returned ErrEnd since the last fail.
	ended     bool
	idleDelay time.Duration
	alarm     alarm
	// heldBack says that the spout has waited for credit or for its pending limit.
	heldBack bool
	// awaitingRoom says that the spout waits for more room under its limit than it has, until resumeAt if that is
	// set.
	awaitingRoom bool
	resumeAt     int64
	// watermarkDueAt is the count of operations at which the calls of Next pause for a watermark.
	watermarkDueAt int64
}

func newSpout(t *Task) *spout {
	s := &spout{Task: t, tracker: flow.NewAckTracker(flow.AckTrackerOptions{
		Task: t.id, Untracked: t.tracksNothing(), MaxPending: cmp.Or(conf.TopologyMaxSpoutPending.Get(t.conf), t.defaultMaxPending()),
		Clock: &t.env.TimeoutClock, Emitter: t.notifier, Acks: t.inbox,
	})}
	s.turn = t.env.Net.NewTurn(t.notifier)
	t.out = flow.NewSpoutOutbox(t.gate, s.tracker)
	return s
}

// defaultMaxPending is higher for a spout that feeds many tasks, whose batches would otherwise be small. The tasks of
// the spout share widestMaxPending, so that memory does not grow with their number.
func (t *Task) defaultMaxPending() int {
	return max(usualMaxPending, min(pendingPerReceiver*t.gate.Receivers(), widestMaxPending/t.component.Count()))
}

func (t *Task) tracksNothing() bool {
	ackers, set := conf.TopologyAckerExecutors.Lookup(t.env.Conf)
	return set && ackers == 0
}

// runLoop is the spout's main loop. Each round delivers acks and fails, sends the control events that are due, and
// then calls Next or parks.
func (s *spout) runLoop(instanceCtx context.Context, instance any) (err error) {
	s.active = false
	s.ended = false
	s.idleDelay = 0
	s.resumeAt = 0
	s.expires = true
	s.checkpointed = false
	s.source, _ = instance.(taskinfo.Source)
	s.activeAttempt.Store(nil)
	s.inputEnded.Store(false)
	s.failuresAtEnd.Store(-1)
	var barriers *spoutCheckpointer
	if s.attempt != nil {
		barriers, err = s.resume(instanceCtx, instance)
		if err != nil {
			return err
		}
	}
	eventTime := newSpoutWatermarks(s)
	defer eventTime.stop()
	s.dispatcher = newAckDispatcher(s, instance, nil)
	s.dispatcher.start()
	defer func() { s.dispatcher.stop() }()
	defer s.alarm.stop()
	defer s.turn.Leave()
	_, replays := instance.(topology.Replayer)
	call := s.notifier.Context()
	for {
		if s.notifier.ClearInterrupt() || call.Err() != nil {
			call = s.notifier.Context()
		}
		if err := context.Cause(instanceCtx); err != nil || s.attempt != nil && s.attempt.Context.Err() != nil {
			return err
		}
		if !s.checkpointed && !replays && s.env.Checkpointed() {
			s.followAttempts(instanceCtx, instance)
		}
		if s.checkpointed && s.out.AcceptAttempt() {
			s.operationsAtEnd = -1
			eventTime.restart()
		}
		s.out.ApplyTap()
		phase := s.env.Phase()
		if err := s.handleEvents(instance, phase); err != nil || phase == Closing {
			return err
		}
		ended := s.sendEndOfInput(phase)
		if barriers != nil {
			if err := barriers.advance(); err != nil {
				return err
			}
		}
		paused := s.updatePaused()
		if eventTime != nil {
			eventTime.update(s.heldBack || !s.active || paused, ended)
		}
		s.watermarkDueAt = eventTime.dueAt()
		if err := s.step(call, instance.(topology.Spout), phase, paused); err != nil {
			return fmt.Errorf("in Next: %w", err)
		}
	}
}

// sendEndOfInput tells the bolts when the input has ended, and reports whether it has.
func (s *spout) sendEndOfInput(phase Phase) bool {
	ended := s.ended || phase > Running && s.checkpointed && s.env.StopEndsInput
	if !s.checkpointed {
		if ended {
			s.sendEnd(flow.EndOfStream, 0, 0)
		}
		return ended
	}
	if s.inputEnded.Swap(ended) != ended {
		s.inbox.Interrupt()
	}
	// EndOfStream closes windows, so it waits for the tuples that may yet fail and be replayed.
	status := s.tracker.CheckpointStatus()
	if !ended || status.Active > 0 || s.dispatcher.isDelivering() || s.updatePaused() {
		return false
	}
	s.sendEnd(flow.EndOfStream, 0, 0)
	s.failuresAtEnd.Store(status.Failures)
	return true
}

// updatePaused reports whether the spout must not emit, because it is between two attempts or at a final barrier. In
// the latter case it tells the goroutine that sends the barrier that the spout has paused.
func (s *spout) updatePaused() bool {
	if !s.checkpointed {
		return false
	}
	attempt := s.activeAttempt.Load()
	if attempt == nil || attempt.Context.Err() != nil {
		return true
	}
	barrier, final := attempt.Barrier(), attempt.Final()
	if final && s.pausedFor.Swap(barrier) != barrier {
		s.inbox.Interrupt()
	}
	return final
}

// step calls Next if it may, and otherwise waits.
func (s *spout) step(call context.Context, code topology.Spout, phase Phase, paused bool) error {
	s.throttle.spendEmits(s.out.Operations())
	outstanding, limit := s.dispatcher.outstanding()
	switch {
	case s.ended || phase > Running:
		if !s.ended && !s.checkpointed {
			s.sendEnd(flow.Stop, 0, 0)
		}
		s.turn.Leave()
		s.tracker.ReleaseRing()
		s.park(outstanding == 0)
	case paused:
		s.turn.Leave()
		s.parkFor(&s.times.down, false)
	case !s.active:
		s.turn.Leave()
		s.park(false)
	case s.applyPendingLimit(outstanding, limit):
		// Held acks are taking the room, and only a checkpoint frees it.
		if attempt := s.activeAttempt.Load(); attempt != nil && 2*limit <= s.tracker.MaxPending {
			attempt.RequestCheckpoint()
		}
		s.holdBack(&s.times.limited)
	case s.out.WatchCongestion():
		s.holdBack(&s.times.blocked)
	case s.waitForThrottle():
		s.heldBack = true
	case s.turn.Watch(s.out.Operations(), s.tracker.Pending()):
		s.tracker.ReleaseRing()
		s.holdBack(&s.times.blocked)
	default:
		if s.heldBack {
			s.heldBack = false
			s.out.NoteResumed()
		} else if outstanding == 0 && s.turn.AmongMany() {
			// Next may block, and the flush timer leaves batches open.
			s.out.Flush()
			s.tracker.ReleaseRing()
		}
		return s.callNext(call, code, (*topology.SpoutCollector)(s.out))
	}
	return nil
}

// holdBack parks a spout that has more to emit.
func (s *spout) holdBack(reason *flow.Stopwatch) {
	s.heldBack = true
	s.turn.EndBurst(s.out.Operations())
	s.parkFor(reason, false)
}

// applyPendingLimit reports whether the spout must wait for acks. It waits for a good deal of room, since a spout
// that went on at each ack would send ever smaller batches.
func (s *spout) applyPendingLimit(outstanding, limit int) bool {
	switch {
	case outstanding >= limit:
		s.awaitingRoom = limit >= minLimitToAwaitRoom
		return true
	case !s.awaitingRoom || outstanding <= limit-limit/4:
	case s.resumeAt == 0:
		s.resumeAt = flow.Now() + int64(maxRoomWait)
		s.alarm.set(maxRoomWait, s.notifier)
		return true
	case flow.Now() < s.resumeAt:
		return true
	}
	s.awaitingRoom, s.resumeAt = false, 0
	return false
}

func (s *spout) emitRoom() int {
	if s.throttle != nil {
		return 1
	}
	outstanding, limit := s.tracker.Outstanding()
	return max(limit-outstanding, 1)
}

// handleEvents delivers acks and fails, and activates or deactivates the spout.
func (s *spout) handleEvents(instance any, phase Phase) error {
	if err := s.dispatcher.betweenCalls(); err != nil {
		return err
	}
	if s.dispatcher.takeFailure() {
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

// callNext calls Next again and again, until the task is interrupted, its turn is over, its throttle or its watermark is
// due, or the spout has nothing to emit.
func (s *spout) callNext(ctx context.Context, code topology.Spout, out *topology.SpoutCollector) error {
	s.inNext.Store(true)
	defer s.inNext.Store(false)
	notifier, outbox := s.notifier, s.out
	first, until := outbox.Operations(), min(s.turn.NextCheck(), s.watermarkDueAt)
	if s.throttle != nil {
		until = first
	}
	for events := first; !notifier.Interrupted(); events = outbox.Operations() {
		err := code.Next(ctx, out)
		if err == nil && outbox.Operations() != events {
			if outbox.Operations() >= until {
				if s.throttle != nil || outbox.Operations() >= s.watermarkDueAt || !s.turn.Check(outbox.Operations()) {
					break
				}
				until = min(s.turn.NextCheck(), s.watermarkDueAt)
			}
			continue
		}
		switch {
		case errors.Is(err, topology.ErrEnd):
			s.ended = true
		case err != nil && (ctx.Err() == nil || !errors.Is(err, context.Canceled)):
			return err
		case ctx.Err() == nil:
			s.pauseAfterEmptyNext(events != first)
		}
		break
	}
	return nil
}

func (s *spout) pauseAfterEmptyNext(wasBusy bool) {
	if wasBusy {
		s.idleDelay = 0
	}
	s.idleDelay = min(max(2*s.idleDelay, minIdleDelay), maxIdleDelay)
	s.alarm.set(s.idleDelay, s.notifier)
	s.park(false)
}

func (s *spout) handleCrash(cause error) {
	s.tracker.Abandon(s.out)
	// The next instance cannot join an attempt that is under way.
	if s.checkpointed && s.attempt == nil {
		s.env.Checkpoints.Fail(cause)
	}
	s.checkpointed = false
}

func (s *spout) enterAttempt() { s.out.SetAttempt(s.attempt.ID) }
func (s *spout) leaveAttempt() { s.tracker.Abandon(s.out) }

func (s *spout) handleTimeoutTick() {
	if s.tracker.Pending() > 0 {
		s.inbox.Interrupt()
	}
}

func (s *spout) addStats(stats *gale.TaskStats) {
	stats.Latency = thriftHistogram(s.tracker.Latency.Snapshot())
	stats.Unacked = s.tracker.Pending()
	stats.OutsideNext = !s.inNext.Load()
}
