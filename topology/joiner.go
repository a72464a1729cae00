package topology

import (
	"errors"
	"fmt"
	"time"

	"github.com/gale/gale/internal/engine/flow"
	"github.com/gale/gale/internal/engine/instant"
	"github.com/gale/gale/internal/engine/rows"
	"github.com/gale/gale/internal/engine/state"
	"github.com/gale/gale/internal/engine/value"
	"github.com/gale/gale/internal/model"
)

// joiner is what all joins share: telling the sides apart, and storing and emitting rows.
type joiner struct {
	Join
	eventTimeInput
	task   *Task
	table  *state.Table[rows.Stored]
	codecs [2]*rowCodec
	// views show the rows of each side, and missingViews what stands in for them in an outer join.
	views, missingViews [2]rowView
	// left is the left input's stream, once a tuple has come on it.
	left, right *flow.Stream
}

// sideOf takes a component's id before a stream's name.
func (j *joiner) sideOf(component, stream string) (side rows.Side, named bool) {
	for _, name := range []string{component, stream} {
		switch name {
		case j.Right:
			return rows.Right, true
		case j.Left:
			return rows.Left, true
		}
	}
	return side, false
}

func (j *joiner) validate(inputs []model.Input) (p problems) {
	p.require(j.Emit != nil, "the join needs an Emit")
	p.require(j.Kind <= FullOuter, "the join has an unknown Kind")
	if j.Left == j.Right {
		p.require(false, "the join's Left and Right are both %q; to join a stream with itself, emit it on two streams, and name those", j.Left)
		return p
	}
	var read [2]int
	for _, in := range inputs {
		side, named := j.sideOf(in.Component, in.Stream)
		p.require(named, "it reads %q, which is neither the join's Left, %q, nor its Right, %q", in.Component, j.Left, j.Right)
		if named {
			read[side]++
		}
		grouping, first := in.Grouping, inputs[0].Grouping
		p.require(grouping.Kind == model.Fields && len(grouping.Fields) == len(first.Fields) && len(first.Fields) > 0,
			"it must read both inputs by a Fields grouping with the same number of fields, and does not so read %q", in.Component)
	}
	p.require(read == [2]int{1, 1}, "it must read one stream as the join's Left, %q, and one as its Right, %q, but reads %d and %d", j.Left, j.Right, read[rows.Left], read[rows.Right])
	return p
}

// open declares the table. due is called at a key's deadline in this clock, unless it is nil.
func (j *joiner) open(task *Task, clock Clock, due func(rows.Buffer, instant.T, *Collector) error) {
	const name = "join"
	j.task, j.store = task, task.store()
	for side := range j.codecs {
		j.codecs[side] = newRowCodec(task, func(component, stream string) bool {
			found, _ := j.sideOf(component, stream)
			return found == rows.Side(side)
		})
		j.missingViews[side] = rowView{names: j.codecs[side].schemas[0].fields, missing: true}
	}
	if due == nil {
		j.table = newTable[rows.Stored](task, name, state.NoTimers, nil)
		return
	}
	if clock == EventTime {
		j.eventTimeInput = newEventTimeInput(task)
	}
	j.table = newTimedTable(task, name, clock, func(e *state.Entry[rows.Stored], at instant.T, out *Collector) error {
		return due(rows.Buffer{Table: j.table, Key: j.table.KeyOf(e), Entry: e}, at, out)
	})
}

func (j *joiner) side(in Tuple) rows.Side {
	switch stream := flow.Tuple(in).Stream(); stream {
	case j.left:
		return rows.Left
	case j.right:
		return rows.Right
	default:
		side, _ := j.sideOf(stream.Source.ID, stream.ID)
		if side == rows.Left {
			j.left = stream
		} else {
			j.right = stream
		}
		return side
	}
}

// isOuter reports whether a side's rows are emitted without a partner too.
func (j *joiner) isOuter(side rows.Side) bool { return j.Kind&(LeftOuter<<side) != 0 }

var errSplitKey = errors.New("its key is a negative Int32, which Java's hash sends to another task than the equal Int64; emit an Int64, or give the join one task")

// keyOf returns a tuple's key, with each Int32 as an Int64. It reports false if it has rejected the tuple.
func (j *joiner) keyOf(in Tuple, out *Collector) (_ state.Key, ok bool) {
	key, narrow := flow.Tuple(in).Key(), false
	for i := range key.Len() {
		if field := key.Field(i); field.Kind() != value.KindInt32 {
			continue
		} else if field.Int() < 0 && !j.task.info().RoutesByRange() {
			out.Reject(in, errSplitKey)
			return key, false
		}
		narrow = true
	}
	if narrow {
		return key.Widened(), true
	}
	return key, true
}

func hasNull(key state.Key) bool {
	for i := range key.Len() {
		if key.Field(i).Kind() == value.KindNull {
			return true
		}
	}
	return false
}

// joinableKey is keyOf, but also deals with a tuple that can have no partner, since its key has a null.
func (j *joiner) joinableKey(in Tuple, side rows.Side, out *Collector) (_ state.Key, joinable bool, _ error) {
	key, ok := j.keyOf(in, out)
	if !ok || !hasNull(key) {
		return key, ok, nil
	} else if !j.isOuter(side) {
		return key, false, nil
	}
	return key, false, j.Emit(joinedOf(key, side, j.views[side].show(in), j.missing(side.Other())), out)
}

func joinedOf(key state.Key, side rows.Side, own, other Row) Joined {
	if side == rows.Right {
		own, other = other, own
	}
	return Joined{Key: Key(key), Left: own, Right: other}
}

func (j *joiner) missing(side rows.Side) Row { return Row{&j.missingViews[side]} }

func (j *joiner) decode(side rows.Side, row rows.Row) Row {
	return j.codecs[side].decode(row, &j.views[side])
}

// joinWithStored emits a tuple with each row of the other side within a period, and reports whether there was one.
func (j *joiner) joinWithStored(key state.Key, side rows.Side, in Tuple, from, through instant.T, out *Collector) (e *state.Entry[rows.Stored], matched bool, _ error) {
	e = j.table.Find(key)
	if e == nil {
		return nil, false, nil
	}
	own, other := j.views[side].show(in), side.Other()
	err := rows.Buffer{Table: j.table, Key: key, Entry: e}.Each(other, from, through, j.isOuter(other), func(row rows.Row) error {
		matched = true
		(*flow.Outbox)(out).SetTime(max(own.view.time, row.Time()))
		return j.Emit(joinedOf(key, side, own, j.decode(other, row)), out)
	})
	return e, matched, err
}

// add stores a tuple. e is its key's entry, or nil if the caller has none.
func (j *joiner) add(key state.Key, e *state.Entry[rows.Stored], side rows.Side, in Tuple, at instant.T, matched bool) rows.Buffer {
	if e == nil {
		e = j.table.Edit(key)
	}
	b := rows.Buffer{Table: j.table, Key: key, Entry: e}
	row := j.codecs[side].encode(in, at)
	if matched {
		row.SetMatched()
	}
	b.Add(side, row)
	return b
}

// dueBy makes sure that a key's deadline is no later than due.
func (j *joiner) dueBy(b rows.Buffer, due instant.T) {
	if b.Entry.Due() == 0 || due < b.Entry.Due() {
		j.table.SetDue(b.Entry, due)
	}
}

// reschedule ends a deadline's callback. It removes a key without rows, and otherwise sets its next deadline, if any.
func (j *joiner) reschedule(b rows.Buffer, due instant.T) {
	if b.Has(rows.Left) || b.Has(rows.Right) {
		j.table.SetDue(b.Entry, due)
	} else {
		j.table.Remove(b.Entry)
	}
}

// emitDue calls Emit from a deadline's callback, where a result that keeps failing becomes a dead letter.
func (j *joiner) emitDue(joined Joined, at instant.T, out *Collector) error {
	(*flow.Outbox)(out).SetTime(at)
	return j.task.call(callback{
		run: func() error { return j.Emit(joined, out) },
		describe: func() (string, Value) {
			name := fmt.Sprintf("the join of the key %q at %s and %s", joined.Key, joined.Left.Time().Format(time.RFC3339Nano), joined.Right.Time().Format(time.RFC3339Nano))
			return name, Map(String("key"), joined.Key.list(), String("left"), joined.Left.record(), String("right"), joined.Right.record())
		},
	})
}

// Flush emits what waits for the watermark, if the input has ended. The task has fired each key's first deadline then,
// but not those that follow.
func (j *joiner) Flush(*Collector) (err error) {
	for err == nil && j.store.InputEnded && j.store.NextTimer(state.EventTime) != 0 {
		err = j.store.FireAllTimers(0)
	}
	return err
}

func (j *joiner) handleLateRow(in Tuple, out *Collector) {
	j.handleLate(in, out, "its event time is before", "")
}
