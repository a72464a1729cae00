package javaser

import (
	"encoding/binary"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"unicode/utf16"
)

// Type describes a class whose instances are written.
type Type struct {
	Name             string
	SerialVersionUID int64
	Super            *Type
	// Fields lists each field as its JVM descriptor and its name: "I port", "Ljava/lang/String; host".
	Fields []string
	// WritesObject says that the class adds data of its own.
	WritesObject bool
}

// Instance is an object to write.
type Instance struct {
	Type *Type
	// Fields holds the values of its fields, inherited ones too. A missing field is written as null or zero.
	Fields map[string]any
	// Extra is what its writeObject would add: values, and [Block] between them.
	Extra []any
}

// Constant is a constant of an enum, to write.
type Constant struct{ Class, Name string }

// HashSet and HashMap are written as the classes of java.util with these names.
type (
	HashSet []any
	HashMap [][2]any
)

var (
	numberType  = &Type{Name: "java.lang.Number", SerialVersionUID: -8742448824652078965}
	integerType = &Type{Name: "java.lang.Integer", SerialVersionUID: 1360826667806852920, Super: numberType, Fields: []string{"I value"}}
	longType    = &Type{Name: "java.lang.Long", SerialVersionUID: 4290774380558885855, Super: numberType, Fields: []string{"J value"}}
	doubleType  = &Type{Name: "java.lang.Double", SerialVersionUID: -9172774392245257468, Super: numberType, Fields: []string{"D value"}}
	booleanType = &Type{Name: "java.lang.Boolean", SerialVersionUID: -3665804199014368530, Fields: []string{"Z value"}}
	listType    = &Type{Name: "java.util.ArrayList", SerialVersionUID: 8683452581122892189, Fields: []string{"I size"}, WritesObject: true}
	setType     = &Type{Name: "java.util.HashSet", SerialVersionUID: -5024744406713321676, WritesObject: true}
	mapType     = &Type{Name: "java.util.HashMap", SerialVersionUID: 362498820763181265, Fields: []string{"F loadFactor", "I threshold"}, WritesObject: true}
	enumType    = &Type{Name: "java.lang.Enum"}
)

// Encode returns an object stream with one value: nil, a string, a bool, an int32, an int64 or a
// float64, which are boxed, a []any, a map[string]any, or one of this file's types. Equal values give equal bytes.
func Encode(v any) ([]byte, error) {
	e := &encoder{data: []byte(header), described: map[string]int{}}
	e.value(v)
	return e.data, e.err
}

type encoder struct {
	data      []byte
	handles   int
	described map[string]int
	err       error
}

func (e *encoder) number(n uint64, size int) {
	e.data = append(e.data, binary.BigEndian.AppendUint64(nil, n)[8-size:]...)
}

// modifiedUTF8 encodes each UTF-16 unit by itself, and zero in two bytes.
func modifiedUTF8(s string) (raw []byte) {
	for _, unit := range utf16.Encode([]rune(s)) {
		switch {
		case unit != 0 && unit < 0x80:
			raw = append(raw, byte(unit))
		case unit < 0x800:
			raw = append(raw, 0xc0|byte(unit>>6), 0x80|byte(unit&0x3f))
		default:
			raw = append(raw, 0xe0|byte(unit>>12), 0x80|byte(unit>>6&0x3f), 0x80|byte(unit&0x3f))
		}
	}
	return raw
}

func (e *encoder) sized(raw []byte, size int) {
	e.number(uint64(len(raw)), size)
	e.data = append(e.data, raw...)
}

func (e *encoder) tagged(tag byte, raw []byte, size int) {
	e.data = append(e.data, tag)
	e.sized(raw, size)
}

func (e *encoder) value(v any) {
	switch v := v.(type) {
	case nil:
		e.data = append(e.data, tagNull)
	case string:
		if raw := modifiedUTF8(v); len(raw) <= math.MaxUint16 {
			e.tagged(tagString, raw, 2)
		} else {
			e.tagged(tagLongString, raw, 8)
		}
		e.handles++
	case Block:
		e.tagged(tagLongBlock, v, 4)
	case Constant:
		e.data = append(e.data, tagEnum)
		e.describe(&Type{Name: v.Class, Super: enumType})
		e.handles++
		e.value(v.Name)
	case Instance:
		e.data = append(e.data, tagObject)
		e.describe(v.Type)
		e.handles++
		e.fields(v.Type, v.Fields)
		for _, item := range v.Extra {
			e.value(item)
		}
		if v.Type.WritesObject {
			e.data = append(e.data, tagEndOfBlocks)
		}
	default:
		if instance, ok := instanceOf(v); ok {
			e.value(instance)
		} else {
			e.err = fmt.Errorf("a %T has no form in Java", v)
		}
	}
}

// instanceOf returns the object of the JDK that stands for v.
func instanceOf(v any) (Instance, bool) {
	const loadFactor = float32(0.75)
	ints := func(numbers ...uint32) []any {
		block, _ := binary.Append(nil, binary.BigEndian, numbers) // they have a fixed size
		return []any{Block(block)}
	}
	boxed := func(t *Type) (Instance, bool) { return Instance{Type: t, Fields: map[string]any{"value": v}}, true }
	switch v := v.(type) {
	case bool:
		return boxed(booleanType)
	case int32:
		return boxed(integerType)
	case int64:
		return boxed(longType)
	case float64:
		return boxed(doubleType)
	case []any:
		return Instance{listType, map[string]any{"size": int32(len(v))}, append(ints(uint32(len(v))), v...)}, true
	case HashSet:
		return Instance{setType, nil, append(ints(16, math.Float32bits(loadFactor), uint32(len(v))), v...)}, true
	case HashMap:
		extra := ints(16, uint32(len(v)))
		for _, entry := range v {
			extra = append(extra, entry[:]...)
		}
		return Instance{mapType, map[string]any{"loadFactor": loadFactor}, extra}, true
	case map[string]any:
		var entries HashMap
		for _, key := range slices.Sorted(maps.Keys(v)) {
			entries = append(entries, [2]any{key, v[key]})
		}
		return instanceOf(entries)
	}
	return Instance{}, false
}

// inOrder lists descriptors and names as Java does: primitives first, and then by name.
func (t *Type) inOrder() (fields [][2]string) {
	for _, f := range t.Fields {
		descriptor, name, _ := strings.Cut(f, " ")
		fields = append(fields, [2]string{descriptor, name})
	}
	slices.SortFunc(fields, func(a, b [2]string) int {
		if order := min(len(a[0]), 2) - min(len(b[0]), 2); order != 0 {
			return order
		}
		return strings.Compare(a[1], b[1])
	})
	return fields
}

func (e *encoder) describe(t *Type) {
	if t == nil {
		e.value(nil)
		return
	}
	if handle, known := e.described[t.Name]; known {
		e.data = append(e.data, tagReference)
		e.number(uint64(firstHandle+handle), 4)
		return
	}
	e.described[t.Name] = e.handles
	e.handles++
	e.tagged(tagClassDescription, modifiedUTF8(t.Name), 2)
	e.number(uint64(t.SerialVersionUID), 8)
	flags := byte(isSerializable)
	if t.WritesObject {
		flags |= hasWriteObject
	} else if t == enumType || t.Super == enumType {
		flags |= isEnum
	}
	e.data = append(e.data, flags)
	e.number(uint64(len(t.Fields)), 2)
	for _, f := range t.inOrder() {
		e.tagged(f[0][0], modifiedUTF8(f[1]), 2)
		if len(f[0]) > 1 {
			e.value(f[0])
		}
	}
	e.data = append(e.data, tagEndOfBlocks)
	e.describe(t.Super)
}

func (e *encoder) fields(t *Type, values map[string]any) {
	if t.Super != nil {
		e.fields(t.Super, values)
	}
	for _, f := range t.inOrder() {
		v := values[f[1]]
		if len(f[0]) > 1 {
			e.value(v)
			continue
		}
		size := map[string]int{"Z": 1, "I": 4, "F": 4, "J": 8, "D": 8}[f[0]]
		raw, err := make([]byte, size), error(nil)
		if v != nil {
			raw, err = binary.Append(nil, binary.BigEndian, v)
		}
		e.data = append(e.data, raw...)
		if err != nil || len(raw) != size {
			e.err = fmt.Errorf("the field %s of %s cannot hold a %T", f[1], t.Name, v)
		}
	}
}
