package format

import (
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/gale/gale/topology"
)

// Package avro parses and validates the schemas, but this package reads and writes the bytes itself. The library's
// decoder limits each array but not their total, so nested arrays could take far more memory than the payload has
// bytes. Its Go maps would also lose the order of entries, so that a key's bytes could change.

// avroReaders returns a function that makes the reader for a writer's schema. If the format has both a file and a
// registry, the writer's schema is resolved against the file, which is the reader's schema.
func (c *codec) avroReaders(columns []column) (_ func(*schema) (readFunc, error), err error) {
	var local *avroType
	if c.file != nil && c.format.Registry != nil {
		local, err = parseAvro(c.file)
		if err != nil {
			return nil, err
		}
	}
	if c.file != nil {
		if err := checkAvroMembers(c.file, columns); err != nil {
			return nil, err
		}
	}
	r := &avroReader{times: c.times}
	return func(s *schema) (readFunc, error) {
		t, err := parseWritersAvro(s)
		if err != nil {
			return nil, err
		}
		bare := c.omitsLength(t)
		if local != nil {
			t = (&avroResolver{times: c.times, done: map[[2]*avroType]*avroType{}}).resolve(t, local)
		}
		t = withoutUnneeded(t, columns)
		return func(payload []byte, into []topology.Value) error {
			if bare {
				payload = appendAvroBytes(nil, payload)
			}
			whole, err := r.readAll(t, payload)
			if err != nil {
				return fmt.Errorf("the payload does not fit the schema: %w", err)
			}
			return fill(columns, whole, into)
		}, nil
	}, nil
}

func checkAvroMembers(file *schema, columns []column) error {
	t, err := parseWritersAvro(file)
	if err != nil || t.kind != avroRecord {
		return err
	}
	var members []string
	for _, field := range t.fields {
		members = append(members, field.name)
	}
	return checkMembers(columns, members)
}

// omitsLength reports whether payloads lack their length prefix. Confluent's serializers leave it out for the schema
// "bytes".
func (c *codec) omitsLength(t *avroType) bool { return c.format.Registry != nil && t.kind == avroBytes }

func withoutUnneeded(t *avroType, columns []column) *avroType {
	top := *t
	top.fields = slices.Clone(t.fields)
	for i, field := range top.fields {
		if field.slot != noSlot && !needs(columns, t.layout[2*field.slot].String()) {
			top.fields[i].slot = noSlot
		}
	}
	return &top
}

func (c *codec) avroWriter(s *schema) (writeFunc, error) {
	t, err := parseAvro(s)
	if err != nil {
		return nil, err
	}
	return func(b []byte, v topology.Value) ([]byte, error) {
		start := len(b)
		b, err := newAvroWriter(c.times, v).write(b, t, v)
		if err == nil && c.omitsLength(t) {
			_, prefix := binary.Varint(b[start:])
			b = slices.Delete(b, start, start+prefix)
		}
		return b, err
	}, nil
}
