package format

import (
	"cmp"
	"fmt"
	"math"
	"math/big"
	"slices"
	"time"
	"unicode/utf8"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/gale/gale/topology"
)

// A protoReader turns messages into values.
type protoReader struct {
	columns []column
	builder
}

func (r *protoReader) read(descriptor protoreflect.MessageDescriptor, payload []byte, into []topology.Value) error {
	whole, err := r.readAll(descriptor, payload)
	if err != nil {
		return fmt.Errorf("the payload is no %s: %w", descriptor.FullName(), err)
	}
	return fill(r.columns, whole, into)
}

func (r *protoReader) readAll(descriptor protoreflect.MessageDescriptor, payload []byte) (none topology.Value, _ error) {
	if err := new(protoScan).message(descriptor, payload, 1); err != nil {
		return none, err
	}
	message := dynamicpb.NewMessage(descriptor)
	if err := (proto.UnmarshalOptions{RecursionLimit: maxMessageDepth}).Unmarshal(payload, message); err != nil {
		return none, err
	}
	defer r.reset()
	return r.message(message)
}

func (r *protoReader) message(m protoreflect.Message) (none topology.Value, _ error) {
	fields := m.Descriptor().Fields()
	switch shapeOf(m.Descriptor()) {
	case shapeTimestamp:
		seconds, nanos := m.Get(fields.Get(0)).Int(), m.Get(fields.Get(1)).Int()
		if nanos < 0 || nanos >= int64(time.Second) {
			return none, fmt.Errorf("a timestamp cannot have %d nanoseconds", nanos)
		}
		return topology.Timestamp(time.Unix(seconds, nanos)), checkSeconds(seconds)
	case shapeDecimal:
		return decimalFrom(m.Get(fields.Get(0)).Bytes(), m.Get(fields.Get(2)).Int())
	case shapeWrapper:
		return r.field(m, fields.Get(0))
	case shapeJSON:
		if set := m.WhichOneof(m.Descriptor().Oneofs().Get(0)); set != nil && set.Kind() != protoreflect.EnumKind {
			return r.field(m, set)
		}
		return none, nil
	}
	start, err := r.begin()
	for i := 0; i < fields.Len() && err == nil; i++ {
		name := string(fields.Get(i).Name())
		if r.depth == 1 && !needs(r.columns, name) {
			continue
		}
		var v topology.Value
		v, err = r.field(m, fields.Get(i))
		if err != nil {
			return none, inMember(name, err)
		}
		err = r.add(topology.String(name), v)
	}
	if err != nil {
		return none, err
	}
	return r.endMap(start), nil
}

func (r *protoReader) field(m protoreflect.Message, field protoreflect.FieldDescriptor) (topology.Value, error) {
	switch {
	case field.IsMap():
		return r.entries(field, m.Get(field).Map())
	case field.IsList():
		return r.list(field, m.Get(field).List())
	case field.HasPresence() && !m.Has(field) && (!field.HasDefault() || field.ContainingOneof() != nil):
		return topology.Value{}, nil
	}
	return r.single(field, m.Get(field))
}

func (r *protoReader) list(field protoreflect.FieldDescriptor, items protoreflect.List) (v topology.Value, _ error) {
	start, err := r.begin()
	for i := 0; i < items.Len() && err == nil; i++ {
		v, err = r.single(field, items.Get(i))
		if err == nil {
			err = r.add(v)
		}
	}
	if err != nil {
		return v, err
	}
	return r.endList(start), nil
}

// entries sorts by key, so that a payload always gives the same value.
func (r *protoReader) entries(field protoreflect.FieldDescriptor, entries protoreflect.Map) (v topology.Value, _ error) {
	keys := make([]protoreflect.MapKey, 0, entries.Len())
	for key := range entries.Range {
		keys = append(keys, key)
	}
	slices.SortFunc(keys, compareKeys)
	start, err := r.begin()
	for i := 0; i < len(keys) && err == nil; i++ {
		var key topology.Value
		key, err = r.single(field.MapKey(), keys[i].Value())
		if err == nil {
			v, err = r.single(field.MapValue(), entries.Get(keys[i]))
		}
		if err == nil {
			err = r.add(key, v)
		}
	}
	if err != nil {
		return v, err
	}
	return r.endMap(start), nil
}

func compareKeys(a, b protoreflect.MapKey) int {
	switch a.Interface().(type) {
	case int32, int64:
		return cmp.Compare(a.Int(), b.Int())
	case uint32, uint64:
		return cmp.Compare(a.Uint(), b.Uint())
	}
	return cmp.Compare(a.String(), b.String())
}

func (r *protoReader) single(field protoreflect.FieldDescriptor, v protoreflect.Value) (topology.Value, error) {
	switch field.Kind() {
	case protoreflect.MessageKind, protoreflect.GroupKind:
		return r.message(v.Message())
	case protoreflect.BoolKind:
		return topology.Bool(v.Bool()), nil
	case protoreflect.FloatKind:
		return topology.Float32(float32(v.Float())), nil
	case protoreflect.DoubleKind:
		return topology.Float64(v.Float()), nil
	case protoreflect.BytesKind:
		return topology.Bytes(v.Bytes()), nil
	case protoreflect.StringKind:
		if !utf8.ValidString(v.String()) {
			return topology.Value{}, fmt.Errorf("the string %.60q is no UTF-8", v.String())
		}
		return topology.String(v.String()), nil
	case protoreflect.EnumKind:
		if known := field.Enum().Values().ByNumber(v.Enum()); known != nil {
			return topology.String(string(known.Name())), nil
		}
		return topology.Int64(int64(v.Enum())), nil
	case protoreflect.Uint32Kind, protoreflect.Fixed32Kind, protoreflect.Uint64Kind, protoreflect.Fixed64Kind:
		if v.Uint() > math.MaxInt64 {
			return topology.BigInt(new(big.Int).SetUint64(v.Uint())), nil
		}
		return topology.Int64(int64(v.Uint())), nil
	}
	return topology.Int64(v.Int()), nil
}
