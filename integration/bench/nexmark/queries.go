package nexmark

import (
	"slices"
	"time"

	"github.com/gale/gale/topology"
)

const watermarkDelay, windowSize, windowStep = 4 * time.Second, 10 * time.Second, 2 * time.Second

var queries = map[string]func(*run){
	"q0": passThrough, "q1": convertCurrency, "q2": selectAuctions, "q3": localItems, "q4": averagePrices, "q5": hotItems, "q7": highestBid,
	"q8": newSellers, "q9": winningBids, "q11": sessions, "q18": lastBids, "q19": topBids, "q20": bidsWithAuctions,
}

func passThrough(r *run) {
	r.events("bid")
	r.t.BoltFunc("project", func(in topology.Tuple, out *topology.Collector) error {
		out.Emit(in.Value(bidAuction), in.Value(bidBidder), in.Value(bidPrice), in.Value(bidTime), in.Value(bidExtra))
		return nil
	}).FromStream("events", "bid", topology.Shuffle()).Emits("auction", "bidder", "price", "time", "extra")
	r.appendTo("project")
}

// convertCurrency gives the price in thousandths of a euro cent.
func convertCurrency(r *run) {
	r.events("bid")
	r.t.BoltFunc("convert", func(in topology.Tuple, out *topology.Collector) error {
		out.Emit(in.Value(bidAuction), in.Value(bidBidder), topology.Int64(908*in.Value(bidPrice).Int64()), in.Value(bidTime), in.Value(bidExtra))
		return nil
	}).FromStream("events", "bid", topology.Shuffle()).Emits("auction", "bidder", "price", "time", "extra")
	r.appendTo("convert")
}

func selectAuctions(r *run) {
	r.events("bid")
	r.t.BoltFunc("select", func(in topology.Tuple, out *topology.Collector) error {
		if auction := in.Value(bidAuction); auction.Int64()%123 == 0 {
			out.Emit(auction, in.Value(bidPrice))
		}
		return nil
	}).FromStream("events", "bid", topology.Shuffle()).Emits("auction", "price")
	r.appendTo("select")
}

// localItems finds who sells in the first category in three states.
func localItems(r *run) {
	r.events("person", "auction")
	r.t.BoltFunc("items", func(in topology.Tuple, out *topology.Collector) error {
		if in.Value(auctionCategory).Int64() == firstCategory {
			out.Emit(in.Value(auctionSeller), in.Value(auctionID))
		}
		return nil
	}).FromStream("events", "auction", topology.Shuffle()).Emits("seller", "id")
	r.t.BoltFunc("locals", func(in topology.Tuple, out *topology.Collector) error {
		if state := in.Value(personState).String(); state == "OR" || state == "ID" || state == "CA" {
			out.Emit(in.Value(personID), in.Value(personName), in.Value(personCity), in.Value(personState))
		}
		return nil
	}).FromStream("events", "person", topology.Shuffle()).Emits("id", "name", "city", "state")
	r.t.Bolt("join", topology.RegularJoin(topology.Join{
		Left: "items", Right: "locals",
		Emit: func(j topology.Joined, out *topology.Collector) error {
			out.Emit(j.Right.Field("name"), j.Right.Field("city"), j.Right.Field("state"), j.Left.Field("id"))
			return nil
		},
	})).From("items", topology.Fields("seller")).From("locals", topology.Fields("id")).Emits("name", "city", "state", "id")
	r.appendTo("join")
}

// averagePrices keeps the mean of the winning bids of each category.
func averagePrices(r *run) {
	r.winners([]string{"category"}, []string{"price"}).Emits("category", "price")
	r.t.Bolt("average", func() topology.Bolt { return &average{} }).From("winners", topology.Fields("category")).Emits("category", "average")
	r.upsertTo("average", 1)
}

type total struct{ Sum, Count int64 }

type average struct{ totals *topology.State[total] }

func (a *average) Open(task *topology.Task) error {
	a.totals = topology.NewState[total](task, "totals")
	return nil
}

func (a *average) Execute(in topology.Tuple, out *topology.Collector) error {
	t := a.totals.At(in.Key())
	t.Sum, t.Count = t.Sum+in.Field("price").Int64(), t.Count+1
	out.Emit(in.Field("category"), topology.Int64(t.Sum/t.Count))
	return nil
}

// leaders are the auctions that share the most bids.
type leaders struct {
	Bids     int64
	Auctions []int64
}

// hotItems finds the auctions with the most bids in each sliding window.
func hotItems(r *run) {
	r.events("bid").Watermarks(watermarkDelay)
	r.t.Bolt("count", topology.Windowed(topology.EventTime.Sliding(windowSize, windowStep), topology.Aggregate[struct{}]{
		Emit: func(w topology.Window, _ struct{}, out *topology.Collector) error {
			out.Emit(w.Key.Value(0), topology.Int64(w.Count))
			return nil
		},
	})).FromStream("events", "bid", topology.Fields("auction")).Emits("auction", "bids")
	r.t.Bolt("hottest", topology.Windowed(topology.EventTime.Tumbling(windowStep), topology.Aggregate[leaders]{
		Add: func(l *leaders, in topology.Tuple) error {
			bids := in.Field("bids").Int64()
			if bids > l.Bids {
				l.Bids, l.Auctions = bids, l.Auctions[:0]
			}
			if bids == l.Bids {
				l.Auctions = append(l.Auctions, in.Field("auction").Int64())
			}
			return nil
		},
		Emit: func(_ topology.Window, l leaders, out *topology.Collector) error {
			for _, auction := range l.Auctions {
				out.Emit(topology.Int64(auction), topology.Int64(l.Bids))
			}
			return nil
		},
	})).From("count", topology.Global()).Emits("auction", "bids")
	r.appendTo("hottest")
}

func higherPrice(a, b topology.Row) bool {
	return a.Value(bidPrice).Int64() > b.Value(bidPrice).Int64()
}

func highestBid(r *run) {
	r.events("bid").Watermarks(watermarkDelay)
	r.t.Bolt("highest", topology.WindowTopN(topology.EventTime.Tumbling(windowSize), 1, topology.Ranking{
		Before: higherPrice,
		Emit: func(r topology.Ranked, out *topology.Collector) error {
			out.Emit(r.Row.Field("auction"), r.Row.Field("price"), r.Row.Field("bidder"), r.Row.Field("time"), r.Row.Field("extra"))
			return nil
		},
	})).FromStream("events", "bid", topology.Global()).Emits("auction", "price", "bidder", "time", "extra")
	r.appendTo("highest")
}

type newcomer struct {
	Name  string
	Sells bool
}

// newSellers finds the people who open an auction in the window in which they have joined.
func newSellers(r *run) {
	r.events("person", "auction").Watermarks(watermarkDelay)
	r.t.Bolt("new", topology.Windowed(topology.EventTime.Tumbling(windowSize), topology.Aggregate[newcomer]{
		Add: func(n *newcomer, in topology.Tuple) error {
			if in.Stream() == "person" {
				n.Name = in.Value(personName).String()
			} else {
				n.Sells = true
			}
			return nil
		},
		Emit: func(w topology.Window, n newcomer, out *topology.Collector) error {
			if n.Sells && n.Name != "" {
				out.Emit(w.Key.Value(0), topology.String(n.Name), topology.Timestamp(w.Start))
			}
			return nil
		},
	})).FromStream("events", "person", topology.Fields("id")).FromStream("events", "auction", topology.Fields("seller")).Emits("id", "name", "start")
	r.appendTo("new")
}

func winningBids(r *run) {
	r.winners(auctionFields, []string{"auction", "bidder", "price", "time", "extra"}).
		Emits(slices.Concat(auctionFields, []string{"auction", "bidder", "price", "bidTime", "bidExtra"})...)
	r.upsertTo("winners", 1)
}

func sessions(r *run) {
	r.events("bid").Watermarks(watermarkDelay)
	r.t.Bolt("sessions", topology.Windowed(topology.EventTime.Session(windowSize), topology.Aggregate[struct{}]{
		Emit: func(w topology.Window, _ struct{}, out *topology.Collector) error {
			out.Emit(w.Key.Value(0), topology.Int64(w.Count), topology.Timestamp(w.Start), topology.Timestamp(w.End))
			return nil
		},
	})).FromStream("events", "bid", topology.Fields("bidder")).Emits("bidder", "bids", "start", "end")
	r.appendTo("sessions")
}

// lastBids keeps each bidder's last bid in each auction. Of two bids with the same time, that is the one that came later.
func lastBids(r *run) {
	r.events("bid")
	r.t.Bolt("last", topology.TopN(1, topology.Ranking{
		Before: func(a, b topology.Row) bool { return !a.Time().Before(b.Time()) },
		Emit: func(r topology.Ranked, out *topology.Collector) error {
			out.Emit(r.Row.Values()...)
			return nil
		},
	})).FromStream("events", "bid", topology.Fields("auction", "bidder")).Emits(bidFields...)
	r.upsertTo("last", 2)
}

// topBids keeps the ten highest bids of each auction.
func topBids(r *run) {
	r.events("bid")
	r.t.Bolt("top", topology.TopN(10, topology.Ranking{
		Before: higherPrice,
		Emit: func(r topology.Ranked, out *topology.Collector) error {
			b := r.Row.Values()
			out.Emit(topology.Int(r.Rank), b[0], b[1], b[2], b[3], b[4], b[5], b[6])
			return nil
		},
	})).FromStream("events", "bid", topology.Fields("auction")).Emits(append([]string{"rank"}, bidFields...)...)
	r.upsertTo("top", 2)
}

// bidsWithAuctions adds its auction to each bid in the first category.
func bidsWithAuctions(r *run) {
	r.events("auction", "bid")
	r.t.BoltFunc("items", func(in topology.Tuple, out *topology.Collector) error {
		if in.Value(auctionCategory).Int64() == firstCategory {
			out.Emit(in.Values()...)
		}
		return nil
	}).FromStream("events", "auction", topology.Shuffle()).Emits(auctionFields...)
	r.t.Bolt("join", topology.RegularJoin(topology.Join{
		Left: "events", Right: "items",
		Emit: func(j topology.Joined, out *topology.Collector) error {
			row := append(make([]topology.Value, 0, 16), j.Left.Values()...)
			out.Emit(append(row, j.Right.Values()[1:]...)...)
			return nil
		},
	})).FromStream("events", "bid", topology.Fields("auction")).From("items", topology.Fields("id")).
		Emits(slices.Concat(bidFields, []string{"item", "description", "initialBid", "reserve", "opened", "expires", "seller", "category", "itemExtra"})...)
	r.appendTo("join")
}
