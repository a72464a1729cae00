package source

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/gale/gale/connector"
	"github.com/gale/gale/connector/format"
	"github.com/gale/gale/topology"
)

// recordField is a field that every record has, whatever its payload is.
type recordField int

const (
	topicField recordField = iota
	partitionField
	offsetField
	keyField
	valueField
	tagField
	timeField
	timestampField
	headersField
	tombstoneField
)

var recordFields = []string{"topic", "partition", "offset", "key", "value", "tag", "time", "timestamp", "headers", "tombstone"}

// defaultFields are the fields that storm-kafka-client emits.
var defaultFields = recordFields[:tagField]

func hasFormat(r connector.Reading) bool { return r.Format != nil || r.KeyFormat != nil }

// streamFields returns the fields of the default stream and of the dead stream. With a format, the dead stream has the
// raw fields, because a record that does not decode has no others.
func streamFields(r connector.Reading) (fields, deadFields []string, _ error) {
	value, valueErr := newPayloadDecoder("format", r.Format)
	key, keyErr := newPayloadDecoder("key_format", r.KeyFormat)
	if err := cmp.Or(valueErr, keyErr); err != nil {
		return defaultFields, defaultFields, err
	}
	own := r.Fields
	switch {
	case len(own) > 0 || len(value.named) > 0:
	case len(key.named) > 0:
		own = []string{"value"}
	default:
		own = defaultFields
	}
	for _, name := range slices.Concat(value.names(), key.names()) {
		if slices.Contains(r.Fields, name) && slices.Contains(recordFields, name) {
			return defaultFields, defaultFields, fmt.Errorf("%q is a field of both the payload and the record; rename the payload's, as in \"my_%[1]s $.%[1]s\"", name)
		}
	}
	for _, name := range slices.Concat(value.names(), key.names(), own) {
		if !slices.Contains(fields, name) {
			fields = append(fields, name)
		}
	}
	_, err := planColumns(fields, value, key)
	if hasFormat(r) {
		return fields, defaultFields, err
	}
	return fields, fields, err
}

// column says where one field of a stream comes from.
type column struct {
	field recordField
	// inValue and inKey are the field's indexes in the decoded value and key, or -1. If both are -1, the column is the
	// record's own field.
	inValue, inKey int
}

// planColumns finds the source of each named field, and tells the decoders which fields they must decode.
func planColumns(names []string, value, key *payloadDecoder) (columns []column, _ error) {
	for _, name := range names {
		c := column{recordField(slices.Index(recordFields, name)), value.request(name), key.request(name)}
		switch {
		case c.inValue >= 0 || c.inKey >= 0:
		case c.field == valueField && value.format != nil:
			c.inValue = value.add(format.Field{Name: name, Path: "$"})
		case c.field == keyField && key.format != nil:
			c.inKey = key.add(format.Field{Name: name, Path: "$"})
		case c.field < 0:
			return nil, fmt.Errorf("a record has no field %q, only %q; list one of its payload under the fields of format", name, recordFields)
		}
		columns = append(columns, c)
	}
	return columns, nil
}

// column returns one field of a record's tuple. A field that is in both the value and the key comes from the key if it
// is null in the value, so that a tombstone can identify its row.
func (s *spout) column(p *partition, r *Record, c column) topology.Value {
	switch {
	case c.inValue < 0 && c.inKey < 0:
		return s.field(p, r, c.field)
	case c.inKey >= 0 && (c.inValue < 0 || r.decoded.value[c.inValue].IsNull()):
		return r.decoded.key[c.inKey]
	}
	return r.decoded.value[c.inValue]
}

func (s *spout) field(p *partition, r *Record, f recordField) topology.Value {
	switch f {
	case topicField:
		return topology.String(p.topic)
	case partitionField:
		return p.number
	case offsetField:
		return topology.Int64(r.Offset)
	case keyField:
		return s.content(r.Key)
	case valueField:
		if n := len(r.Value); n > 0 && n <= slabBytes/8 && !s.settings.Binary {
			return topology.String(s.slab.copyOf(r.Value))
		}
		return s.content(r.Value)
	case tagField:
		return topology.String(r.Tag)
	case timeField:
		return topology.Int64(r.Time.UnixMilli())
	case timestampField:
		return topology.Timestamp(r.Time)
	case tombstoneField:
		return topology.Bool(r.Value == nil)
	}
	items := make([]topology.Value, 0, 2*len(r.Headers))
	for _, h := range r.Headers {
		items = append(items, topology.String(h.Key), s.content(h.Value))
	}
	return topology.Map(items...)
}

func (s *spout) content(raw []byte) topology.Value {
	switch {
	case raw == nil:
		return topology.Value{}
	case s.settings.Binary:
		return topology.Bytes(raw)
	}
	return topology.String(string(raw))
}

// slabBytes is small, because a bolt that keeps one value keeps its whole slab in memory.
const slabBytes = 4 << 10

// slab copies short values into a shared buffer, which saves an allocation for each.
type slab struct{ text strings.Builder }

func (s *slab) copyOf(raw []byte) string {
	if s.text.Cap()-s.text.Len() < len(raw) {
		s.text = strings.Builder{}
		s.text.Grow(slabBytes)
	}
	s.text.Write(raw)
	return s.text.String()[s.text.Len()-len(raw):]
}

// asDeadLetter returns a map with the record's position and its raw content.
func (s *spout) asDeadLetter(p *partition, r *Record) topology.Value {
	var items []topology.Value
	for _, f := range []recordField{topicField, partitionField, offsetField, keyField, valueField, tagField, timeField, headersField} {
		if (f != tagField || r.Tag != "") && (f != headersField || len(r.Headers) > 0) {
			items = append(items, topology.String(recordFields[f]), s.field(p, r, f))
		}
	}
	return topology.Map(items...)
}
