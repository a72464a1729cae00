package flow

import (
	"time"

	"github.com/gale/gale/internal/engine/instant"
	"github.com/gale/gale/internal/engine/value"
)

// Publishing a part-filled batch, and the timed flush
//
// A fast producer should fill its batches, since a delivery costs far more than an emit. But user code may block
// at any moment after an emit, and the tuples in the buffer must then leave without its help. So the owner of an
// outbox appends to the open batch with no lock, and other goroutines may copy out what it has appended so far.
//
// Invariants:
//
//  1. Only the owner writes the slots of the open batch (values, entries, times) and count.
//  2. The owner fills a tuple's slots first, and then publishes them by raising count. Whoever loads count sees
//     all slots below it. See Counter for the memory ordering.
//  3. A published slot does not change until the batch is closed. Slots past count mean nothing: Emit may fill
//     some and then back out.
//  4. Everything else that a reader looks at (the slices, plainStream, batch, Outbox.open) changes only under
//     Outbox.mu, and readers hold that lock. So the owner locks to open or close a batch, or to add entries or
//     times to it, but not for each tuple.
//  5. The first sentEarly tuples of the open batch have left already. Each send takes the tuples from there up to
//     count, under Outbox.mu. So every tuple is sent once, and in order.
//
// Steps:
//
//  1. The owner opens a batch (makeRoom) and appends to it. Whenever it leaves tuples in a buffer, either makeRoom
//     or the pacer has armed the flush timer.
//  2. Usually the owner closes the batch itself: because it is full (flushBuffer), because it has lingered long
//     enough (pace), or because the task is about to wait (Flush). The batch is then delivered as it is, with no
//     copy. Flush stops the timer.
//  3. Otherwise the timer fires (timedFlush). If the owner has run the pacer lately, it is still at work, and the
//     timer only sets itself again. If not, the timer copies the published tuples into a new batch and sends that
//     (takePublished). The open batch stays with the owner, which may be writing to it.
//  4. The timer also sets stalled and clears paceAt. So the owner's next emit or ack runs the pacer, which flushes
//     and stops buffering until tuples come quickly again.
//  5. When the owner closes a batch of which a part has left, it copies out the rest in the same way.
//
// The owner can miss the request of step 4: it may have read paceAt just before, or may overwrite it, and then
// block again. So the timer does not stop after one send. It goes on, at doubling intervals, until the owner
// flushes.
//
// A barrier that another goroutine sends, and an emit through an AsyncHandle, also use takePublished, so that they
// do not overtake the owner's earlier tuples.
//
// The simpler designs fail. A mutex or a channel for each tuple costs more than the whole emit. Flushing only when
// the batch is full or the task is idle strands tuples behind user code that blocks, for ever if that code waits
// for their effect. A timer that takes the whole batch away needs the owner's consent, which means a
// compare-and-swap in every emit. And a periodic flush, like Storm's flush tuple, wakes idle tasks and cannot run
// while user code blocks.

const (
	// maxBatchValues keeps a batch of wide tuples from taking more memory than a batch of narrow ones.
	maxBatchValues = 4 * MaxBatch
	// noStream is a stream index that matches no stream.
	noStream = ^uint32(0)
)

// outputBuffer fills the batches that one outbox sends to one task. It carries either tuples or acks.
type outputBuffer struct {
	// values, entries and times are the slots of the open batch. entries is nil while the batch is plain, and
	// times until a tuple has an event time.
	values  []value.Value
	entries []BatchEntry
	// count is the number of published tuples or acks.
	count      Counter
	valuesUsed int
	// bytesLeft is how much more content (strings, lists, maps) the open batch takes.
	bytesLeft int
	// plainStream is the stream of the open batch while that is plain, and otherwise noStream.
	plainStream uint32
	// class indexes classSizes. It rises when batches fill up, and falls when they leave nearly empty.
	class              uint8
	local, closesCycle bool
	// listed says that the buffer is in Outbox.open. Outbox.mu guards it.
	listed bool
	// capacity is the most tuples or acks that the open batch takes. It is 0 if no batch is open.
	capacity int
	times    []instant.T

	// to is the destination task, and asList holds this buffer. Both are arrays, so that a slice of just this one
	// needs no allocation.
	to       [1]int
	asList   [1]*outputBuffer
	receiver BatchReceiver
	credit   *creditAccount // nil for acks

	// Outbox.mu guards the fields from here on. batch is the open batch, or nil.
	batch *Batch
	// sentEarly and sentEarlyValues count the tuples (or acks) and values that takePublished has copied out of the
	// open batch.
	sentEarly       int
	sentEarlyValues int

	// A buffer fills exactly three cache lines, and the allocator aligns that size. So it shares no line with another
	// task's, and needs no cacheLinePad. A worker has two buffers for each pair of tasks.
	_ [16]byte
}

// fits reports whether a batch is open and can take a tuple of width values. The last tuple may exceed the bound
// on bytes.
func (buf *outputBuffer) fits(width int) bool {
	return int(buf.count.n) < buf.capacity && buf.valuesUsed+width <= len(buf.values) && buf.bytesLeft > 0
}

// put appends and publishes a tuple that fits. If the batch is plain, the tuple must be untracked and of its
// stream.
func (buf *outputBuffer) put(e BatchEntry, values []value.Value, content int) {
	buf.valuesUsed += copy(buf.values[buf.valuesUsed:], values)
	buf.bytesLeft -= content
	if buf.entries != nil {
		buf.entries[buf.count.n] = e
	}
	buf.count.Add(1)
}

// openBatch opens a plain batch with room for a tuple of this stream and width, or else a batch of acks. The
// caller holds Outbox.mu.
func (buf *outputBuffer) openBatch(stream uint32, width, usualWidth int) {
	buf.capacity, buf.bytesLeft = classSizes[buf.class], fullBytes
	if buf.credit == nil {
		buf.batch = NewBatch(buf.capacity, 0)
		buf.entries = buf.batch.Entries
		return
	}
	credit := buf.credit.limit.Load() // The receiver changes it, so it is read once.
	// A batch takes at most half of the credit, so that one can be filled while another is consumed. A crowded
	// receiver has the batches of other senders to consume, so there a batch may take all that is free.
	most := credit - credit/2
	if buf.credit.crowded {
		most = max(most, credit-buf.credit.tuplesInFlight())
	}
	buf.capacity = int(min(int64(buf.capacity), most))
	buf.batch = NewPlainBatch(stream, buf.capacity, max(min(buf.capacity*max(usualWidth, width), maxBatchValues), width))
	// The slice ends where the batch is full, so that Emit's check of its bounds is also the check of the count.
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

// closeBatch closes the open batch. It returns the tuples that have not left yet, or nil if there are none. The
// caller is the owner, and holds Outbox.mu.
func (buf *outputBuffer) closeBatch(g *Graph) *Batch {
	b, n := buf.batch, int(buf.count.n)
	if b == nil {
		return nil
	}
	if 4*n > 3*classSizes[buf.class] {
		buf.class = min(buf.class+2, uint8(len(classSizes)-1))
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

// takePublished returns a copy of the tuples that were published since the last call, or nil if there are none.
// The caller holds Outbox.mu, and may be any goroutine.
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

// send addresses b, spends its credit and delivers it. It does nothing if b is nil.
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

// armFlushTimer starts the flush timer, unless it is running. The caller holds mu.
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

// timedFlush runs on the flush timer's goroutine. It sends what an owner that has stalled has published.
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

// sendPublished sends what the owner has published, and leaves the batches open. The caller holds mu, and may be
// any goroutine.
func (o *Outbox) sendPublished() {
	for _, buf := range o.open {
		o.send(buf, buf.takePublished(o.gate.net.Graph))
	}
}
