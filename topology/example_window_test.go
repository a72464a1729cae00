package topology_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/gale/gale/topology"
	"github.com/gale/gale/worker"
)

type sale struct {
	shop   string
	amount int
	at     time.Time
}

// saleSpout emits each sale with the time at which it was made.
type saleSpout struct{ sales []sale }

func (s *saleSpout) Next(_ context.Context, out *topology.SpoutCollector) error {
	if len(s.sales) == 0 {
		return topology.ErrEnd
	}
	next := s.sales[0]
	s.sales = s.sales[1:]
	out.SetTime(next.at)
	out.Emit(topology.String(next.shop), topology.Int(next.amount))
	return nil
}

// This sums each shop's sales in windows of one minute, by event time. The last sale is out of order, but by less
// than the delay of the watermarks, so it still counts in its window.
func ExampleWindowed() {
	noon := time.Date(2024, time.May, 1, 12, 0, 0, 0, time.UTC)
	t := topology.New()
	t.Spout("sales", func() topology.Spout {
		return &saleSpout{[]sale{
			{"north", 5, noon.Add(10 * time.Second)},
			{"south", 2, noon.Add(20 * time.Second)},
			{"north", 7, noon.Add(65 * time.Second)},
			{"north", 3, noon.Add(55 * time.Second)},
		}}
	}).Emits("shop", "amount").Watermarks(30 * time.Second)

	t.Bolt("revenue", topology.Windowed(topology.EventTime.Tumbling(time.Minute), topology.Aggregate[int]{
		Add: func(sum *int, in topology.Tuple) error {
			*sum += in.Field("amount").Int()
			return nil
		},
		Emit: func(w topology.Window, sum int, _ *topology.Collector) error {
			fmt.Println(w.Start.Format("15:04"), w.Key, sum)
			return nil
		},
	})).From("sales", topology.Fields("shop"))

	if err := worker.Run(context.Background(), t); err != nil {
		log.Fatal(err)
	}
	// Unordered output:
	// 12:00 north 8
	// 12:00 south 2
	// 12:01 north 7
}
