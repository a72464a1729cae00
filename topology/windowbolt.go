package topology

import (
	"errors"
	"fmt"
	"time"

	"github.com/gale/gale/internal/engine/flow"
	"github.com/gale/gale/internal/engine/instant"
	"github.com/gale/gale/internal/engine/state"
	"github.com/gale/gale/internal/engine/window"
)

// windowed is the bolt that Windowed makes. It keeps the open windows of each key in keyed state.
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
	// The submit has checked this, unless the user has wrapped the constructor in another.
	if err := errors.Join(w.validate()...); err != nil {
		return err
	}
	const name = "windows"
	w.task = task
	w.store = task.store()
	w.emitsLate = task.info().IsRead(LateStream)
	if w.clock == byCount {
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
		w.handleLate(in, watermark, out)
	}
	switch {
	case w.clock == byCount:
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

// expired returns the time up to which windows are dropped at this watermark, since their allowed lateness is over.
func (w *windowed[A]) expired(watermark instant.T) instant.T {
	if w.lateness == 0 || watermark == 0 || watermark == instant.Last {
		return watermark
	}
	return watermark.Add(-w.lateness)
}

func (w *windowed[A]) handleLate(in Tuple, watermark instant.T, out *Collector) {
	w.late.Add(1)
	if w.emitsLate {
		out.Stream(LateStream).Emit(publicValues(flow.Tuple(in).Values())...)
		return
	}
	why := fmt.Errorf("its windows had closed at the watermark %s; raise the delay of Watermarks, or set AllowedLateness", watermark.Time().Format(time.RFC3339Nano))
	(*flow.Outbox)(out).Reject(flow.Tuple(in), flow.Late, why)
}

// close emits a key's windows that have ended by now, and drops those that take no more tuples.
func (w *windowed[A]) close(e *state.Entry[window.KeyWindows[A]], now instant.T, out *Collector) error {
	for pane, ok := e.Value.TakeEnded(now); ok; pane, ok = e.Value.TakeEnded(now) {
		closed := Window{Key: Key(w.table.KeyOf(e)), Count: pane.Count}
		if w.clock != byCount {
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
	} else if due := e.Value.Due(w.lateness); w.clock != byCount && e.Due() != due {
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
