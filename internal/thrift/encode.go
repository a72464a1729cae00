package thrift

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"reflect"
	"slices"

	apache "github.com/apache/thrift/lib/go/thrift"
)

// Marshal returns v in the binary protocol. Equal values give equal bytes.
func Marshal(v any) ([]byte, error) {
	e := newEncoder()
	err := e.encode(v)
	return e.buffer.Bytes(), err
}

// An encoder writes to memory, where the protocol's calls cannot fail.
type encoder struct {
	buffer   *bytes.Buffer
	protocol *apache.TBinaryProtocol
}

// inMemory is the context of protocol calls on a buffer, which never wait.
var inMemory = context.Background()

func newEncoder() encoder {
	buffer := new(bytes.Buffer)
	return encoder{buffer, apache.NewTBinaryProtocolConf(&apache.TMemoryBuffer{Buffer: buffer}, nil)}
}

func (e encoder) encode(v any) error {
	if v == nil {
		return errors.New("cannot encode nil")
	}
	s, err := schemaOf(reflect.TypeOf(v))
	if err != nil {
		return err
	}
	return e.value(s, reflect.ValueOf(v))
}

func (e encoder) value(s *schema, v reflect.Value) error {
	v = reflect.Indirect(v)
	if !v.IsValid() {
		return fmt.Errorf("nil where a %s is needed", s.goType)
	}
	switch s.wire {
	case apache.BOOL:
		return e.protocol.WriteBool(inMemory, v.Bool())
	case apache.BYTE, apache.I16, apache.I32, apache.I64:
		e.integer(v.Int(), integerSize(s.wire))
		return nil
	case apache.DOUBLE:
		return e.protocol.WriteDouble(inMemory, v.Float())
	case apache.STRING:
		if v.Kind() == reflect.String {
			return e.protocol.WriteString(inMemory, v.String())
		}
		return e.protocol.WriteBinary(inMemory, v.Bytes())
	case apache.STRUCT:
		return e.structure(s, v)
	case apache.MAP:
		return e.entries(s, v)
	default:
		// A set's header is that of a list.
		err := e.protocol.WriteListBegin(inMemory, s.elem.wire, v.Len())
		for i := 0; i < v.Len() && err == nil; i++ {
			err = e.value(s.elem, v.Index(i))
		}
		return err
	}
}

func (e encoder) structure(s *schema, v reflect.Value) error {
	written := 0
	for i := range s.fields {
		f := &s.fields[i]
		member := v.Field(f.index)
		mayOmit := f.optional || s.union || (!f.required && member.Kind() == reflect.Pointer)
		if mayOmit && member.IsZero() {
			continue
		}
		if f.schema.goType == reflect.TypeFor[Widened]() {
			e.fieldHeader(f.id, apache.I32)
			e.integer(reflect.Indirect(member).Int(), integerSize(apache.I32))
		}
		if err := e.field(f.id, f.schema, member); err != nil {
			return fmt.Errorf("%s.%s: %w", s.goType.Name(), f.name, err)
		}
		written++
	}
	if s.union && written != 1 {
		return fmt.Errorf("union %s has %d fields set, not one", s.goType.Name(), written)
	}
	return e.protocol.WriteFieldStop(inMemory)
}

func (e encoder) field(id int16, s *schema, v reflect.Value) error {
	e.fieldHeader(id, s.wire)
	return e.value(s, v)
}

func (e encoder) fieldHeader(id int16, wire apache.TType) {
	e.integer(int64(wire)<<16|int64(uint16(id)), 3)
}

// integer writes the low bytes of n, the highest first.
func (e encoder) integer(n int64, size int) {
	var raw [8]byte
	binary.BigEndian.PutUint64(raw[:], uint64(n))
	e.buffer.Write(raw[len(raw)-size:])
}

func (e encoder) entries(s *schema, v reflect.Value) error {
	entry := func(i int) (key, value reflect.Value) { return v.Index(i).Field(0), v.Index(i).Field(1) }
	if v.Kind() == reflect.Map {
		keys := v.MapKeys()
		slices.SortFunc(keys, compareKeys)
		entry = func(i int) (key, value reflect.Value) { return keys[i], v.MapIndex(keys[i]) }
	}
	err := e.protocol.WriteMapBegin(inMemory, s.key.wire, s.elem.wire, v.Len())
	for i := 0; i < v.Len() && err == nil; i++ {
		key, value := entry(i)
		if err = e.value(s.key, key); err == nil {
			err = e.value(s.elem, value)
		}
	}
	return err
}

func compareKeys(a, b reflect.Value) int {
	switch {
	case a.Kind() == reflect.String:
		return cmp.Compare(a.String(), b.String())
	case a.CanInt():
		return cmp.Compare(a.Int(), b.Int())
	case a.Kind() == reflect.Struct:
		for i := range a.NumField() {
			if order := compareKeys(a.Field(i), b.Field(i)); order != 0 {
				return order
			}
		}
		return 0
	default:
		return cmp.Compare(fmt.Sprint(a), fmt.Sprint(b))
	}
}
