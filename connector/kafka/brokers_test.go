package kafka_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/gale/gale/connector/kafka"
	"github.com/gale/gale/topology"
	"github.com/gale/gale/worker/workertest"
)

func TestABrokerIsAddedAndTakesOverWhileTheTopologyRuns(t *testing.T) {
	for name, exactlyOnce := range map[string]bool{"acked": false, "in transactions": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f, top := newFake(t, 2), topology.New()
			if exactlyOnce {
				top.ExactlyOnce().Set("topology.state.checkpoint.interval.ms", 100)
			}
			cluster := kafka.Cluster{Brokers: f.ListenAddrs()}
			kafka.AddSpout(top, "in", kafka.Spout{Cluster: cluster, Topics: []string{"in"}, Group: "group"}).Parallelism(2)
			kafka.AddSink(top, "out", kafka.Sink{Cluster: cluster, Topic: "out", Key: "key", Value: "value"}).From("in", topology.Shuffle()).Parallelism(2)
			reader := must(kgo.NewClient(kgo.SeedBrokers(cluster.Brokers...), kgo.ConsumeTopics("out"), kgo.FetchIsolationLevel(kgo.ReadCommitted()),
				kgo.MetadataMinAge(100*time.Millisecond), kgo.FetchMaxWait(100*time.Millisecond)))
			defer reader.Close()

			f.put(0, 0, 100)
			f.put(1, 100, 200)
			// After a change of leader the reader may go back, so it counts places.
			written, places, added := map[string]int{}, map[[2]int64]bool{}, false
			// No task may crash, and nothing roll back.
			r := workertest.Run(t, top, workertest.Until(func() bool {
				ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
				defer cancel()
				reader.PollFetches(ctx).EachRecord(func(r *kgo.Record) {
					if place := [2]int64{int64(r.Partition), r.Offset}; !places[place] {
						places[place] = true
						written[string(r.Value)]++
					}
				})
				if !added && len(written) > 0 {
					added = true
					const newcomer = 77
					_, _, err := f.AddNode(newcomer, 0)
					must(0, err)
					must(f.admin.CreatePartitions(t.Context(), 1, "in"))
					for topic, partitions := range map[string]int32{"in": 3, "out": 2} {
						for partition := range partitions {
							must(0, f.MoveTopicPartition(topic, partition, newcomer))
						}
					}
					f.RehashCoordinators()
					writer := f
					writer.client = must(kgo.NewClient(kgo.SeedBrokers(cluster.Brokers...), kgo.RecordPartitioner(kgo.ManualPartitioner())))
					defer writer.client.Close()
					for partition := range 3 {
						writer.put(int32(partition), 200+100*partition, 300+100*partition)
					}
				}
				return len(written) == 500 && f.committed(0)+f.committed(1)+f.committed(2) == 500
			}))
			for n := range 500 {
				if times := written[fmt.Sprint(n)]; times != 1 {
					t.Fatalf("%d was written %d times; the errors are %q", n, times, r.Errors)
				}
			}
		})
	}
}
