package transport

import (
	"slices"

	"github.com/gale/gale/internal/flow"
)

// A batch is a header, its entries and its values. All integers are big-endian.
//
//	header  from:4 to:4 form:1 mark:1 [arg:8] count:4 values:4 tuples:4 bytes:4
//	plain   stream:4, once for all of its tuples
//	tuple   root:8 edge:8 stream:4 more:4
//	ack     root:8 edge:8 verdict:4 zero:4
const (
	formPlain = iota
	formTuples
	formAcks

	entryBytes = 24
)

func appendBatch(buf []byte, b *flow.Batch) []byte {
	form := byte(formTuples)
	if b.Acks {
		form = formAcks
	} else if b.Plain > 0 {
		form = formPlain
	}
	buf = be.AppendUint32(be.AppendUint32(buf, uint32(b.From)), uint32(b.To))
	buf = append(buf, form, byte(b.Mark.Kind))
	if b.Mark.Kind != flow.NoMark {
		buf = be.AppendUint64(buf, uint64(b.Mark.Arg))
	}
	buf = be.AppendUint32(be.AppendUint32(buf, uint32(b.Len())), uint32(len(b.Values)))
	buf = appendCost(buf, b.Cost)
	if form == formPlain {
		buf = be.AppendUint32(buf, b.Stream)
	}
	at, size := len(buf), len(b.Entries)*entryBytes
	buf = slices.Grow(buf, size)[:at+size]
	for i, e := range b.Entries {
		raw := (*[entryBytes]byte)(buf[at+i*entryBytes:])
		be.PutUint64(raw[:], uint64(e.Root))
		be.PutUint64(raw[8:], e.Edge)
		be.PutUint32(raw[16:], e.Stream)
		be.PutUint32(raw[20:], e.More)
	}
	return appendValues(buf, b.Values)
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
	from, to, form := int(d.uint32()), int(d.uint32()), d.uint8()
	mark := flow.Mark{Kind: flow.MarkKind(d.uint8())}
	if mark.Kind != flow.NoMark {
		mark.Arg = int64(d.uint64())
	}
	count, values, cost := d.uint32(), d.claim(int(d.uint32())), d.cost()
	receiver := local(to)
	switch {
	case form > formAcks:
		d.fail("a batch has an unknown form")
	case count > flow.MaxBatch:
		d.fail("a batch has too many entries")
	case receiver == nil || receiver.IsSpout() != (form == formAcks):
		d.fail("a batch is for a task that cannot take it here")
	}
	if d.fault != "" {
		return nil
	}
	var b *flow.Batch
	if form == formPlain {
		b = flow.NewPlainBatch(d.uint32(), int(count), values)
	} else {
		b = flow.NewBatch(int(count), values)
		d.entries(b.Entries)
	}
	b.From, b.To, b.Acks, b.Mark, b.Cost = from, to, form == formAcks, mark, cost
	d.values(b.Values)
	if b.Acks && slices.ContainsFunc(b.Entries, func(e flow.Entry) bool { return e.Root.Task() != to }) {
		d.fail("an ack is for another task's tree")
	} else if !b.Acks && !suits(g, b, receiver) {
		d.fail("a tuple does not match a stream that its bolt reads")
	}
	return b
}

func (d *decoder) entries(into []flow.Entry) {
	all := d.take(len(into) * entryBytes)
	if d.fault != "" {
		return
	}
	for i := range into {
		raw := (*[entryBytes]byte)(all[i*entryBytes:])
		into[i] = flow.Entry{Root: flow.Root(be.Uint64(raw[:])), Edge: be.Uint64(raw[8:]), Stream: be.Uint32(raw[16:]), More: be.Uint32(raw[20:])}
	}
}

// suits reports whether bolt reads the streams of b's tuples, and b has just their values.
func suits(g *flow.Graph, b *flow.Batch, bolt *flow.Component) bool {
	widthOf := func(stream uint32) int {
		if uint(stream) >= uint(len(g.Streams)) || !g.Streams[stream].Feeds(bolt) {
			return -1
		}
		return len(g.Streams[stream].Fields)
	}
	if b.Plain > 0 {
		width := widthOf(b.Stream)
		return width > 0 && b.Plain*width == len(b.Values)
	}
	stream, width, total := uint32(0), -1, int64(0)
	for _, e := range b.Entries {
		if e.Stream != stream || width < 0 {
			stream, width = e.Stream, widthOf(e.Stream)
		}
		if width < 0 || e.Root == 0 && e.More != 0 {
			return false
		}
		total += int64(width) + 2*int64(e.More)
	}
	return total == int64(len(b.Values))
}
