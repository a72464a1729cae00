package flow

import (
	"errors"
	"fmt"

	"github.com/gale/gale/internal/engine/instant"
	"github.com/gale/gale/internal/engine/state"
	"github.com/gale/gale/internal/engine/value"
	"github.com/gale/gale/internal/engine/valuewire"
)

// treeEdge is a tuple's membership in one tuple tree.
type treeEdge struct {
	root RootID
	edge uint64
}

// record is a tuple that a bolt has received. A task reuses one record, Outbox.input, for all tuples that it
// borrows. A kept tuple has its own.
type record struct {
	// generation changes whenever the record is reused, which makes its old handles stale.
	generation uint64
	// values has the tuple's width fields, from Tuple.at on. For a borrowed tuple it is the whole batch's slice.
	values []value.Value
	width  int
	// root and edge are the tuple's first tree, and extraTrees the others. root is 0 if the tuple is not tracked.
	root RootID
	edge uint64
	// children is the XOR of the ids of the edges from this tuple to its children.
	children   uint64
	extraTrees []treeEdge
	source     *inputStream
	from       int
	time       instant.T

	outbox *Outbox
	inputs *PendingInputs
	kept   *keptState // nil while borrowed
	// retried is the kept tuple that a borrowed one is a retry of, or nil.
	retried *record
}

// Tuple is a handle on a record. It goes stale when the record is reused.
type Tuple struct {
	rec        *record
	generation uint64
	at         int
}

var (
	errStale    = errors.New("a tuple was used after its Execute had returned; call Keep to hold on to it")
	errBorrowed = errors.New("a borrowed tuple was used outside its task's goroutine; call Keep and pass the result on")
)

func (t Tuple) record() *record {
	if t.rec.generation != t.generation {
		panic(Misuse{errStale})
	}
	return t.rec
}

// Values returns the tuple's fields. The slice is borrowed as the tuple is.
func (t Tuple) Values() []value.Value { return t.record().values[t.at:][:t.rec.width] }

// Value returns one field.
func (t Tuple) Value(i int) value.Value {
	if rec := t.record(); uint(i) < uint(rec.width) {
		return rec.values[t.at+i]
	}
	panic(noFieldError{t.rec.source, i})
}

type noFieldError struct {
	source *inputStream
	index  int
}

func (e noFieldError) Error() string {
	return fmt.Sprintf("there is no field %d on %v, whose fields count from 0 and are %q", e.index, e.source.stream, e.source.stream.Fields)
}

// Stream returns the stream that the tuple came on.
func (t Tuple) Stream() *Stream { return t.record().source.stream }

// From returns the task that emitted the tuple.
func (t Tuple) From() int { return t.record().from }

// Time returns the tuple's event time, or 0.
func (t Tuple) Time() instant.T { return t.record().time }

// Key returns what the tuple was grouped by.
func (t Tuple) Key() state.Key {
	if rec := t.record(); len(rec.source.key) == 1 {
		if v := rec.values[t.at+rec.source.key[0]]; !v.IsCollection() {
			return state.FieldKey(v)
		}
	}
	return t.keySlow()
}

// AppendGroupingKey appends the encoded fields of the tuple's fields grouping. Under any other grouping it appends
// nothing.
func (t Tuple) AppendGroupingKey(to []byte) []byte {
	for _, field := range t.record().source.key {
		to = valuewire.Append(to, valuewire.Canonical(t.Value(field)))
	}
	return to
}

func (t Tuple) keySlow() state.Key {
	switch s := t.rec.source; {
	case s.partialKey:
		panic(Misuse{fmt.Errorf("the tuples of %v have no key, since a partial key grouping gives each to two tasks; use a fields grouping", s.stream)})
	case s.key == nil:
		return state.TaskKey(t.rec.inputs.index)
	case len(s.key) == 1:
		return state.FieldKey(valuewire.Canonical(t.Value(s.key[0])))
	default:
		return state.FieldsKey(valuewire.Canonical(value.Select(nil, t.Values(), s.key)))
	}
}

// Keep returns a copy that stays valid after Execute. The copy is a child of the borrowed tuple in each of its
// trees, so the two are acked independently, and on any goroutines.
func (t Tuple) Keep() Tuple {
	in := t.record()
	if in.kept != nil {
		return t
	}
	// One allocation holds the record, its state and the values of a narrow tuple.
	owned := new(struct {
		record
		keptState
		inline [2]value.Value
	})
	edge := in.outbox.newEdgeID()
	in.children ^= edge
	owned.record = record{
		values: append(owned.inline[:0], t.Values()...), width: in.width,
		root: in.root, edge: edge, source: in.source, from: in.from, time: in.time, inputs: in.inputs, kept: &owned.keptState,
	}
	for _, extra := range in.extraTrees {
		owned.extraTrees = append(owned.extraTrees, treeEdge{extra.root, edge})
	}
	in.inputs.add(&owned.record, in.retried)
	return Tuple{rec: &owned.record}
}

// IsTracked reports whether the tuple belongs to any tree.
func (t Tuple) IsTracked() bool { return t.record().root != 0 }

// Roots returns the trees that the tuple belongs to.
func (t Tuple) Roots() (roots []RootID) {
	rec := t.record()
	if rec.root != 0 {
		roots = append(roots, rec.root)
	}
	for _, extra := range rec.extraTrees {
		roots = append(roots, extra.root)
	}
	return roots
}

// OriginalRoots returns the trees that the tuple belongs to, or belonged to until a checkpoint saved it and acked
// them.
func (t Tuple) OriginalRoots() []RootID {
	rec := t.record()
	if rec.retried != nil {
		rec = rec.retried
	}
	if rec.kept != nil && rec.kept.originalRoots != nil {
		return rec.kept.originalRoots
	}
	return t.Roots()
}

// AsMap returns the tuple as a map of its fields.
func (t Tuple) AsMap() value.Value {
	names, values := t.Stream().Fields, t.Values()
	return value.Collection(value.KindMap, 2*len(names), func(i int) value.Value {
		if i%2 == 0 {
			return value.String(names[i/2])
		}
		return values[i/2]
	})
}

// IsKept reports whether the tuple has come from Keep.
func (t Tuple) IsKept() bool { return t.rec.kept != nil }
