// Package window assigns tuples to the tumbling, sliding or session windows of one key. It reads no clock and does
// no I/O: the windowed bolt keeps a [KeyWindows] in keyed state, and passes the times in. Start reading at
// [KeyWindows.Assign].
package window

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sort"
	"time"

	"github.com/gale/gale/internal/engine/instant"
)

// MaxOverlap is the most windows that one tuple can be in. It bounds the work per tuple, since each window has its
// own accumulator.
const MaxOverlap = 10_000

// Spec says where windows begin and end. Windows by count use it too: each tuple of a key then counts as one
// nanosecond.
type Spec struct {
	// Size is the length of a window, or the gap that ends a session. Slide is the distance between the starts of
	// two windows.
	Size, Slide, Offset time.Duration
	Session             bool
}

// Check returns what is wrong with the spec, or nil.
func (spec Spec) Check() error {
	switch {
	case spec.Size <= 0 || spec.Slide <= 0 && !spec.Session:
		return errors.New("the size and the step of windows must be above 0")
	case spec.Session && spec.Offset != 0:
		return errors.New("sessions take no offset")
	case !spec.Session && spec.Size/spec.Slide > MaxOverlap:
		return fmt.Errorf("each tuple would be in more than %d windows; take a longer step, or aggregate in two stages", MaxOverlap)
	}
	return nil
}

// Margin is how far the windows of a time can reach from it.
func (spec Spec) Margin() time.Duration { return max(spec.Size, spec.Slide) + spec.Offset.Abs() }

// Has reports whether these are the bounds of one of the spec's tumbling or sliding windows.
func (spec Spec) Has(start, end instant.T) bool {
	return start.Add(spec.Size) == end && spec.LastStart(start) == start
}

// KeyWindows holds the open windows of one key, ordered by their ends, and then by their starts. They may be from an
// earlier Spec, if the code has changed. Checkpoints store it under the names in its tags.
type KeyWindows[A any] struct {
	Windows []Window[A] `msgpack:"open"`
	// Seen counts the key's tuples, for windows by count.
	Seen int64 `msgpack:"seen,omitempty"`
	// Panes has the tuples of sliding windows that are not yet in Windows, or is nil.
	Panes *Panes[A] `msgpack:"panes,omitempty"`
}

// Window is one open window. It includes Start and excludes End.
type Window[A any] struct {
	Start       instant.T `msgpack:"start"`
	End         instant.T `msgpack:"end"`
	Count       int64     `msgpack:"count"`
	Accumulator A         `msgpack:"sum"`
	// Emitted marks a window that has been emitted, and has had no tuple since. It stays for the allowed lateness.
	Emitted bool `msgpack:"emitted,omitempty"`
	// Unreported marks a window that has had a tuple since its last early result. The key then has a timer for the next.
	Unreported bool `msgpack:"unreported,omitempty"`
}

// CountTuple counts a tuple for windows by count, and returns the time that stands for its position.
func (k *KeyWindows[A]) CountTuple() instant.T {
	k.Seen++
	return instant.Epoch.Add(time.Duration(k.Seen - 1))
}

// Assign returns the windows of a tuple with the time at, and opens those that are missing. It leaves out windows
// that end at or before closed, and the tuple is late if that leaves none. A tuple that falls into a gap between
// windows has none, but is not late. merge joins the accumulators of two sessions.
//
// Between the first and the last may lie windows of an earlier spec, which the caller must skip by [Spec.Has].
func (k *KeyWindows[A]) Assign(spec Spec, at, closed instant.T, merge func(*A, A)) (windows []Window[A], late bool) {
	if spec.Session {
		return k.assignToSession(Window[A]{Start: at, End: at.Add(spec.Size)}, closed, merge)
	}
	if n := len(k.Windows); n > 0 && spec.Size == spec.Slide && k.Windows[n-1].Start <= at && at < k.Windows[n-1].End &&
		spec.Has(k.Windows[n-1].Start, k.Windows[n-1].End) {
		return k.Windows[n-1:], false
	}
	last := spec.LastStart(at)
	if end := last.Add(spec.Size); end <= at || end <= closed {
		return nil, end > at
	}
	// The tuple's earliest window starts this many slides before its last.
	steps := int64(last.Add(spec.Size)-max(at, closed)-1) / int64(spec.Slide)
	if k.Seen > 0 {
		steps = min(steps, int64(last-instant.Epoch)/int64(spec.Slide))
	}
	start := last.Add(-time.Duration(steps) * spec.Slide)
	first := k.open(0, start, start.Add(spec.Size))
	final := first
	for range steps {
		start = start.Add(spec.Slide)
		final = k.open(final+1, start, start.Add(spec.Size))
	}
	return k.Windows[first : final+1], false
}

// open returns the position of the window with these bounds, which is not before from, and adds it if it is missing.
func (k *KeyWindows[A]) open(from int, start, end instant.T) int {
	rest := k.Windows[from:]
	if len(rest) > 0 && rest[0].Start == start && rest[0].End == end {
		return from
	}
	at := from + sort.Search(len(rest), func(i int) bool { return rest[i].End > end || rest[i].End == end && rest[i].Start >= start })
	if at == len(k.Windows) || k.Windows[at].Start != start || k.Windows[at].End != end {
		k.Windows = slices.Insert(k.Windows, at, Window[A]{Start: start, End: end})
	}
	return at
}

func (k *KeyWindows[A]) assignToSession(own Window[A], closed instant.T, merge func(*A, A)) (windows []Window[A], late bool) {
	first, _ := slices.BinarySearchFunc(k.Windows, own.Start, func(w Window[A], t instant.T) int { return cmp.Compare(w.End-1, t) })
	if first == len(k.Windows) || k.Windows[first].Start >= own.End {
		if own.End <= closed {
			return nil, true
		}
		k.Windows = slices.Insert(k.Windows, first, own)
	}
	session := &k.Windows[first]
	session.Start, session.End = min(session.Start, own.Start), max(session.End, own.End)
	// A tuple can join more than two sessions if those are from code with a shorter gap.
	for next := first + 1; next < len(k.Windows) && k.Windows[next].Start < session.End; {
		session.End, session.Count = max(session.End, k.Windows[next].End), session.Count+k.Windows[next].Count
		if merge != nil {
			merge(&session.Accumulator, k.Windows[next].Accumulator)
		}
		k.Windows = slices.Delete(k.Windows, next, next+1)
	}
	return k.Windows[first:][:1], false
}

// Retract undoes the last Assign, for a tuple that has failed. counted are the windows whose Count already
// includes it.
func (k *KeyWindows[A]) Retract(spec Spec, counted []Window[A]) {
	for i := range counted {
		if spec.Has(counted[i].Start, counted[i].End) {
			counted[i].Count--
		}
	}
	k.Seen = max(k.Seen-1, 0)
	k.Windows = slices.DeleteFunc(k.Windows, func(w Window[A]) bool { return w.Count == 0 })
}

// TakeEnded returns the earliest window that has ended by now and has not been emitted, and marks it as emitted.
func (k *KeyWindows[A]) TakeEnded(now instant.T) (w Window[A], ok bool) {
	for i := 0; i < len(k.Windows) && k.Windows[i].End <= now; i++ {
		if !k.Windows[i].Emitted {
			k.Windows[i].Emitted = true
			return k.Windows[i], true
		}
	}
	return w, false
}

// DropEnded removes the windows that have ended by then.
func (k *KeyWindows[A]) DropEnded(then instant.T) {
	n := 0
	for n < len(k.Windows) && k.Windows[n].End <= then {
		n++
	}
	k.Windows = slices.Delete(k.Windows, 0, n)
}

// Due returns when the next window is to be emitted or dropped, or 0.
func (k *KeyWindows[A]) Due(lateness time.Duration) (due instant.T) {
	if k.Panes != nil {
		due = k.Panes.NextEnd
	}
	for _, w := range k.Windows {
		if !w.Emitted {
			return instant.Earlier(due, w.End)
		}
		due = instant.Earlier(due, w.End.Add(lateness))
	}
	return due
}
