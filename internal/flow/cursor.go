package flow

import (
	"github.com/gale/gale/internal/value"
)

// Cursor walks a batch of tuples for a bolt, and makes each in turn its outbox's input.
type Cursor struct {
	_       linePad
	outbox  *Outbox
	entries []Entry
	values  []value.Value
	next    int
	offset  int
	// stream and width describe the current input's source.
	stream uint32
	width  int
	_      linePad
}

// NewCursor returns a cursor with no batch.
func NewCursor(o *Outbox) *Cursor { return &Cursor{outbox: o, stream: ^uint32(0)} }

// Load puts the cursor before the first tuple of b.
func (c *Cursor) Load(b *Batch, now int64) {
	c.entries, c.values, c.next, c.offset = b.Entries, b.Values, 0, 0
	c.outbox.input.from = b.From
	c.outbox.expect(len(b.Entries), now)
}

// Done reports whether no tuple of the batch is left.
func (c *Cursor) Done() bool { return c.next == len(c.entries) }

// Finish acks the current tuple, unless it was failed. Its handles go stale.
func (c *Cursor) Finish() {
	in := &c.outbox.input
	in.generation++
	if in.root != 0 {
		c.outbox.finishInput(Ack)
	}
}

func (o *Outbox) finishInput(v Verdict) {
	o.judge(v, &o.input)
	o.input.root, o.input.more = 0, o.input.more[:0]
}

// Advance finishes the current tuple and moves to the next. It returns false at the end.
func (c *Cursor) Advance() bool {
	c.Finish()
	if uint(c.next) >= uint(len(c.entries)) {
		return false
	}
	o := c.outbox
	in := &o.input
	e := &c.entries[c.next]
	c.next++
	if e.Stream != c.stream {
		in.source = o.ledger.source(e.Stream)
		c.stream, c.width = e.Stream, len(in.source.stream.Fields)
	}
	in.source.executed.Add(1)
	in.root, in.edge, in.children = e.Root, e.Edge, 0
	in.values = c.values[c.offset : c.offset+c.width]
	c.offset += c.width
	for range e.More {
		in.more = append(in.more, ref{Root(c.values[c.offset].Int()), uint64(c.values[c.offset+1].Int())})
		c.offset += 2
	}
	return true
}

// Tuple returns the current tuple.
func (c *Cursor) Tuple() Tuple { return Tuple{&c.outbox.input, c.outbox.input.generation} }

// Fail fails the current tuple.
func (c *Cursor) Fail() {
	in := &c.outbox.input
	in.source.failed.Add(1)
	in.generation++
	c.outbox.finishInput(Fail)
}
