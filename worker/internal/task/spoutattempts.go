package task

import (
	"context"
	"fmt"

	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/engine/flow"
	"github.com/gale/gale/topology"
	"github.com/gale/gale/worker/internal/checkpointing"
)

// resume takes a spout that can go back to the run's base.
func (s *spout) resume(instanceCtx context.Context, instance any) (*spoutCheckpointer, error) {
	replayer := instance.(topology.Replayer)
	s.useCheckpoints(instance)
	// Its tuples are the bolts' to retry. State would count one twice that came again after a time-out.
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

// followAttempts makes a spout that cannot go back take part in checkpoints, from now on.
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
		// A connector commits by its positions, and needs the trees to know those.
		HoldAcks: s.source == nil && (acks || fails || settles), Untracked: s.source == nil && s.tracksNothing(),
		AwaitReplays: (s.component.HasWatermarks || s.env.Net.Graph.FeedsAssigner(s.component)) && !replays && (fails || settles),
		MaxPending:   defaultMaxPending, HeldPerPending: heldPerPending,
	}
	if limit := conf.TopologyMaxSpoutPending.Get(s.conf); s.env.exactlyOnce() {
		opts.MaxPending, opts.HeldPerPending = exactlyOnceMaxPending, 1
	} else if limit != 0 {
		opts.MaxPending, opts.HeldPerPending = limit, 1
	}
	s.tracker.UseCheckpoints(opts)
	s.checkpointed = true
}

// refusedEmitHandler records the emits of a Replayer that pass a limit, since its positions move past them.
type refusedEmitHandler struct{ *spout }

// KeptFailed implements flow.FailureHandler.
func (refusedEmitHandler) KeptFailed(flow.Tuple, error) bool { return false }

// Refused implements flow.FailureHandler.
func (r refusedEmitHandler) Refused(_ *flow.Outbox, _ []flow.Tuple, why error) bool {
	r.deadLetters.add(flow.DeadLetter{Kind: flow.Rejected, Reason: why})
	return true
}

// attemptFollower takes a spout that cannot go back from run to run. It belongs to the settler's goroutine.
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
		// The spout itself is sound, so it lives on.
		f.errors.report(err)
		f.attempt.Fail(err)
	}
}
