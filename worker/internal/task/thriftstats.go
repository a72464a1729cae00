package task

import (
	"github.com/gale/gale/internal/engine/flow"
	"github.com/gale/gale/internal/engine/taskinfo"
	"github.com/gale/gale/internal/thrift/gale"
)

// The engine knows no Thrift struct. This file converts its snapshots into those of a worker's report.

// addOutputStats adds the counters of one of the task's outboxes to s, whose Load is set.
func addOutputStats(s *gale.TaskStats, out flow.OutputStats) {
	if s.Outputs == nil {
		s.Outputs = make([]gale.OutputStats, len(out.Streams))
	}
	s.Refused += out.Refused
	s.Load.Blocked += out.BlockedNanos
	for i, stream := range out.Streams {
		sum := &s.Outputs[i]
		sum.Stream = stream.Stream
		sum.Emitted += stream.Emitted
		sum.Transferred += stream.Transferred
		sum.Acked += stream.Acked
		sum.Failed += stream.Failed
		sum.TimedOut += stream.TimedOut
	}
}

func setInputStats(s *gale.TaskStats, in flow.InputStats) {
	s.Unacked = in.Unacked
	s.Overdue = in.Overdue
	if in.Processed > 0 {
		s.Processed = &gale.Durations{Count: in.Processed, SumMicros: in.ProcessedMicros}
	}
	for _, stream := range in.Streams {
		s.Inputs = append(s.Inputs, gale.InputStats(stream))
	}
}

func thriftHistogram(h flow.HistogramSnapshot) gale.Histogram {
	out := gale.Histogram{Count: h.Count, SumNanos: h.SumNanos}
	for _, bucket := range h.Buckets {
		out.Buckets = append(out.Buckets, gale.Bucket(bucket))
	}
	return out
}

// thriftSource returns nil for a spout that has never reported its partitions.
func thriftSource(partitions *[]taskinfo.Partition) *gale.Source {
	if partitions == nil {
		return nil
	}
	source := &gale.Source{}
	for _, p := range *partitions {
		source.Partitions = append(source.Partitions, gale.Partition(p))
	}
	return source
}
