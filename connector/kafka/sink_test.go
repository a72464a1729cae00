package kafka_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/gale/gale/connector"
	"github.com/gale/gale/connector/kafka"
	"github.com/gale/gale/internal/engine/blueprint"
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

func TestARecordThatTheBrokerRefusesEndsNoMoreThanOneTransaction(t *testing.T) {
	f := newFake(t, 1)
	must(f.admin.CreateTopic(t.Context(), 1, 1, map[string]*string{"max.message.bytes": new("2000")}, "small"))
	f.put(0, 0, 300)
	f.putValues(0, strings.Repeat("long", 1000))
	f.put(0, 300, 600)
	top, cluster := topology.New().ExactlyOnce(), kafka.Cluster{Brokers: f.ListenAddrs()}
	kafka.AddSpout(top, "in", kafka.Spout{Cluster: cluster, Topics: []string{"in"}, Group: "group"})
	kafka.AddSink(top, "out", kafka.Sink{Cluster: cluster, Topic: "small", Value: "value"}).From("in", topology.Shuffle())
	r := workertest.Run(t, top, workertest.Unrecorded(), workertest.AllowCrashes(), workertest.Until(func() bool { return f.committed(0) == 601 }))
	if got := r.DeadLetters; len(got) != 1 || !strings.Contains(got[0].Reason, "MESSAGE_TOO_LARGE") || fmt.Sprint(got[0].Positions) != "[in/0, offset 300]" {
		t.Errorf("%.200v", got)
	}

	reader := must(kgo.NewClient(kgo.SeedBrokers(f.ListenAddrs()...), kgo.ConsumeTopics("small"), kgo.FetchIsolationLevel(kgo.ReadCommitted())))
	defer reader.Close()
	for n := 0; n < 600; {
		fetches := reader.PollFetches(t.Context())
		must(0, fetches.Err())
		for _, record := range fetches.Records() {
			if string(record.Value) != fmt.Sprint(n) {
				t.Fatalf("record %d is %.20s", n, record.Value)
			}
			n++
		}
	}
}
