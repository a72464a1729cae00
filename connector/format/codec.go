package format

import (
	"fmt"
	"path/filepath"

	"github.com/gale/gale/connector"
	"github.com/gale/gale/topology"
)

// A codec creates the readers and writers for one format.
type codec struct {
	format connector.Format
	times  *times
	// file is nil if the format names none.
	file *schema
}

func newCodec(task *topology.Task, f connector.Format) (c *codec, err error) {
	c = &codec{format: f}
	c.times, err = newTimes(f.Times)
	if err != nil || f.Schema == "" {
		return c, err
	}
	path := connector.ResourcePath(task, f.Schema)
	c.file, err = readSchema(filepath.Base(path), path)
	if err == nil && f.Type == typeProtobuf {
		err = readProtoImports(c.file, filepath.Dir(path), map[string]*schema{})
	}
	if err != nil {
		return nil, fmt.Errorf("schema %s: %w", f.Schema, err)
	}
	return c, nil
}

// readers returns a function that makes the reader for the schema that a payload was written with.
func (c *codec) readers(columns []column) (func(*schema) (readFunc, error), error) {
	switch c.format.Type {
	case typeAvro:
		return c.avroReaders(columns)
	case typeProtobuf:
		return c.protoReaders(columns)
	}
	read := newJSONReader(columns).read
	return func(*schema) (readFunc, error) { return read, nil }, nil
}

func (c *codec) writer(s *schema) (writeFunc, error) {
	switch c.format.Type {
	case typeAvro:
		return c.avroWriter(s)
	case typeProtobuf:
		return c.protoWriter(s)
	}
	return connector.AppendJSON, nil
}
