package topology

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/gale/gale/internal/engine/flow"
	"github.com/gale/gale/internal/engine/instant"
	"github.com/gale/gale/internal/engine/rows"
)

// Row is a tuple as a join or a ranking has stored it. It is valid only until the function that has got it returns, but
// its values are safe to keep.
//
// The missing side of an outer join has the fields of its stream, and all of them are null.
type Row struct{ view *rowView }

// A rowView is what a Row shows. An operator has a few, and reuses them.
type rowView struct {
	names   []string
	values  rows.Fields
	time    instant.T
	missing bool
}

// IsMissing reports whether the row is the missing side of an outer join.
func (r Row) IsMissing() bool { return r.view == nil || r.view.missing }

func (r Row) names() []string {
	if r.view == nil {
		return nil
	}
	return r.view.names
}

// Field returns the field of this name. It panics if the row's stream has none. A field is null if it was added to the
// stream after the row was stored.
func (r Row) Field(name string) Value {
	for i, field := range r.names() {
		if field == name {
			return r.Value(i)
		}
	}
	if !r.IsMissing() {
		panic(fmt.Sprintf("the row has no field %q, only %q", name, r.names()))
	}
	return Value{}
}

// Value returns field number i, from 0.
func (r Row) Value(i int) Value {
	if v := r.view; v != nil && uint(i) < uint(len(v.values.Decoded)) {
		return Value(v.values.Decoded[i])
	}
	return r.decodeValue(i)
}

func (r Row) decodeValue(i int) Value {
	if r.IsMissing() {
		return Value{}
	} else if uint(i) >= uint(len(r.view.names)) {
		panic(fmt.Sprintf("there is no field %d in a row whose fields count from 0 and are %q", i, r.view.names))
	}
	if values := r.view.decode(i + 1); i < len(values) {
		return values[i]
	}
	return Value{}
}

// decode returns at least the first n values, if the row has so many. It panics if the row cannot be read, since the state
// is then of no use.
func (v *rowView) decode(n int) []Value {
	if err := v.values.Decode(n); err != nil {
		panic(err)
	}
	return publicValues(v.values.Decoded)
}

// Values returns a copy of all fields.
func (r Row) Values() []Value { return r.appendValues(make([]Value, 0, usualWidth)) }

func (r Row) appendValues(to []Value) []Value {
	if r.view == nil {
		return to
	}
	values := r.view.decode(len(r.view.names))
	to = append(to, values...)
	for range len(r.view.names) - len(values) {
		to = append(to, Value{})
	}
	return to
}

// Time returns the row's event time in UTC, or the zero time if it has none.
func (r Row) Time() time.Time {
	if r.IsMissing() {
		return time.Time{}
	}
	return r.view.time.Time()
}

// show makes the view that of a tuple.
func (v *rowView) show(in Tuple) Row {
	t := flow.Tuple(in)
	v.names, v.time = t.Stream().Fields, t.Time()
	v.values.SetValues(t.Values())
	return Row{v}
}

// record returns the row for a dead letter.
func (r Row) record() Value {
	var items []Value
	for i, field := range r.names() {
		items = append(items, String(field), r.Value(i))
	}
	return Map(items...)
}

// rowCodec stores the tuples of a bolt's inputs as rows, and reads them back.
type rowCodec struct {
	// schemas has each input's fields, and each of their beginnings, since a row may be from before fields were added.
	schemas []rowSchema
	// stream is that of the last tuple that was stored, and schema its schema.
	stream  *flow.Stream
	schema  rows.Schema
	encoded rows.Row
}

type rowSchema struct {
	id     rows.Schema
	fields []string
}

// newRowCodec takes the inputs of the task's bolt that include accepts.
func newRowCodec(task *Task, include func(component, stream string) bool) *rowCodec {
	c, info := &rowCodec{}, task.info()
	var earlier []rowSchema
	for _, source := range info.Topology.Components {
		for _, stream := range source.Streams {
			isInput := false
			for _, in := range info.Component.Inputs {
				isInput = isInput || in.Component == source.ID && in.Stream == stream.ID
			}
			if !isInput || !include(source.ID, stream.ID) {
				continue
			}
			c.schemas = append(c.schemas, rowSchema{rows.SchemaOf(stream.Fields), stream.Fields})
			for n := range stream.Fields {
				earlier = append(earlier, rowSchema{rows.SchemaOf(stream.Fields[:n]), stream.Fields})
			}
		}
	}
	c.schemas = slices.Concat(c.schemas, earlier)
	return c
}

// encode returns a row that is valid until the next call.
func (c *rowCodec) encode(in Tuple, at instant.T) rows.Row {
	t := flow.Tuple(in)
	if t.Stream() != c.stream {
		c.stream, c.schema = t.Stream(), rows.SchemaOf(t.Stream().Fields)
	}
	c.encoded = rows.Append(c.encoded[:0], at, c.schema, t.Values())
	return c.encoded
}

var errFieldsChanged = errors.New("a stored row has other fields than the bolt's input has now; add new fields only at the end of a stream, or give the bolt another id")

// decode shows a stored row in a view.
func (c *rowCodec) decode(row rows.Row, view *rowView) Row {
	if !view.values.SetRow(row) {
		return Row{view}
	}
	for _, schema := range c.schemas {
		if schema.id == row.Schema() {
			view.names, view.time = schema.fields, row.Time()
			return Row{view}
		}
	}
	panic(errFieldsChanged)
}
