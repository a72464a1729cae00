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
func (w *Poller) Poll(ctx context.Context, names ...string) (_ storm.ClusterSummary, readings []TopologyMetrics, _ error) {
	cluster, snapshots, err := w.Read(ctx, names...)
	if err != nil {
		return cluster, nil, err
	}
	meters := map[string]*Meter{}
	for _, s := range snapshots {
		meters[s.ID] = cmp.Or(w.meters[s.ID], new(Meter))
		readings = append(readings, meters[s.ID].Measure(s, time.Now()))
	}
	w.meters = meters
	return cluster, readings, nil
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
func (w *Poller) PollUntilConfirmed(ctx context.Context, window time.Duration, names ...string) (storm.ClusterSummary, []TopologyMetrics, error) {
	began := time.Now()
	for wait := window; ; wait = confirmInterval {
		cluster, readings, err := w.Poll(ctx, names...)
		watched := time.Since(began)
		unconfirmed := func(r TopologyMetrics) bool {
			hasFault := slices.ContainsFunc(r.Condition.Problems, func(p gale.Problem) bool { return !p.Past && p.Kind != topologyhealth.TooFewSlots })
			return !hasFault && time.Duration(r.Condition.EvidenceAgeMillis)*time.Millisecond > watched-reportDelay
		}
		if err != nil || len(readings) == 0 || watched >= window && (watched >= window+MaxConfirmWait || !slices.ContainsFunc(readings, unconfirmed)) {
			return cluster, readings, err
		}
		if !backoff.Sleep(ctx, wait) {
			return cluster, readings, ctx.Err()
		}
	}
}
