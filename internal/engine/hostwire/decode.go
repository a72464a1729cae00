package hostwire

import (
	"errors"
	"slices"

	"github.com/gale/gale/internal/engine/flow"
	"github.com/gale/gale/internal/engine/value"
	"github.com/gale/gale/internal/engine/valuewire"
)

const (
	ackBytes          = 17
	tuplesHeaderBytes = 12
)

// Decoder reads the frames of a host. It trusts nothing in them, since user code runs in that process.
type Decoder struct {
	Graph *flow.Graph
	// ComponentOf returns the component of any task, or nil.
	ComponentOf func(task int) *flow.Component

	d valuewire.Decoder
	// trees holds a tuple's trees beside its first.
	trees []value.Value
}

func (d *Decoder) err() error {
	if d.d.More() {
		d.d.Fail("more follows its end")
	}
	if d.d.ErrorText != "" {
		return errors.New("a frame is damaged: " + d.d.ErrorText)
	}
	return nil
}

// pair begins a frame. The task of a JVM's own metrics is -1.
func (d *Decoder) pair(body []byte) (from, to int) {
	d.d.Reset(body)
	return int(int32(d.d.Uint32())), int(int32(d.d.Uint32()))
}

// Credit returns the pair of tasks whose oldest frame the host has consumed.
func (d *Decoder) Credit(body []byte) (from, to int, err error) {
	from, to = d.pair(body)
	d.d.Uint64()
	return from, to, d.err()
}

// Acks decodes a frame of acks.
func (d *Decoder) Acks(body []byte) (*flow.Batch, error) {
	from, to := d.pair(body)
	count := (len(body) - 8) / ackBytes
	if count < 1 || count > flow.MaxBatch || !d.isSpout(to) {
		return nil, errors.New("a frame of acks has too few or too many, or is for no spout")
	}
	b := flow.NewBatch(count, 0)
	b.From, b.To, b.Acks = from, to, true
	for i := range b.Entries {
		e := flow.BatchEntry{Root: flow.RootID(d.d.Uint64()), EdgeID: d.d.Uint64(), Stream: uint32(d.d.Uint8())}
		if e.Root.Task() != to || flow.AckKind(e.Stream) > flow.ResetTimeout {
			d.d.Fail("an ack is of an unknown kind, or for another task's tree")
		}
		b.Entries[i] = e
	}
	return b, d.err()
}

func (d *Decoder) isSpout(task int) bool {
	c := d.ComponentOf(task)
	return c != nil && c.IsSpout()
}

// Tuples decodes a frame of tuples, and sets its cost. If it is for another host, the batch is opaque.
func (d *Decoder) Tuples(body []byte) (*flow.Batch, error) {
	from, to := d.pair(body)
	count, bolt := d.d.Uint32(), d.ComponentOf(to)
	if len(body) <= tuplesHeaderBytes || count < 1 || count > flow.MaxOpaqueBatch || bolt == nil || bolt.IsSpout() || count > flow.MaxBatch && !bolt.Hosted {
		return nil, errors.New("a frame of tuples has too few or too many, or is for no bolt")
	}
	size := len(body) - tuplesHeaderBytes
	var b *flow.Batch
	if bolt.Hosted {
		b = flow.NewOpaqueBatch(int(count), d.d.Take(size))
	} else {
		b = flow.NewBatch(int(count), 0)
		b.From = from
		d.tuples(b, bolt)
	}
	b.From, b.To, b.Cost = from, to, flow.Cost{Tuples: int64(count), Bytes: int64(size)}
	return b, d.err()
}

func (d *Decoder) tuples(b *flow.Batch, bolt *flow.Component) {
	var stream *flow.Stream
	var root flow.RootID
	var rootIsLive bool
	for i := range b.Entries {
		flags := d.d.Uint8()
		if flags&newStream != 0 {
			stream = d.stream(b.From, bolt)
		}
		if stream == nil || flags > knownFlags {
			d.d.Fail("a tuple is not of a stream that its bolt reads, or is serialized by Kryo")
			return
		}
		if flags&newRoot != 0 {
			root = flow.RootID(d.d.Uint64())
			rootIsLive = d.isSpout(root.Task())
		}
		e := flow.BatchEntry{Stream: stream.Index}
		if flags&tracked != 0 {
			if edge := d.d.Uint64(); rootIsLive {
				e.Root, e.EdgeID = root, edge
			}
		}
		d.trees = d.trees[:0]
		if flags&moreTrees != 0 {
			d.readMoreTrees(&e)
		}
		start, width := len(b.Values), d.d.Reserve(len(stream.Fields))
		b.Values = slices.Grow(b.Values, width)[:start+width]
		d.d.Values(b.Values[start:])
		b.Entries[i], b.Values = e, append(b.Values, d.trees...)
	}
}

func (d *Decoder) stream(from int, bolt *flow.Component) *flow.Stream {
	index := d.d.Uint32()
	if uint(index) >= uint(len(d.Graph.Streams)) {
		return nil
	}
	if s := d.Graph.Streams[index]; s.Source.Has(from) && s.Feeds(bolt) {
		return s
	}
	return nil
}

// readMoreTrees leaves out the roots that name no spout. A tuple has such a root if Storm's stateful bolts have
// restored its anchor from the state of an earlier topology.
func (d *Decoder) readMoreTrees(e *flow.BatchEntry) {
	for range d.d.Reserve(int(d.d.Uint32())) {
		switch root, edge := flow.RootID(d.d.Uint64()), d.d.Uint64(); {
		case !d.isSpout(root.Task()):
		case e.Root == 0:
			e.Root, e.EdgeID = root, edge
		default:
			d.trees = append(d.trees, value.Int64(int64(root)), value.Int64(int64(edge)))
			e.ExtraRoots++
		}
	}
}
