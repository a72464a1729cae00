package lsm

import "sort"

// A slice is the part of a file from the order first on.
type slice struct {
	*file
	first uint64
}

func (s slice) segment() Segment {
	segment := s.written
	segment.First = s.first
	return segment
}

// A run has slices whose ranges rise and do not overlap.
type run []slice

func (r run) release() {
	for _, s := range r {
		s.release()
	}
}

func (r run) segments() []Segment {
	segments := make([]Segment, len(r))
	for i, s := range r {
		segments[i] = s.segment()
	}
	return segments
}

func (r run) size() (bytes, records int) {
	for _, s := range r {
		bytes, records = bytes+s.written.Bytes, records+s.written.Records
	}
	return bytes, records
}

// find returns the position of the first slice that does not end below order.
func (r run) find(order uint64) int {
	return sort.Search(len(r), func(i int) bool { return r[i].written.Last >= order })
}

// dropBelow releases the files that lie below order, and returns the rest of the run.
func (r run) dropBelow(order uint64) run {
	at := r.find(order)
	r[:at].release()
	rest := append(run(nil), r[at:]...)
	if len(rest) > 0 {
		rest[0].first = max(rest[0].first, order)
	}
	return rest
}

// splitRuns divides a list of segments, the oldest first, wherever the ranges stop rising. Two runs that this joins do
// not overlap, so their order does not matter.
func splitRuns(segments []Segment) (runs [][]Segment) {
	for i, s := range segments {
		if i == 0 || s.First <= segments[i-1].Last {
			runs = append(runs, nil)
		}
		runs[len(runs)-1] = append(runs[len(runs)-1], s)
	}
	return runs
}
