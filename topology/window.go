package topology

import (
	"time"

	"github.com/gale/gale/internal/engine/blueprint"
	"github.com/gale/gale/internal/engine/window"
	"github.com/gale/gale/internal/model"
)

// LateStream is the stream on which a window or a join emits the tuples that come after the watermark has passed them.
// For that, the
// bolt must declare the stream with the fields of its input, and another bolt must read it. Otherwise late tuples
// become dead letters. The bolt's metric "late" counts them in both cases.
const LateStream = "late"

// byCount stands in for the clock of windows by count, which have none.
const byCount Clock = 0

// Windows says how each key's tuples are assigned to windows. The methods of a [Clock] make windows in time, as in
// EventTime.Tumbling(time.Minute). [TumblingCount] and [SlidingCount] make windows by count.
type Windows struct {
	rule     window.Spec
	clock    Clock
	lateness time.Duration
	early    time.Duration
}

// Tumbling returns windows of one size that follow each other without overlap, counted from midnight UTC on 1 January
// 1970.
func (c Clock) Tumbling(size time.Duration) Windows { return c.Sliding(size, size) }

// Sliding returns windows of one size, of which a new one begins at each multiple of every. They overlap if every is
// less than size.
func (c Clock) Sliding(size, every time.Duration) Windows {
	return Windows{rule: window.Spec{Size: size, Slide: every}, clock: c}
}

// Session returns windows that last until their key has had no tuple for the time of gap.
func (c Clock) Session(gap time.Duration) Windows {
	return Windows{rule: window.Spec{Size: gap, Session: true}, clock: c}
}

// TumblingCount returns windows of n tuples each, without overlap.
func TumblingCount(n int) Windows { return SlidingCount(n, n) }

// SlidingCount returns windows of n tuples each. The first begins with a key's first tuple, and the others follow at
// a distance of every tuples.
func SlidingCount(n, every int) Windows {
	return Windows{rule: window.Spec{Size: time.Duration(n), Slide: time.Duration(every)}}
}

// Offset shifts the start of tumbling or sliding windows in time. For example, daily windows with an offset of -8
// hours are the days of UTC+8.
func (w Windows) Offset(d time.Duration) Windows {
	w.rule.Offset = d
	return w
}

// AllowedLateness keeps windows in event time for d after they have closed. A tuple that comes meanwhile is added to
// its window, which is then emitted again with all of its tuples.
func (w Windows) AllowedLateness(d time.Duration) Windows {
	w.lateness = d
	return w
}

// EarlyResults also emits windows that are still open, at most this long after they have changed, by the wall clock.
// [Window.Early] marks those results. Each has all tuples so far, so a sink should overwrite it with the next.
func (w Windows) EarlyResults(every time.Duration) Windows {
	w.early = every
	return w
}

// Window describes a window of one key that is emitted.
type Window struct {
	Key Key
	// Start is in the window and End is not. Both are zero in a window by count.
	Start, End time.Time
	// Count is the number of its tuples.
	Count int64
	// Early says that the window is still open. See [Windows.EarlyResults].
	Early bool
}

// Aggregate folds a window's tuples into one value of type A as they arrive, so that no tuple is kept. That value is
// saved as [State] is, and the limits of [NewState] apply to A.
type Aggregate[A any] struct {
	// Add folds a tuple into a window's value, which is zero at first. Without it, windows are only counted.
	Add func(sum *A, in Tuple) error
	// Merge folds the value of later tuples into that of earlier ones. Sessions need it, since a tuple can join two.
	// With it, sliding windows add each tuple only once, to a pane, and merge their panes when they close.
	Merge func(earlier *A, later A)
	// Emit is called when a window closes. Emits in event time have the window's last instant.
	// An error crashes the task, and a window that keeps failing becomes a dead letter.
	Emit func(w Window, sum A, out *Collector) error
}

// Windowed returns the constructor of a bolt that aggregates each key's tuples in windows, for [Topology.Bolt].
// Subscribe the bolt with a [Fields] grouping to get windows for each key. When its input has ended, the open windows
// close.
//
// Invalid windows or an invalid aggregate are an error of the topology, which its run or submit returns.
func Windowed[A any](windows Windows, aggregate Aggregate[A]) func() Bolt {
	return operatorFactory(func() operator { return &windowed[A]{Windows: windows, Aggregate: aggregate} }).newBolt
}

func (w Windows) validate() (p problems) {
	if err := w.rule.Check(); err != nil {
		p = append(p, err)
	}
	p.require(w.clock != byCount || w.rule.Offset == 0, "windows by count take no offset")
	p.require(w.lateness == 0 || w.lateness > 0 && w.clock == EventTime, "an allowed lateness needs event time, and cannot be negative")
	p.require(w.early >= 0, "the time between early results cannot be negative")
	return p
}

func (w Windows) declare(c *blueprint.Component) {
	c.EventTime = w.clock == EventTime
	if len(w.validate()) == 0 {
		c.Windows = w.describe()
	}
}

// describe tells gale replay how far back the windows reach, if that is known.
func (w Windows) describe() *model.Windows {
	size, offset := w.rule.Size, w.rule.Offset
	if w.clock != EventTime || w.rule.Session {
		return nil
	}
	roundedUp := func(d time.Duration) int64 { return (d + time.Millisecond - 1).Milliseconds() }
	described := &model.Windows{SizeMillis: roundedUp(size), LatenessMillis: roundedUp(w.lateness)}
	if w.rule.Slide == size && size%time.Millisecond == 0 && offset%time.Millisecond == 0 {
		described.Aligned = true
		described.OffsetMillis = ((offset%size + size) % size).Milliseconds()
	}
	return described
}
