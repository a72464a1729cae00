package format

import (
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/gale/gale/connector"
	"github.com/gale/gale/topology"
)

// A writeFunc appends what follows the schema id in a payload.
type writeFunc func(b []byte, v topology.Value) ([]byte, error)

// Encoder encodes values as payloads. It is not safe for concurrent use.
type Encoder struct {
	codec    *codec
	columns  []column
	registry *registry
	subject  string
	// header is nil until the registry has given the schema's id.
	header []byte
	write  writeFunc
	// lastSize estimates the size of the next payload.
	lastSize int
}

// NewEncoder returns an encoder. Its subject in the registry is f.Subject, or else defaultSubject. It reads the schema
// files, but does not contact the registry yet.
func NewEncoder(task *topology.Task, f connector.Format, defaultSubject string) (*Encoder, error) {
	if err := ValidateEncoding(f); err != nil {
		return nil, err
	}
	c, err := newCodec(task, f)
	if err != nil {
		return nil, err
	}
	e := &Encoder{codec: c, subject: f.Subject}
	if e.subject == "" {
		e.subject = defaultSubject
	}
	if err := connector.Required("subject", e.subject != "" || f.Registry == nil); err != nil {
		return nil, err
	}
	fields, _ := ParseFields(f) // ValidateEncoding has checked the fields.
	e.columns, err = columnsOf(fields, c.times)
	if err != nil {
		return nil, err
	}
	if c.file != nil || f.Registry == nil {
		e.write, err = c.writer(c.file)
		if err != nil {
			return nil, fmt.Errorf("schema %s: %w", f.Schema, err)
		}
	}
	e.registry, err = newRegistry(task, f)
	if err != nil {
		return nil, err
	}
	return e, nil
}

// Encode returns a newly allocated payload for v. If the format lists fields, v must be a map, and only those fields
// are encoded. The payload is nil, which is a tombstone, only if v is null.
func (e *Encoder) Encode(v topology.Value) (payload []byte, err error) {
	if v.IsNull() {
		return nil, nil
	}
	if v.Size() > maxBytes {
		return nil, fmt.Errorf("the value is over %d MiB, or nests deeper than %d levels", maxBytes>>20, maxDepth)
	}
	if e.registry != nil && e.header == nil {
		if err := e.registry.retry(fmt.Sprintf("find or register the schema of the subject %q", e.subject), e.findSchema); err != nil {
			return nil, err
		}
	}
	v, err = e.pick(v)
	if err != nil {
		return nil, err
	}
	const largestGuess = 1024
	payload, err = e.write(append(make([]byte, 0, e.lastSize), e.header...), v)
	if err != nil {
		return nil, err
	}
	e.lastSize = min(len(payload)+len(payload)/8, largestGuess)
	return payload, nil
}

func (e *Encoder) findSchema(ctx context.Context, client *sr.Client) (err error) {
	var id int
	if e.codec.file != nil {
		id, err = e.registry.register(ctx, client, e.subject, e.codec.file)
	} else {
		var latest *schema
		id, latest, err = e.registry.latest(ctx, client, e.subject)
		if err == nil {
			e.write, err = e.codec.writer(latest)
		}
	}
	if err == nil {
		e.header, err = new(sr.ConfluentHeader).AppendEncode(nil, id, nil)
	}
	return err
}

// pick selects and converts the format's fields. It leaves out those that v lacks, so that they get the schema's
// defaults.
func (e *Encoder) pick(v topology.Value) (topology.Value, error) {
	if len(e.columns) == 0 {
		return v, nil
	} else if v.Kind() != topology.KindMap {
		return v, mismatch(v, "map, so it has no fields to pick; remove the format's fields")
	}
	picked := make([]topology.Value, 0, 2*len(e.columns))
	for i := range e.columns {
		c := &e.columns[i]
		if member, ok := memberOf(v, c.Name); ok {
			converted, err := c.convert(member)
			if err != nil {
				return v, c.wrapError(err)
			}
			picked = append(picked, topology.String(c.Name), converted)
		}
	}
	return topology.Map(picked...), nil
}

// memberOf returns a map's member. Its second result distinguishes a null member from a missing one.
func memberOf(v topology.Value, name string) (topology.Value, bool) {
	for key, member := range v.Entries() {
		if key.String() == name {
			return member, true
		}
	}
	return topology.Value{}, false
}

func errNoSuchField(name topology.Value, schemaName string) error {
	return fmt.Errorf("%s has no field %.100q; add it to the schema, or choose the others with the format's fields", schemaName, name)
}

// Close closes the connections to the registry.
func (e *Encoder) Close() error {
	e.registry.close()
	return nil
}
