package nexmark

import (
	"time"

	"github.com/gale/gale/topology"
)

// Each run of 50 events has one person, three auctions and 46 bids, in that order.
const (
	period, auctionsPerPeriod = 50, 3
	// Event time begins on 1 January 2020, and has 10,000 events a second.
	firstMilli, eventsPerMilli = 1_577_836_800_000, 10
	firstID, firstCategory     = 1000, 10
	// One of each hundred auctions and people is hot. The others are picked among the latest, or a few that are yet to come.
	hotEvery, openAuctions, activePeople, lead = 100, 100, 1000, 10
	// longestAuction is twice the time in which openAuctions begin, in milliseconds.
	longestAuction = 2 * openAuctions * period / auctionsPerPeriod / eventsPerMilli

	seed = 2027
	// poolSize is how many different texts a field has. They are made once, so that an event costs little.
	poolSize = 1024
)

// The extra fields bring a person, an auction and a bid to 200, 500 and 100 bytes on average.
// As in the published generator, a bid's channel and URL come on top of that.
var (
	names, emails, cards, cities, personExtras = texts(1, 8, 14), texts(2, 11, 15), texts(3, 19, 19), texts(4, 4, 13), texts(5, 111, 166)
	items, descriptions, auctionExtras         = texts(6, 3, 19), texts(7, 3, 99), texts(8, 312, 468)
	channels, urls, bidExtras                  = texts(9, 5, 12), texts(10, 52, 72), texts(11, 54, 82)
	states                                     = [...]string{"AZ", "CA", "ID", "OR", "WA", "WY"}
)

// The fields of each stream, and the positions of those that the queries read.
var (
	personFields  = []string{"id", "name", "email", "card", "city", "state", "time", "extra"}
	auctionFields = []string{"id", "item", "description", "initialBid", "reserve", "time", "expires", "seller", "category", "extra"}
	bidFields     = []string{"auction", "bidder", "price", "channel", "url", "time", "extra"}
)

const (
	personID, personName, personCity, personState             = 0, 1, 4, 5
	auctionID, auctionExpires, auctionSeller, auctionCategory = 0, 6, 7, 8
	bidAuction, bidBidder, bidPrice, bidTime, bidExtra        = 0, 1, 2, 5, 6
)

// An event is filled again for each number, as Flink's record is.
type event [10]topology.Value

func streamOf(n int64) string {
	switch offset := n % period; {
	case offset == 0:
		return "person"
	case offset <= auctionsPerPeriod:
		return "auction"
	}
	return "bid"
}

func (e *event) person(n int64, at time.Time) []topology.Value {
	r := random(n, 0)
	e[0] = topology.Int64(firstID + n/period)
	e[1], e[2], e[3], e[4] = names.pick(r), emails.pick(r>>10), cards.pick(r>>20), cities.pick(r>>30)
	e[5] = topology.String(states[below(random(n, 1), int64(len(states)))])
	e[6], e[7] = topology.Timestamp(at), personExtras.pick(r>>40)
	return e[:8]
}

func (e *event) auction(n int64, at time.Time) []topology.Value {
	r, s, initialBid := random(n, 0), random(n, 1), price(random(n, 2))
	e[0] = topology.Int64(firstID + lastAuction(n))
	e[1], e[2] = items.pick(r), descriptions.pick(r>>10)
	e[3], e[4] = topology.Int64(initialBid), topology.Int64(initialBid+price(random(n, 3)))
	e[5], e[6] = topology.Timestamp(at), topology.Timestamp(at.Add(time.Duration(1+below(s>>32, longestAuction))*time.Millisecond))
	e[7], e[8] = topology.Int64(pickPerson(n, s, 0)), topology.Int64(firstCategory+below(r>>32, 5))
	e[9] = auctionExtras.pick(r >> 20)
	return e[:10]
}

func (e *event) bid(n int64, at time.Time) []topology.Value {
	r, s := random(n, 0), random(n, 1)
	e[0] = topology.Int64(pickAuction(n, s>>32))
	e[1] = topology.Int64(pickPerson(n, s, 1))
	e[2] = topology.Int64(price(random(n, 2)))
	e[3], e[4], e[5], e[6] = channels.pick(r), urls.pick(r), topology.Timestamp(at), bidExtras.pick(r>>10)
	return e[:7]
}

func timeOf(n int64) time.Time { return time.UnixMilli(firstMilli + n/eventsPerMilli) }

func lastAuction(n int64) int64 {
	return n/period*auctionsPerPeriod + min(n%period, auctionsPerPeriod) - 1
}

// pickAuction gives half of the bids to the hot auction.
func pickAuction(n int64, r uint64) int64 {
	last := lastAuction(n)
	first := max(last-openAuctions, 0)
	return firstID + choose(r&1, last/hotEvery*hotEvery, first+below(r, last+1+lead-first))
}

// pickPerson takes a hot person three times out of four. The offset sets the hot bidder apart from the hot seller.
func pickPerson(n int64, r uint64, offset int64) int64 {
	last := n / period
	first := max(last+1-activePeople, 0)
	return firstID + choose(r&3, last/hotEvery*hotEvery+offset, first+below(r, last+1+lead-first))
}

// choose returns cold if bits is 0. It has no branch, since the processor would mispredict a random one.
func choose(bits uint64, hot, cold int64) int64 { return hot ^ (hot^cold)&((int64(bits)-1)>>63) }

// price is from a dollar to about a million, in cents. Each doubling is as likely as the next.
func price(r uint64) int64 {
	least := int64(100) << below(r>>32, 20)
	return least + below(r, least)
}

// random returns the i-th of event n's four random numbers.
func random(n, i int64) uint64 { return mix(uint64(seed+4*n+i) * golden) }

// below scales the low half of r to a number from 0 to limit-1.
func below(r uint64, limit int64) int64 { return int64(uint64(uint32(r)) * uint64(limit) >> 32) }

const golden = 0x9e3779b97f4a7c15

// mix is the last step of SplitMix64.
func mix(x uint64) uint64 {
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

type pool [poolSize]topology.Value

func (p *pool) pick(r uint64) topology.Value { return p[r%poolSize] }

func texts(field, shortest, longest int64) (p pool) {
	for i := range int64(poolSize) {
		r := random(-field*poolSize-i, 0)
		text := make([]byte, shortest+below(r, longest-shortest+1))
		for j := range text {
			r = mix(r + golden)
			text[j] = 'a' + byte(below(r, 26))
		}
		p[i] = topology.String(string(text))
	}
	return p
}

// keyAt returns each key once, in a scattered order, and from then on keys at random.
func keyAt(n, keys int64) int64 {
	const prime = 1_000_000_007
	if n < keys {
		return n * prime % keys
	}
	return below(random(n, 0), keys)
}
