package format

import (
	"errors"
	"fmt"
	"path/filepath"

	"github.com/gale/gale/connector"
	"github.com/gale/gale/topology"
)

// A codec makes the readers and writers of a format's type.
type codec struct {
	format connector.Format
	times  *times
	// file is nil if the format names none.
	file *schema
}

func newCodec(task *topology.Task, f connector.Format) (c *codec, err error) {
	c = &codec{format: f}
	if c.times, err = newTimes(f.Times); err != nil || f.Schema == "" {
		return c, err
	}
	path := connector.ResourcePath(task, f.Schema)
	if c.file, err = readSchema(filepath.Base(path), path); err != nil {
		return nil, fmt.Errorf("schema: %w", err)
	}
	return c, nil
}

func (c *codec) readers(columns []column) (func(*schema) (readFunc, error), error) {
	if c.format.Type != typeJSON {
		return nil, errors.ErrUnsupported
	}
	read := newJSONReader(columns).read
	return func(*schema) (readFunc, error) { return read, nil }, nil
}

func (c *codec) writer(*schema) (writeFunc, error) {
	if c.format.Type != typeJSON {
		return nil, errors.ErrUnsupported
	}
	return connector.AppendJSON, nil
}
