package flow

import (
	"time"

	"github.com/gale/gale/internal/engine/instant"
	"github.com/gale/gale/internal/engine/value"
)

const (
	// maxBatchValues keeps batches of wide tuples as small as those of narrow ones.
	maxBatchValues = 4 * MaxBatch
	// noStream is the index of no stream.
	noStream = ^uint32(0)
)

// outputBuffer fills batches for one destination task.
//
// The owner appends without a lock and then publishes the count. What is
// published never changes, so the watcher can copy it out under Outbox.mu
// while the owner is stuck in user code.
type outputBuffer struct {
	values     []value.Value
	entries    []BatchEntry
	count      Counter
	valuesUsed int // values
	bytesLeft  int // bytes of content
	// plainStream is the stream of the open batch while that has no entries, and otherwise noStream.
	plainStream uint32
	capacity    int // tuples or acks
	times       []instant.T

	// to and alone are arrays, so that lists of this one task need no allocation.
	to          [1]int
	asList      [1]*outputBuffer
	receiver    BatchReceiver
	local       bool
	credit      *creditAccount // nil for acks
	closesCycle bool
	class       int

	// Guarded by Outbox.mu.
	batch           *Batch
	listed          bool
	sentEarly       int // tuples or acks that the watcher has sent
	sentEarlyValues int

	_ cacheLinePad
}

// fits reports whether the open batch, if there is one, can take a tuple. The last may overrun its bytes.
func (buf *outputBuffer) fits(width int) bool {
	return int(buf.count.n) < buf.capacity && buf.valuesUsed+width <= len(buf.values) && buf.bytesLeft > 0
}

// put appends a tuple that fits, and that is plain if the batch is.
func (buf *outputBuffer) put(e BatchEntry, values []value.Value, content int) {
	buf.valuesUsed += copy(buf.values[buf.valuesUsed:], values)
	buf.bytesLeft -= content
	if buf.entries != nil {
		buf.entries[buf.count.n] = e
	}
	buf.count.Add(1)
}

// openBatch opens a plain batch with room for a tuple of this stream and width, or a batch of acks.
func (buf *outputBuffer) openBatch(stream uint32, width, usualWidth int) {
	buf.capacity, buf.bytesLeft = classSizes[buf.class], fullBytes
	if buf.credit == nil {
		buf.batch = NewBatch(buf.capacity, 0)
		buf.entries = buf.batch.Entries
		return
	}
	credit := buf.credit.limit.Load() // The receiver changes it, so it is read once.
	buf.capacity = int(min(int64(buf.capacity), credit-credit/2))
	buf.batch = NewPlainBatch(stream, buf.capacity, max(min(buf.capacity*max(usualWidth, width), maxBatchValues), width))
	// The values run out with the tuples, so the quick path need not count those.
	buf.plainStream, buf.values = stream, buf.batch.Values[:min(buf.capacity*width, len(buf.batch.Values))]
}

// addEntries lets the open batch take tracked tuples, and those of any stream. The caller holds Outbox.mu.
func (buf *outputBuffer) addEntries() {
	if d := buf.credit.debloater; d != nil {
		d.tracked.Store(true)
	}
	buf.batch.setEntries(buf.capacity)
	buf.entries, buf.values = buf.batch.Entries, buf.batch.Values
	for i := range buf.count.n {
		buf.entries[i] = BatchEntry{Stream: buf.plainStream}
	}
	buf.plainStream = noStream
}

// closeBatch closes the open batch, and returns what is left to send of it, or nil.
func (buf *outputBuffer) closeBatch(g *Graph) *Batch {
	b, n := buf.batch, int(buf.count.n)
	if b == nil {
		return nil
	}
	if n == buf.capacity {
		buf.class = min(buf.class+1, len(classSizes)-1)
	} else if buf.class > 0 && n < classSizes[buf.class-1]/2 {
		buf.class--
	}
	b.Values = b.Values[:buf.valuesUsed]
	if buf.entries == nil {
		b.Plain = n
	} else {
		b.Entries = b.Entries[:n]
	}
	b.Times = b.Times[:min(n, len(b.Times))]
	b.Cost = costOf(n, buf.valuesUsed, fullBytes-buf.bytesLeft)
	if buf.sentEarly > 0 || n == 0 {
		rest := buf.takePublished(g)
		b.Recycle()
		b = rest
	}
	buf.batch, buf.entries, buf.values, buf.times, buf.plainStream = nil, nil, nil, nil, noStream
	buf.capacity, buf.valuesUsed, buf.sentEarly, buf.sentEarlyValues = 0, 0, 0, 0
	buf.count.set(0)
	return b
}

// takePublished returns a copy of what was published since the last call, or nil.
func (buf *outputBuffer) takePublished(g *Graph) *Batch {
	n := int(buf.count.Load()) - buf.sentEarly
	if n == 0 {
		return nil
	}
	var b *Batch
	if buf.entries == nil {
		b = NewPlainBatch(buf.plainStream, n, n*len(g.Streams[buf.plainStream].Fields))
	} else {
		entries, width := buf.entries[buf.sentEarly:][:n], 0
		for i := 0; i < n && buf.credit != nil; i++ {
			width += g.ValueCount(&entries[i])
		}
		b = NewBatch(n, width)
		copy(b.Entries, entries)
	}
	if buf.times != nil {
		copy(b.SetTimes(), buf.times[buf.sentEarly:][:n])
	}
	buf.sentEarly += n
	buf.sentEarlyValues += copy(b.Values, buf.values[buf.sentEarlyValues:])
	b.Cost = costOf(n, len(b.Values), contentSize(b.Values))
	return b
}

// send passes b on, if it is not nil.
func (buf *outputBuffer) send(from int, attempt int64, b *Batch) {
	if b == nil {
		return
	}
	b.From, b.To, b.Attempt = from, buf.to[0], attempt
	if buf.credit == nil {
		b.Acks, b.Cost = true, Cost{}
	} else {
		b.ReturnTo = buf.credit
		buf.credit.spend(b.Cost)
		if attempt != 0 {
			b.Control.Count = buf.credit.sent.Add(int64(b.Len()))
		}
	}
	buf.receiver.Deliver(b)
}

// armFlushTimer makes sure that the watcher runs. The caller holds mu.
func (o *Outbox) armFlushTimer(delay time.Duration) {
	if o.flushDelay != 0 {
		return
	}
	o.flushDelay = delay
	if o.flushTimer == nil {
		o.flushTimer = time.AfterFunc(o.flushDelay, o.timedFlush)
	} else {
		o.flushTimer.Reset(o.flushDelay)
	}
}

// timedFlush is the watcher. It goes on until the owner flushes, because the owner
// can miss the request to do so for a tuple that it is publishing just now.
func (o *Outbox) timedFlush() {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.flushDelay == 0 {
		return
	}
	if o.batching || Now()-o.pacedAt.Load() >= int64(minFlushDelay)/2 {
		o.stalled.Store(true)
		o.paceAt.Store(0)
		o.sendPublished()
		o.flushDelay = min(2*o.flushDelay, maxFlushDelay)
	}
	o.flushTimer.Reset(o.flushDelay)
}

// sendPublished sends what the owner has published. The caller holds mu, and may be any goroutine.
func (o *Outbox) sendPublished() {
	for _, buf := range o.open {
		o.send(buf, buf.takePublished(o.gate.net.Graph))
	}
}
