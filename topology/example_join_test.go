package topology_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/gale/gale/topology"
	"github.com/gale/gale/worker"
)

// This joins each sale with the refunds of its shop in the following minute. A sale without one is emitted too, with a
// missing refund.
func ExampleIntervalJoin() {
	noon := time.Date(2024, time.May, 1, 12, 0, 0, 0, time.UTC)
	t := topology.New()
	t.Spout("sales", func() topology.Spout {
		return &saleSpout{[]sale{{"north", 5, noon}, {"south", 7, noon}}}
	}).Emits("shop", "amount").Watermarks(0)
	t.Spout("refunds", func() topology.Spout {
		return &saleSpout{[]sale{{"north", 2, noon.Add(time.Second)}, {"south", 7, noon.Add(time.Hour)}}}
	}).Emits("shop", "amount").Watermarks(0)
	t.Bolt("refunded", topology.IntervalJoin(0, time.Minute, topology.Join{
		Left: "sales", Right: "refunds", Kind: topology.LeftOuter,
		Emit: func(j topology.Joined, _ *topology.Collector) error {
			fmt.Println(j.Key, j.Left.Field("amount"), j.Right.Field("amount"))
			return nil
		},
	})).From("sales", topology.Fields("shop")).From("refunds", topology.Fields("shop"))
	if err := worker.Run(context.Background(), t); err != nil {
		log.Fatal(err)
	}
	// Unordered output:
	// north 5 2
	// south 7 null
}
