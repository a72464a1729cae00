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

// Sink has the settings of [AddSink].
type Sink struct {
	Cluster `yaml:",inline"`
	// Topic is the topic to write to. It is required.
	Topic string `yaml:"topic"`
	// Key names the field that holds the record's key. Without Key and KeyFormat, records have no key.
	Key string `yaml:"key"`
	// Value names the field that holds the record's value. The default is the whole tuple, as a JSON object.
	Value string `yaml:"value"`
	// Format and KeyFormat encode the value and the key. They take the field that Value or Key names, or else the whole tuple.
	Format    *connector.Format `yaml:"format"`
	KeyFormat *connector.Format `yaml:"key_format"`
	// Headers names a field that holds the record's headers as a map, like the spout's field "headers".
	Headers string `yaml:"headers"`
	// Deleting says which tuples are written as tombstones. A tuple whose Value field is null is always a tombstone.
	connector.Deleting `yaml:",inline"`
	// Timestamp is "event_time" or "processing_time". The default is the event time, capped at the present. Kafka's
	// retention uses this timestamp, so old events need "processing_time" in a topic with a short retention.
	Timestamp string `yaml:"timestamp"`
	// TransactionTimeout is the time after which the brokers abort a transaction. The default is 15 minutes, which is
	// also the default of the brokers' limit, transaction.max.timeout.ms.
	TransactionTimeout time.Duration `yaml:"transaction_timeout"`
	// Compression is none, gzip, snappy, lz4 or zstd. The default is none, as in Java's client.
	Compression string `yaml:"compression"`
	// MaxRecordBytes is the size of the largest record that the topic accepts. Larger tuples are rejected. The default
	// is a million.
	MaxRecordBytes     int `yaml:"max_record_bytes"`
	connector.Batching `yaml:",inline"`
}

var codecs = map[string]kgo.CompressionCodec{
	"": kgo.NoCompression(), "none": kgo.NoCompression(), "gzip": kgo.GzipCompression(),
	"snappy": kgo.SnappyCompression(), "lz4": kgo.Lz4Compression(), "zstd": kgo.ZstdCompression(),
}

// AddSink adds a bolt that writes each tuple as a record. A key goes to the partition that Java's client would choose.
//
// In an exactly-once topology, the sink writes in Kafka transactions, which needs Kafka 3.0 or later. Otherwise a
// record may be written twice after a failure.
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

// batchOverhead is the space that a batch of one record needs in addition to its key and value.
const batchOverhead = 512

func (s Sink) newProducerClient(task *topology.Task, options ...kgo.Opt) (*kgo.Client, error) {
	return s.newClient(task, append(options, kgo.DefaultProduceTopic(s.Topic), kgo.MaxBufferedRecords(s.BatchSize+1),
		kgo.ProducerBatchMaxBytes(int32(s.MaxRecordBytes+batchOverhead)), kgo.ProducerBatchCompression(codecs[s.Compression]), kgo.ManualFlushing())...)
}

// producer is the sink's store in a topology that is not exactly-once.
type producer struct {
	*encoder
	client *kgo.Client
}

// produce sends the records, and sets the error of each that fails. It blocks while the brokers are down.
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
	// The client does not write to a recreated topic until it is told to forget the old one.
	if slices.ContainsFunc(rowErrs, func(err error) bool { return errors.Is(err, kerr.UnknownTopicID) }) {
		p.client.PurgeTopicsFromClient(p.Topic)
	}
	// A broker rejects a partition's whole batch if one record is bad, so each record of such a batch is retried alone.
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
