// Package format decodes the keys and values of records into fields, and encodes fields into them, as a
// [connector.Format] describes. It supports JSON, Avro and Protobuf, each with or without a schema registry.
//
// Topologies do not call this package: they set a format on a spout or a sink. Package source decodes for any spout. A
// new sink checks its format with [ValidateEncoding], and uses an [Encoder].
//
// An error from [Decoder.Decode] or [Encoder.Encode] means that the record is bad. While the registry is unavailable,
// these methods report the problem and block. If the task's context ends meanwhile, they return the context's error.
//
// To read the implementation, start with decoder.go and encoder.go. codec.go selects the files of one type, and
// registry.go is the registry's client.
package format

import (
	"errors"
	"fmt"

	"github.com/gale/gale/connector"
	"github.com/gale/gale/connector/internal/web"
)

const (
	typeJSON     = "json"
	typeAvro     = "avro"
	typeProtobuf = "protobuf"
)

// ValidateDecoding checks a format for use on a spout. It does not read the schema or contact the registry.
func ValidateDecoding(f connector.Format) error {
	if f.Subject != "" {
		return errors.New("subject is for a sink; a spout finds a schema by the id in each record")
	}
	if f.Type == typeJSON && f.Schema != "" {
		return errors.New("a spout reads JSON without a schema; remove schema")
	}
	_, err := validate(f)
	return err
}

// ValidateEncoding checks a format for use on a sink. It does not read the schema or contact the registry.
func ValidateEncoding(f connector.Format) error {
	fields, err := validate(f)
	switch {
	case err != nil:
		return err
	case f.Registry == nil && f.Subject != "":
		return errors.New("subject needs a registry")
	case f.Registry == nil && f.Type == typeJSON && f.Schema != "":
		return errors.New("a schema of JSON is only registered, so it needs a registry")
	}
	for _, field := range fields {
		if field.Path != "" {
			return fmt.Errorf("the field %q has a path, which only a spout takes", field.Name)
		}
	}
	return nil
}

func validate(f connector.Format) ([]Field, error) {
	switch {
	case f.Type != typeJSON && f.Type != typeAvro && f.Type != typeProtobuf:
		return nil, fmt.Errorf("type must be json, avro or protobuf, not %q", f.Type)
	case f.Type != typeJSON && f.Schema == "" && f.Registry == nil:
		return nil, fmt.Errorf("%s needs a schema, a registry or both", f.Type)
	case f.Type != typeProtobuf && f.Message != "":
		return nil, errors.New("message is only for protobuf")
	}
	if err := validateRegistry(f.Registry); err != nil {
		return nil, fmt.Errorf("registry: %w", err)
	}
	if _, err := f.Parser(); err != nil {
		return nil, err
	}
	return ParseFields(f)
}

func validateRegistry(r *connector.SchemaRegistry) error {
	switch {
	case r == nil:
		return nil
	case r.Password != "" && r.User == "":
		return errors.New("password needs a user")
	}
	if err := web.CheckURLs(r.URLs); err != nil {
		return err
	}
	for i, url := range r.URLs {
		if r.TLS != nil && !isHTTPS(url) {
			return fmt.Errorf("tls is set, so URL %d must begin with https://", i+1)
		}
	}
	return nil
}
