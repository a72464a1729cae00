package nexmark

import "time"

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

func streamOf(n int64) string {
	switch offset := n % period; {
	case offset == 0:
		return "person"
	case offset <= auctionsPerPeriod:
		return "auction"
	}
	return "bid"
}

func personAt(n int64) person {
	r := random(n, 0)
	return person{
		firstID + n/period, names[r%poolSize], emails[r>>10%poolSize], cards[r>>20%poolSize], cities[r>>30%poolSize],
		states[below(random(n, 1), int64(len(states)))], timeOf(n), personExtras[r>>40%poolSize],
	}
}

func auctionAt(n int64) auction {
	r, s, at, initialBid := random(n, 0), random(n, 1), timeOf(n), price(random(n, 2))
	return auction{
		firstID + lastAuction(n), items[r%poolSize], descriptions[r>>10%poolSize], initialBid, initialBid + price(random(n, 3)),
		at, at.Add(time.Duration(1+below(s>>32, longestAuction)) * time.Millisecond),
		pickPerson(n, s, 0), firstCategory + below(r>>32, 5), auctionExtras[r>>20%poolSize],
	}
}

func bidAt(n int64) bid {
	r, s := random(n, 0), random(n, 1)
	return bid{pickAuction(n, s>>32), pickPerson(n, s, 1), price(random(n, 2)), channels[r%poolSize], urls[r%poolSize], timeOf(n), bidExtras[r>>10%poolSize]}
}

func timeOf(n int64) time.Time { return time.UnixMilli(firstMilli + n/eventsPerMilli) }

func lastAuction(n int64) int64 {
	return n/period*auctionsPerPeriod + min(n%period, auctionsPerPeriod) - 1
}

// pickAuction gives half of the bids to the hot auction.
func pickAuction(n int64, r uint64) int64 {
	last := lastAuction(n)
	if r&1 != 0 {
		return firstID + last/hotEvery*hotEvery
	}
	first := max(last-openAuctions, 0)
	return firstID + first + below(r, last+1+lead-first)
}

// pickPerson takes a hot person three times out of four. The offset sets the hot bidder apart from the hot seller.
func pickPerson(n int64, r uint64, offset int64) int64 {
	last := n / period
	if r&3 != 0 {
		return firstID + last/hotEvery*hotEvery + offset
	}
	first := max(last+1-activePeople, 0)
	return firstID + first + below(r, last+1+lead-first)
}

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

func texts(field, shortest, longest int64) (pool [poolSize]string) {
	for i := range int64(poolSize) {
		r := random(-field*poolSize-i, 0)
		text := make([]byte, shortest+below(r, longest-shortest+1))
		for j := range text {
			r = mix(r + golden)
			text[j] = 'a' + byte(below(r, 26))
		}
		pool[i] = string(text)
	}
	return pool
}

// keyAt returns each key once, in a scattered order, and from then on keys at random.
func keyAt(n, keys int64) int64 {
	const prime = 1_000_000_007
	if n < keys {
		return n * prime % keys
	}
	return below(random(n, 0), keys)
}
