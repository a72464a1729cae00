package flow

import (
	"math/bits"
)

// Histogram collects durations from one goroutine, in four buckets for each power of two.
type Histogram struct {
	sum     Counter
	buckets [4 * 41]Counter // The last bucket takes every sample from about an hour on.
}

// Record adds a sample.
func (h *Histogram) Record(nanos int64) {
	shift := max(bits.Len64(uint64(nanos))-3, 0)
	h.sum.Add(nanos)
	h.buckets[min(4*shift+int(nanos>>shift), len(h.buckets)-1)].Add(1)
}

// HistogramSnapshot is the content of a Histogram at one moment.
type HistogramSnapshot struct {
	Count, SumNanos int64
	// Buckets are in rising order. Empty ones are left out.
	Buckets []Bucket
}

// Bucket counts the samples that are below UpperNanos and belong to no lower bucket.
type Bucket struct{ UpperNanos, Count int64 }

// Snapshot returns the samples so far. Any goroutine may call it.
func (h *Histogram) Snapshot() HistogramSnapshot {
	out := HistogramSnapshot{SumNanos: h.sum.Load()}
	for i := range h.buckets {
		if n := h.buckets[i].Load(); n > 0 {
			shift := max(i/4-1, 0)
			out.Count += n
			out.Buckets = append(out.Buckets, Bucket{UpperNanos: int64(i-4*shift+1) << shift, Count: n})
		}
	}
	return out
}
