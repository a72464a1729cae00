package window

import (
	"cmp"
	"slices"

	"github.com/gale/gale/internal/engine/instant"
)

// Panes are the tuples of one key's sliding windows, folded once each. A pane is a period in which no window begins or
// ends, so each window is a merge of whole panes. Only the panes that have tuples exist.
type Panes[A any] struct {
	// Spec is stored, since the windows that are open keep their bounds if the code changes.
	Spec Spec `msgpack:"spec"`
	// NextEnd is the end of the earliest window that has tuples and has not been taken.
	NextEnd instant.T `msgpack:"next"`
	List    []Pane[A] `msgpack:"list"`
}

// Pane is one of them.
type Pane[A any] struct {
	Start       instant.T `msgpack:"start"`
	Count       int64     `msgpack:"count"`
	Accumulator A         `msgpack:"sum"`
}

// FirstEndAfter returns the first end of a tumbling or sliding window that is later than t.
func (spec Spec) FirstEndAfter(t instant.T) instant.T {
	shift := (spec.Offset + spec.Size) % spec.Slide
	return t.Add(-shift).Floor(spec.Slide).Add(shift + spec.Slide)
}

// LastStart returns the latest start of a tumbling or sliding window that is not after t.
func (spec Spec) LastStart(t instant.T) instant.T {
	return t.Add(-spec.Offset).Floor(spec.Slide).Add(spec.Offset)
}

// Assign returns the pane of a tuple with the time at, or nil if all of its windows end at or before closed. A new pane
// has no count, and the caller must give it one or call Retract.
func (p *Panes[A]) Assign(at, closed instant.T) *Pane[A] {
	lastStart := p.Spec.LastStart(at)
	if lastStart.Add(p.Spec.Size) <= closed {
		return nil
	}
	start := lastStart
	if lastEnd := lastStart.Add(p.Spec.Size % p.Spec.Slide); lastEnd <= at {
		start = lastEnd
	}
	i, found := len(p.List)-1, len(p.List) > 0 && p.List[len(p.List)-1].Start == start
	if !found {
		i, found = slices.BinarySearchFunc(p.List, start, func(pane Pane[A], t instant.T) int { return cmp.Compare(pane.Start, t) })
	}
	if !found {
		p.List = slices.Insert(p.List, i, Pane[A]{Start: start})
		p.NextEnd = instant.Earlier(p.NextEnd, p.Spec.FirstEndAfter(max(at, closed)))
	}
	return &p.List[i]
}

// Retract removes a pane whose first tuple has failed.
func (p *Panes[A]) Retract() {
	p.List = slices.DeleteFunc(p.List, func(pane Pane[A]) bool { return pane.Count == 0 })
}

// A Merger joins the accumulators of panes. Either function may be nil if the accumulators are not used.
type Merger[A any] struct {
	Merge func(earlier *A, later A)
	// Clone returns a copy that shares no memory, since a pane outlives the windows that it is merged into.
	Clone func(A) A
}

func (m Merger[A]) add(w *Window[A], count int64, accumulator A) {
	switch {
	case m.Merge == nil:
	case w.Count == 0:
		w.Accumulator = m.Clone(accumulator)
	default:
		m.Merge(&w.Accumulator, m.Clone(accumulator))
	}
	w.Count += count
}

// MergeNext turns the panes of the window that ends at Panes.NextEnd into one of k.Windows, and drops the panes that
// no later window has. If k.Windows has that window already, from before the key had panes, the two are merged.
func (k *KeyWindows[A]) MergeNext(m Merger[A]) {
	p := k.Panes
	start, end := p.NextEnd.Add(-p.Spec.Size), p.NextEnd
	if len(p.List) > 0 && p.List[0].Start < end {
		at := k.open(0, start, end)
		for i := 0; i < len(p.List) && p.List[i].Start < end; i++ {
			m.add(&k.Windows[at], p.List[i].Count, p.List[i].Accumulator)
		}
	}
	done := 0
	for done < len(p.List) && p.List[done].Start < start.Add(p.Spec.Slide) {
		done++
	}
	p.List = slices.Delete(p.List, 0, done)
	if len(p.List) == 0 {
		k.Panes = nil
	} else {
		p.NextEnd = p.Spec.FirstEndAfter(max(end, p.List[0].Start))
	}
}
