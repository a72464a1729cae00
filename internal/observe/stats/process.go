package stats

import (
	"time"

	"github.com/gale/gale/internal/thrift/gale"
)

// ProcessMs returns a bolt's process latency: the mean time from Execute to the ack. Tuples that the bolt did not keep
// were acked when Execute returned, so they count with the mean execute latency.
func ProcessMs(kept *gale.Durations, acked int64, latency gale.Histogram) float64 {
	executeMs := float64(Mean(latency)) / float64(time.Millisecond)
	if kept == nil {
		return executeMs
	}
	unkept := max(acked-kept.Count, 0)
	return (float64(kept.SumMicros)/1000 + float64(unkept)*executeMs) / float64(max(kept.Count+unkept, 1))
}
