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

// Advance acks the current tuple, unless it was failed, and moves to the next. It returns false at the end.
func (c *Cursor) Advance() bool {
	o := c.outbox
	in := &o.input
	if in.root != 0 {
		o.judge(Ack, in)
		in.more = in.more[:0]
	}
	in.generation++
	if uint(c.next) >= uint(len(c.entries)) {
		in.root, in.values, c.entries, c.values = 0, nil, nil, nil
		return false
	}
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
	c.outbox.judge(Fail, in)
	in.generation++
	in.root, in.more = 0, in.more[:0]
}
