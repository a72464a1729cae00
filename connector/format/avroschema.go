package format

import (
	"encoding/json"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/twmb/avro"

	"github.com/gale/gale/topology"
)

type avroKind uint8

const (
	avroNull avroKind = iota
	avroBoolean
	avroInt
	avroLong
	avroFloat
	avroDouble
	avroBytes
	avroString
	avroFixed
	avroEnum
	avroArray
	avroMap
	avroUnion
	avroRecord
	// avroUnresolved is a writer's type that has no match in the reader's schema.
	avroUnresolved
)

var avroKindNames = [...]string{"null", "boolean", "int", "long", "float", "double", "bytes", "string", "fixed", "enum", "array", "map", "union", "record"}

type avroLogical uint8

const (
	logicalNone avroLogical = iota
	logicalTimestamp
	logicalLocalTimestamp
	logicalDate
	logicalTimeOfDay
	logicalDecimal
	logicalBigDecimal
	logicalUUID
)

// avroLogicalType is a logical type with its parameters.
type avroLogicalType struct {
	logical          avroLogical
	unit             time.Duration
	precision, scale int
}

// An avroType is a node of a schema whose names are resolved. A recursive one has cycles.
type avroType struct {
	kind avroKind
	// as is the kind of the decoded values. It differs from kind where the reader's schema promotes the writer's type.
	as avroKind
	// name is the full name of a named type, and otherwise the name of the kind.
	name    string
	aliases []string
	avroLogicalType
	size int
	// symbols has "" for each symbol that the reader's schema lacks.
	symbols       []string
	defaultSymbol string
	items         *avroType
	branches      []*avroType
	fields        []avroField
	// layout is the template for a record's map: alternating names and values, before any field is read.
	layout []topology.Value
	// err is the error that reading an avroUnresolved returns.
	err error
}

type avroField struct {
	name    string
	aliases []string
	*avroType
	// slot is the field's entry in the layout, or noSlot if it is to be skipped.
	slot int
	// encodedDefault is nil for a field without a default.
	encodedDefault func() ([]byte, error)
}

const noSlot = -1

// parseAvro compiles a schema. It accepts names that the specification forbids, because registries do and Debezium
// generates them.
func parseAvro(s *schema) (t *avroType, _ error) {
	var cache avro.SchemaCache
	named := avroNames{}
	for _, each := range s.inOrder() {
		parsed, err := cache.Parse(each.text, avro.WithLaxNames(nil))
		if err != nil {
			return nil, fmt.Errorf("it is no schema of Avro: %w", err)
		}
		t, err = named.compile(parsed.Root(), "")
		if err != nil {
			return nil, err
		}
	}
	return t, nil
}

// parseWritersAvro is like parseAvro, but also accepts invalid defaults, as Java did before Avro 1.9. A writer's
// defaults are never used.
func parseWritersAvro(s *schema) (*avroType, error) {
	t, err := parseAvro(s)
	if err == nil {
		return t, nil
	}
	var stripped []*schema
	for _, each := range s.inOrder() {
		var tree any
		if json.Unmarshal([]byte(each.text), &tree) != nil {
			return nil, err
		}
		dropDefaults(tree)
		text, _ := json.Marshal(tree) // The tree has come from JSON, so this cannot fail.
		stripped = append(stripped, &schema{text: string(text), imports: stripped})
	}
	return parseAvro(stripped[len(stripped)-1])
}

func dropDefaults(tree any) {
	switch tree := tree.(type) {
	case []any:
		for _, item := range tree {
			dropDefaults(item)
		}
	case map[string]any:
		delete(tree, "default")
		for _, member := range tree {
			dropDefaults(member)
		}
	}
}

// avroNames has the types that are defined so far, by their full names.
type avroNames map[string]*avroType

func (named avroNames) compile(node *avro.SchemaNode, namespace string) (t *avroType, err error) {
	kind, isKind := avroKindOf(node.Type)
	if !isKind {
		for _, name := range []string{qualified(namespace, node.Type), strings.TrimPrefix(node.Type, ".")} {
			if t := named[name]; t != nil {
				return t, nil
			}
		}
		return nil, fmt.Errorf("the type %q is not defined", node.Type)
	}
	t = &avroType{
		kind: kind, as: kind, name: node.Type, aliases: node.Aliases, avroLogicalType: avroLogicalTypeOf(kind, node),
		size: node.Size, symbols: node.Symbols, defaultSymbol: node.EnumDefault,
	}
	if t.isNamed() {
		t.name = qualified(node.Namespace, node.Name)
		named[t.name], namespace = t, t.name[:max(strings.LastIndexByte(t.name, '.'), 0)]
	}
	switch kind {
	case avroArray:
		t.items, err = named.compile(node.Items, namespace)
	case avroMap:
		t.items, err = named.compile(node.Values, namespace)
	case avroUnion:
		t.branches = make([]*avroType, len(node.Branches))
		for i := 0; i < len(t.branches) && err == nil; i++ {
			t.branches[i], err = named.compile(&node.Branches[i], namespace)
		}
	case avroRecord:
		for i := 0; i < len(node.Fields) && err == nil; i++ {
			from := &node.Fields[i]
			field := avroField{name: from.Name, aliases: from.Aliases, slot: i, encodedDefault: encodedDefaultOf(from)}
			field.avroType, err = named.compile(&from.Type, namespace)
			t.fields = append(t.fields, field)
			t.layout = append(t.layout, topology.String(from.Name), topology.Value{})
		}
	}
	return t, err
}

func (t *avroType) isNamed() bool {
	return t.kind == avroRecord || t.kind == avroEnum || t.kind == avroFixed
}

func avroKindOf(name string) (avroKind, bool) {
	for kind, known := range avroKindNames {
		if name == known {
			return avroKind(kind), true
		}
	}
	return avroRecord, name == "error"
}

func qualified(namespace, name string) string {
	if namespace == "" || strings.Contains(name, ".") {
		return strings.TrimPrefix(name, ".")
	}
	return namespace + "." + name
}

// avroLogicalTypeOf ignores a logical type that is unknown or on the wrong kind, as the specification asks.
func avroLogicalTypeOf(kind avroKind, node *avro.SchemaNode) avroLogicalType {
	const uuidSize = 16
	stem, unitName, _ := strings.Cut(strings.TrimPrefix(node.LogicalType, "local-"), "-")
	unit := map[string]time.Duration{"millis": time.Millisecond, "micros": time.Microsecond, "nanos": time.Nanosecond}[unitName]
	switch name := node.LogicalType; {
	case stem == "timestamp" && unit != 0 && kind == avroLong && strings.HasPrefix(name, "local-"):
		return avroLogicalType{logical: logicalLocalTimestamp, unit: unit}
	case stem == "timestamp" && unit != 0 && kind == avroLong:
		return avroLogicalType{logical: logicalTimestamp, unit: unit}
	case name == "time-millis" && kind == avroInt, name == "time-micros" && kind == avroLong:
		return avroLogicalType{logical: logicalTimeOfDay, unit: unit}
	case name == "date" && kind == avroInt:
		return avroLogicalType{logical: logicalDate}
	case name == "decimal" && (kind == avroBytes || kind == avroFixed) && node.Precision > 0 && node.Precision <= maxDigits:
		return avroLogicalType{logical: logicalDecimal, precision: node.Precision, scale: node.Scale}
	case name == "big-decimal" && kind == avroBytes:
		return avroLogicalType{logical: logicalBigDecimal}
	case name == "uuid" && kind == avroFixed && node.Size == uuidSize:
		return avroLogicalType{logical: logicalUUID}
	}
	return avroLogicalType{}
}

func encodedDefaultOf(field *avro.SchemaField) func() ([]byte, error) {
	if !field.HasDefault {
		return nil
	}
	return sync.OnceValues(func() ([]byte, error) {
		own, err := field.Type.Schema(avro.WithLaxNames(nil))
		if err != nil {
			return nil, err
		}
		return own.Encode(field.Default)
	})
}
