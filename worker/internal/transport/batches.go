package transport

import (
	"github.com/gale/gale/internal/flow"
)

// A batch is a header and its entries. All integers are big-endian.
//
//	header  from:4 to:4 acks:1 mark:1 [arg:8] entries:4 values:4 tuples:4 bytes:4
//	ack     verdict:1 root:8 edge:8
//	tuple   flags:1 [stream:4] [root:8 edge:8] [more:4] value...
const (
	// hasStream is set on a tuple whose stream is not that of the one before.
	hasStream = 1 << iota
	hasRoot
	hasMore
)

func appendBatch(buf []byte, g *flow.Graph, b *flow.Batch) []byte {
	buf = be.AppendUint32(be.AppendUint32(buf, uint32(b.From)), uint32(b.To))
	buf = append(buf, 0, byte(b.Mark.Kind))
	if b.Acks {
		buf[len(buf)-2] = 1
	}
	if b.Mark.Kind != flow.NoMark {
		buf = be.AppendUint64(buf, uint64(b.Mark.Arg))
	}
	buf = be.AppendUint32(be.AppendUint32(buf, uint32(len(b.Entries))), uint32(len(b.Values)))
	buf = appendCost(buf, b.Cost)
	if b.Acks {
		for _, ack := range b.Entries {
			buf = be.AppendUint64(be.AppendUint64(append(buf, byte(ack.Stream)), uint64(ack.Root)), ack.Edge)
		}
		return buf
	}
	stream, arity, offset := ^uint32(0), 0, 0
	for i := range b.Entries {
		e, flags := &b.Entries[i], len(buf)
		buf = append(buf, 0)
		if e.Stream != stream {
			stream, arity = e.Stream, len(g.Streams[e.Stream].Fields)
			buf[flags] |= hasStream
			buf = be.AppendUint32(buf, stream)
		}
		if e.Root != 0 {
			buf[flags] |= hasRoot
			buf = be.AppendUint64(be.AppendUint64(buf, uint64(e.Root)), e.Edge)
		}
		if e.More != 0 {
			buf[flags] |= hasMore
			buf = be.AppendUint32(buf, e.More)
		}
		for end := offset + arity + 2*int(e.More); offset < end; offset++ {
			buf = appendValue(buf, b.Values[offset])
		}
	}
	return buf
}

func appendCost(buf []byte, c flow.Cost) []byte {
	return be.AppendUint32(be.AppendUint32(buf, uint32(c.Tuples)), uint32(c.Bytes))
}

func (d *decoder) cost() flow.Cost {
	return flow.Cost{Tuples: int64(d.uint32()), Bytes: int64(d.uint32())}
}

// batch decodes the next batch. A task can trust it, unless d.fault is set.
// local returns the component of a task in this worker, or nil.
func (d *decoder) batch(g *flow.Graph, local func(task int) *flow.Component) *flow.Batch {
	from, to, acks := int(d.uint32()), int(d.uint32()), d.uint8() != 0
	mark := flow.Mark{Kind: flow.MarkKind(d.uint8())}
	if mark.Kind != flow.NoMark {
		mark.Arg = int64(d.uint64())
	}
	entries, values, cost := d.uint32(), d.claim(int(d.uint32())), d.cost()
	receiver := local(to)
	switch {
	case entries > flow.MaxBatch:
		d.fail("a batch has too many entries")
	case receiver == nil || receiver.IsSpout() != acks:
		d.fail("a batch is for a task that cannot take it here")
	}
	if d.fault != "" {
		return nil
	}
	b := flow.NewBatch(int(entries), values)
	b.From, b.To, b.Acks, b.Mark, b.Cost = from, to, acks, mark, cost
	if acks {
		for i := range b.Entries {
			b.Entries[i] = flow.Entry{Stream: uint32(d.uint8()), Root: flow.Root(d.uint64()), Edge: d.uint64()}
			if b.Entries[i].Root.Task() != to {
				d.fail("an ack is for another task's tree")
			}
		}
	} else {
		d.tuples(g, b, receiver)
	}
	return b
}

func (d *decoder) tuples(g *flow.Graph, b *flow.Batch, bolt *flow.Component) {
	stream, arity, offset := uint32(0), -1, 0
	for i := range b.Entries {
		flags := d.uint8()
		if flags&hasStream != 0 {
			stream, arity = d.uint32(), -1
			if int(stream) < len(g.Streams) && g.Streams[stream].Feeds(bolt) {
				arity = len(g.Streams[stream].Fields)
			}
		}
		e := flow.Entry{Stream: stream}
		if flags&hasRoot != 0 {
			e.Root, e.Edge = flow.Root(d.uint64()), d.uint64()
		}
		if flags&hasMore != 0 {
			e.More = d.uint32()
		}
		end := offset + arity + 2*int(e.More)
		if arity < 0 || end > len(b.Values) || e.Root == 0 && e.More != 0 {
			d.fail("a tuple does not match a stream that its bolt reads")
			return
		}
		for ; offset < end; offset++ {
			b.Values[offset] = d.value(0)
		}
		b.Entries[i] = e
	}
}
