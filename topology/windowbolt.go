package topology

import (
	"fmt"

	"github.com/gale/gale/internal/engine/flow"
	"github.com/gale/gale/internal/engine/instant"
	"github.com/gale/gale/internal/engine/state"
	"github.com/gale/gale/internal/engine/window"
	"github.com/gale/gale/internal/model"
)

// windowed is the bolt that Windowed makes. It keeps the open windows of each key in keyed state.
type windowed[A any] struct {
	Windows
	Aggregate[A]
	eventTimeInput
	task  *Task
	table *state.Table[window.KeyWindows[A]]
	// earlyTimers is nil without early results.
	earlyTimers *state.Table[struct{}]
	// usesPanes says that tuples go to panes, and not to each of their windows.
	usesPanes bool
	clone     func(A) A
}

func (w *windowed[A]) validate([]model.Input) []error {
	p := w.Windows.validate()
	p.require(w.Emit != nil, "the aggregate needs an Emit")
	p.require(!w.rule.Session || w.canMerge(), "session windows need a Merge")
	return p
}

func (w *windowed[A]) canMerge() bool { return w.Add == nil || w.Merge != nil }

func (w *windowed[A]) Open(task *Task) error {
	if err := validateInTask(w, task); err != nil {
		return err
	}
	const name = "windows"
	w.task, w.store = task, task.store()
	if w.clock == byCount {
		w.table = newTable[window.KeyWindows[A]](task, name, state.NoTimers, nil)
	} else {
		w.table = newTimedTable(task, name, w.clock, w.close)
	}
	if w.clock == EventTime {
		w.eventTimeInput = newEventTimeInput(task)
	}
	if w.early > 0 {
		w.earlyTimers = newTimedTable(task, "early results", ProcessingTime, w.emitEarly)
	}
	if w.clone == nil {
		w.clone = state.Cloner[A]()
	}
	w.usesPanes = w.clock != byCount && !w.rule.Session && w.rule.Slide < w.rule.Size && w.canMerge() && w.lateness == 0 && w.early == 0
	return nil
}

func (w *windowed[A]) Execute(in Tuple, out *Collector) (err error) {
	var at, watermark instant.T
	if w.clock == EventTime {
		watermark = w.watermark()
		at, err = w.timeOf(in, w.rule.Margin(), out)
		if at == 0 {
			return err
		}
	}
	key := flow.Tuple(in).Key()
	e := w.table.Edit(key)
	switch w.clock {
	case ProcessingTime:
		at = max(instant.Now(), w.store.Times[state.ProcessingTime])
	case 0:
		at = e.Value.CountTuple()
	}
	// The code has changed since these panes were made.
	for e.Value.Panes != nil && (!w.usesPanes || e.Value.Panes.Spec != w.rule) {
		w.mergeNext(&e.Value)
	}
	if w.usesPanes {
		return w.addToPane(e, in, at, watermark, out)
	}
	windows, late := e.Value.Assign(w.rule, at, w.expired(watermark), w.Merge)
	reopened := len(windows) > 0 && windows[0].End <= watermark
	for i := range windows {
		if len(windows) > 1 && !w.rule.Has(windows[i].Start, windows[i].End) {
			continue
		}
		if w.Add != nil {
			if err := w.Add(&windows[i].Accumulator, in); err != nil {
				// The tuple comes again, and must not be counted twice.
				e.Value.Retract(w.rule, windows[:i])
				w.schedule(e)
				return err
			}
		}
		windows[i].Count, windows[i].Emitted = windows[i].Count+1, false
		if w.early > 0 && !windows[i].Unreported {
			windows[i].Unreported = true
			w.scheduleEarly(key)
		}
	}
	if late {
		w.handleLateTuple(in, out)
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

func (w *windowed[A]) addToPane(e *state.Entry[window.KeyWindows[A]], in Tuple, at, watermark instant.T, out *Collector) (err error) {
	if e.Value.Panes == nil {
		e.Value.Panes = &window.Panes[A]{Spec: w.rule}
	}
	panes := e.Value.Panes
	pane := panes.Assign(at, watermark)
	if pane != nil && w.Add != nil {
		err = w.Add(&pane.Accumulator, in)
	}
	switch {
	case pane == nil:
		w.handleLateTuple(in, out)
	case err != nil:
		panes.Retract()
	default:
		pane.Count++
	}
	if len(panes.List) == 0 {
		e.Value.Panes = nil
	}
	w.schedule(e)
	return err
}

func (w *windowed[A]) mergeNext(k *window.KeyWindows[A]) {
	must(w.canMerge(), "the open windows were saved as panes, which only a Merge can join; give the aggregate its Merge back")
	k.MergeNext(window.Merger[A]{Merge: w.Merge, Clone: w.clone})
}

func (w *windowed[A]) scheduleEarly(key state.Key) {
	if timer := w.earlyTimers.Edit(key); timer.Due() == 0 {
		w.earlyTimers.SetDue(timer, w.store.Times[state.ProcessingTime].Add(w.early))
	}
}

func (w *windowed[A]) emitEarly(timer *state.Entry[struct{}], _ instant.T, out *Collector) (err error) {
	key := w.earlyTimers.KeyOf(timer)
	w.earlyTimers.Remove(timer)
	e := w.table.Find(key)
	for i := 0; e != nil && err == nil && i < len(e.Value.Windows); i++ {
		open := &e.Value.Windows[i]
		if open.Unreported && !open.Emitted {
			// Emit may change what it gets, and the window goes on.
			early := *open
			early.Accumulator = w.clone(open.Accumulator)
			err = w.emitWindow(Key(key), &early, true, out)
		}
		w.table.MarkChanged(e)
		open.Unreported = false
	}
	return err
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

func (w *windowed[A]) handleLateTuple(in Tuple, out *Collector) {
	w.handleLate(in, out, "its windows had closed at", ", or set AllowedLateness")
}

// close emits a key's windows that have ended by now, and drops those that take no more tuples.
func (w *windowed[A]) close(e *state.Entry[window.KeyWindows[A]], now instant.T, out *Collector) error {
	for e.Value.Panes != nil && e.Value.Panes.NextEnd <= now {
		w.mergeNext(&e.Value)
	}
	for ended, ok := e.Value.TakeEnded(now); ok; ended, ok = e.Value.TakeEnded(now) {
		if err := w.emitWindow(Key(w.table.KeyOf(e)), &ended, false, out); err != nil {
			return err
		}
	}
	e.Value.DropEnded(w.expired(now))
	w.schedule(e)
	return nil
}

func (w *windowed[A]) emitWindow(key Key, stored *window.Window[A], early bool, out *Collector) error {
	emitted := Window{Key: key, Count: stored.Count, Early: early}
	if w.clock != byCount {
		emitted.Start, emitted.End = stored.Start.Time(), stored.End.Time()
	}
	if w.clock == EventTime {
		(*flow.Outbox)(out).SetTime(stored.End - 1)
	}
	return w.task.call(callback{
		run:      func() error { return w.Emit(emitted, stored.Accumulator, out) },
		describe: func() (string, Value) { return emitted.describe(stored.Accumulator) },
	})
}

func (w *windowed[A]) schedule(e *state.Entry[window.KeyWindows[A]]) {
	if len(e.Value.Windows) == 0 && e.Value.Panes == nil && e.Value.Seen%int64(max(w.rule.Slide, 1)) == 0 {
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
