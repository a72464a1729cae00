package main

import (
	"time"

	"github.com/gale/gale/topology"
)

// join keeps the first half of each pair unacked until the second comes, so a
// crash loses neither. Its patience must be below the message time-out.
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
		j.waiting[id.Int()] = waitingTuple{in.Keep(), time.Now()}
		return nil
	}
	if first.tuple.Component() == in.Component() { // a replay
		out.Ack(first.tuple)
		j.waiting[id.Int()] = waitingTuple{in.Keep(), first.since}
		return nil
	}
	order, payment := first.tuple, in
	if in.Component() == "orders" {
		order, payment = in, first.tuple
	}
	owed := order.Field("cents").Int() - payment.Field("cents").Int()
	out.EmitAnchored([]topology.Tuple{order, payment}, id, topology.Int(owed))
	out.Ack(first.tuple)
	delete(j.waiting, id.Int())
	return nil
}

func (j *join) Tick(out *topology.Collector) error {
	j.emitUnmatched(time.Now().Add(-j.maxWait), out)
	return nil
}

func (j *join) Flush(out *topology.Collector) error {
	j.emitUnmatched(time.Now(), out)
	return nil
}

func (j *join) emitUnmatched(until time.Time, out *topology.Collector) {
	for id, h := range j.waiting {
		if !h.since.After(until) {
			out.Stream("unmatched").EmitAnchored([]topology.Tuple{h.tuple}, topology.Int(id), topology.String(h.tuple.Component()))
			out.Ack(h.tuple)
			delete(j.waiting, id)
		}
	}
}
