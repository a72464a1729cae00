package nexmark

import (
	"slices"
	"time"

	"github.com/gale/gale/topology"
)

// winners declares a bolt that emits these fields of each auction and of its best bid, when the auction has expired.
func (r *run) winners(ofAuction, ofBid []string) *topology.BoltSpec {
	r.events("auction", "bid").Watermarks(watermarkDelay)
	return r.t.Bolt("winners", func() topology.Bolt { return &winners{ofAuction: ofAuction, ofBid: ofBid} }).
		FromStream("events", "auction", topology.Fields("id")).FromStream("events", "bid", topology.Fields("auction"))
}

// sale is an open auction, or the bids that wait for their auction. Its times are in milliseconds.
type sale struct {
	Auction         []topology.Value
	Opened, Expires int64
	Best            offer
	Waiting         []offer
}

type offer struct {
	Price, Time int64
	Bid         []topology.Value
}

func (s *sale) isBeatenBy(o offer) bool {
	return o.Time >= s.Opened && o.Time <= s.Expires && (o.Price > s.Best.Price || o.Price == s.Best.Price && o.Time < s.Best.Time)
}

type winners struct {
	ofAuction, ofBid []string
	sales            *topology.State[sale]
	ends             *topology.Timers
}

func (w *winners) Open(task *topology.Task) error {
	w.sales, w.ends = topology.NewState[sale](task, "sales"), topology.NewTimers(task, "ends", topology.EventTime, w.end)
	return nil
}

func (w *winners) Execute(in topology.Tuple, _ *topology.Collector) error {
	key, at := in.Key(), in.Time()
	s := w.sales.At(key)
	if in.Stream() == "auction" {
		expires := in.Value(auctionExpires).Time()
		s.Auction, s.Opened, s.Expires = pick(in, w.ofAuction), at.UnixMilli(), expires.UnixMilli()
		for _, o := range s.Waiting {
			if s.isBeatenBy(o) {
				s.Best = o
			}
		}
		s.Waiting = nil
		w.ends.Set(key, expires)
		return nil
	}
	o := offer{Price: in.Value(bidPrice).Int64(), Time: at.UnixMilli()}
	if s.Auction == nil {
		o.Bid = pick(in, w.ofBid)
		s.Waiting = append(s.Waiting, o)
		// An auction that opens after all of these bids has no use for them.
		if end, ok := w.ends.Get(key); !ok || at.After(end) {
			w.ends.Set(key, at)
		}
	} else if s.isBeatenBy(o) {
		o.Bid = pick(in, w.ofBid)
		s.Best = o
	}
	return nil
}

func (w *winners) end(key topology.Key, _ time.Time, out *topology.Collector) error {
	if s, _ := w.sales.Get(key); s.Best.Bid != nil {
		out.Emit(slices.Concat(s.Auction, s.Best.Bid)...)
	}
	w.sales.Delete(key)
	return nil
}

func pick(in topology.Tuple, fields []string) []topology.Value {
	values := make([]topology.Value, len(fields))
	for i, name := range fields {
		values[i] = in.Field(name)
	}
	return values
}
