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

// Spec says where windows begin and end. For windows by count, each tuple of a key takes a nanosecond.
type Spec struct {
	// Size is a session's gap.
	Size, Slide, Offset time.Duration
	Session             bool
}

// Check says what is wrong with the rule.
func (r Spec) Check() error {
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
func (r Spec) Covers(at instant.T) bool {
	margin := max(r.Size, r.Slide) + r.Offset.Abs()
	return at.InRange() && at.Add(-margin).InRange() && at.Add(margin).InRange()
}

// KeyWindows is a key's open windows, in order. Checkpoints have its fields by these names.
type KeyWindows[A any] struct {
	Windows []Window[A] `msgpack:"open"`
	// Seen counts the key's tuples, for windows by count.
	Seen int64 `msgpack:"seen,omitempty"`
}

// Window is one open window.
type Window[A any] struct {
	Start       instant.T `msgpack:"start"`
	End         instant.T `msgpack:"end"`
	Count       int64     `msgpack:"count"`
	Accumulator A         `msgpack:"sum"`
	// Emitted marks a window that has closed, and has had no tuple since.
	Emitted bool `msgpack:"emitted,omitempty"`
}

// CountTuple returns the time of a key's next tuple, for windows by count.
func (o *KeyWindows[A]) CountTuple() instant.T {
	o.Seen++
	return instant.Epoch.Add(time.Duration(o.Seen - 1))
}

// Assign returns the windows of a tuple, and opens those that are missing. Any that would end
// by closed are left out. A tuple is late if that leaves none, and not if it falls between windows.
func (o *KeyWindows[A]) Assign(r Spec, at, closed instant.T, merge func(*A, A)) (windows []Window[A], late bool) {
	if r.Session {
		return o.placeInSession(Window[A]{Start: at, End: at.Add(r.Size)}, closed, merge)
	}
	if n := len(o.Windows); n > 0 && r.Size == r.Slide && o.Windows[n-1].Start <= at && at < o.Windows[n-1].End {
		return o.Windows[n-1:], false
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
	first, _ := slices.BinarySearchFunc(o.Windows, start, func(p Window[A], t instant.T) int { return cmp.Compare(p.Start, t) })
	for i := first; i <= first+int(steps); i, start = i+1, start.Add(r.Slide) {
		if i == len(o.Windows) || o.Windows[i].Start != start {
			o.Windows = slices.Insert(o.Windows, i, Window[A]{Start: start, End: start.Add(r.Size)})
		}
	}
	return o.Windows[first:][:steps+1], false
}

func (o *KeyWindows[A]) placeInSession(own Window[A], closed instant.T, merge func(*A, A)) (windows []Window[A], late bool) {
	first, _ := slices.BinarySearchFunc(o.Windows, own.Start, func(p Window[A], t instant.T) int { return cmp.Compare(p.End-1, t) })
	if first == len(o.Windows) || o.Windows[first].Start >= own.End {
		if own.End <= closed {
			return nil, true
		}
		o.Windows = slices.Insert(o.Windows, first, own)
	}
	session := &o.Windows[first]
	session.Start, session.End = min(session.Start, own.Start), max(session.End, own.End)
	// Each session is at least a gap long, so a tuple can join no more than two.
	if next := first + 1; next < len(o.Windows) && o.Windows[next].Start < session.End {
		session.End, session.Count = o.Windows[next].End, session.Count+o.Windows[next].Count
		if merge != nil {
			merge(&session.Accumulator, o.Windows[next].Accumulator)
		}
		o.Windows = slices.Delete(o.Windows, next, next+1)
	}
	return o.Windows[first:][:1], false
}

// Retract takes back the last Place, whose tuple was counted only in these windows.
func (o *KeyWindows[A]) Retract(counted []Window[A]) {
	for i := range counted {
		counted[i].Count--
	}
	o.Seen = max(o.Seen-1, 0)
	o.Windows = slices.DeleteFunc(o.Windows, func(p Window[A]) bool { return p.Count == 0 })
}

// TakeEnded returns the earliest window that has ended by now and is yet to be emitted, and marks it.
func (o *KeyWindows[A]) TakeEnded(now instant.T) (p Window[A], ok bool) {
	for i := 0; i < len(o.Windows) && o.Windows[i].End <= now; i++ {
		if !o.Windows[i].Emitted {
			o.Windows[i].Emitted = true
			return o.Windows[i], true
		}
	}
	return p, false
}

// DropEnded removes the windows that have ended by then.
func (o *KeyWindows[A]) DropEnded(then instant.T) {
	n := 0
	for n < len(o.Windows) && o.Windows[n].End <= then {
		n++
	}
	o.Windows = slices.Delete(o.Windows, 0, n)
}

// Due returns when the next window is to be emitted or dropped, or 0.
func (o *KeyWindows[A]) Due(lateness time.Duration) (due instant.T) {
	for _, p := range o.Windows {
		if !p.Emitted {
			return instant.Earlier(due, p.End)
		}
		due = instant.Earlier(due, p.End.Add(lateness))
	}
	return due
}
