// Package payload makes the key or the value of a queue's record from a tuple.
package payload

import (
	"fmt"

	"github.com/gale/gale/connector"
	"github.com/gale/gale/connector/format"
	"github.com/gale/gale/topology"
)

// Validate checks the format of a sink's setting, which may be nil.
func Validate(setting string, f *connector.Format) error {
	if f == nil {
		return nil
	}
	if err := format.ValidateEncoding(*f); err != nil {
		return fmt.Errorf("%s: %w", setting, err)
	}
	return nil
}

// Reads returns the fields of the input that an [Encoder] needs. A format would give a mistyped one its schema's default.
func Reads(field string, f *connector.Format) (names []string) {
	if field != "" || f == nil {
		return []string{field}
	}
	named, _ := format.ParseFields(*f) // Validate reports an error.
	for _, part := range named {
		names = append(names, part.Name)
	}
	return names
}

// Encoder takes one field, or the whole tuple.
type Encoder struct {
	field  string
	format *format.Encoder
}

// NewEncoder takes the whole tuple if field is empty. Without a format it encodes as [connector.Payload] does.
func NewEncoder(task *topology.Task, field string, f *connector.Format, subject string) (Encoder, error) {
	if f == nil {
		return Encoder{field: field}, nil
	}
	encoder, err := format.NewEncoder(task, *f, subject)
	return Encoder{field, encoder}, err
}

// Encode returns nil for null.
func (e Encoder) Encode(in topology.Tuple) ([]byte, error) {
	var v topology.Value
	if e.field == "" {
		v = in.AsMap()
	} else {
		v = in.Field(e.field)
	}
	if e.format == nil {
		return connector.Payload(v)
	}
	return e.format.Encode(v)
}

// Close ends the connections to a schema registry.
func (e Encoder) Close() {
	if e.format != nil {
		e.format.Close()
	}
}
