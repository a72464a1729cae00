package nexmark

import (
	"cmp"
	"runtime/debug"
	"slices"
	"testing"
	"time"

	"github.com/gale/gale/integration/internal/fixture"
)

func outcomeOf(t testing.TB, j Job) Outcome {
	dir := t.TempDir()
	fixture.Check(t, j.Run(t.Context(), dir))
	o, err := ReadOutcome(dir)
	fixture.Check(t, err)
	return o
}

// BenchmarkInProcess is for profiles. Run it with -benchtime 1x.
func BenchmarkInProcess(b *testing.B) {
	for _, j := range Jobs {
		b.Run(j.Name, func(b *testing.B) {
			if j.MemoryMiB > 0 {
				defer debug.SetMemoryLimit(debug.SetMemoryLimit(int64(j.MemoryMiB) << 20))
			}
			o := outcomeOf(b, j)
			b.ReportMetric(float64(j.Events-j.WarmUp)/o.CPUSeconds, "events/cpu-s")
			b.ReportMetric(float64(o.Checkpoints), "checkpoints")
		})
	}
}

func TestJobsAgreeWithASequentialComputation(t *testing.T) {
	fixture.Slow(t, "test-extended")
	const events, keys = 250_000, 1000
	want := newModel(events).answers()
	counts := map[int64]int64{}
	for n := range int64(events) {
		key := keyAt(n, keys)
		counts[key]++
		want.add("count", key, counts[key])
	}
	jobs := []Job{{Name: "count", Events: events, Keys: keys}}
	for _, q := range Queries {
		jobs = append(jobs, Job{Name: q.Name, Events: events})
	}
	for _, j := range jobs {
		t.Run(j.Name, func(t *testing.T) {
			if got := outcomeOf(t, j).Answer; got != want[j.Name] || got.Rows == 0 {
				t.Errorf("got %+v, want %+v", got, want[j.Name])
			}
		})
	}
}

func TestEventsHaveThePublishedProportions(t *testing.T) {
	m := newModel(500_000)
	var personBytes, auctionBytes, bidBytes, hotSellers, hotAuctions, hotBidders int
	hot := func(id, offset int64) int {
		if id%hotEvery == offset {
			return 1
		}
		return 0
	}
	for _, p := range m.people {
		personBytes += 8 + len(p.name+p.email+p.card+p.city+p.state+p.extra)
	}
	for _, a := range m.auctions {
		auctionBytes, hotSellers = auctionBytes+48+len(a.item+a.description+a.extra), hotSellers+hot(a.seller, 0)
	}
	for _, b := range m.bids {
		bidBytes, hotAuctions, hotBidders = bidBytes+32+len(b.extra), hotAuctions+hot(b.auction, 0), hotBidders+hot(b.bidder, 1)
	}
	people, auctions, bids := len(m.people), len(m.auctions), len(m.bids)
	for what, c := range map[string][3]int{
		"auctions for each person": {auctions, people, 3}, "bids for each person": {bids, people, 46},
		"bytes of a person": {personBytes, people, 200}, "bytes of an auction": {auctionBytes, auctions, 500}, "bytes of a bid": {bidBytes, bids, 100},
		"% hot sellers": {100 * hotSellers, auctions, 75}, "% hot auctions": {100 * hotAuctions, bids, 50}, "% hot bidders": {100 * hotBidders, bids, 75},
	} {
		if got, want := float64(c[0])/float64(c[1]), float64(c[2]); got < 0.98*want || got > 1.02*want {
			t.Errorf("%s: got %.1f, want %v", what, got, want)
		}
	}
}

type person struct {
	id                             int64
	name, email, card, city, state string
	at                             time.Time
	extra                          string
}

type auction struct {
	id                  int64
	item, description   string
	initialBid, reserve int64
	at, expires         time.Time
	seller, category    int64
	extra               string
}

type bid struct {
	auction, bidder, price int64
	channel, url           string
	at                     time.Time
	extra                  string
}

// model has all events, and answers the queries without windows, timers or state.
type model struct {
	people   map[int64]person
	auctions map[int64]auction
	bids     []bid
}

func newModel(events int64) model {
	m := model{people: map[int64]person{}, auctions: map[int64]auction{}}
	var e event
	number, text := func(i int) int64 { return e[i].Int64() }, func(i int) string { return e[i].String() }
	for n := range events {
		switch at := timeOf(n); streamOf(n) {
		case "person":
			e.person(n, at)
			m.people[number(0)] = person{number(0), text(1), text(2), text(3), text(4), text(5), e[6].Time(), text(7)}
		case "auction":
			e.auction(n, at)
			m.auctions[number(0)] = auction{number(0), text(1), text(2), number(3), number(4), e[5].Time(), e[6].Time(), number(7), number(8), text(9)}
		default:
			e.bid(n, at)
			m.bids = append(m.bids, bid{number(0), number(1), number(2), text(3), text(4), e[5].Time(), text(6)})
		}
	}
	return m
}

type answers map[string]Answer

func (all answers) add(query string, fields ...any) {
	var d digest
	for _, field := range fields {
		switch v := field.(type) {
		case string:
			d = d.text(v)
		case time.Time:
			d = d.number(v.UnixMilli())
		default:
			d = d.number(v.(int64))
		}
	}
	a := all[query]
	a.add(d)
	all[query] = a
}

func groupBy[K comparable](bids []bid, key func(bid) K) map[K][]bid {
	groups := map[K][]bid{}
	for _, b := range bids {
		groups[key(b)] = append(groups[key(b)], b)
	}
	return groups
}

func byPrice(bids []bid) []bid {
	return slices.SortedStableFunc(slices.Values(bids), func(a, b bid) int { return cmp.Compare(b.price, a.price) })
}

func (m model) answers() answers {
	all := answers{}
	for _, answer := range []func(answers){m.eachBid, m.sellers, m.rankings, m.windows} {
		answer(all)
	}
	return all
}

func (m model) eachBid(all answers) {
	for _, b := range m.bids {
		all.add("q0", b.auction, b.bidder, b.price, b.at, b.extra)
		all.add("q1", b.auction, b.bidder, 908*b.price, b.at, b.extra)
		if b.auction%123 == 0 {
			all.add("q2", b.auction, b.price)
		}
		if a := m.auctions[b.auction]; a.category == 10 {
			all.add("q20", b.auction, b.bidder, b.price, b.channel, b.url, b.at, b.extra,
				a.item, a.description, a.initialBid, a.reserve, a.at, a.expires, a.seller, a.category, a.extra)
		}
	}
}

func (m model) sellers(all answers) {
	seen := map[int64]bool{}
	for _, a := range m.auctions {
		p := m.people[a.seller]
		if a.category == 10 && slices.Contains([]string{"OR", "ID", "CA"}, p.state) {
			all.add("q3", p.name, p.city, p.state, a.id)
		}
		if start := p.at.Truncate(windowSize); start.Equal(a.at.Truncate(windowSize)) && !seen[p.id] {
			seen[p.id] = true
			all.add("q8", p.id, p.name, start)
		}
	}
}

func (m model) rankings(all answers) {
	totals := map[int64]total{}
	for id, bids := range groupBy(m.bids, func(b bid) int64 { return b.auction }) {
		a, bids := m.auctions[id], byPrice(bids)
		for i, b := range bids[:min(len(bids), 10)] {
			all.add("q19", int64(i+1), b.auction, b.bidder, b.price, b.channel, b.url, b.at, b.extra)
		}
		if i := slices.IndexFunc(bids, func(b bid) bool { return !b.at.Before(a.at) && !b.at.After(a.expires) }); i >= 0 {
			b := bids[i]
			all.add("q9", a.id, a.item, a.description, a.initialBid, a.reserve, a.at, a.expires, a.seller, a.category, a.extra,
				b.auction, b.bidder, b.price, b.at, b.extra)
			totals[a.category] = total{totals[a.category].Sum + b.price, totals[a.category].Count + 1}
		}
	}
	for category, t := range totals {
		all.add("q4", category, t.Sum/t.Count)
	}
	for _, bids := range groupBy(m.bids, func(b bid) [2]int64 { return [2]int64{b.auction, b.bidder} }) {
		b := bids[len(bids)-1]
		all.add("q18", b.auction, b.bidder, b.price, b.channel, b.url, b.at, b.extra)
	}
}

func (m model) windows(all answers) {
	for shift := time.Duration(0); shift < windowSize; shift += windowStep {
		for _, bids := range groupBy(m.bids, func(b bid) time.Time { return b.at.Add(shift).Truncate(windowSize) }) {
			counts, most := map[int64]int64{}, int64(0)
			for _, b := range bids {
				counts[b.auction]++
				most = max(most, counts[b.auction])
			}
			for auction, n := range counts {
				if n == most {
					all.add("q5", auction, n)
				}
			}
			if shift == 0 {
				b := byPrice(bids)[0]
				all.add("q7", b.auction, b.price, b.bidder, b.at, b.extra)
			}
		}
	}
	for bidder, bids := range groupBy(m.bids, func(b bid) int64 { return b.bidder }) {
		first := 0
		for i, b := range bids {
			if end := b.at.Add(windowSize); i == len(bids)-1 || bids[i+1].at.After(end) {
				all.add("q11", bidder, int64(i+1-first), bids[first].at, end)
				first = i + 1
			}
		}
	}
}
