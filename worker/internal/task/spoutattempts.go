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
func (s *spout) resume(life context.Context, instance any) (*spoutBarriers, error) {
	replayer := instance.(topology.Replayer)
	s.useCheckpoints(instance)
	// Its tuples are the bolts' to retry. State would count one twice that came again after a time-out.
	s.expires = false
	if s.source == nil {
		s.links.Failures = refusals{s}
	}
	positions, err := s.restoreSpout(life, s.run)
	if err != nil {
		return nil, err
	}
	if err := replayer.Resume(positions); err != nil {
		return nil, fmt.Errorf("in Resume: %w", err)
	}
	s.going.Store(s.run)
	traits := checkpointing.Traits{Replayers: []string{s.component.ID}}
	if s.source != nil {
		traits.Attempts = s.source.Attempts()
	}
	return &spoutBarriers{spout: s, life: life, run: s.run, replayer: replayer}, s.awaitGo(life, traits)
}

// followRuns makes a spout that cannot go back take part in checkpoints, from now on.
func (s *spout) followRuns(life context.Context, instance any) {
	s.settler.stop()
	s.useCheckpoints(instance)
	s.settler = newSettler(s, instance, &runFollower{spout: s, life: life})
	s.settler.start()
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
	s.trees.UseCheckpoints(opts)
	s.checkpointed = true
}

// refusals records the emits of a Replayer that pass a limit, since its positions move past them.
type refusals struct{ *spout }

// KeptFailed implements flow.FailureHandler.
func (refusals) KeptFailed(flow.Tuple, error) bool { return false }

// Refused implements flow.FailureHandler.
func (r refusals) Refused(_ *flow.Outbox, _ []flow.Tuple, why error) bool {
	r.letters.add(flow.DeadLetter{Kind: flow.Rejected, Reason: why})
	return true
}
