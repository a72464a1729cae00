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

// Poller is a reader with a meter for each topology.
type Poller struct {
	Reader
	meters map[string]*Meter
}

// Poll returns the cluster, and a reading of each named topology or else of all.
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
	// reportDelay is how long a worker's counts can take to reach Nimbus, which also makes them seem that much newer.
	reportDelay = 2 * time.Second
	// MaxConfirmWait bounds the wait of [Watch.Confirm] beyond its window. A stall is a warning by then, under the default time-out.
	MaxConfirmWait  = 15 * time.Second
	confirmInterval = 500 * time.Millisecond
)

// PollUntilConfirmed is like [Watch.Next] after window. It then goes on until each topology that seems to work has
// made progress, or been idle, since the call began. So a fault that has only just begun is not taken for health.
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
