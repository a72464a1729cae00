package flow

import (
	"math/bits"

	"github.com/gale/gale/internal/thrift/gale"
)

// Histogram collects durations from one goroutine, in four buckets for each power of two.
type Histogram struct {
	sum     Counter
	buckets [4 * 41]Counter // the last takes all from about an hour on
}

// Record adds a sample.
func (h *Histogram) Record(nanos int64) {
	shift := max(bits.Len64(uint64(nanos))-3, 0)
	h.sum.Add(nanos)
	h.buckets[min(4*shift+int(nanos>>shift), len(h.buckets)-1)].Add(1)
}

// Snapshot is for any goroutine.
func (h *Histogram) Snapshot() gale.Histogram {
	out := gale.Histogram{SumNanos: h.sum.Load()}
	for i := range h.buckets {
		if n := h.buckets[i].Load(); n > 0 {
			shift := max(i/4-1, 0)
			out.Count += n
			out.Buckets = append(out.Buckets, gale.Bucket{UpperNanos: int64(i-4*shift+1) << shift, Count: n})
		}
	}
	return out
}
