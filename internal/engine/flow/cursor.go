package flow

import "github.com/gale/gale/internal/engine/instant"

// Cursor walks a batch of tuples, and makes each in turn the input that the bolt's emits are anchored to. It is
// the bolt's Outbox under another name: see [Outbox] for why.
type Cursor Outbox

// position is where a cursor stands in its batch. The batch's values are in Outbox.input.
type position struct {
	// offset is where the next tuple's values begin. plainEnd is where the values of a plain batch end, and is 0
	// in other batches.
	offset, plainEnd int
	entries          []BatchEntry
	next             int
	// times are the event times of the batch, and nextTime is the position of the next tuple's.
	times    []instant.T
	nextTime int
	// stream is the index of the current tuple's stream.
	stream uint32
}

// Load puts the cursor before the first tuple of b.
func (c *Cursor) Load(b *Batch, now int64) {
	c.entries, c.next, c.offset, c.plainEnd = b.Entries, 0, 0, 0
	c.input.values, c.input.from, c.times, c.nextTime = b.Values, b.From, b.Times, 0
	if b.Plain > 0 {
		c.readFrom(b.Stream)
		c.plainEnd = b.Plain * c.input.width
	}
	(*Outbox)(c).expectBatch(b.Len(), now)
}

func (c *Cursor) readFrom(stream uint32) {
	if stream != c.stream {
		c.stream, c.input.source = stream, c.inputs.streamByIndex(stream)
		c.input.width = len(c.input.source.stream.Fields)
	}
}

// Remaining is the number of the batch's tuples that the cursor has yet to reach.
func (c *Cursor) Remaining() int {
	if c.plainEnd > 0 {
		return (c.plainEnd - c.offset) / c.input.width
	}
	return len(c.entries) - c.next
}

// NextPlain is Next for a plain batch. It must stay small enough to be inlined.
func (c *Cursor) NextPlain() (Tuple, bool) {
	at := c.offset
	if at >= c.plainEnd {
		return Tuple{}, false
	}
	c.offset = at + c.input.width
	c.input.source.executed.Add(1)
	c.input.generation++
	return Tuple{&c.input, c.input.generation, at}, true
}

// Next acks the current tuple, and returns the next. At the end of the batch it does neither, so the caller ends
// with Finish.
func (c *Cursor) Next() (Tuple, bool) {
	if uint(c.next) >= uint(len(c.entries)) {
		return Tuple{}, false
	}
	in, e := &c.input, &c.entries[c.next]
	edge := e.EdgeID
	switch buf := c.ackBuffer; {
	case in.root == 0:
	case len(in.extraTrees) > 0:
		return c.finishAndNext()
	case in.root == e.Root:
		// The tree cannot end before the next tuple is acked, so that tuple's ack carries this one's too.
		edge ^= in.edge ^ in.children
	case buf.to[0] == in.root.Task() && uint(buf.count.n) < uint(len(buf.entries)) && c.operations+1 < c.paceAt.Load():
		// This is appendAck and countOperation, for the case in which neither has more to do.
		buf.entries[buf.count.n] = BatchEntry{Root: in.root, EdgeID: in.edge ^ in.children}
		buf.count.Add(1)
		c.operations++
	default:
		return c.finishAndNext()
	}
	c.next++
	in.generation++
	in.root, in.edge, in.children = e.Root, edge, 0
	if e.Stream != c.stream || e.ExtraRoots != 0 {
		return c.enterSlow(e)
	}
	return c.enter(), true
}

// NextTimed is Next for any batch, with or without event times.
func (c *Cursor) NextTimed() (Tuple, bool) {
	t, ok := c.NextPlain()
	if !ok {
		t, ok = c.Next()
	}
	if ok {
		c.TakeTime()
	}
	return t, ok
}

// TakeTime gives the tuple that NextPlain or Next has just returned its event time, if the batch has times.
func (c *Cursor) TakeTime() {
	if uint(c.nextTime) < uint(len(c.times)) {
		c.input.time = c.times[c.nextTime]
		c.nextTime++
		(*Outbox)(c).SetTime(c.input.time)
	}
}

func (c *Cursor) finishAndNext() (Tuple, bool) {
	c.Finish()
	return c.Next()
}

func (c *Cursor) enter() Tuple {
	at := c.offset
	c.offset = at + c.input.width
	c.input.source.executed.Add(1)
	return Tuple{&c.input, c.input.generation, at}
}

// enterSlow is enter for a tuple whose stream differs from the last one's, or that belongs to several trees.
func (c *Cursor) enterSlow(e *BatchEntry) (Tuple, bool) {
	c.readFrom(e.Stream)
	t, in := c.enter(), &c.input
	for range e.ExtraRoots {
		in.extraTrees = append(in.extraTrees, treeEdge{RootID(in.values[c.offset].Int()), uint64(in.values[c.offset+1].Int())})
		c.offset += 2
	}
	return t, true
}

// Current returns the tuple that the cursor is at.
func (c *Cursor) Current() Tuple {
	return Tuple{&c.input, c.input.generation, c.offset - c.input.width - 2*len(c.input.extraTrees)}
}

// Retry makes a tuple that awaits a retry the current one. Call it between two batches. The current tuple is a
// child of kept, so finish it first, and then ack kept with SendAck.
func (c *Cursor) Retry(kept Tuple) Tuple {
	from, in := kept.rec, &c.input
	c.readFrom(from.source.stream.Index)
	in.generation++
	in.root, in.edge, in.children = from.root, (*Outbox)(c).newEdgeID(), 0
	in.from, in.time, in.retried = from.from, from.time, from
	in.values = from.values
	for _, extra := range from.extraTrees {
		in.extraTrees = append(in.extraTrees, treeEdge{extra.root, in.edge})
	}
	c.inputs.addChild(from, in.edge)
	c.entries, c.plainEnd, c.offset = nil, 0, in.width+2*len(in.extraTrees)
	in.source.executed.Add(1)
	(*Outbox)(c).SetTime(in.time)
	return c.Current()
}

// KeepForRetry counts the current tuple as failed, and returns a kept copy that awaits a retry. Its trees stay
// open.
func (c *Cursor) KeepForRetry() Tuple {
	c.input.source.failed.Add(1)
	return c.keepForRetry()
}

// Postpone is KeepForRetry for a tuple that has not been executed.
func (c *Cursor) Postpone() Tuple {
	c.input.source.postponed.Add(1)
	return c.keepForRetry()
}

func (c *Cursor) keepForRetry() Tuple {
	kept := c.Current().Keep()
	c.inputs.markForRetry(kept.rec)
	return kept
}

// Finish acks the current tuple, unless it is finished already. Its handles go stale.
func (c *Cursor) Finish() { c.finish(Ack) }

// Fail fails the current tuple. why is nil if the tuple has not caused the failure.
func (c *Cursor) Fail(why error) {
	c.input.source.failed.Add(1)
	if why != nil {
		c.gate.SendFailReason(c.Current(), why)
	}
	c.finish(Fail)
}

func (c *Cursor) finish(kind AckKind) {
	in := &c.input
	in.generation++
	(*Outbox)(c).ackTrees(kind, in)
	in.root, in.time, in.extraTrees, in.retried = 0, 0, in.extraTrees[:0], nil
}
