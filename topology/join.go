package topology

import "time"

// JoinKind says which rows a join emits although they have no partner.
type JoinKind uint8

// The kinds of join.
const (
	// Inner emits only pairs.
	Inner JoinKind = iota
	// LeftOuter also emits each left row that has no partner, and RightOuter each right one. FullOuter does both.
	LeftOuter
	RightOuter
	FullOuter
)

// Join says what a join reads and emits. Subscribe the join's bolt to both inputs with a [Fields] grouping by the fields
// that must be equal. An Int32 equals the Int64 of the same number, and as in SQL, a null equals nothing.
type Join struct {
	// Left and Right are the ids of the two components that the bolt reads. If it reads two streams of one component,
	// name the streams instead.
	Left, Right string
	Kind        JoinKind
	// Emit is called for each pair, and for each row without a partner that Kind asks for.
	Emit func(j Joined, out *Collector) error
}

// Joined is one result of a join. In an outer join, one of its rows may be missing.
type Joined struct {
	Key         Key
	Left, Right Row
	// Start and End are those of the window, in a [WindowJoin].
	Start, End time.Time
}

// IntervalJoin returns the constructor of a bolt that joins each left row with the right rows of its key whose event
// time is from lower to upper after its own. Both bounds count, and either may be negative.
//
// A pair is emitted as soon as both rows have arrived, with the later of their times. A row without a partner is emitted
// when the watermark has passed its interval, with the time of the interval's end.
func IntervalJoin(lower, upper time.Duration, join Join) func() Bolt {
	return operatorFactory(func() operator { return &intervalJoin{joiner: joiner{Join: join}, lower: lower, upper: upper} }).newBolt
}

// WindowJoin returns the constructor of a bolt that joins the rows of each key that lie in the same window. It emits
// them when the window closes, with the window's last instant. The windows must be tumbling or sliding, in event time.
func WindowJoin(windows Windows, join Join) func() Bolt {
	return operatorFactory(func() operator { return &windowJoin{joiner: joiner{Join: join}, Windows: windows} }).newBolt
}

// LatestJoin returns the constructor of a bolt that joins each left row with the latest right row of its key, as for
// a look-up in a table that the right input keeps up to date. Its kind is [Inner] or [LeftOuter].
//
// In [EventTime], a left row waits for the watermark, and gets the right row that was the latest at its own time. That is
// Flink's temporal join. In [ProcessingTime], it at once gets the right row that has arrived last.
func LatestJoin(clock Clock, join Join) func() Bolt {
	return operatorFactory(func() operator { return &latestJoin{joiner: joiner{Join: join}, clock: clock} }).newBolt
}

// RegularJoin returns the constructor of a bolt that joins each row with all rows of its key on the other side, whenever
// they have come. It keeps every row, unless [ExpireAfter] is given: a key's rows then go when it has had no new one for
// that long. Its kind is [Inner].
func RegularJoin(join Join, options ...StateOption) func() Bolt {
	return operatorFactory(func() operator { return &regularJoin{joiner: joiner{Join: join}, ttl: ttlOf(options)} }).newBolt
}
