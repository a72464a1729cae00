package state

import (
	"bytes"
	"encoding"
	"fmt"
	"reflect"
	"time"

	"github.com/vmihailenco/msgpack/v5"

	"github.com/gale/gale/internal/engine/value"
	"github.com/gale/gale/internal/engine/valuewire"
)

// An Appender is a value of gale's own that writes its MessagePack without reflection.
type Appender interface {
	AppendState(buf []byte) []byte
}

// coder turns values into MessagePack and back. It belongs to one goroutine.
type coder struct {
	buf     bytes.Buffer
	direct  []byte
	encoder *msgpack.Encoder
	reader  bytes.Reader
	decoder *msgpack.Decoder
}

// encode takes a pointer, and returns bytes that are valid until the next call.
func (c *coder) encode(v any) (encoded []byte, err error) {
	switch v := v.(type) {
	case *int:
		c.direct = valuewire.AppendCompactInt(c.direct[:0], int64(*v))
		return c.direct, nil
	case *int64:
		c.direct = valuewire.AppendCompactInt(c.direct[:0], *v)
		return c.direct, nil
	case Appender:
		c.direct = v.AppendState(c.direct[:0])
		encoded = c.direct
	default:
		if c.encoder == nil {
			c.encoder = msgpack.NewEncoder(&c.buf)
			c.encoder.UseCompactInts(true)
		}
		c.buf.Reset()
		err = c.encoder.Encode(v)
		encoded = c.buf.Bytes()
	}
	if len(encoded) > MaxValueBytes {
		return nil, fmt.Errorf("the state of one key is larger than %d MiB; spread it over more keys, or use list or map state", MaxValueBytes>>20)
	}
	return encoded, err
}

func (c *coder) decode(data []byte, into any) (err error) {
	c.reader.Reset(data)
	if c.decoder == nil {
		c.decoder = msgpack.NewDecoder(&c.reader)
	}
	return c.decoder.Decode(into)
}

// Cloner returns a function that copies a value so that the two share no memory. It is for one goroutine.
func Cloner[V any]() func(V) V {
	if isFlat(reflect.TypeFor[V]()) {
		return func(v V) V { return v }
	}
	var c coder
	return func(v V) (copied V) {
		encoded, err := c.encode(&v)
		check(err)
		check(c.decode(encoded, &copied))
		return copied
	}
}

// isFlat reports whether assigning a value of this type copies all that can change of it.
func isFlat(t reflect.Type) bool {
	switch kind := t.Kind(); {
	case t == reflect.TypeFor[time.Time](), t.ConvertibleTo(reflect.TypeFor[value.Value]()):
		return true
	case kind == reflect.Array:
		return isFlat(t.Elem())
	case kind == reflect.Struct:
		for field := range t.Fields() {
			if !isFlat(field.Type) {
				return false
			}
		}
		return true
	default:
		return kind <= reflect.Complex128 || kind == reflect.String
	}
}

// ownEncodings are the pairs of interfaces by which a type can encode itself, in the order in which the
// MessagePack library tries them.
var ownEncodings = [][2]reflect.Type{
	{reflect.TypeFor[msgpack.CustomEncoder](), reflect.TypeFor[msgpack.CustomDecoder]()},
	{reflect.TypeFor[msgpack.Marshaler](), reflect.TypeFor[msgpack.Unmarshaler]()},
	{reflect.TypeFor[encoding.BinaryMarshaler](), reflect.TypeFor[encoding.BinaryUnmarshaler]()},
	{reflect.TypeFor[encoding.TextMarshaler](), reflect.TypeFor[encoding.TextUnmarshaler]()},
}

// encodesItself reports whether the library encodes t by t's own methods. It returns an error if those could not
// restore the value.
func encodesItself(t reflect.Type) (bool, error) {
	pointer := reflect.PointerTo(t)
	for _, pair := range ownEncodings {
		has, lacks := pair[0], pair[1]
		if !pointer.Implements(has) {
			has, lacks = lacks, has
		}
		switch {
		case !pointer.Implements(has):
			continue
		case !pointer.Implements(lacks):
			return false, fmt.Errorf("%v implements %v but is no %v, so it could not be read back; implement both", t, has, lacks)
		case t.Kind() == reflect.Struct && t.NumField() > 1:
			for field := range t.Fields() {
				if field.Anonymous && (field.Type.Implements(has) || reflect.PointerTo(field.Type).Implements(has)) {
					return false, fmt.Errorf("%v embeds %v, whose encoding would stand for all of its fields; give that field a name", t, field.Type)
				}
			}
		}
		return true, nil
	}
	return false, nil
}

// checkType refuses a type of which the encoder would silently drop or change a part.
func checkType(t reflect.Type, seen map[reflect.Type]bool) error {
	if own, err := encodesItself(t); own || err != nil || seen[t] {
		return err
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
