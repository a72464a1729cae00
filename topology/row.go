package topology

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/gale/gale/internal/engine/flow"
	"github.com/gale/gale/internal/engine/instant"
	"github.com/gale/gale/internal/engine/rows"
	"github.com/gale/gale/internal/engine/value"
)

// Row is a tuple as a join or a ranking has stored it. It is valid only until the function that has got it returns, but
// its values are safe to keep.
//
// The zero Row is the missing side of an outer join. All of its fields are null.
type Row struct {
	fields []string
	values []value.Value
	time   instant.T
}

// IsMissing reports whether the row is the missing side of an outer join.
func (r Row) IsMissing() bool { return r.fields == nil }

// Field returns the field of this name. It panics if the row's stream has none. A field is null if it was added to the
// stream after the row was stored.
func (r Row) Field(name string) Value {
	for i, field := range r.fields {
		if field == name {
			return r.Value(i)
		}
	}
	if !r.IsMissing() {
		panic(fmt.Sprintf("the row has no field %q, only %q", name, r.fields))
	}
	return Value{}
}

// Value returns field number i, from 0.
func (r Row) Value(i int) Value {
	if uint(i) < uint(len(r.values)) {
		return Value(r.values[i])
	} else if uint(i) >= uint(len(r.fields)) && !r.IsMissing() {
		panic(fmt.Sprintf("there is no field %d in a row whose fields count from 0 and are %q", i, r.fields))
	}
	return Value{}
}

// Values returns a copy of all fields.
func (r Row) Values() []Value { return r.appendValues(make([]Value, 0, usualWidth)) }

func (r Row) appendValues(to []Value) []Value {
	to = append(to, publicValues(r.values)...)
	for range len(r.fields) - len(r.values) {
		to = append(to, Value{})
	}
	return to
}

// Time returns the row's event time in UTC, or the zero time if it has none.
func (r Row) Time() time.Time { return r.time.Time() }

func rowOf(in Tuple) Row {
	t := flow.Tuple(in)
	return Row{nonNil(t.Stream().Fields), t.Values(), t.Time()}
}

func nonNil(fields []string) []string {
	if fields == nil {
		return []string{}
	}
	return fields
}

// record returns the row for a dead letter.
func (r Row) record() Value {
	var items []Value
	for i, field := range r.fields {
		items = append(items, String(field), r.Value(i))
	}
	return Map(items...)
}

// rowCodec stores the tuples of a bolt's inputs as rows, and reads them back.
type rowCodec struct {
	// schemas has each input's fields, and each of their beginnings, since a row may be from before fields were added.
	schemas []rowSchema
	// stream is that of the last tuple that was stored, and schema its schema.
	stream *flow.Stream
	schema rows.Schema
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
			c.schemas = append(c.schemas, rowSchema{rows.SchemaOf(stream.Fields), nonNil(stream.Fields)})
			for n := range stream.Fields {
				earlier = append(earlier, rowSchema{rows.SchemaOf(stream.Fields[:n]), stream.Fields})
			}
		}
	}
	c.schemas = slices.Concat(c.schemas, earlier)
	return c
}

func (c *rowCodec) append(buf []byte, in Tuple, at instant.T) []byte {
	t := flow.Tuple(in)
	if t.Stream() != c.stream {
		c.stream, c.schema = t.Stream(), rows.SchemaOf(t.Stream().Fields)
	}
	return rows.Append(buf, at, c.schema, t.Values())
}

var errFieldsChanged = errors.New("a stored row has other fields than the bolt's input has now; add new fields only at the end of a stream, or give the bolt another id")

// decode puts the row's values in room. It panics if the row cannot be read, since the state is then of no use.
func (c *rowCodec) decode(row rows.Row, room *[]value.Value) Row {
	values, err := row.Values(*room)
	if err != nil {
		panic(err)
	}
	*room = values
	for _, schema := range c.schemas {
		if schema.id == row.Schema() {
			return Row{schema.fields, values, row.Time()}
		}
	}
	panic(errFieldsChanged)
}
