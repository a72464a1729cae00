package flow

import "testing"

func TestBucketsAreWithinAQuarter(t *testing.T) {
	for nanos := int64(0); nanos < 1e12; nanos += nanos/7 + 1 {
		var h Histogram
		h.Record(nanos)
		s := h.Snapshot()
		if upper := s.Buckets[0].UpperNanos; upper <= nanos || upper > nanos+nanos/4+1 || s.Count != 1 || s.SumNanos != nanos {
			t.Fatalf("%d gives %+v", nanos, s)
		}
	}
}
