package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/gale/gale/connector"
	"github.com/gale/gale/connector/internal/payload"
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
	// Format and KeyFormat encode the value and the key. They take the field that Value or Key names, or else the whole tuple.
	Format    *connector.Format `yaml:"format"`
	KeyFormat *connector.Format `yaml:"key_format"`
	// Headers names the field with the record's headers, as a map like a spout's "headers".
	Headers string `yaml:"headers"`
	// Deleting says which tuples become tombstones. So does one whose Value is null.
	connector.Deleting `yaml:",inline"`
	// Timestamp is event_time, which is the default and is capped at the present, or processing_time.
	// Retention goes by it, so old events need the latter in a topic that keeps little.
	Timestamp string `yaml:"timestamp"`
	// TransactionTimeout is when brokers abort a transaction. The default is 15 minutes, the most that they allow by default.
	TransactionTimeout time.Duration `yaml:"transaction_timeout"`
	// Compression is none, gzip, snappy, lz4 or zstd. The default is none, as in Java's client.
	Compression string `yaml:"compression"`
	// MaxRecordBytes is the largest record that the topic takes. The default is a million.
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
	s.TransactionTimeout = cmp.Or(s.TransactionTimeout, 15*time.Minute)
	rejected := new(rejectedRecords)
	reads := slices.Concat(payload.Reads(s.Key, s.KeyFormat), payload.Reads(s.Value, s.Format), s.Fields(), []string{s.Headers})
	return sink.Add(t, id, sink.Options{Batching: s.Batching, Reads: reads, Invalid: s.validate()}, func(task *topology.Task) (sink.Store[*kgo.Record], error) {
		if err := s.checkTransactionTimeout(task); err != nil {
			return nil, err
		}
		s := s // Each task has its own login.
		s.Cluster = s.forTask(task)
		encoder, err := s.newEncoder(task)
		if err != nil {
			return nil, err
		}
		client, err := s.newProducerClient(task)
		if err != nil {
			encoder.close()
			return nil, err
		}
		if sink.ExactlyOnce(task) {
			return &transactionalProducer{producer: producer{encoder, client}, task: task, rejected: rejected}, nil
		}
		return &producer{encoder, client}, nil
	})
}

func (s Sink) validate() error {
	switch _, known := codecs[s.Compression]; {
	case !known:
		return fmt.Errorf("compression must be none, gzip, snappy, lz4 or zstd, not %q", s.Compression)
	case !slices.Contains([]string{"", eventTime, processingTime}, s.Timestamp):
		return fmt.Errorf("timestamp must be %s or %s, not %q", eventTime, processingTime, s.Timestamp)
	case s.TransactionTimeout < time.Second:
		return errors.New("transaction_timeout must be a second or more, such as 15m")
	}
	return cmp.Or(s.Cluster.validate(), connector.Required("topic", s.Topic != ""), payload.Validate("format", s.Format), payload.Validate("key_format", s.KeyFormat))
}

// batchOverhead is the room that a batch of one record needs beside its key and value.
const batchOverhead = 512

func (s Sink) newProducerClient(task *topology.Task, options ...kgo.Opt) (*kgo.Client, error) {
	return s.newClient(task, append(options, kgo.DefaultProduceTopic(s.Topic), kgo.MaxBufferedRecords(s.BatchSize+1),
		kgo.ProducerBatchMaxBytes(int32(s.MaxRecordBytes+batchOverhead)), kgo.ProducerBatchCompression(codecs[s.Compression]), kgo.ManualFlushing())...)
}

type producer struct {
	*encoder
	client *kgo.Client
}

// produce waits while the brokers are away.
func produce(ctx context.Context, client *kgo.Client, records []*kgo.Record, rowErrs []error) error {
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
		rowErrs[i] = failed[records[i]]
	}
	return nil
}

func isRecordError(err error) bool {
	return err != nil && slices.ContainsFunc([]error{kerr.MessageTooLarge, kerr.RecordListTooLarge, kerr.InvalidRecord, kerr.InvalidTimestamp},
		func(target error) bool { return errors.Is(err, target) })
}

func (p *producer) Write(ctx context.Context, records []*kgo.Record, rowErrs []error) error {
	if err := produce(ctx, p.client, records, rowErrs); err != nil {
		return err
	}
	// The client never writes to a topic that was made anew until it is told to forget the old one.
	if slices.ContainsFunc(rowErrs, func(err error) bool { return errors.Is(err, kerr.UnknownTopicID) }) {
		p.client.PurgeTopicsFromClient(p.Topic)
	}
	// A broker refuses a partition's whole batch for one record, so each of those is tried alone.
	for i := range records {
		if isRecordError(rowErrs[i]) {
			rowErrs[i] = nil
			if err := produce(ctx, p.client, records[i:i+1], rowErrs[i:i+1]); err != nil {
				return err
			}
			if isRecordError(rowErrs[i]) {
				rowErrs[i] = sink.Rejected(rowErrs[i])
			}
		}
	}
	return nil
}

func (p *producer) Close() error {
	p.client.Close()
	p.close()
	return nil
}
