package format

import (
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/sr"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/gale/gale/topology"
)

// protoReaders returns a function that makes the reader for a writer's schema. It reads with the schema file's message
// if there is a file, and otherwise with the message that the payload's indexes name.
func (c *codec) protoReaders(columns []column) (func(*schema) (readFunc, error), error) {
	r := &protoReader{columns: columns}
	var local protoreflect.MessageDescriptor
	if c.file != nil {
		file, err := compileProto(c.file)
		if err != nil {
			return nil, err
		}
		local, err = file.message(c.format.Message)
		if err != nil {
			return nil, err
		}
		var members []string
		for i := range local.Fields().Len() {
			members = append(members, string(local.Fields().Get(i).Name()))
		}
		if err := checkMembers(columns, members); err != nil {
			return nil, err
		}
	}
	return func(s *schema) (readFunc, error) {
		if c.format.Registry == nil {
			return func(payload []byte, into []topology.Value) error { return r.read(local, payload, into) }, nil
		}
		file, err := compileProto(s)
		if err != nil {
			return nil, err
		}
		return func(payload []byte, into []topology.Value) error {
			indexes, payload, err := new(sr.ConfluentHeader).DecodeIndex(payload, maxDepth)
			if err != nil {
				return errors.New("no message indexes follow the payload's schema id")
			}
			written, err := file.messageAt(indexes)
			switch {
			case err != nil:
				return err
			case local != nil && written.FullName() != local.FullName():
				return fmt.Errorf("the payload is a %s, and no %s", written.FullName(), local.FullName())
			case local != nil:
				written = local
			case c.format.Message != "" && !hasName(written, c.format.Message):
				return fmt.Errorf("the payload is a %s, and no %s", written.FullName(), c.format.Message)
			}
			return r.read(written, payload, into)
		}, nil
	}, nil
}

func (c *codec) protoWriter(s *schema) (writeFunc, error) {
	file, err := compileProto(s)
	if err != nil {
		return nil, err
	}
	descriptor, err := file.message(c.format.Message)
	if err != nil {
		return nil, err
	}
	var indexes []byte
	if c.format.Registry != nil {
		const idSize = 5
		header, _ := new(sr.ConfluentHeader).AppendEncode(nil, 0, file.indexesOf(descriptor)) // It never fails.
		indexes = header[idSize:]
	}
	w := protoWriter{c.times}
	return func(b []byte, v topology.Value) ([]byte, error) {
		message := dynamicpb.NewMessage(descriptor)
		if err := w.message(message, v); err != nil {
			return nil, err
		}
		// Equal keys must have equal bytes.
		return proto.MarshalOptions{Deterministic: true}.MarshalAppend(append(b, indexes...), message)
	}, nil
}
