package watch

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/gale/gale/internal/client/topologies"
	"github.com/gale/gale/internal/thrift"
	"github.com/gale/gale/internal/thrift/storm"
)

// Throughput measures one stream of one component.
type Throughput struct {
	Topology, Component, Stream string
	// Transferred counts the tuples that were sent to tasks, in place of those that were emitted.
	Transferred bool
	Interval    time.Duration
}

// Sample is the throughput between two polls. The first sample has the tuples since the executors' start, and no rate.
type Sample struct {
	Topology    string `json:"topology"`
	Component   string `json:"component"`
	Parallelism int    `json:"parallelism"`
	Stream      string `json:"stream"`
	Millis      int64  `json:"millis"`
	Tuples      int64  `json:"tuples"`
	// Throughput is in thousands of tuples a second.
	Throughput float64 `json:"throughput"`
}

// executorCounts has each executor's number of tuples since its start.
type executorCounts map[storm.ExecutorInfo]int64

// Run calls show at once, and then after each interval, until ctx ends.
func (t Throughput) Run(ctx context.Context, nimbus thrift.Caller, show func(Sample) error) error {
	ticker := time.NewTicker(t.Interval)
	defer ticker.Stop()
	var counts executorCounts
	var lastPoll time.Time
	for {
		now := time.Now()
		info, err := topologies.Info(ctx, nimbus, t.Topology)
		if counts != nil && ctx.Err() != nil {
			return nil
		} else if err != nil {
			return err
		}
		var sample Sample
		sample, counts, err = t.measure(info, counts)
		if err != nil {
			return err
		}
		if !lastPoll.IsZero() {
			sample.Millis = now.Sub(lastPoll).Milliseconds()
		}
		if sample.Millis > 0 {
			sample.Throughput = float64(sample.Tuples) / float64(sample.Millis)
		}
		lastPoll = now
		if err := show(sample); err != nil {
			return err
		}
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return nil
		}
	}
}

// measure returns the tuples since the last poll, whose counts are before. It subtracts by executor, so that one that
// has restarted cannot make the rate negative. At the first poll, before is nil and the names are checked.
func (t Throughput) measure(info storm.TopologyInfo, before executorCounts) (Sample, executorCounts, error) {
	sample := Sample{Topology: info.Name, Component: t.Component, Stream: t.Stream}
	counts := executorCounts{}
	var streams []string
	for _, e := range info.Executors {
		if e.ComponentID != t.Component {
			continue
		}
		sample.Parallelism++
		total := before[e.ExecutorInfo]
		if e.Stats != nil {
			byStream := e.Stats.Emitted[storm.AllTime]
			if t.Transferred {
				byStream = e.Stats.Transferred[storm.AllTime]
			}
			total = byStream[t.Stream]
			streams = slices.AppendSeq(streams, maps.Keys(byStream))
		}
		counts[e.ExecutorInfo] = total
		if total >= before[e.ExecutorInfo] {
			total -= before[e.ExecutorInfo]
		}
		sample.Tuples += total
	}
	slices.Sort(streams)
	switch {
	case before != nil:
	case sample.Parallelism == 0:
		return sample, nil, fmt.Errorf("component: %s not found; there are %v", t.Component, topologies.ComponentIDs(info))
	case len(streams) > 0 && !slices.Contains(streams, t.Stream):
		return sample, nil, fmt.Errorf("stream: %s not found; there are %v", t.Stream, slices.Compact(streams))
	}
	return sample, counts, nil
}
