package format

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// An avroResolver implements the schema resolution of Avro's specification. It makes a type that reads the writer's
// bytes into the reader's shape. As in Java, a mismatch fails only the records that contain the mismatched part.
type avroResolver struct {
	times *times
	// done has the pairs that are already resolved, which ends the recursion for recursive types.
	done map[[2]*avroType]*avroType
}

func (r *avroResolver) resolve(writer, reader *avroType) *avroType {
	if writer.kind != avroUnion && reader.kind == avroUnion {
		for _, fits := range []func(writer, reader *avroType) bool{sameFullName, sameAvroType, promotes} {
			if i := slices.IndexFunc(reader.branches, func(branch *avroType) bool { return fits(writer, branch) }); i >= 0 {
				return r.resolve(writer, reader.branches[i])
			}
		}
	}
	pair := [2]*avroType{writer, reader}
	if t := r.done[pair]; t != nil {
		return t
	}
	t := new(*writer)
	r.done[pair] = t
	if err := r.adapt(t, reader); err != nil {
		*t = avroType{kind: avroUnresolved, err: err}
	}
	return t
}

// adapt modifies t, which is a copy of the writer's type, so that it yields values of the reader's type.
func (r *avroResolver) adapt(t, reader *avroType) error {
	if t.kind == avroUnion {
		t.branches = slices.Clone(t.branches)
		for i, branch := range t.branches {
			t.branches[i] = r.resolve(branch, reader)
		}
		return nil
	}
	if !sameAvroType(t, reader) && !promotes(t, reader) {
		return fmt.Errorf("the writer's %s is no %s, which the schema file asks for", t.name, reader.name)
	}
	// If the writer has a logical type, it stays, because its unit and scale define what the numbers mean.
	t.as = reader.kind
	if t.logical == logicalNone {
		t.avroLogicalType = reader.avroLogicalType
	}
	switch t.kind {
	case avroArray, avroMap:
		t.items = r.resolve(t.items, reader.items)
	case avroEnum:
		t.symbols = slices.Clone(t.symbols)
		for i, symbol := range t.symbols {
			if !slices.Contains(reader.symbols, symbol) {
				t.symbols[i] = reader.defaultSymbol
			}
		}
	case avroRecord:
		return r.adaptRecord(t, reader)
	}
	return nil
}

func (r *avroResolver) adaptRecord(t, reader *avroType) error {
	t.fields, t.layout = slices.Clone(t.fields), slices.Clone(reader.layout)
	for i := range t.fields {
		t.fields[i].slot = noSlot
	}
	for slot, wanted := range reader.fields {
		i := slices.IndexFunc(t.fields, func(f avroField) bool { return f.name == wanted.name })
		if i < 0 {
			i = slices.IndexFunc(t.fields, func(f avroField) bool { return slices.Contains(wanted.aliases, f.name) })
		}
		switch {
		case i >= 0 && t.fields[i].slot != noSlot:
			return inMember(wanted.name, fmt.Errorf("another field of the schema file also takes the writer's %s", t.fields[i].name))
		case i >= 0:
			t.fields[i].slot = slot
			t.fields[i].avroType = r.resolve(t.fields[i].avroType, wanted.avroType)
		case wanted.encodedDefault == nil:
			return inMember(wanted.name, errors.New("the writer's schema lacks it; give it a default in the schema file"))
		default:
			encoded, err := wanted.encodedDefault()
			if err == nil {
				t.layout[2*slot+1], err = (&avroReader{times: r.times}).readAll(wanted.avroType, encoded)
			}
			if err != nil {
				return inMember(wanted.name, fmt.Errorf("its default: %w", err))
			}
		}
	}
	return nil
}

func sameFullName(writer, reader *avroType) bool {
	return writer.name == reader.name && sameAvroType(writer, reader)
}

func sameAvroType(writer, reader *avroType) bool {
	if writer.kind != reader.kind || writer.kind == avroFixed && writer.size != reader.size {
		return false
	}
	short := func(name string) string { return name[strings.LastIndexByte(name, '.')+1:] }
	isWriters := func(name string) bool { return short(name) == short(writer.name) }
	return !writer.isNamed() || isWriters(reader.name) || slices.ContainsFunc(reader.aliases, isWriters)
}

func promotes(writer, reader *avroType) bool {
	from, to := writer.kind, reader.kind
	return from >= avroInt && from < to && to <= avroDouble || from == avroString && to == avroBytes || from == avroBytes && to == avroString
}
