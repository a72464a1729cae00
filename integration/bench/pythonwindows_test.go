//go:build linux

package bench

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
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
	firstSale         = 1_767_225_600_000
)

type shopMinute struct {
	Shop  string
	Start int64
}

type salesSum struct{ Count, Cents int64 }

// sumSales measures a system by the sales that its results account for, and checks each result.
func sumSales(b *testing.B, s pythonSystem, dir string, r *result.Run) {
	k := fixture.StartKafka(b, fixture.Kafka(b), fixture.NewIdentity(b))
	client, err := kgo.NewClient(kgo.SeedBrokers(fixture.KafkaAddr), kgo.ProducerBatchCompression(kgo.NoCompression()),
		kgo.MaxBufferedRecords(50_000), kgo.MetadataMinAge(100*time.Millisecond), kgo.UnknownTopicRetries(100))
	fixture.Check(b, err)
	defer client.Close()
	backlog{b: b, Server: k, client: client, admin: kadm.NewClient(client)}.createTopics()
	want := writeSales(b, client, s.sales)
	b.Setenv("BENCH_BROKER", fixture.KafkaAddr)
	s.install(b)("windows", dir)

	client.AddConsumeTopics("out")
	ctx, cancel := context.WithTimeout(b.Context(), 10*time.Minute)
	defer cancel()
	var accounted int64
	reach := func(count int64) int64 {
		for accounted < count {
			fetches := client.PollFetches(ctx)
			fixture.Check(b, fetches.Err())
			fetches.EachRecord(func(record *kgo.Record) {
				var got struct {
					shopMinute
					salesSum
				}
				if err := json.Unmarshal(record.Value, &got); err != nil || got.salesSum != want[got.shopMinute] {
					b.Fatalf("a result is %s, and not %+v", record.Value, want[got.shopMinute])
				}
				delete(want, got.shopMinute)
				accounted += got.Count
			})
		}
		return accounted
	}
	// The first fifth is the warm-up. The last windows stay open, since no later sale closes them.
	fifth := int64(s.sales / 5)
	before := reach(fifth)
	for i := range int64(3) {
		measureProcesses(b, func() (n int64) {
			n = reach(max((i+2)*fifth, before+1)) - before
			before += n
			return n
		}).addTo(r)
	}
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
