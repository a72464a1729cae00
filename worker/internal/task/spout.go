package task

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/internal/flow"
	"github.com/gale/gale/thrift/gale"
	"github.com/gale/gale/topology"
)

const (
	// defaultMaxPending applies when topology.max.spout.pending is not set.
	defaultMaxPending = 32768
	// A spout that returns with nothing is asked ever more rarely.
	firstIdle, lastIdle = time.Millisecond, 10 * time.Millisecond
	// A spout that has reached a pending limit of at least gatherFrom waits
	// until a quarter is free, but no longer than gatherFor once any is.
	gatherFrom, gatherFor = 1024, 2 * time.Millisecond
)

// spout is the state of a spout task.
type spout struct {
	*Task
	trees *flow.Trees
	// settler is the current instance's.
	settler *settler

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
	maxPending := conf.TopologyMaxSpoutPending.Get(t.conf)
	if maxPending == 0 {
		maxPending = defaultMaxPending
	}
	ackers, set := conf.TopologyAckerExecutors.Lookup(t.env.Conf)
	s := &spout{Task: t, trees: flow.NewTrees(flow.TreeOptions{
		Task: t.id, Untracked: set && ackers == 0 || t.env.Recovery != nil, MaxPending: maxPending,
		Clock: &t.env.Clock, Emitter: t.bell, Acks: t.inbox,
	})}
	t.out = flow.NewSpoutOutbox(t.links, s.trees)
	return s
}

func (s *spout) serve(life context.Context, instance any) (err error) {
	s.active, s.ended, s.idle, s.resumeAt = false, false, 0, 0
	var replayer *replayer
	if s.run != nil {
		if replayer, err = newReplayer(life, s, instance); err != nil {
			return err
		}
	}
	announcer := newAnnouncer(s.Task)
	defer announcer.stop()
	s.settler = newSettler(s, instance)
	defer s.settler.stop()
	defer s.alarm.stop()
	code, out := instance.(topology.Spout), (*topology.SpoutCollector)(s.out)

	call := s.bell.Context()
	for {
		if s.bell.Answer() || call.Err() != nil {
			call = s.bell.Context()
		}
		if err := context.Cause(life); err != nil {
			return err
		}
		s.out.HeedTap()
		phase := s.env.Phase()
		if err := s.attend(instance, phase); err != nil || phase == Closing {
			return err
		}
		if replayer != nil {
			if err := replayer.attend(); err != nil {
				return err
			}
		}
		if announcer != nil {
			announcer.offer(announcer.own(s.heldBack || !s.active), s.ended)
		}
		s.throttle.spendEmits(s.out.Events())
		unsettled := s.settler.unsettled()
		switch {
		case s.ended || phase > Running:
			s.markEnd(0)
			s.park(unsettled == 0)
		case !s.active:
			s.park(false)
		case s.lacksRoom(unsettled):
			s.heldBack = true
			s.parkFor(&s.times.limited, false)
		case s.out.Congested():
			s.heldBack = true
			s.parkFor(&s.times.blocked, false)
		case s.throttled():
			s.heldBack = true
		default:
			if s.heldBack {
				s.heldBack = false
				s.out.Resume()
			}
			if err := s.pump(call, code, out); err != nil {
				return fmt.Errorf("in Next: %w", err)
			}
		}
	}
}

// lacksRoom applies the pending limit. A spout that went on at each ack would send ever smaller batches.
func (s *spout) lacksRoom(unsettled int) bool {
	switch limit := s.trees.MaxPending; {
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
	bell, outbox := s.bell, s.out
	first, throttled := outbox.Events(), s.throttle != nil
	for events := first; !bell.Rung(); events = outbox.Events() {
		err := code.Next(ctx, out)
		if err == nil && outbox.Events() != events {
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

func (s *spout) crashed() { s.trees.Abandon(s.out) }

func (s *spout) enterRun() { s.out.SetRun(s.run.ID) }
func (s *spout) leaveRun() { s.crashed() }

func (s *spout) clockTicked() {
	if s.trees.Pending() > 0 {
		s.inbox.Ring()
	}
}

func (s *spout) addStats(stats *gale.TaskStats) {
	stats.Latency, stats.Unacked = s.trees.Latency.Snapshot(), s.trees.Pending()
}
