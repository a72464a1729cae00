package source

import (
	"fmt"
	"slices"

	"github.com/gale/gale/connector"
	"github.com/gale/gale/connector/format"
	"github.com/gale/gale/topology"
)

// payloadDecoder decodes either the keys or the values of records. Without a format it does nothing.
type payloadDecoder struct {
	format *connector.Format
	// named has the fields that the format lists. wanted has those that the spout needs, which are the ones decoded.
	named, wanted []format.Field
	decoder       *format.Decoder
}

func newPayloadDecoder(setting string, f *connector.Format) (*payloadDecoder, error) {
	if f == nil {
		return &payloadDecoder{}, nil
	}
	named, err := format.ParseFields(*f)
	if err == nil {
		err = format.ValidateDecoding(*f)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", setting, err)
	}
	return &payloadDecoder{format: f, named: named}, nil
}

func (p *payloadDecoder) names() (names []string) {
	for _, f := range p.named {
		names = append(names, f.Name)
	}
	return names
}

// request adds a field of the format to those that are decoded, and returns its index among them. It returns -1 if the
// format does not list the field.
func (p *payloadDecoder) request(name string) int {
	if i := slices.Index(p.names(), name); i >= 0 {
		return p.add(p.named[i])
	}
	return -1
}

func (p *payloadDecoder) add(f format.Field) (index int) {
	p.wanted = append(p.wanted, f)
	return len(p.wanted) - 1
}

func (p *payloadDecoder) open(task *topology.Task) (err error) {
	if p.format != nil {
		p.decoder, err = format.NewDecoder(task, *p.format, p.wanted)
	}
	return err
}

// decode leaves all fields null if the payload is absent.
func (p *payloadDecoder) decode(raw []byte, into []topology.Value) error {
	if raw == nil || p.decoder == nil {
		return nil
	}
	return p.decoder.Decode(raw, into)
}

func (p *payloadDecoder) close() {
	if p.decoder != nil {
		p.decoder.Close()
	}
}

// decoded has the wanted fields of one record, or the error that decoding it has caused.
type decoded struct {
	value, key []topology.Value
	err        error
}

// decode runs on the fetching goroutine, so that waiting for a schema registry does not block the task's goroutine.
func (s *spout) decode(records []Record) {
	inValue, inKey := len(s.value.wanted), len(s.key.wanted)
	all, room := make([]decoded, len(records)), make([]topology.Value, len(records)*(inValue+inKey))
	for i := range records {
		r, d := &records[i], &all[i]
		d.value, d.key, room = room[:inValue], room[inValue:][:inKey], room[inValue+inKey:]
		r.decoded = d
		if err := s.value.decode(r.Value, d.value); err != nil {
			d.err = fmt.Errorf("its value does not decode: %w", err)
		} else if err := s.key.decode(r.Key, d.key); err != nil {
			d.err = fmt.Errorf("its key does not decode: %w", err)
		}
	}
}
