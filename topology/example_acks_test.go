package topology_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/gale/gale/topology"
	"github.com/gale/gale/worker"
)

// orderSpout emits each order with its index as the message id, and emits it again if it fails.
type orderSpout struct {
	orders       []string
	next         int
	acked, fails int
}

func (s *orderSpout) Next(_ context.Context, out *topology.SpoutCollector) error {
	if s.next == len(s.orders) {
		return topology.ErrEnd
	}
	out.Track(topology.Int(s.next)).Emit(topology.String(s.orders[s.next]))
	s.next++
	return nil
}

// Ack is where a real spout would delete the order from its queue.
func (s *orderSpout) Ack(topology.Value, *topology.SpoutCollector) error {
	s.acked++
	return nil
}

func (s *orderSpout) Fail(id topology.Value, out *topology.SpoutCollector) error {
	s.fails++
	out.Track(id).Emit(topology.String(s.orders[id.Int()]))
	return nil
}

func (s *orderSpout) Close() error {
	fmt.Printf("%d acked, %d replayed\n", s.acked, s.fails)
	return nil
}

// A spout that tracks its tuples gets an Ack or a Fail for each. Here the bolt fails one order once, and the spout
// replays it.
func ExampleSpout_acks() {
	t := topology.New()
	t.Spout("orders", func() topology.Spout {
		return &orderSpout{orders: []string{"tea", "milk", "bread"}}
	}).Emits("item")

	failedOnce := false // The bolt has only one task, so this needs no lock.
	t.BoltFunc("ship", func(in topology.Tuple, _ *topology.Collector) error {
		if in.Field("item").String() == "milk" && !failedOnce {
			failedOnce = true
			return errors.New("the warehouse does not answer")
		}
		return nil
	}).From("orders", topology.Shuffle())

	if err := worker.Run(context.Background(), t); err != nil {
		log.Fatal(err)
	}
	// Output: 3 acked, 1 replayed
}
