package nexmark

import (
	"context"
	"slices"

	"github.com/gale/gale/topology"
)

var (
	personFields  = []string{"id", "name", "email", "card", "city", "state", "time", "extra"}
	auctionFields = []string{"id", "item", "description", "initialBid", "reserve", "time", "expires", "seller", "category", "extra"}
	bidFields     = []string{"auction", "bidder", "price", "channel", "url", "time", "extra"}
)

// sequence is a spout's position among the numbers of the events.
type sequence struct {
	run  *run
	next int64
}

func (s *sequence) advance() (n int64, err error) {
	n = s.next
	switch n {
	case s.run.Events:
		return n, topology.ErrEnd
	case s.run.WarmUp:
		err = s.run.meter.start()
	}
	s.next++
	return n, err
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
	return r.t.Spout("events", func() topology.Spout { return &eventSpout{sequence{run: r}, wanted} }).
		Stream("person", personFields...).Stream("auction", auctionFields...).Stream("bid", bidFields...)
}

type eventSpout struct {
	sequence
	wanted [period]bool
}

func (s *eventSpout) Next(_ context.Context, out *topology.SpoutCollector) error {
	n, err := s.advance()
	for err == nil && !s.wanted[n%period] {
		n, err = s.advance()
	}
	if err != nil {
		return err
	}
	switch streamOf(n) {
	case "person":
		p := personAt(n)
		out.SetTime(p.at)
		out.Stream("person").Emit(topology.Int64(p.id), topology.String(p.name), topology.String(p.email), topology.String(p.card),
			topology.String(p.city), topology.String(p.state), topology.Timestamp(p.at), topology.String(p.extra))
	case "auction":
		a := auctionAt(n)
		out.SetTime(a.at)
		out.Stream("auction").Emit(topology.Int64(a.id), topology.String(a.item), topology.String(a.description),
			topology.Int64(a.initialBid), topology.Int64(a.reserve), topology.Timestamp(a.at), topology.Timestamp(a.expires),
			topology.Int64(a.seller), topology.Int64(a.category), topology.String(a.extra))
	default:
		b := bidAt(n)
		out.SetTime(b.at)
		out.Stream("bid").Emit(topology.Int64(b.auction), topology.Int64(b.bidder), topology.Int64(b.price),
			topology.String(b.channel), topology.String(b.url), topology.Timestamp(b.at), topology.String(b.extra))
	}
	return nil
}

type keySpout struct{ sequence }

func (s *keySpout) Next(_ context.Context, out *topology.SpoutCollector) error {
	n, err := s.advance()
	if err == nil {
		out.Emit(topology.Int64(keyAt(n, s.run.Keys)))
	}
	return err
}
