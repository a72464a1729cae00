package state

import (
	"bytes"
	"encoding"
	"fmt"
	"reflect"
	"slices"

	"github.com/vmihailenco/msgpack/v5"
)

// coder turns values into MessagePack.
type coder struct {
	buf     bytes.Buffer
	encoder *msgpack.Encoder
}

// encode returns bytes that are valid until the next call.
func (c *coder) encode(v any) ([]byte, error) {
	if c.encoder == nil {
		c.encoder = msgpack.NewEncoder(&c.buf)
		c.encoder.UseCompactInts(true)
	}
	c.buf.Reset()
	if err := c.encoder.Encode(v); err != nil {
		return nil, err
	}
	if c.buf.Len() > MaxValueBytes {
		return nil, fmt.Errorf("the state of one key is larger than %d MiB; spread it over more keys", MaxValueBytes>>20)
	}
	return c.buf.Bytes(), nil
}

func decode(data []byte, into any) error { return msgpack.Unmarshal(data, into) }

var ownEncodings = [][2]reflect.Type{
	{reflect.TypeFor[encoding.BinaryMarshaler](), reflect.TypeFor[encoding.BinaryUnmarshaler]()},
	{reflect.TypeFor[encoding.TextMarshaler](), reflect.TypeFor[encoding.TextUnmarshaler]()},
	{reflect.TypeFor[msgpack.Marshaler](), reflect.TypeFor[msgpack.Unmarshaler]()},
}

// checkType refuses what the encoder would drop or change without a word.
func checkType(t reflect.Type, seen map[reflect.Type]bool) error {
	pointer := reflect.PointerTo(t)
	if seen[t] || slices.ContainsFunc(ownEncodings, func(both [2]reflect.Type) bool { return pointer.Implements(both[0]) && pointer.Implements(both[1]) }) {
		return nil
	}
	seen[t] = true
	switch t.Kind() {
	case reflect.Chan, reflect.Func, reflect.Interface, reflect.UnsafePointer, reflect.Uintptr, reflect.Complex64, reflect.Complex128:
		return fmt.Errorf("it holds a %v; use a concrete type of plain data, or a topology.Value", t)
	case reflect.Map:
		if err := checkType(t.Key(), seen); err != nil {
			return err
		}
		return checkType(t.Elem(), seen)
	case reflect.Array, reflect.Slice, reflect.Pointer:
		return checkType(t.Elem(), seen)
	case reflect.Struct:
		for field := range t.Fields() {
			if field.Tag.Get("msgpack") == "-" {
				continue
			}
			if !field.IsExported() && (!field.Anonymous || field.Type.Kind() != reflect.Struct) {
				return fmt.Errorf("field %s of %v is not exported; export it, tag it `msgpack:\"-\"`, or implement encoding.BinaryMarshaler and BinaryUnmarshaler", field.Name, t)
			}
			if err := checkType(field.Type, seen); err != nil {
				return err
			}
		}
	default:
	}
	return nil
}
