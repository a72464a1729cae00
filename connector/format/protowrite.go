package format

import (
	"errors"
	"fmt"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/gale/gale/connector"
	"github.com/gale/gale/topology"
)

// A protoWriter fills messages from values.
type protoWriter struct{ times *times }

func (w protoWriter) message(m protoreflect.Message, v topology.Value) error {
	fields := m.Descriptor().Fields()
	switch shapeOf(m.Descriptor()) {
	case shapeTimestamp:
		at, err := w.times.timeOf(v)
		m.Set(fields.Get(0), protoreflect.ValueOfInt64(at.Unix()))
		m.Set(fields.Get(1), protoreflect.ValueOfInt32(int32(at.Nanosecond())))
		return err
	case shapeDecimal:
		decimal, err := connector.DecimalOf(v)
		if err != nil {
			return err
		}
		digits, scale := decimal.Decimal()
		m.Set(fields.Get(0), protoreflect.ValueOfBytes(twosComplement(digits, 0)))
		m.Set(fields.Get(1), protoreflect.ValueOfUint32(uint32(digitCount(digits))))
		m.Set(fields.Get(2), protoreflect.ValueOfInt32(int32(scale)))
		return nil
	case shapeWrapper:
		return w.field(m, fields.Get(0), v)
	case shapeJSON:
		return w.json(m, v)
	}
	if v.Kind() != topology.KindMap {
		return mismatch(v, fmt.Sprintf("map, which the message %s needs", m.Descriptor().FullName()))
	}
	for key, member := range v.Entries() {
		field := fields.ByName(protoreflect.Name(key.String()))
		if field == nil && !member.IsNull() {
			return errNoSuchField(key, string(m.Descriptor().FullName()))
		} else if field == nil || member.IsNull() && (field.HasPresence() || field.Cardinality() == protoreflect.Repeated) {
			continue
		}
		if err := w.field(m, field, member); err != nil {
			return inMember(key.String(), err)
		}
	}
	return nil
}

func (w protoWriter) json(m protoreflect.Message, v topology.Value) error {
	name := protoreflect.Name("number_value")
	switch v.Kind() {
	case topology.KindNull:
		name, v = "null_value", topology.Int(0)
	case topology.KindBool:
		name = "bool_value"
	case topology.KindString, topology.KindTimestamp:
		name = "string_value"
	case topology.KindList:
		name = "list_value"
	case topology.KindMap:
		name = "struct_value"
	}
	return w.field(m, m.Descriptor().Fields().ByName(name), v)
}

func (w protoWriter) field(m protoreflect.Message, field protoreflect.FieldDescriptor, v topology.Value) error {
	switch oneof := field.ContainingOneof(); {
	case field.IsMap():
		return w.entries(field, m.Mutable(field).Map(), v)
	case field.IsList():
		return w.list(field, m.Mutable(field).List(), v)
	case v.IsNull():
		return errors.New("null would be read as zero or as empty; make the field optional in the schema")
	case oneof != nil && m.WhichOneof(oneof) != nil:
		return fmt.Errorf("%s is set too, but the oneof %s holds only one", m.WhichOneof(oneof).Name(), oneof.Name())
	}
	converted, err := w.single(field, m.NewField(field), v)
	if err == nil {
		m.Set(field, converted)
	}
	return err
}

func (w protoWriter) list(field protoreflect.FieldDescriptor, items protoreflect.List, v topology.Value) error {
	if v.Kind() != topology.KindList {
		return mismatch(v, "list")
	}
	for item := range v.Items() {
		converted, err := w.single(field, items.NewElement(), item)
		if err != nil {
			return err
		}
		items.Append(converted)
	}
	return nil
}

func (w protoWriter) entries(field protoreflect.FieldDescriptor, entries protoreflect.Map, v topology.Value) error {
	if v.Kind() != topology.KindMap {
		return mismatch(v, "map")
	}
	for name, member := range v.Entries() {
		key, err := w.single(field.MapKey(), protoreflect.Value{}, name)
		if err != nil {
			return err
		} else if entries.Has(key.MapKey()) {
			return fmt.Errorf("the map has the key %.100q twice", name)
		}
		converted, err := w.single(field.MapValue(), entries.NewValue(), member)
		if err != nil {
			return inMember(name.String(), err)
		}
		entries.Set(key.MapKey(), converted)
	}
	return nil
}

// single converts one value that is not a list or a map field. For a message field, it fills and returns empty.
func (w protoWriter) single(field protoreflect.FieldDescriptor, empty protoreflect.Value, v topology.Value) (protoreflect.Value, error) {
	switch field.Kind() {
	case protoreflect.MessageKind, protoreflect.GroupKind:
		return empty, w.message(empty.Message(), v)
	case protoreflect.BoolKind:
		flag, err := boolOf(v)
		return protoreflect.ValueOfBool(flag), err
	case protoreflect.FloatKind:
		f, err := floatOf(v, 32)
		return protoreflect.ValueOfFloat32(float32(f)), err
	case protoreflect.DoubleKind:
		f, err := floatOf(v, 64)
		return protoreflect.ValueOfFloat64(f), err
	case protoreflect.BytesKind:
		b, err := bytesOf(v)
		return protoreflect.ValueOfBytes(b), err
	case protoreflect.StringKind:
		text, err := textOf(v)
		return protoreflect.ValueOfString(text), err
	case protoreflect.EnumKind:
		number, err := enumOf(field.Enum(), v)
		return protoreflect.ValueOfEnum(number), err
	case protoreflect.Uint32Kind, protoreflect.Fixed32Kind:
		n, err := uintOf(v, 32)
		return protoreflect.ValueOfUint32(uint32(n)), err
	case protoreflect.Uint64Kind, protoreflect.Fixed64Kind:
		n, err := uintOf(v, 64)
		return protoreflect.ValueOfUint64(n), err
	case protoreflect.Int32Kind, protoreflect.Sint32Kind, protoreflect.Sfixed32Kind:
		n, err := intOf(v, 32)
		return protoreflect.ValueOfInt32(int32(n)), err
	}
	n, err := intOf(v, 64)
	return protoreflect.ValueOfInt64(n), err
}

// enumOf converts a name or a number to an enum value. Only an open enum, as in proto3, accepts a number that has no
// name.
func enumOf(enum protoreflect.EnumDescriptor, v topology.Value) (protoreflect.EnumNumber, error) {
	if named := enum.Values().ByName(protoreflect.Name(v.String())); named != nil {
		return named.Number(), nil
	}
	n, err := intOf(v, 32)
	if number := protoreflect.EnumNumber(n); err == nil && (!enum.IsClosed() || enum.Values().ByNumber(number) != nil) {
		return number, nil
	}
	return 0, mismatch(v, "value of "+string(enum.FullName()))
}
