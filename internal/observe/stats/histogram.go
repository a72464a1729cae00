// Package stats does the arithmetic on workers' counters: sums, histograms, and conversion between gale's reports and
// Storm's executor statistics. [Series] derives Storm's windows of ten minutes, three hours and a day. For rates, see
// package metrics.
package stats

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/gale/gale/internal/thrift/gale"
)

// Mean returns the mean of the samples, or 0 if there are none.
func Mean(h gale.Histogram) time.Duration {
	if h.Count <= 0 {
		return 0
	}
	return time.Duration(h.SumNanos / h.Count)
}

// Quantile returns the upper bound of the bucket in which the share q of the
// samples is reached, or 0 if there are none.
func Quantile(h gale.Histogram, q float64) time.Duration {
	var total int64
	for _, b := range h.Buckets {
		total += b.Count
	}
	rank := int64(math.Ceil(min(q, 1) * float64(total)))
	for _, b := range h.Buckets {
		rank -= b.Count
		if rank <= 0 {
			return time.Duration(b.UpperNanos)
		}
	}
	return 0
}

// Merge returns a histogram of the samples of both.
func Merge(a, b gale.Histogram) gale.Histogram {
	merged := gale.Histogram{Count: a.Count + b.Count, SumNanos: a.SumNanos + b.SumNanos}
	buckets := slices.Concat(a.Buckets, b.Buckets)
	slices.SortFunc(buckets, func(x, y gale.Bucket) int { return cmp.Compare(x.UpperNanos, y.UpperNanos) })
	for _, bucket := range buckets {
		if last := len(merged.Buckets) - 1; last >= 0 && merged.Buckets[last].UpperNanos == bucket.UpperNanos {
			merged.Buckets[last].Count += bucket.Count
		} else {
			merged.Buckets = append(merged.Buckets, bucket)
		}
	}
	return merged
}
