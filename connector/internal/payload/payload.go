// Package payload encodes a tuple as the key or the value of a record, for the Kafka and RocketMQ sinks.
package payload

import (
	"fmt"

	"github.com/gale/gale/connector"
	"github.com/gale/gale/connector/format"
	"github.com/gale/gale/topology"
)

// Validate checks a sink's format, which may be nil. Its error begins with the name of the setting.
func Validate(setting string, f *connector.Format) error {
	if f == nil {
		return nil
	}
	if err := format.ValidateEncoding(*f); err != nil {
		return fmt.Errorf("%s: %w", setting, err)
	}
	return nil
}

// Reads returns the input fields that an [Encoder] needs, so that the submit can check them. Otherwise a format would
// silently give a mistyped field its schema's default.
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

// Encoder encodes one field of a tuple, or the whole tuple.
type Encoder struct {
	field  string
	format *format.Encoder
}

// NewEncoder returns an encoder of the named field, or of the whole tuple if field is empty. If f is nil, it encodes as
// [connector.Payload] does.
func NewEncoder(task *topology.Task, field string, f *connector.Format, subject string) (Encoder, error) {
	if f == nil {
		return Encoder{field: field}, nil
	}
	encoder, err := format.NewEncoder(task, *f, subject)
	return Encoder{field, encoder}, err
}

// Encode returns the payload for a tuple, or nil if the field is null.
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
