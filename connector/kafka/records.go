package kafka

import (
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/gale/gale/connector"
	"github.com/gale/gale/connector/internal/payload"
	"github.com/gale/gale/topology"
)

// These are the values of the sink's setting timestamp.
const eventTime, processingTime = "event_time", "processing_time"

// encoder converts tuples to Kafka records.
type encoder struct {
	Sink
	key, value payload.Encoder
	// spare has unused records. They are allocated many at a time.
	spare []kgo.Record
	// recentNow caches the current time, so that the clock need not be read for each tuple.
	recentNow time.Time
}

func (s Sink) newEncoder(task *topology.Task) (*encoder, error) {
	value, err := payload.NewEncoder(task, s.Value, s.Format, s.Topic+"-value")
	if err != nil {
		return nil, fmt.Errorf("format: %w", err)
	}
	key, err := payload.NewEncoder(task, s.Key, s.KeyFormat, s.Topic+"-key")
	if err != nil {
		value.Close()
		return nil, fmt.Errorf("key_format: %w", err)
	}
	return &encoder{Sink: s, key: key, value: value}, nil
}

func (e *encoder) close() {
	e.key.Close()
	e.value.Close()
}

func (e *encoder) Encode(in topology.Tuple) (r *kgo.Record, bytes int, err error) {
	if len(e.spare) == 0 {
		e.spare = make([]kgo.Record, 64)
	}
	r, e.spare = &e.spare[0], e.spare[1:]
	r.Timestamp = e.timestampOf(in)
	deletes, err := e.Deletes(in)
	if err == nil && !deletes {
		r.Value, err = e.value.Encode(in)
	}
	if err == nil && (e.Key != "" || e.KeyFormat != nil) {
		r.Key, err = e.key.Encode(in)
	}
	if err == nil && e.Headers != "" {
		r.Headers, err = headersOf(in.Field(e.Headers))
	}
	bytes = contentBytes(r)
	if bytes > e.MaxRecordBytes {
		err = fmt.Errorf("a record of %d bytes is larger than max_record_bytes, %d", bytes, e.MaxRecordBytes)
	}
	return r, bytes, err
}

// timestampOf returns a record's timestamp, or the zero time if the client is to use the current time. An event time in
// the future is capped at the present, because brokers refuse one that is over an hour ahead. Such times come from
// wrong clocks, and from windows that were closed early by the end of the input.
func (e *encoder) timestampOf(in topology.Tuple) time.Time {
	t := in.Time()
	if e.Timestamp == processingTime {
		return time.Time{}
	} else if t.After(e.recentNow) {
		e.recentNow = time.Now()
	}
	if t.After(e.recentNow) {
		return e.recentNow
	}
	return t
}

func headersOf(v topology.Value) (headers []kgo.RecordHeader, _ error) {
	if v.IsNull() {
		return nil, nil
	} else if v.Kind() != topology.KindMap {
		return nil, fmt.Errorf("headers must be a map, not the %v %.100q", v.Kind(), v)
	}
	for key, item := range v.Entries() {
		content, err := connector.Payload(item)
		if err != nil {
			return nil, fmt.Errorf("the header %.100q: %w", key, err)
		}
		headers = append(headers, kgo.RecordHeader{Key: key.String(), Value: content})
	}
	return headers, nil
}

func contentBytes(r *kgo.Record) int {
	// headerOverhead allows for the lengths of a header's key and value.
	const headerOverhead = 6
	bytes := len(r.Key) + len(r.Value)
	for _, h := range r.Headers {
		bytes += len(h.Key) + len(h.Value) + headerOverhead
	}
	return bytes
}
