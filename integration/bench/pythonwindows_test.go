//go:build linux

package bench

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/gale/gale/integration/bench/result"
	"github.com/gale/gale/integration/internal/fixture"
)

// A sale comes every 2 ms of event time, so a shop's window has about 30.
const (
	shops, saleMillis = 1000, 2
	saleCount         = 12_000_000
	firstSale         = 1_767_225_600_000
)

type shopMinute struct {
	Shop  string
	Start int64
}

type salesSum struct{ Count, Cents int64 }

// sumSales lets all systems read one backlog, and each write a topic of its own name.
func sumSales(b *testing.B, systems ...pythonSystem) []result.Run {
	broker := fixture.StartKafka(b, fixture.Kafka(b), fixture.NewIdentity(b))
	client, err := kgo.NewClient(kgo.SeedBrokers(fixture.KafkaAddr), kgo.ProducerBatchCompression(kgo.NoCompression()),
		kgo.MaxBufferedRecords(50_000), kgo.MetadataMinAge(100*time.Millisecond), kgo.UnknownTopicRetries(100))
	fixture.Check(b, err)
	defer client.Close()
	k := backlog{b: b, Server: broker, client: client, admin: kadm.NewClient(client)}
	k.createTopics("in")
	want := writeSales(b, client, saleCount)
	b.Setenv("BENCH_BROKER", fixture.KafkaAddr)
	var rivals []rival
	for _, s := range systems {
		k.createTopics(s.name)
		rivals = append(rivals, warmUp(b, s.start(b, "windows", b.TempDir()), checkResults(b, s.name, maps.Clone(want))))
	}
	runs := takeTurns(b, rivals)
	for _, r := range rivals {
		if r.progress() > saleCount*9/10 {
			b.Fatal("the backlog has nearly run out; raise saleCount")
		}
	}
	return runs
}

// checkResults reads a topic, and checks each result. It returns a count of the sales that those account for.
func checkResults(b *testing.B, topic string, want map[shopMinute]salesSum) func() int64 {
	client, err := kgo.NewClient(kgo.SeedBrokers(fixture.KafkaAddr), kgo.ConsumeTopics(topic))
	fixture.Check(b, err)
	var accounted atomic.Int64
	var reader sync.WaitGroup
	b.Cleanup(reader.Wait)
	b.Cleanup(client.Close)
	reader.Go(func() {
		for b.Context().Err() == nil {
			client.PollFetches(b.Context()).EachRecord(func(record *kgo.Record) {
				var got struct {
					shopMinute
					salesSum
				}
				if err := json.Unmarshal(record.Value, &got); err != nil || got.salesSum != want[got.shopMinute] {
					b.Errorf("a result of %s is %s, and not %+v", topic, record.Value, want[got.shopMinute])
				}
				delete(want, got.shopMinute)
				accounted.Add(got.Count)
			})
		}
	})
	return accounted.Load
}

// writeSales keys each sale by its shop, so that no system has to repartition them.
func writeSales(b *testing.B, client *kgo.Client, count int) map[shopMinute]salesSum {
	sums, random := map[shopMinute]salesSum{}, rand.New(rand.NewPCG(1, 0))
	failure := kgo.AbortingFirstErrPromise(client)
	for n := range int64(count) {
		shop, cents, at := fmt.Sprint("shop ", random.IntN(shops)), random.Int64N(10_000), firstSale+n*saleMillis
		key := shopMinute{shop, at - at%60_000}
		sums[key] = salesSum{sums[key].Count + 1, sums[key].Cents + cents}
		value := fmt.Appendf(nil, `{"id":%d,"shop":%q,"item":"item %d","cents":%d,"at":%d}`, n, shop, random.IntN(100_000), cents, at)
		client.Produce(b.Context(), &kgo.Record{Topic: "in", Key: []byte(shop), Value: value}, failure.Promise())
	}
	fixture.Check(b, failure.Err())
	return sums
}
