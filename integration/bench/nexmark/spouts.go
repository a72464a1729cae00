package nexmark

import (
	"context"
	"slices"

	"github.com/gale/gale/topology"
)

// sequence is a spout's position among the numbers of the events.
type sequence struct {
	run  *run
	next int64
}

// eventsPerCall is how many events one call of Next takes, as a connector takes a fetch. Flink's generator takes 1,000.
const eventsPerCall = 200

// advance returns the numbers of the next events, without to. They lie on one side of the end of the warm-up.
func (s *sequence) advance() (from, to int64, err error) {
	from, end := s.next, s.run.Events
	switch {
	case from == end:
		return from, from, topology.ErrEnd
	case from == s.run.WarmUp:
		err = s.run.meter.start()
	case from < s.run.WarmUp:
		end = s.run.WarmUp
	}
	s.next = min(from+eventsPerCall, end)
	return from, s.next, err
}

func (s *sequence) Positions() (map[string]topology.Value, error) {
	return map[string]topology.Value{"next": topology.Int64(s.next)}, nil
}

func (s *sequence) Resume(positions map[string]topology.Value) error {
	if next, ok := positions["next"]; ok {
		s.next = next.Int64()
	}
	return nil
}

func (s *sequence) Checkpointed(map[string]topology.Value) error {
	s.run.meter.checkpointed()
	return nil
}

// events declares the spout. It skips the events of the streams that the query does not read.
func (r *run) events(streams ...string) *topology.SpoutSpec {
	var wanted [period]bool
	for n := range wanted {
		wanted[n] = slices.Contains(streams, streamOf(int64(n)))
	}
	return r.t.Spout("events", func() topology.Spout { return &eventSpout{sequence: sequence{run: r}, wanted: wanted} }).
		Stream("person", personFields...).Stream("auction", auctionFields...).Stream("bid", bidFields...)
}

type eventSpout struct {
	sequence
	wanted [period]bool
	event  event
}

func (s *eventSpout) Next(_ context.Context, out *topology.SpoutCollector) error {
	from, to, err := s.advance()
	people, auctions, bids := out.Stream("person"), out.Stream("auction"), out.Stream("bid")
	for n := from; n < to; n++ {
		offset := n % period
		if !s.wanted[offset] {
			continue
		}
		at := timeOf(n)
		out.SetTime(at)
		switch {
		case offset > auctionsPerPeriod:
			bids.Emit(s.event.bid(n, at)...)
		case offset > 0:
			auctions.Emit(s.event.auction(n, at)...)
		default:
			people.Emit(s.event.person(n, at)...)
		}
	}
	return err
}

type keySpout struct{ sequence }

func (s *keySpout) Next(_ context.Context, out *topology.SpoutCollector) error {
	from, to, err := s.advance()
	for n := from; n < to; n++ {
		out.Emit(topology.Int64(keyAt(n, s.run.Keys)))
	}
	return err
}
