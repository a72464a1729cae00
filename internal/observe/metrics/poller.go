package metrics

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/gale/gale/internal/backoff"
	"github.com/gale/gale/internal/observe/topologyhealth"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/internal/thrift/storm"
)

// Poller combines a [Reader] with a [Meter] for each topology.
type Poller struct {
	Reader
	meters map[string]*Meter
}

// Poll returns the cluster's summary, and the metrics of the named topologies or else of all.
func (w *Poller) Poll(ctx context.Context, names ...string) (_ storm.ClusterSummary, topologies []TopologyMetrics, _ error) {
	cluster, all, err := w.Read(ctx, names...)
	if err != nil {
		return cluster, nil, err
	}
	meters := map[string]*Meter{}
	for _, s := range all {
		meters[s.ID] = cmp.Or(w.meters[s.ID], new(Meter))
		topologies = append(topologies, meters[s.ID].Measure(s, time.Now()))
	}
	w.meters = meters
	return cluster, topologies, nil
}

const (
	// reportDelay is how long a worker's counters can take to reach Nimbus, and so how much newer than they are they
	// can seem.
	reportDelay = 2 * time.Second
	// MaxConfirmWait bounds how long [Poller.PollUntilConfirmed] waits beyond its interval. With the default message
	// time-out, a stall has become a warning by then.
	MaxConfirmWait  = 15 * time.Second
	confirmInterval = 500 * time.Millisecond
)

// PollUntilConfirmed polls for at least interval. It goes on until each topology that seems healthy has made progress,
// or been idle, since the call began. So a topology that has only just stalled is not reported as healthy.
func (w *Poller) PollUntilConfirmed(ctx context.Context, interval time.Duration, names ...string) (storm.ClusterSummary, []TopologyMetrics, error) {
	began := time.Now()
	for wait := interval; ; wait = confirmInterval {
		cluster, topologies, err := w.Poll(ctx, names...)
		watched := time.Since(began)
		unconfirmed := func(r TopologyMetrics) bool {
			hasProblem := slices.ContainsFunc(r.Condition.Problems, func(p gale.Problem) bool { return !p.Past && p.Kind != topologyhealth.TooFewSlots })
			return !hasProblem && time.Duration(r.Condition.EvidenceAgeMillis)*time.Millisecond > watched-reportDelay
		}
		if err != nil || len(topologies) == 0 || watched >= interval && (watched >= interval+MaxConfirmWait || !slices.ContainsFunc(topologies, unconfirmed)) {
			return cluster, topologies, err
		}
		if !backoff.Sleep(ctx, wait) {
			return cluster, topologies, ctx.Err()
		}
	}
}
