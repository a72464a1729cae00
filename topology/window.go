package topology

import (
	"errors"
	"fmt"
	"reflect"
	"time"

	"github.com/gale/gale/internal/engine/flow"
	"github.com/gale/gale/internal/engine/instant"
	"github.com/gale/gale/internal/engine/state"
	"github.com/gale/gale/internal/engine/window"
	"github.com/gale/gale/internal/model"
)

// LateStream is where a windowed bolt passes on the tuples whose windows have closed, if it declares that stream
// with the fields of its input and a bolt reads it. Otherwise they become dead letters. Its metric "late" counts them in any case.
const LateStream = "late"

// Windows says how each key's tuples are cut into windows.
type Windows struct {
	rule     window.Spec
	clock    Clock // 0 for windows by count
	lateness time.Duration
}

// Tumbling windows follow each other, from midnight UTC on 1 January 1970.
func (c Clock) Tumbling(size time.Duration) Windows { return c.Sliding(size, size) }

// Sliding windows begin every so often, and overlap if that is less than their size.
func (c Clock) Sliding(size, every time.Duration) Windows {
	return Windows{rule: window.Spec{Size: size, Slide: every}, clock: c}
}

// Session windows last until a key has had no tuple for the time of gap.
func (c Clock) Session(gap time.Duration) Windows {
	return Windows{rule: window.Spec{Size: gap, Session: true}, clock: c}
}

// TumblingCount windows have n tuples each.
func TumblingCount(n int) Windows { return SlidingCount(n, n) }

// SlidingCount windows have n tuples, and begin with a key's first and then every so many.
func SlidingCount(n, every int) Windows {
	return Windows{rule: window.Spec{Size: time.Duration(n), Slide: time.Duration(every)}}
}

// Offset makes tumbling or sliding windows in time begin so much later: -8 hours, for the days of UTC+8.
func (w Windows) Offset(d time.Duration) Windows {
	w.rule.Offset = d
	return w
}

// AllowedLateness keeps windows in event time for so long after they have closed. A tuple
// that comes meanwhile is added, and its window is emitted again with all that it then has.
func (w Windows) AllowedLateness(d time.Duration) Windows {
	w.lateness = d
	return w
}

// Window is one key's window that has closed.
type Window struct {
	Key Key
	// Start is in the window and End is not. Both are zero in a window by count.
	Start, End time.Time
	// Count is the number of its tuples.
	Count int64
}

// Aggregate folds a window's tuples into one value as they come, so that none is kept. A is saved as [State] is.
type Aggregate[A any] struct {
	// Add folds a tuple into a window's value, which is zero at first. Without it, windows are only counted.
	Add func(sum *A, in Tuple) error
	// Merge folds a later session into an earlier one, when a tuple joins the two. Other windows do not need it.
	Merge func(earlier *A, later A)
	// Emit is called when a window closes. Emits in event time have the window's last instant.
	// An error crashes the task, and a window that keeps failing becomes a dead letter.
	Emit func(w Window, sum A, out *Collector) error
}

// Windowed returns a bolt that aggregates each key's tuples in windows. When its input has ended, the open windows close.
// It panics if the windows or the aggregate make no sense.
func Windowed[A any](windows Windows, aggregate Aggregate[A]) func() Bolt {
	if err := windows.rule.Check(); err != nil {
		panic(fmt.Sprintf("topology.Windowed: %v", err))
	}
	must(aggregate.Emit != nil, "topology.Windowed: the aggregate needs an Emit")
	must(windows.clock != 0 || windows.rule.Offset == 0, "topology.Windowed: windows by count take no offset")
	must(!windows.rule.Session || aggregate.Add == nil || aggregate.Merge != nil, "topology.Windowed: session windows need a Merge")
	must(windows.lateness == 0 || windows.lateness > 0 && windows.clock == EventTime, "topology.Windowed: an allowed lateness needs event time, and cannot be negative")
	return windowedFactory(func() Bolt { return &windowed[A]{Windows: windows, Aggregate: aggregate} }).newBolt
}

// windowedFactory makes every result of Windowed one method, by which windowsOf knows them.
type windowedFactory func() Bolt

func (f windowedFactory) newBolt() Bolt { return f() }

// windowsOf returns the windows of a bolt from Windowed. It calls no other constructor, since that may be for a worker alone to run.
func windowsOf(newBolt func() Bolt) (Windows, bool) {
	if newBolt == nil || reflect.ValueOf(newBolt).Pointer() != reflect.ValueOf(windowedFactory(nil).newBolt).Pointer() {
		return Windows{}, false
	}
	return newBolt().(interface{ windows() Windows }).windows(), true
}

func (w Windows) windows() Windows { return w }

// describe tells gale replay how far back the windows reach, if that is known.
func (w Windows) describe() *model.Windows {
	size, offset := w.rule.Size, w.rule.Offset
	if w.clock != EventTime || w.rule.Session {
		return nil
	}
	roundedUp := func(d time.Duration) int64 { return (d + time.Millisecond - 1).Milliseconds() }
	described := &model.Windows{SizeMillis: roundedUp(size), LatenessMillis: roundedUp(w.lateness)}
	if w.rule.Slide == size && size%time.Millisecond == 0 && offset%time.Millisecond == 0 {
		described.Aligned, described.OffsetMillis = true, ((offset%size + size) % size).Milliseconds()
	}
	return described
}

type windowed[A any] struct {
	Windows
	Aggregate[A]
	task      *Task
	store     *state.Store
	table     *state.Table[window.KeyWindows[A]]
	late      *Metric
	emitsLate bool
}

func (w *windowed[A]) Open(task *Task) error {
	const name = "windows"
	w.task, w.store, w.emitsLate = task, task.store(), task.info().IsRead(LateStream)
	if w.clock == 0 {
		w.table = newTable[window.KeyWindows[A]](task, name, state.NoTimers, nil)
	} else {
		w.table = newTimedTable(task, name, w.clock, w.close)
	}
	if w.clock == EventTime {
		w.late = task.Metric("late")
	}
	return nil
}

func (w *windowed[A]) Execute(in Tuple, out *Collector) error {
	var at, watermark instant.T
	if w.clock == EventTime {
		at, watermark = flow.Tuple(in).Time(), w.store.Times[state.EventTime]
		if at == 0 {
			return fmt.Errorf("a tuple from %q has no event time; call SetTime before it is emitted", in.Component())
		} else if !w.rule.Covers(at) {
			out.Reject(in, errors.New("its event time, or one of its windows, lies outside the years 1678 to 2262"))
			return nil
		}
	}
	e := w.table.Edit(flow.Tuple(in).Key())
	switch w.clock {
	case ProcessingTime:
		at = max(instant.Now(), w.store.Times[state.ProcessingTime])
	case 0:
		at = e.Value.CountTuple()
	}
	panes, late := e.Value.Assign(w.rule, at, w.expired(watermark), w.Merge)
	reopened := len(panes) > 0 && panes[0].End <= watermark
	for i := range panes {
		if w.Add != nil {
			if err := w.Add(&panes[i].Accumulator, in); err != nil {
				// The tuple comes again, and must not be counted twice.
				e.Value.Retract(panes[:i])
				w.schedule(e)
				return err
			}
		}
		panes[i].Count, panes[i].Emitted = panes[i].Count+1, false
	}
	if late {
		w.passOnLate(in, watermark, out)
	}
	switch {
	case w.clock == 0:
		w.closeOrCrash(e, at+1, out)
	case reopened:
		w.closeOrCrash(e, watermark, out)
	default:
		w.schedule(e)
	}
	return nil
}

// closeOrCrash is close within Execute, where an error would fail just one tuple and lose the window.
func (w *windowed[A]) closeOrCrash(e *state.Entry[window.KeyWindows[A]], now instant.T, out *Collector) {
	if err := w.close(e, now, out); err != nil {
		w.task.Crash(fmt.Errorf("in a window: %w", err))
	}
}

// expired returns the time by which a window must have ended to be gone at this watermark.
func (w *windowed[A]) expired(watermark instant.T) instant.T {
	if w.lateness == 0 || watermark == 0 || watermark == instant.Last {
		return watermark
	}
	return watermark.Add(-w.lateness)
}

func (w *windowed[A]) passOnLate(in Tuple, watermark instant.T, out *Collector) {
	w.late.Add(1)
	if w.emitsLate {
		out.Stream(LateStream).Emit(outer(flow.Tuple(in).Values())...)
		return
	}
	why := fmt.Errorf("its windows had closed at the watermark %s; raise the delay of Watermarks, or set AllowedLateness", watermark.Time().Format(time.RFC3339Nano))
	(*flow.Outbox)(out).Reject(flow.Tuple(in), flow.Late, why)
}

// close emits a key's windows that have ended by now, and drops those that take no more tuples.
func (w *windowed[A]) close(e *state.Entry[window.KeyWindows[A]], now instant.T, out *Collector) error {
	for pane, ok := e.Value.TakeEnded(now); ok; pane, ok = e.Value.TakeEnded(now) {
		closed := Window{Key: Key(e.Key()), Count: pane.Count}
		if w.clock != 0 {
			closed.Start, closed.End = pane.Start.Time(), pane.End.Time()
		}
		if w.clock == EventTime {
			(*flow.Outbox)(out).SetTime(pane.End - 1)
		}
		err := w.task.call(callback{
			run:      func() error { return w.Emit(closed, pane.Accumulator, out) },
			describe: func() (string, Value) { return closed.describe(pane.Accumulator) },
		})
		if err != nil {
			return err
		}
	}
	e.Value.DropEnded(w.expired(now))
	w.schedule(e)
	return nil
}

func (w *windowed[A]) schedule(e *state.Entry[window.KeyWindows[A]]) {
	if len(e.Value.Windows) == 0 && e.Value.Seen%int64(max(w.rule.Slide, 1)) == 0 {
		w.table.Remove(e)
	} else if due := e.Value.Due(w.lateness); w.clock != 0 && e.Due() != due {
		w.table.SetDue(e, due)
	}
}

// Flush closes the open windows if the input has ended. At a stop, a checkpoint keeps them.
func (w *windowed[A]) Flush(out *Collector) (err error) {
	if !w.store.InputEnded {
		return nil
	}
	w.table.All(func(key state.Key, _ window.KeyWindows[A]) bool {
		e := w.table.Edit(key)
		e.Value.Seen = 0
		err = w.close(e, instant.Last, out)
		return err == nil
	})
	return err
}
