package thrift

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/bits"
	"reflect"

	apache "github.com/apache/thrift/lib/go/thrift"
)

// One byte on the wire can stand for a large struct, so a decoder may allocate
// only in proportion to its input.
const (
	maxDepth           = 64
	memoryBudgetPerKiB = 64 << 10
)

// Unmarshal reads data into the value that v points to. It skips unknown
// fields, and refuses nesting beyond 64 levels or containers that would take
// more than 64 times the memory of data. The result does not share data.
func Unmarshal(data []byte, v any) error {
	return newDecoder(data).decode(v)
}

type decoder struct {
	buffer       *bytes.Buffer
	protocol     *apache.TBinaryProtocol
	memoryBudget int
}

func newDecoder(data []byte) *decoder {
	buffer := bytes.NewBuffer(data)
	limits := &apache.TConfiguration{MaxMessageSize: int32(min(len(data)+1, maxFrameLimit))}
	return &decoder{
		buffer:       buffer,
		protocol:     apache.NewTBinaryProtocolConf(&apache.TMemoryBuffer{Buffer: buffer}, limits),
		memoryBudget: (len(data)>>10 + 1) * memoryBudgetPerKiB,
	}
}

func (d *decoder) decode(v any) error {
	target := reflect.ValueOf(v)
	if target.Kind() != reflect.Pointer || target.IsNil() {
		return fmt.Errorf("cannot decode into %T: it takes a pointer", v)
	}
	s, err := schemaOf(target.Type().Elem())
	if err != nil {
		return err
	}
	return d.value(s, s.wire, target.Elem(), maxDepth)
}

func (d *decoder) chargeMemory(count int, each uintptr) error {
	d.memoryBudget -= count * int(each)
	if d.memoryBudget < 0 {
		return errors.New("the message would take more than 64 times its size in memory")
	}
	return nil
}

func (d *decoder) value(s *schema, wire apache.TType, v reflect.Value, depth int) error {
	if depth == 0 {
		return fmt.Errorf("nested deeper than %d levels", maxDepth)
	}
	if !s.accepts(wire) {
		return fmt.Errorf("got %s, want %s", wire, s.wire)
	}
	if v.Kind() == reflect.Pointer {
		if err := d.chargeMemory(1, s.goType.Size()); err != nil {
			return err
		}
		v.Set(reflect.New(s.goType))
		v = v.Elem()
	}
	switch wire {
	case apache.BOOL:
		b, err := d.protocol.ReadBool(inMemory)
		v.SetBool(b)
		return err
	case apache.DOUBLE:
		f, err := d.protocol.ReadDouble(inMemory)
		v.SetFloat(f)
		return err
	case apache.STRING:
		return d.text(v)
	case apache.STRUCT:
		return d.structure(s, v, depth-1)
	case apache.MAP:
		return d.entries(s, v, depth-1)
	case apache.LIST, apache.SET:
		return d.list(s, v, depth-1)
	default:
		n, err := d.integer(wire)
		if v.OverflowInt(n) {
			return fmt.Errorf("%d does not fit %s", n, s.wire)
		}
		v.SetInt(n)
		return err
	}
}

// integer reads the buffer directly, as fieldHeader does. The two make up most of a message, and the library passes
// each number through three interfaces.
func (d *decoder) integer(wire apache.TType) (int64, error) {
	size := integerSize(wire)
	raw := d.buffer.Next(size)
	if len(raw) < size {
		return 0, io.ErrUnexpectedEOF
	}
	n := int64(int8(raw[0]))
	for _, b := range raw[1:] {
		n = n<<8 | int64(b)
	}
	return n, nil
}

func (d *decoder) fieldHeader() (wire apache.TType, id int16, _ error) {
	kind, err := d.buffer.ReadByte()
	wire = apache.TType(kind)
	if err != nil || wire == apache.STOP {
		return wire, 0, err
	}
	n, err := d.integer(apache.I16)
	return wire, int16(n), err
}

// text reads a string or binary with one copy. The library would grow a buffer step by step.
func (d *decoder) text(v reflect.Value) error {
	size, err := d.integer(apache.I32)
	if err != nil {
		return err
	}
	if size < 0 || int(size) > d.buffer.Len() {
		return fmt.Errorf("a string of %d bytes, with %d left: %w", size, d.buffer.Len(), io.ErrUnexpectedEOF)
	}
	if content := d.buffer.Next(int(size)); v.Kind() == reflect.String {
		v.SetString(string(content))
	} else {
		v.SetBytes(bytes.Clone(content))
	}
	return nil
}

func (d *decoder) structure(s *schema, v reflect.Value, depth int) error {
	var seen uint64
	for {
		wire, id, err := d.fieldHeader()
		if err != nil {
			return fmt.Errorf("%s is cut short: %w", s.goType.Name(), err)
		}
		if wire == apache.STOP {
			return s.checkPresence(seen)
		}
		at := s.position(id)
		if at < 0 {
			if err := apache.Skip(inMemory, d.protocol, wire, depth); err != nil {
				return fmt.Errorf("%s, unknown field %d: %w", s.goType.Name(), id, err)
			}
			continue
		}
		f := &s.fields[at]
		if err := d.value(f.schema, wire, v.Field(f.index), depth); err != nil {
			return fmt.Errorf("%s.%s: %w", s.goType.Name(), f.name, err)
		}
		seen |= 1 << at
	}
}

func (s *schema) checkPresence(seen uint64) error {
	if count := bits.OnesCount64(seen); s.union && count != 1 {
		return fmt.Errorf("union %s has %d known fields set, not one", s.goType.Name(), count)
	}
	for at := range s.fields {
		if f := &s.fields[at]; f.required && seen&(1<<at) == 0 {
			return fmt.Errorf("%s lacks its required field %s", s.goType.Name(), f.name)
		}
	}
	return nil
}

func (d *decoder) list(s *schema, v reflect.Value, depth int) error {
	wire, count, err := d.protocol.ReadListBegin(inMemory)
	if err == nil {
		err = d.makeSlice(v, count)
	}
	for i := 0; i < count && err == nil; i++ {
		err = d.value(s.elem, wire, v.Index(i), depth)
	}
	return err
}

func (d *decoder) makeSlice(v reflect.Value, count int) error {
	if err := d.chargeMemory(count, v.Type().Elem().Size()); err != nil {
		return err
	}
	v.Set(reflect.MakeSlice(v.Type(), count, count))
	return nil
}

func (d *decoder) entries(s *schema, v reflect.Value, depth int) error {
	keyWire, valueWire, count, err := d.protocol.ReadMapBegin(inMemory)
	if err != nil {
		return err
	}
	read := func(key, value reflect.Value) error {
		if err := d.value(s.key, keyWire, key, depth); err != nil {
			return err
		}
		return d.value(s.elem, valueWire, value, depth)
	}
	if v.Kind() == reflect.Slice {
		err = d.makeSlice(v, count)
		for i := 0; i < count && err == nil; i++ {
			err = read(v.Index(i).Field(0), v.Index(i).Field(1))
		}
		return err
	}

	t := v.Type()
	if err := d.chargeMemory(count, t.Key().Size()+t.Elem().Size()); err != nil {
		return err
	}
	v.Set(reflect.MakeMapWithSize(t, count))
	key, value := reflect.New(t.Key()).Elem(), reflect.New(t.Elem()).Elem()
	for range count {
		key.SetZero()
		value.SetZero()
		if err := read(key, value); err != nil {
			return err
		}
		v.SetMapIndex(key, value)
	}
	return nil
}
