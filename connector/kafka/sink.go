package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/gale/gale/connector"
	"github.com/gale/gale/connector/sink"
	"github.com/gale/gale/topology"
)

// Sink is the settings of [AddSink].
type Sink struct {
	Cluster `yaml:",inline"`
	Topic   string `yaml:"topic"`
	// Key names the field with the record's key. Without it, records have none.
	Key string `yaml:"key"`
	// Value names the field with the record's value. Without it, that is the whole tuple as a JSON object.
	Value string `yaml:"value"`
	// Compression is none, gzip, snappy, lz4 or zstd. The default is none, as in Java's client.
	Compression string `yaml:"compression"`
	// MaxRecordBytes is the largest key and value that the topic takes. The default is a million.
	MaxRecordBytes     int `yaml:"max_record_bytes"`
	connector.Batching `yaml:",inline"`
}

var codecs = map[string]kgo.CompressionCodec{
	"": kgo.NoCompression(), "none": kgo.NoCompression(), "gzip": kgo.GzipCompression(),
	"snappy": kgo.SnappyCompression(), "lz4": kgo.Lz4Compression(), "zstd": kgo.ZstdCompression(),
}

// AddSink adds a bolt that writes each tuple as a record, with its event time. Keys go to the
// partitions that Java's client would choose. In an exactly-once topology it writes in transactions.
func AddSink(t *topology.Topology, id string, s Sink) *topology.BoltSpec {
	s.BatchSize, s.MaxRecordBytes = cmp.Or(s.BatchSize, 10_000), cmp.Or(s.MaxRecordBytes, 1_000_000)
	invalid := cmp.Or(s.validate(), connector.Required("topic", s.Topic != ""))
	if _, known := codecs[s.Compression]; !known {
		invalid = fmt.Errorf("compression must be none, gzip, snappy, lz4 or zstd, not %q", s.Compression)
	}
	refused := new(refusals)
	return sink.Add(t, id, sink.Options{Batching: s.Batching, Invalid: invalid}, func(task *topology.Task) (sink.Store[*kgo.Record], error) {
		if err := sink.RequireFields(task, s.Key, s.Value); err != nil {
			return nil, err
		}
		client, err := s.producer(task)
		if err != nil {
			return nil, err
		}
		if sink.ExactlyOnce(task) {
			return &transactions{producer: producer{Sink: s, client: client}, task: task, refusals: refused}, nil
		}
		return &producer{Sink: s, client: client}, nil
	})
}

// batchOverhead is the room that a batch of one record needs beside its key and value.
const batchOverhead = 512

func (s Sink) producer(task *topology.Task, options ...kgo.Opt) (*kgo.Client, error) {
	return s.client(task, append(options, kgo.DefaultProduceTopic(s.Topic), kgo.MaxBufferedRecords(s.BatchSize+1),
		kgo.ProducerBatchMaxBytes(int32(s.MaxRecordBytes+batchOverhead)), kgo.ProducerBatchCompression(codecs[s.Compression]), kgo.ManualFlushing())...)
}

type producer struct {
	Sink
	client *kgo.Client
	// blank records are allocated many at a time.
	blank []kgo.Record
}

func (p *producer) Encode(in topology.Tuple) (r *kgo.Record, bytes int, err error) {
	if len(p.blank) == 0 {
		p.blank = make([]kgo.Record, 64)
	}
	r, p.blank = &p.blank[0], p.blank[1:]
	r.Timestamp = in.Time()
	if p.Value == "" {
		r.Value, err = connector.Payload(in.AsMap())
	} else {
		r.Value, err = connector.Payload(in.Field(p.Value))
	}
	if p.Key != "" && err == nil {
		r.Key, err = connector.Payload(in.Field(p.Key))
	}
	if bytes = len(r.Key) + len(r.Value); bytes > p.MaxRecordBytes {
		err = fmt.Errorf("a record of %d bytes is larger than max_record_bytes, %d", bytes, p.MaxRecordBytes)
	}
	return r, bytes, err
}

// produce waits while the brokers are away.
func produce(ctx context.Context, client *kgo.Client, records []*kgo.Record, faults []error) error {
	var mu sync.Mutex
	failed := map[*kgo.Record]error{}
	done := func(r *kgo.Record, err error) {
		if err != nil {
			mu.Lock()
			defer mu.Unlock()
			failed[r] = err
		}
	}
	for _, r := range records {
		client.Produce(ctx, r, done)
	}
	if err := client.Flush(ctx); err != nil {
		return err
	}
	mu.Lock()
	defer mu.Unlock()
	for i := 0; i < len(records) && len(failed) > 0; i++ {
		faults[i] = failed[records[i]]
	}
	return nil
}

func blamesRecord(err error) bool {
	return err != nil && slices.ContainsFunc([]error{kerr.MessageTooLarge, kerr.RecordListTooLarge, kerr.InvalidRecord, kerr.InvalidTimestamp},
		func(fault error) bool { return errors.Is(err, fault) })
}

func (p *producer) Write(ctx context.Context, records []*kgo.Record, faults []error) error {
	if err := produce(ctx, p.client, records, faults); err != nil {
		return err
	}
	// A broker refuses a partition's whole batch for one record, so each of those is tried alone.
	for i := range records {
		if blamesRecord(faults[i]) {
			faults[i] = nil
			if err := produce(ctx, p.client, records[i:i+1], faults[i:i+1]); err != nil {
				return err
			}
			if blamesRecord(faults[i]) {
				faults[i] = sink.Rejected(faults[i])
			}
		}
	}
	return nil
}

func (p *producer) Close() error {
	p.client.Close()
	return nil
}
