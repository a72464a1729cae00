package topology

import (
	"fmt"
	"time"

	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/engine/flow"
	"github.com/gale/gale/internal/engine/instant"
	"github.com/gale/gale/internal/engine/state"
)

// Clock is a kind of time, for timers and windows.
type Clock uint8

const (
	// ProcessingTime is the wall clock of the task's host.
	ProcessingTime = Clock(state.ProcessingTime)
	// EventTime is the time that tuples carry. At each task it has come as far as the watermark, which is the
	// earliest time that the task's inputs may still bring.
	EventTime = Clock(state.EventTime)
)

// Time returns the tuple's event time in UTC, or the zero time if it has none.
func (t Tuple) Time() time.Time { return flow.Tuple(t).Time().Time() }

// SetTime gives the tuples that the spout emits from now on this event time.
func (c *SpoutCollector) SetTime(t time.Time) { (*flow.Outbox)(c).SetTime(instant.Of(t)) }

// SetReached says that all of the task's partitions have been read up to the event time t. From the first call on,
// the watermark is computed from t, and not from the times of the emits.
//
// A spout that reads several partitions needs this, or the quickest partition would make the tuples of the others
// late. Pass the zero time while one of them has not begun. A time too far ahead of the wall clock is ignored.
func (c *SpoutCollector) SetReached(t time.Time) { (*flow.Outbox)(c).SetMaxEventTime(instant.Of(t)) }

// SetTime gives the bolt's emits this event time, until the bolt's method returns. Otherwise an emit has the time of
// the current input, or else the latest time of its anchors.
func (c *Collector) SetTime(t time.Time) { (*flow.Outbox)(c).AssignTime(instant.Of(t)) }

// Watermarks makes the spout a source of event time. The spout calls [SpoutCollector.SetTime] before its emits. Its
// watermark is the latest time that it has emitted, minus delay, so a tuple that is further out of order may be late.
// A time too far ahead of the wall clock does not move the watermark.
func (s *SpoutSpec) Watermarks(delay time.Duration) *SpoutSpec {
	return s.Set(conf.EventTimeDelayMillis.Name, delay.Milliseconds())
}

// Watermarks is [SpoutSpec.Watermarks], for a bolt that finds the time in its inputs and calls [Collector.SetTime].
func (b *BoltSpec) Watermarks(delay time.Duration) *BoltSpec {
	return b.Set(conf.EventTimeDelayMillis.Name, delay.Milliseconds())
}

// Watermark returns how far event time has come at a bolt's task, or the zero time before the first watermark. Call
// it only on the task's goroutine.
func (t *Task) Watermark() time.Time {
	store := t.store()
	store.WatermarkRead = true
	return store.Times[state.EventTime].Time()
}

// Timers has at most one timer for each of a task's keys. Timers are saved and restored as [State] is. Use them only
// on the task's goroutine.
type Timers struct{ table *state.Table[struct{}] }

// NewTimers declares timers. Call it in a bolt's Open. It panics if clock is [EventTime] and no watermarks reach the
// bolt.
//
// fire is called for each timer that is due, on the task's goroutine and between the bolt's other calls. An error
// from it crashes the task, and a timer that keeps failing becomes a dead letter. In event time, what fire emits has
// the timer's time, and all remaining timers fire when the input has ended. A timer that fire then sets fires too, unless
// it lies past both the input's latest time and all other timers.
func NewTimers(task *Task, name string, clock Clock, fire func(key Key, at time.Time, out *Collector) error) *Timers {
	t := &Timers{}
	t.table = newTimedTable(task, name, clock, func(e *state.Entry[struct{}], at instant.T, out *Collector) error {
		key := Key(t.table.KeyOf(e))
		t.table.Remove(e)
		if clock == EventTime {
			(*flow.Outbox)(out).SetTime(at)
		}
		return task.call(callback{
			run: func() error { return fire(key, at.Time(), out) },
			describe: func() (string, Value) {
				due := at.Time().Format(time.RFC3339Nano)
				return fmt.Sprintf("the timer %q of the key %q at %s", name, key, due), Map(String("key"), key.list(), String("due"), String(due))
			},
		})
	})
	return t
}

func newTimedTable[V any](task *Task, name string, clock Clock, due func(*state.Entry[V], instant.T, *Collector) error) *state.Table[V] {
	must(clock == EventTime || clock == ProcessingTime, "the clock is neither topology.EventTime nor topology.ProcessingTime")
	if info := task.info(); clock == EventTime && !info.GetsWatermarks {
		panic(fmt.Sprintf("%q goes by event time, but no watermarks reach it; call Watermarks on the spout or bolt that sets the time", task.Component()))
	}
	out := task.info().Out
	return newTable(task, name, state.TimeDomain(clock), func(e *state.Entry[V], at instant.T) error {
		defer out.SetTime(0)
		return due(e, at, (*Collector)(out))
	})
}

// Set sets the key's timer, in place of any that it has.
func (t *Timers) Set(key Key, at time.Time) {
	t.table.SetDue(t.table.Edit(state.Key(key)), max(instant.Of(at), instant.First))
}

// Get returns the time of the key's timer, if it has one.
func (t *Timers) Get(key Key) (at time.Time, ok bool) {
	if e := t.table.Find(state.Key(key)); e != nil {
		return e.Due().Time(), true
	}
	return at, false
}

// Cancel removes the key's timer.
func (t *Timers) Cancel(key Key) {
	if e := t.table.Find(state.Key(key)); e != nil {
		t.table.Remove(e)
	}
}
