package meter

import (
	"context"
	"time"

	"github.com/gale/gale/thrift/storm"
)

// Watch is a reader with a meter for each topology.
type Watch struct {
	Reader
	meters map[string]Meter
}

// Next returns the cluster, and a reading of each named topology or else of all.
func (w *Watch) Next(ctx context.Context, names ...string) (_ storm.ClusterSummary, readings []Reading, _ error) {
	cluster, snapshots, err := w.Read(ctx, names...)
	if err != nil {
		return cluster, nil, err
	}
	meters := map[string]Meter{}
	for _, s := range snapshots {
		m := w.meters[s.ID]
		readings = append(readings, m.Measure(s, time.Now()))
		meters[s.ID] = m
	}
	w.meters = meters
	return cluster, readings, nil
}
