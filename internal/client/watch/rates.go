// Package watch polls Nimbus for a topology's metrics at an interval: [Rates] for gale top, and [Throughput] for gale
// monitor, which prints what storm monitor does.
package watch

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/gale/gale/internal/backoff"
	"github.com/gale/gale/internal/observe/metrics"
	"github.com/gale/gale/internal/thrift"
	"github.com/gale/gale/internal/thrift/storm"
)

// Rates measures whole topologies.
type Rates struct {
	// Names limits it to these topologies, which must be running. If it is empty, all are measured.
	Names    []string
	Interval time.Duration
	// Polls is the number of polls after which it stops, and then a poll that fails stops it too.
	// With 0 it runs until its context ends, and passes such errors to ShowError.
	Polls     int
	Show      func(storm.ClusterSummary, []metrics.TopologyMetrics) error
	ShowError func(error) error
}

// Run calls Show after each interval.
func (r Rates) Run(ctx context.Context, nimbus thrift.Caller) error {
	poller := metrics.Poller{Reader: metrics.Reader{Nimbus: nimbus}}
	// The first rates are averages since each worker's start, so they are not shown.
	_, readings, err := poller.Poll(ctx, r.Names...)
	if err != nil {
		return err
	}
	for _, name := range r.Names {
		if !slices.ContainsFunc(readings, func(reading metrics.TopologyMetrics) bool { return reading.Name == name }) {
			return fmt.Errorf("%s is not alive; see gale list", name)
		}
	}
	for polls := 0; r.Polls == 0 || polls < r.Polls; polls++ {
		backoff.Sleep(ctx, r.Interval)
		cluster, readings, err := poller.Poll(ctx, r.Names...)
		switch {
		case ctx.Err() != nil:
			return nil
		case err == nil:
			err = r.Show(cluster, readings)
		case r.Polls == 0:
			err = r.ShowError(err)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
