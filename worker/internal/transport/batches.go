package transport

import (
	"encoding/binary"
	"slices"

	"github.com/gale/gale/internal/engine/flow"
	"github.com/gale/gale/internal/engine/instant"
	"github.com/gale/gale/internal/engine/valuewire"
)

// A batch is a header, its entries, its event times and its values. All integers are big-endian.
//
//	header  from:4 to:4 form:1 extras:1 control:1 [arg:8 sent:8] [attempt:8] count:4 values:4 tuples:4 bytes:4
//	plain   stream:4, once for all of its tuples
//	tuple   root:8 edge:8 stream:4 more:4
//	ack     root:8 edge:8 kind:4 zero:4
//	opaque  length:4, and that many bytes, in place of all of the above and of the values
//	time    nanoseconds:8 since 1970 with the sign bit flipped, or 0, for each tuple
const (
	formPlain = iota
	formTuples
	formAcks
	// formOpaque goes only from one component host to another, so older workers never get it.
	formOpaque

	entryBytes = 24
)

// The bits of a batch's extras.
const (
	hasAttempt = 1 << iota
	hasTimes
)

var be = binary.BigEndian

type decoder struct{ valuewire.Decoder }

func appendBatch(buf []byte, b *flow.Batch) []byte {
	form := byte(formTuples)
	if b.Acks {
		form = formAcks
	} else if len(b.Opaque) > 0 {
		form = formOpaque
	} else if b.Plain > 0 {
		form = formPlain
	}
	buf = be.AppendUint32(be.AppendUint32(buf, uint32(b.From)), uint32(b.To))
	var extras byte
	if b.Attempt != 0 {
		extras |= hasAttempt
	}
	if len(b.Times) > 0 {
		extras |= hasTimes
	}
	buf = append(buf, form, extras, byte(b.Control.Kind))
	if b.Control.Kind != flow.NoControl {
		buf = be.AppendUint64(be.AppendUint64(buf, uint64(b.Control.Arg)), uint64(b.Control.Count))
	}
	if b.Attempt != 0 {
		buf = be.AppendUint64(buf, uint64(b.Attempt))
	}
	buf = be.AppendUint32(be.AppendUint32(buf, uint32(b.Len())), uint32(len(b.Values)))
	buf = appendCost(buf, b.Cost)
	if form == formOpaque {
		return append(be.AppendUint32(buf, uint32(len(b.Opaque))), b.Opaque...)
	}
	if form == formPlain {
		buf = be.AppendUint32(buf, b.Stream)
	}
	at, size := len(buf), len(b.Entries)*entryBytes
	buf = slices.Grow(buf, size)[:at+size]
	for i, e := range b.Entries {
		raw := (*[entryBytes]byte)(buf[at+i*entryBytes:])
		be.PutUint64(raw[:], uint64(e.Root))
		be.PutUint64(raw[8:], e.EdgeID)
		be.PutUint32(raw[16:], e.Stream)
		be.PutUint32(raw[20:], e.ExtraRoots)
	}
	for _, t := range b.Times {
		buf = be.AppendUint64(buf, uint64(t))
	}
	return valuewire.AppendAll(buf, b.Values)
}

func appendCost(buf []byte, c flow.Cost) []byte {
	return be.AppendUint32(be.AppendUint32(buf, uint32(c.Tuples)), uint32(c.Bytes))
}

func (d *decoder) cost() flow.Cost {
	return flow.Cost{Tuples: int64(d.Uint32()), Bytes: int64(d.Uint32())}
}

// batch decodes the next batch. A task can trust it, unless d.ErrorText is set. local returns the component of a task
// in this worker, or nil.
func (d *decoder) batch(g *flow.Graph, local func(task int) *flow.Component) *flow.Batch {
	from, to, form, extras := int(d.Uint32()), int(d.Uint32()), d.Uint8(), d.Uint8()
	control := flow.ControlEvent{Kind: flow.ControlKind(d.Uint8())}
	if control.Kind != flow.NoControl {
		control.Arg, control.Count = int64(d.Uint64()), int64(d.Uint64())
	}
	var attempt int64
	if extras&hasAttempt != 0 {
		attempt = int64(d.Uint64())
	}
	count, values, cost := d.Uint32(), d.Reserve(int(d.Uint32())), d.cost()
	receiver := local(to)
	switch {
	case form > formOpaque || extras > hasAttempt|hasTimes:
		d.Fail("a batch has an unknown form")
	case count > flow.MaxOpaqueBatch || count > flow.MaxBatch && form != formOpaque:
		d.Fail("a batch has too many entries")
	case receiver == nil || receiver.IsSpout() != (form == formAcks) || form == formOpaque && (!receiver.Hosted || extras != 0):
		d.Fail("a batch is for a task that cannot take it here")
	}
	if d.ErrorText != "" {
		return nil
	}
	var b *flow.Batch
	switch form {
	case formOpaque:
		b = flow.NewOpaqueBatch(int(count), d.Take(int(d.Uint32())))
	case formPlain:
		b = flow.NewPlainBatch(d.Uint32(), int(count), values)
	default:
		b = flow.NewBatch(int(count), values)
		d.entries(b.Entries)
	}
	b.From = from
	b.To = to
	b.Acks = form == formAcks
	b.Control = control
	b.Attempt = attempt
	b.Cost = cost
	if extras&hasTimes != 0 {
		for i := range b.SetTimes() {
			b.Times[i] = instant.T(d.Uint64())
		}
	}
	d.Values(b.Values)
	if form == formOpaque {
		if count == 0 || len(b.Opaque) == 0 || values != 0 {
			d.Fail("an opaque batch has no tuples, or has other parts")
		}
	} else if b.Acks && slices.ContainsFunc(b.Entries, func(e flow.BatchEntry) bool { return e.Root.Task() != to }) {
		d.Fail("an ack is for another task's tree")
	} else if !b.Acks && !matchesInputs(g, b, receiver) {
		d.Fail("a tuple does not match a stream that its bolt reads")
	}
	return b
}

func (d *decoder) entries(into []flow.BatchEntry) {
	all := d.Take(len(into) * entryBytes)
	if d.ErrorText != "" {
		return
	}
	for i := range into {
		raw := (*[entryBytes]byte)(all[i*entryBytes:])
		into[i] = flow.BatchEntry{Root: flow.RootID(be.Uint64(raw[:])), EdgeID: be.Uint64(raw[8:]), Stream: be.Uint32(raw[16:]), ExtraRoots: be.Uint32(raw[20:])}
	}
}

// matchesInputs reports whether bolt reads the streams of b's tuples, and b has exactly as many values as they need.
func matchesInputs(g *flow.Graph, b *flow.Batch, bolt *flow.Component) bool {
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
		if width < 0 || e.Root == 0 && e.ExtraRoots != 0 {
			return false
		}
		total += int64(width) + 2*int64(e.ExtraRoots)
	}
	return total == int64(len(b.Values))
}
