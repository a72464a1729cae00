// Orders joins two streams: each order with its payment. It shows how a bolt keeps tuples and acks them later,
// anchors one result to several inputs, and uses ticks. An order that stays unpaid for too long goes to a second
// stream. The events are made up.
//
//	go run ./examples/orders
package main

import (
	"context"
	"fmt"
	"time"

	"github.com/gale/gale/topology"
	"github.com/gale/gale/worker"
)

func main() { worker.Main(orders(2 * time.Second)) }

func orders(maxWait time.Duration) *topology.Topology {
	t := topology.New()
	t.Spout("orders", func() topology.Spout { return &events{every: 1} }).Emits("order", "cents")
	t.Spout("payments", func() topology.Spout { return &events{every: 2} }).Emits("order", "cents")
	t.Bolt("join", func() topology.Bolt { return newJoin(maxWait) }).Parallelism(2).
		From("orders", topology.Fields("order")).
		From("payments", topology.Fields("order")).
		Emits("order", "owed").
		Stream("unmatched", "order", "source").
		TickEvery(maxWait / 4)
	t.BoltFunc("print", func(in topology.Tuple, _ *topology.Collector) error {
		_, err := fmt.Println(in.Stream(), in.Values())
		return err
	}).From("join", topology.Global()).FromStream("join", "unmatched", topology.Global())
	return t
}

// events makes up an event for orders 1 to 10. With every set to 2 it skips every other order, so some are never
// paid.
type events struct{ every, order int }

func (e *events) Next(_ context.Context, out *topology.SpoutCollector) error {
	e.order += e.every
	if e.order > 10 {
		return topology.ErrEnd
	}
	return e.Fail(topology.Int(e.order), out)
}

// Fail emits an order's event again. Next calls it too, for the first emit.
func (e *events) Fail(order topology.Value, out *topology.SpoutCollector) error {
	out.Track(order).Emit(order, topology.Int(100*order.Int()))
	return nil
}
