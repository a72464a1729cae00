package flow

import (
	"github.com/gale/gale/internal/engine/instant"
	"github.com/gale/gale/internal/engine/value"
)

const (
	// maxLaneValues keeps batches of wide tuples as small as those of narrow ones.
	maxLaneValues = 4 * MaxBatch
	// noStream is the index of no stream.
	noStream = ^uint32(0)
)

// lane fills batches for one destination task.
//
// The owner appends without a lock and then publishes the count. What is
// published never changes, so the watcher can copy it out under Outbox.mu
// while the owner is stuck in user code.
type lane struct {
	values  []value.Value
	entries []BatchEntry
	count   Counter
	used    int // values
	room    int // bytes of content
	// plain is the stream of the open batch while that has no entries, and otherwise noStream.
	plain uint32
	size  int // tuples or acks
	times []instant.T

	// to and alone are arrays, so that lists of this one task need no allocation.
	to          [1]int
	alone       [1]*lane
	sink        BatchReceiver
	local       bool
	window      *window // nil for acks
	closesCycle bool
	class       int

	// Guarded by Outbox.mu.
	batch         *Batch
	listed        bool
	rescued       int // tuples or acks that the watcher has sent
	rescuedValues int

	_ linePad
}

// fits reports whether the open batch, if there is one, can take a tuple. The last may overrun its bytes.
func (l *lane) fits(width int) bool {
	return int(l.count.n) < l.size && l.used+width <= len(l.values) && l.room > 0
}

// put appends a tuple that fits, and that is plain if the batch is.
func (l *lane) put(e BatchEntry, values []value.Value, content int) {
	l.used += copy(l.values[l.used:], values)
	l.room -= content
	if l.entries != nil {
		l.entries[l.count.n] = e
	}
	l.count.Add(1)
}

// begin opens a plain batch with room for a tuple of this stream and width, or a batch of acks.
func (l *lane) begin(stream uint32, width, usualWidth int) {
	l.size, l.room = classSizes[l.class], fullBytes
	if l.window == nil {
		l.batch = NewBatch(l.size, 0)
		l.entries = l.batch.Entries
		return
	}
	credit := l.window.width.Load() // The receiver changes it, so it is read once.
	l.size = int(min(int64(l.size), credit-credit/2))
	l.batch = NewPlainBatch(stream, l.size, max(min(l.size*max(usualWidth, width), maxLaneValues), width))
	// The values run out with the tuples, so the quick path need not count those.
	l.plain, l.values = stream, l.batch.Values[:min(l.size*width, len(l.batch.Values))]
}

// addEntries lets the open batch take tracked tuples, and those of any stream. The caller holds Outbox.mu.
func (l *lane) addEntries() {
	if d := l.window.debloater; d != nil {
		d.tracked.Store(true)
	}
	l.batch.setEntries(l.size)
	l.entries, l.values = l.batch.Entries, l.batch.Values
	for i := range l.count.n {
		l.entries[i] = BatchEntry{Stream: l.plain}
	}
	l.plain = noStream
}

// end closes the open batch, and returns what is left to send of it, or nil.
func (l *lane) end(g *Graph) *Batch {
	b, n := l.batch, int(l.count.n)
	if b == nil {
		return nil
	}
	if n == l.size {
		l.class = min(l.class+1, len(classSizes)-1)
	} else if l.class > 0 && n < classSizes[l.class-1]/2 {
		l.class--
	}
	b.Values = b.Values[:l.used]
	if l.entries == nil {
		b.Plain = n
	} else {
		b.Entries = b.Entries[:n]
	}
	b.Times = b.Times[:min(n, len(b.Times))]
	b.Cost = costOf(n, l.used, fullBytes-l.room)
	if l.rescued > 0 || n == 0 {
		rest := l.rescue(g)
		b.Recycle()
		b = rest
	}
	l.batch, l.entries, l.values, l.times, l.plain = nil, nil, nil, nil, noStream
	l.size, l.used, l.rescued, l.rescuedValues = 0, 0, 0, 0
	l.count.set(0)
	return b
}

// rescue returns a copy of what was published since the last call, or nil.
func (l *lane) rescue(g *Graph) *Batch {
	n := int(l.count.Load()) - l.rescued
	if n == 0 {
		return nil
	}
	var b *Batch
	if l.entries == nil {
		b = NewPlainBatch(l.plain, n, n*len(g.Streams[l.plain].Fields))
	} else {
		entries, width := l.entries[l.rescued:][:n], 0
		for i := 0; i < n && l.window != nil; i++ {
			width += g.ValueCount(&entries[i])
		}
		b = NewBatch(n, width)
		copy(b.Entries, entries)
	}
	if l.times != nil {
		copy(b.SetTimes(), l.times[l.rescued:][:n])
	}
	l.rescued += n
	l.rescuedValues += copy(b.Values, l.values[l.rescuedValues:])
	b.Cost = costOf(n, len(b.Values), contentSize(b.Values))
	return b
}

// send passes b on, if it is not nil.
func (l *lane) send(from int, run int64, b *Batch) {
	if b == nil {
		return
	}
	b.From, b.To, b.Attempt = from, l.to[0], run
	if l.window == nil {
		b.Acks, b.Cost = true, Cost{}
	} else {
		b.ReturnTo = l.window
		l.window.borrow(b.Cost)
		if run != 0 {
			b.Control.Count = l.window.sent.Add(int64(b.Len()))
		}
	}
	l.sink.Deliver(b)
}
