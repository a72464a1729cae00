package format

import (
	"fmt"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"
)

const (
	// maxMessageDepth allows for google.protobuf.Struct, where one level is three messages.
	maxMessageDepth = 3*maxDepth + 1
	// These are about the least that a value, and a message with one field, take in a tuple.
	valueSize, messageSize = 16, 48
)

// A protoScan checks a payload's size and wire types before the library reads it. The library allocates over a hundred
// bytes for a message of two bytes. It also reads a field of the wrong wire type as its default, and panics if that
// field is a map's repeated key.
type protoScan struct{ size int }

func (s *protoScan) message(descriptor protoreflect.MessageDescriptor, payload []byte, depth int) error {
	if depth > maxMessageDepth {
		return errTooDeep
	}
	for len(payload) > 0 {
		number, wire, size := protowire.ConsumeField(payload)
		if size < 0 {
			return protowire.ParseError(size)
		}
		if field := descriptor.Fields().ByNumber(number); field != nil {
			_, _, tagSize := protowire.ConsumeTag(payload)
			if err := s.field(field, wire, payload[tagSize:size], depth); err != nil {
				return inMember(string(field.Name()), err)
			} else if s.size > maxBytes {
				return errTooLarge
			}
		}
		payload = payload[size:]
	}
	return nil
}

func (s *protoScan) field(field protoreflect.FieldDescriptor, wire protowire.Type, content []byte, depth int) error {
	switch wire {
	case protowire.BytesType:
		content, _ = protowire.ConsumeBytes(content)
	case protowire.StartGroupType:
		content, _ = protowire.ConsumeGroup(field.Number(), content)
	}
	switch own := wireTypeOf(field.Kind()); {
	case wire == own && field.Message() != nil:
		s.size += messageSize
		return s.message(field.Message(), content, depth+1)
	case wire == own:
		s.size += valueSize
	case wire == protowire.BytesType && field.IsList() && field.Message() == nil:
		s.size += valueSize * packedCount(own, content)
	default:
		return fmt.Errorf("it was not written as the schema's %v", field.Kind())
	}
	return nil
}

func wireTypeOf(kind protoreflect.Kind) protowire.Type {
	switch kind {
	case protoreflect.StringKind, protoreflect.BytesKind, protoreflect.MessageKind:
		return protowire.BytesType
	case protoreflect.GroupKind:
		return protowire.StartGroupType
	case protoreflect.FloatKind, protoreflect.Fixed32Kind, protoreflect.Sfixed32Kind:
		return protowire.Fixed32Type
	case protoreflect.DoubleKind, protoreflect.Fixed64Kind, protoreflect.Sfixed64Kind:
		return protowire.Fixed64Type
	}
	return protowire.VarintType
}

func packedCount(wire protowire.Type, content []byte) (count int) {
	switch wire {
	case protowire.Fixed32Type:
		return len(content) / 4
	case protowire.Fixed64Type:
		return len(content) / 8
	}
	for _, b := range content {
		if b < 0x80 { // This ends a varint.
			count++
		}
	}
	return count
}
