package flow

import "github.com/gale/gale/internal/value"

// maxLaneValues keeps batches of wide tuples as small as those of narrow ones.
const maxLaneValues = 4 * MaxBatch

// lane fills batches for one destination task.
//
// The owner appends without a lock and then publishes the count. What is
// published never changes, so the watcher can copy it out under Outbox.mu
// while the owner is stuck in user code.
type lane struct {
	entries []Entry
	values  []value.Value
	count   Counter
	used    int // values
	content int // bytes

	// to and alone are arrays, so that lists of this one task need no allocation.
	to          [1]int
	alone       [1]*lane
	sink        Sink
	local       bool
	window      *window // nil for acks
	closesCycle bool
	class       int

	// Guarded by Outbox.mu.
	batch         *Batch
	listed        bool
	rescued       int // entries that the watcher has sent
	rescuedValues int

	_ linePad
}

// fits reports whether the open batch, if there is one, can take a tuple.
func (l *lane) fits(width, content int) bool {
	return int(l.count.n) < len(l.entries) && l.used+width <= len(l.values) && l.content+content <= fullBytes
}

// put appends a tuple that fits.
func (l *lane) put(e Entry, values []value.Value, content int) {
	room := l.values[l.used:][:len(values)]
	for i, v := range values { //nolint:staticcheck // copy would be a call, for one or two values
		room[i] = v
	}
	l.used += len(values)
	l.content += content
	l.entries[l.count.n] = e
	l.count.Add(1)
}

// ready reports whether a tuple can go here without a wait.
func (l *lane) ready() bool { return l.entries != nil || l.window.hasRoom() }

// begin opens a batch with room for a tuple of this width.
func (l *lane) begin(width, usualWidth int) {
	size := classSizes[l.class]
	values := 0
	if l.window != nil {
		size = int(min(int64(size), max(l.window.limit.Tuples/2, 1)))
		values = max(min(size*max(usualWidth, width), maxLaneValues), width)
	}
	l.batch = NewBatch(size, values)
	l.entries, l.values = l.batch.Entries, l.batch.Values
}

// end closes the open batch, and returns what is left to send of it, or nil.
func (l *lane) end(g *Graph) *Batch {
	b, n := l.batch, int(l.count.n)
	if b == nil {
		return nil
	}
	if n == len(l.entries) {
		l.class = min(l.class+1, len(classSizes)-1)
	} else if l.class > 0 && n < classSizes[l.class-1]/2 {
		l.class--
	}
	b.Entries, b.Values, b.Cost = b.Entries[:n], b.Values[:l.used], costOf(n, l.used, l.content)
	if l.rescued > 0 || n == 0 {
		rest := l.rescue(g)
		b.Recycle()
		b = rest
	}
	l.batch, l.entries, l.values = nil, nil, nil
	l.used, l.content, l.rescued, l.rescuedValues = 0, 0, 0, 0
	l.count.set(0)
	return b
}

// rescue returns a copy of what was published since the last call, or nil.
func (l *lane) rescue(g *Graph) *Batch {
	entries := l.entries[l.rescued:l.count.Load()]
	if len(entries) == 0 {
		return nil
	}
	width := 0
	if l.window != nil {
		for i := range entries {
			width += g.Width(&entries[i])
		}
	}
	b := NewBatch(len(entries), width)
	l.rescued += copy(b.Entries, entries)
	l.rescuedValues += copy(b.Values, l.values[l.rescuedValues:])
	b.Cost = costOf(len(entries), width, contentSize(b.Values))
	return b
}

// send passes b on, if it is not nil.
func (l *lane) send(from int, b *Batch) {
	if b == nil {
		return
	}
	b.From, b.To = from, l.to[0]
	if l.window == nil {
		b.Acks, b.Entries, b.Cost = true, mergeAcks(b.Entries), Cost{}
	} else {
		b.Lender = l.window
		l.window.borrow(b.Cost)
	}
	l.sink.Deliver(b)
}

// mergeAcks folds runs of acks for one root into one.
func mergeAcks(acks []Entry) []Entry {
	last := 0
	for _, ack := range acks[1:] {
		if merged := &acks[last]; ack.Root == merged.Root && ack.Stream|merged.Stream == uint32(Ack) {
			merged.Edge ^= ack.Edge
		} else {
			last++
			acks[last] = ack
		}
	}
	return acks[:last+1]
}
