package kafka_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/gale/gale/connector"
	"github.com/gale/gale/connector/kafka"
	"github.com/gale/gale/internal/blueprint"
	"github.com/gale/gale/topology"
	"github.com/gale/gale/worker/workertest"
)

func TestACopyKeepsNullAndEmptyApartAndIsCompressedAsAsked(t *testing.T) {
	long := strings.Repeat("word ", 1000)
	for compression, code := range map[string]uint8{"": 0, "none": 0, "gzip": 1, "snappy": 2, "lz4": 3, "zstd": 4} {
		t.Run(compression, func(t *testing.T) {
			t.Parallel()
			f := newFake(t, 1)
			must(0, f.client.ProduceSync(t.Context(),
				&kgo.Record{Topic: "in", Key: nil, Value: []byte(long)},
				&kgo.Record{Topic: "in", Key: []byte{}, Value: []byte(long)}).FirstErr())
			top, cluster := topology.New(), kafka.Cluster{Brokers: f.ListenAddrs()}
			kafka.AddSpout(top, "in", kafka.Spout{Cluster: cluster, Topics: []string{"in"}, Group: "group", Reading: connector.Reading{From: connector.Earliest}})
			kafka.AddSink(top, "out", kafka.Sink{Cluster: cluster, Topic: "out", Key: "key", Value: "value", Compression: compression}).From("in", topology.Shuffle())
			workertest.Run(t, top, workertest.Until(func() bool { return f.committed(0) == 2 }))

			f.client.AddConsumeTopics("out")
			var got []*kgo.Record
			for len(got) < 2 {
				fetches := f.client.PollFetches(t.Context())
				must(0, fetches.Err())
				got = append(got, fetches.Records()...)
			}
			for i, r := range got {
				if (r.Key == nil) != (i == 0) || len(r.Key) != 0 || string(r.Value) != long || r.Attrs.CompressionType() != code {
					t.Errorf("record %d has the key %#v, %d bytes and compression %d", i, r.Key, len(r.Value), r.Attrs.CompressionType())
				}
			}
		})
	}
}

func TestAnUnknownCompressionIsRefused(t *testing.T) {
	top := topology.New()
	kafka.AddSink(top, "out", kafka.Sink{Cluster: kafka.Cluster{Brokers: []string{"b"}}, Topic: "t", Compression: "zip"})
	if _, err := (*blueprint.Blueprint)(top).Describe(); !strings.Contains(fmt.Sprint(err), `lz4 or zstd, not "zip"`) {
		t.Error(err)
	}
}
