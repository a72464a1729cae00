package main

import (
	"time"

	"github.com/gale/gale/topology"
)

// join holds whichever of an order and its payment comes first, until the other arrives. The waiting tuple stays
// unacked, so if the task crashes the spout emits it again, and nothing is lost. maxWait must be shorter than the
// message time-out, or the spout would replay tuples that are only waiting.
//
// Both inputs are grouped by the field "order", so the two tuples of a pair reach the same task.
type join struct {
	maxWait time.Duration
	waiting map[int]waitingTuple
}

type waitingTuple struct {
	tuple topology.Tuple
	since time.Time
}

func newJoin(maxWait time.Duration) *join {
	return &join{maxWait: maxWait, waiting: map[int]waitingTuple{}}
}

func (j *join) Execute(in topology.Tuple, out *topology.Collector) error {
	id := in.Field("order")
	first, ok := j.waiting[id.Int()]
	if !ok {
		// Keep stops the automatic ack, and makes the tuple valid after Execute has returned.
		j.waiting[id.Int()] = waitingTuple{in.Keep(), time.Now()}
		return nil
	}
	if first.tuple.Component() == in.Component() { // The spout has replayed this event, so the new tuple replaces the old one.
		out.Ack(first.tuple)
		j.waiting[id.Int()] = waitingTuple{in.Keep(), first.since}
		return nil
	}
	order, payment := first.tuple, in
	if in.Component() == "orders" {
		order, payment = in, first.tuple
	}
	owed := order.Field("cents").Int() - payment.Field("cents").Int()
	// The result is anchored to both inputs, so both are replayed if it fails. Only the kept tuple needs an ack
	// here; returning nil acks the other.
	out.EmitAnchored([]topology.Tuple{order, payment}, id, topology.Int(owed))
	out.Ack(first.tuple)
	delete(j.waiting, id.Int())
	return nil
}

// Tick is called at the interval that TickEvery sets. It gives up on the tuples that have waited for too long.
func (j *join) Tick(out *topology.Collector) error {
	j.emitUnmatched(time.Now().Add(-j.maxWait), out)
	return nil
}

// Flush is called when the input has ended, so no waiting tuple will find its match any more.
func (j *join) Flush(out *topology.Collector) error {
	j.emitUnmatched(time.Now(), out)
	return nil
}

// emitUnmatched sends the tuples that arrived up to a time to the stream "unmatched", and acks them.
func (j *join) emitUnmatched(until time.Time, out *topology.Collector) {
	for id, h := range j.waiting {
		if !h.since.After(until) {
			out.Stream("unmatched").EmitAnchored([]topology.Tuple{h.tuple}, topology.Int(id), topology.String(h.tuple.Component()))
			out.Ack(h.tuple)
			delete(j.waiting, id)
		}
	}
}
