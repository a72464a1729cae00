package task

import (
	"context"
	"fmt"

	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/engine/flow"
	"github.com/gale/gale/topology"
	"github.com/gale/gale/worker/internal/checkpointing"
)

// resume takes a Replayer to the positions of the base checkpoint, and waits for the attempt to start.
func (s *spout) resume(instanceCtx context.Context, instance any) (*spoutCheckpointer, error) {
	replayer := instance.(topology.Replayer)
	s.useCheckpoints(instance)
	// The bolts retry this spout's tuples themselves. A replay after a time-out would be counted twice in state.
	s.expires = false
	if s.source == nil {
		s.gate.Failures = refusedEmitHandler{s}
	}
	positions, err := s.restoreSpout(instanceCtx, s.attempt)
	if err != nil {
		return nil, err
	}
	if err := replayer.Resume(positions); err != nil {
		return nil, fmt.Errorf("in Resume: %w", err)
	}
	s.activeAttempt.Store(s.attempt)
	traits := checkpointing.Traits{Replayers: []string{s.component.ID}}
	if s.source != nil {
		traits.MaxFailures = s.source.Attempts()
	}
	return &spoutCheckpointer{spout: s, instanceCtx: instanceCtx, attempt: s.attempt, replayer: replayer}, s.awaitStart(instanceCtx, traits)
}

// followAttempts makes a spout that is no Replayer take part in checkpoints, from now on.
func (s *spout) followAttempts(instanceCtx context.Context, instance any) {
	s.dispatcher.stop()
	s.useCheckpoints(instance)
	s.dispatcher = newAckDispatcher(s, instance, &attemptFollower{spout: s, instanceCtx: instanceCtx})
	s.dispatcher.start()
}

func (s *spout) useCheckpoints(instance any) {
	_, acks := instance.(topology.Acker)
	_, fails := instance.(topology.Failer)
	_, settles := instance.(topology.ConcurrentSettler)
	_, replays := instance.(topology.Replayer)
	opts := flow.CheckpointOptions{
		// A connector commits by its positions, and needs its acks at once to compute those.
		HoldAcks: s.source == nil && (acks || fails || settles), Untracked: s.source == nil && s.tracksNothing(),
		AwaitReplays: (s.component.HasWatermarks || s.env.Net.Graph.FeedsAssigner(s.component)) && !replays && (fails || settles),
		MaxPending:   s.defaultMaxPending(), HeldPerPending: heldPerPending,
	}
	if limit := conf.TopologyMaxSpoutPending.Get(s.conf); s.env.exactlyOnce() {
		opts.MaxPending, opts.HeldPerPending = exactlyOnceMaxPending, 1
	} else if limit != 0 {
		opts.MaxPending, opts.HeldPerPending = limit, 1
	}
	s.tracker.UseCheckpoints(opts)
	s.checkpointed = true
}

// refusedEmitHandler makes a dead letter of a Replayer's emit that is refused for passing a limit, since the spout's
// positions move past it.
type refusedEmitHandler struct{ *spout }

// KeptFailed implements flow.FailureHandler.
func (refusedEmitHandler) KeptFailed(flow.Tuple, error) bool { return false }

// Refused implements flow.FailureHandler.
func (r refusedEmitHandler) Refused(_ *flow.Outbox, _ []flow.Tuple, why error) bool {
	r.deadLetters.add(flow.DeadLetter{Kind: flow.Rejected, Reason: why})
	return true
}

// attemptFollower takes a spout that is no Replayer from one attempt to the next, with the same instance. At each
// start it fails the trees that the base checkpoint does not cover. It belongs to the ackDispatcher's goroutine.
type attemptFollower struct {
	*spout
	instanceCtx context.Context
	attempt     *checkpointing.Attempt
	barriers    *spoutCheckpointer
}

func (f *attemptFollower) advance() error {
	attempt := f.env.Checkpoints.Attempt()
	if attempt != f.attempt {
		f.attempt, f.barriers = attempt, nil
		f.restore()
	}
	if attempt == nil || !attempt.Started() {
		return nil
	}
	if f.barriers == nil {
		f.tracker.RollBack(attempt.Base.ID, func() {
			f.inbox.SetAttempt(attempt.ID)
			f.out.SwitchAttempt(attempt.ID)
			f.failuresAtEnd.Store(-1)
		})
		f.barriers = &spoutCheckpointer{spout: f.spout, instanceCtx: f.instanceCtx, attempt: attempt}
		f.activeAttempt.Store(attempt)
		f.notifier.Interrupt()
		if err := f.dispatcher.dispatchResults(); err != nil {
			return err
		}
	}
	return f.barriers.advance()
}

func (f *attemptFollower) restore() {
	if f.attempt == nil {
		return
	}
	positions, err := f.restoreSpout(f.attempt.Context, f.attempt)
	if err == nil && len(positions) > 0 {
		err = f.checkDroppable(f.attempt, "a Replayer's positions")
	}
	if err == nil {
		f.attempt.ReportRestored(checkpointing.Traits{})
	} else if f.attempt.Context.Err() == nil {
		// The instance has done nothing wrong, so it does not crash.
		f.errors.Report(err)
		f.attempt.Fail(err)
	}
}
