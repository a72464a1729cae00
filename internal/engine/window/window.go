// Package window places tuples in the open windows of one key.
package window

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/gale/gale/internal/engine/instant"
)

// MaxOverlap is the most windows that one tuple can be in. Each is added to by itself.
const MaxOverlap = 10_000

// Rule says where windows begin and end. For windows by count, each tuple of a key takes a nanosecond.
type Rule struct {
	// Size is a session's gap.
	Size, Slide, Offset time.Duration
	Session             bool
}

// Check says what is wrong with the rule.
func (r Rule) Check() error {
	switch {
	case r.Size <= 0 || r.Slide <= 0 && !r.Session:
		return errors.New("the size and the step of windows must be above 0")
	case r.Session && r.Offset != 0:
		return errors.New("sessions take no offset")
	case !r.Session && r.Size/r.Slide > MaxOverlap:
		return fmt.Errorf("each tuple would be in more than %d windows; take a longer step, or aggregate in two stages", MaxOverlap)
	}
	return nil
}

// Covers reports whether all windows of a time can be told apart from the ends of the range.
func (r Rule) Covers(at instant.T) bool {
	margin := max(r.Size, r.Slide) + r.Offset.Abs()
	return at.InRange() && at.Add(-margin).InRange() && at.Add(margin).InRange()
}

// Open is a key's open windows, in order. Checkpoints have its fields by these names.
type Open[A any] struct {
	Panes []Pane[A] `msgpack:"open"`
	// Seen counts the key's tuples, for windows by count.
	Seen int64 `msgpack:"seen,omitempty"`
}

// Pane is one open window.
type Pane[A any] struct {
	Start instant.T `msgpack:"start"`
	End   instant.T `msgpack:"end"`
	Count int64     `msgpack:"count"`
	Sum   A         `msgpack:"sum"`
	// Emitted marks a window that has closed, and has had no tuple since.
	Emitted bool `msgpack:"emitted,omitempty"`
}

// NextInCount returns the time of a key's next tuple, for windows by count.
func (o *Open[A]) NextInCount() instant.T {
	o.Seen++
	return instant.Epoch.Add(time.Duration(o.Seen - 1))
}

// Place returns the windows of a tuple, and opens those that are missing. Any that would end
// by closed are left out. A tuple is late if that leaves none, and not if it falls between windows.
func (o *Open[A]) Place(r Rule, at, closed instant.T, merge func(*A, A)) (panes []Pane[A], late bool) {
	if r.Session {
		return o.placeInSession(Pane[A]{Start: at, End: at.Add(r.Size)}, closed, merge)
	}
	if n := len(o.Panes); n > 0 && r.Size == r.Slide && o.Panes[n-1].Start <= at && at < o.Panes[n-1].End {
		return o.Panes[n-1:], false
	}
	last := at.Add(-r.Offset).Floor(r.Slide).Add(r.Offset)
	if end := last.Add(r.Size); end <= at || end <= closed {
		return nil, end > at
	}
	// The earliest window is so many steps before the last.
	steps := int64(last.Add(r.Size)-max(at, closed)-1) / int64(r.Slide)
	if o.Seen > 0 {
		steps = min(steps, int64(last-instant.Epoch)/int64(r.Slide))
	}
	start := last.Add(-time.Duration(steps) * r.Slide)
	first, _ := slices.BinarySearchFunc(o.Panes, start, func(p Pane[A], t instant.T) int { return cmp.Compare(p.Start, t) })
	for i := first; i <= first+int(steps); i, start = i+1, start.Add(r.Slide) {
		if i == len(o.Panes) || o.Panes[i].Start != start {
			o.Panes = slices.Insert(o.Panes, i, Pane[A]{Start: start, End: start.Add(r.Size)})
		}
	}
	return o.Panes[first:][:steps+1], false
}

func (o *Open[A]) placeInSession(own Pane[A], closed instant.T, merge func(*A, A)) (panes []Pane[A], late bool) {
	first, _ := slices.BinarySearchFunc(o.Panes, own.Start, func(p Pane[A], t instant.T) int { return cmp.Compare(p.End-1, t) })
	if first == len(o.Panes) || o.Panes[first].Start >= own.End {
		if own.End <= closed {
			return nil, true
		}
		o.Panes = slices.Insert(o.Panes, first, own)
	}
	session := &o.Panes[first]
	session.Start, session.End = min(session.Start, own.Start), max(session.End, own.End)
	// Each session is at least a gap long, so a tuple can join no more than two.
	if next := first + 1; next < len(o.Panes) && o.Panes[next].Start < session.End {
		session.End, session.Count = o.Panes[next].End, session.Count+o.Panes[next].Count
		if merge != nil {
			merge(&session.Sum, o.Panes[next].Sum)
		}
		o.Panes = slices.Delete(o.Panes, next, next+1)
	}
	return o.Panes[first:][:1], false
}

// Retract takes back the last Place, whose tuple was counted only in these windows.
func (o *Open[A]) Retract(counted []Pane[A]) {
	for i := range counted {
		counted[i].Count--
	}
	o.Seen = max(o.Seen-1, 0)
	o.Panes = slices.DeleteFunc(o.Panes, func(p Pane[A]) bool { return p.Count == 0 })
}

// NextEnded returns the earliest window that has ended by now and is yet to be emitted, and marks it.
func (o *Open[A]) NextEnded(now instant.T) (p Pane[A], ok bool) {
	for i := 0; i < len(o.Panes) && o.Panes[i].End <= now; i++ {
		if !o.Panes[i].Emitted {
			o.Panes[i].Emitted = true
			return o.Panes[i], true
		}
	}
	return p, false
}

// DropEnded removes the windows that have ended by then.
func (o *Open[A]) DropEnded(then instant.T) {
	n := 0
	for n < len(o.Panes) && o.Panes[n].End <= then {
		n++
	}
	o.Panes = slices.Delete(o.Panes, 0, n)
}

// Due returns when the next window is to be emitted or dropped, or 0.
func (o *Open[A]) Due(lateness time.Duration) (due instant.T) {
	for _, p := range o.Panes {
		if !p.Emitted {
			return instant.Earlier(due, p.End)
		}
		due = instant.Earlier(due, p.End.Add(lateness))
	}
	return due
}
