package thrift

import (
	"fmt"
	"reflect"
	"strconv"
	"strings"
	"sync"

	apache "github.com/apache/thrift/lib/go/thrift"
)

// A schema describes how one Go type is encoded.
type schema struct {
	goType    reflect.Type
	wire      apache.TType
	key, elem *schema
	fields    []field
	union     bool
}

type field struct {
	id                 int16
	name               string
	index              int
	required, optional bool
	schema             *schema
}

// maxFields lets a decoder keep the fields that it has seen in one word.
const maxFields = 64

var schemas sync.Map // reflect.Type to *schema

func schemaOf(t reflect.Type) (*schema, error) {
	if cached, ok := schemas.Load(t); ok {
		return cached.(*schema), nil
	}
	s, err := schemaBuilder{}.build(t)
	if err != nil {
		return nil, err
	}
	schemas.Store(t, s)
	return s, nil
}

// A schemaBuilder remembers the types that it has begun, so that a type may contain itself.
type schemaBuilder map[reflect.Type]*schema

var scalars = map[reflect.Kind]apache.TType{
	reflect.Bool:    apache.BOOL,
	reflect.Int8:    apache.BYTE,
	reflect.Int16:   apache.I16,
	reflect.Int32:   apache.I32,
	reflect.Int64:   apache.I64,
	reflect.Float64: apache.DOUBLE,
	reflect.String:  apache.STRING,
}

func (b schemaBuilder) build(t reflect.Type) (*schema, error) {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if s, ok := b[t]; ok {
		return s, nil
	}
	s := &schema{goType: t, wire: scalars[t.Kind()]}
	b[t] = s

	var err error
	switch {
	case s.wire != apache.STOP:
	case t.Kind() == reflect.Struct:
		s.wire = apache.STRUCT
		err = b.addFields(s)
	case t.Kind() == reflect.Map:
		err = b.addEntry(s, t.Key(), t.Elem())
	case t.Kind() != reflect.Slice:
		err = fmt.Errorf("thrift has no type for %s", t)
	case t.Elem().Kind() == reflect.Uint8:
		s.wire = apache.STRING
	case t.Implements(reflect.TypeFor[interface{ isPairs() }]()):
		err = b.addEntry(s, t.Elem().Field(0).Type, t.Elem().Field(1).Type)
	default:
		s.wire = apache.LIST
		if t.Implements(reflect.TypeFor[interface{ isSet() }]()) {
			s.wire = apache.SET
		}
		s.elem, err = b.build(t.Elem())
	}
	return s, err
}

func (b schemaBuilder) addEntry(s *schema, key, elem reflect.Type) (err error) {
	s.wire = apache.MAP
	s.key, err = b.build(key)
	if err == nil {
		s.elem, err = b.build(elem)
	}
	return err
}

func (b schemaBuilder) addFields(s *schema) error {
	for i := range s.goType.NumField() {
		member := s.goType.Field(i)
		s.union = s.union || member.Type == reflect.TypeFor[Union]()
		tag, tagged := member.Tag.Lookup("thrift")
		if !tagged {
			continue
		}
		number, presence, _ := strings.Cut(tag, ",")
		id, err := strconv.ParseInt(number, 10, 16)
		f := field{id: int16(id), name: member.Name, index: i, required: presence == "required", optional: presence == "optional"}
		if err != nil || (presence != "" && !f.required && !f.optional) || s.position(f.id) >= 0 || !member.IsExported() {
			return fmt.Errorf("%s.%s: tag %q needs an exported field, a unique id, and at most \"required\" or \"optional\"", s.goType, f.name, tag)
		}
		f.schema, err = b.build(member.Type)
		if err != nil {
			return fmt.Errorf("%s.%s: %w", s.goType, f.name, err)
		}
		s.fields = append(s.fields, f)
	}
	if len(s.fields) > maxFields {
		return fmt.Errorf("%s has more than %d fields", s.goType, maxFields)
	}
	return nil
}

// position returns the place of a field in s.fields, or -1.
func (s *schema) position(id int16) int {
	for i := range s.fields {
		if s.fields[i].id == id {
			return i
		}
	}
	return -1
}

// accepts says whether a value that was written as wire can be read into s.
func (s *schema) accepts(wire apache.TType) bool {
	return wire == s.wire || isInteger(wire) && isInteger(s.wire)
}

func isInteger(t apache.TType) bool { return integerSize(t) > 0 }

// integerSize returns the width in bytes, or 0 for any other type.
func integerSize(t apache.TType) int {
	switch t {
	case apache.BYTE:
		return 1
	case apache.I16:
		return 2
	case apache.I32:
		return 4
	case apache.I64:
		return 8
	default:
		return 0
	}
}
