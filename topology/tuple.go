package topology

import (
	"fmt"
	"unsafe"

	"github.com/gale/gale/internal/engine/flow"
)

// Tuple is a bolt's input. It is valid only until Execute returns, and a later use panics with a message that says
// so. Its values are always safe to keep. To keep the tuple itself, call [Tuple.Keep].
type Tuple flow.Tuple

// Len returns the number of fields.
func (t Tuple) Len() int { return len(flow.Tuple(t).Values()) }

// Value returns field number i, from 0.
func (t Tuple) Value(i int) Value { return Value(flow.Tuple(t).Value(i)) }

// Field returns the field of this name. It panics if the stream has none.
func (t Tuple) Field(name string) Value {
	stream := flow.Tuple(t).Stream()
	for i, field := range stream.Fields {
		if field == name {
			return t.Value(i)
		}
	}
	panic(fmt.Sprintf("%v has no field %q, only %q", stream, name, stream.Fields))
}

// Fields returns the names of the fields, in their order. Do not change the slice.
func (t Tuple) Fields() []string { return flow.Tuple(t).Stream().Fields }

// AsMap returns a map from the name of each field to its value.
func (t Tuple) AsMap() Value { return Value(flow.Tuple(t).AsMap()) }

// Values returns a copy of all fields.
func (t Tuple) Values() []Value { return t.appendValues(make([]Value, 0, usualWidth)) }

// usualWidth is a constant capacity for a copy of a tuple's fields. It lets the copy lie on the caller's stack, unless the
// caller keeps it.
const usualWidth = 8

func (t Tuple) appendValues(to []Value) []Value {
	return append(to, publicValues(flow.Tuple(t).Values())...)
}

// Component returns the id of the component that emitted the tuple.
func (t Tuple) Component() string { return flow.Tuple(t).Stream().Source.ID }

// Stream returns the name of the stream that the tuple came on.
func (t Tuple) Stream() string { return flow.Tuple(t).Stream().ID }

// Task returns the id of the task that emitted the tuple.
func (t Tuple) Task() int { return flow.Tuple(t).From() }

// Keep returns a copy that the bolt owns, and may use on any goroutine. The tuple is then not acked when Execute
// returns: its tree stays open until the bolt passes the copy to [Collector.Ack] or [Collector.Fail]. If the task
// crashes first, the copy is failed.
func (t Tuple) Keep() Tuple { return Tuple(flow.Tuple(t).Keep()) }

func engineTuples(tuples []Tuple) []flow.Tuple { return *(*[]flow.Tuple)(unsafe.Pointer(&tuples)) }
