package flow

import (
	"sync"

	"github.com/gale/gale/internal/engine/instant"
	"github.com/gale/gale/internal/engine/value"
)

const (
	// MaxBatch is the most tuples or acks that a batch holds.
	MaxBatch = 512
	// MaxTupleBytes is the size of the largest tuple. A larger one fails alone.
	MaxTupleBytes = 32 << 20
	// fullBytes of content end a batch early.
	fullBytes = 256 << 10
	// batchOverhead is what even the smallest batch occupies.
	batchOverhead = 512
)

// Batch is what crosses goroutines and sockets: tuples from one task to
// another in the order of their emits, or acks for one spout task.
type Batch struct {
	From, To int
	Acks     bool
	// Plain counts the tuples of a batch that has no entries, since all are
	// untracked and of this Stream, which has at least one field.
	Plain   int
	Stream  uint32
	Entries []BatchEntry
	// Values holds each tuple's fields, followed by its further trees as pairs of root and edge.
	// In a batch of one Explain or Reject it holds the reason.
	Values []value.Value
	// Times has each tuple's event time, unless none has one.
	Times []instant.T
	// Attempt counts the starts of a topology with checkpoints, and is 0 in others.
	Attempt int64
	// Control takes effect after the tuples.
	Control ControlEvent
	// Cost is returned to Lender when the batch is released.
	Cost     Cost
	ReturnTo CreditReturner
	class    int
	// older and newer link the batches of an inbox that have tracked tuples.
	older, newer *Batch
}

// Len is the number of tuples or acks.
func (b *Batch) Len() int { return b.Plain + len(b.Entries) }

// BatchEntry is a tuple or an ack.
type BatchEntry struct {
	// Root is the tuple's first tree, or 0 if it is not tracked.
	Root RootID
	// EdgeID is the tuple's id in that tree, or the value that an ack folds into it.
	EdgeID uint64
	// Stream is a tuple's Stream.Index, or an ack's Verdict.
	Stream uint32
	// ExtraRoots is the number of further trees.
	ExtraRoots uint32
}

// BatchReceiver takes batches, and owns them from then on. Deliver never blocks:
// credits bound what is delivered.
type BatchReceiver interface {
	Deliver(*Batch)
}

// A lone tuple should not pin the memory of a full batch, so batches come in sizes.
var (
	classSizes = [...]int{8, 64, MaxBatch}
	batchPools [len(classSizes)]sync.Pool
)

// NewBatch returns a batch with this many entries, at most MaxBatch, and values.
func NewBatch(entries, values int) *Batch {
	b := NewPlainBatch(0, entries, values)
	b.setEntries(entries)
	return b
}

// NewPlainBatch is NewBatch for tuples that need no entries.
func NewPlainBatch(stream uint32, tuples, values int) *Batch {
	class := 0
	for classSizes[class] < tuples {
		class++
	}
	b, _ := batchPools[class].Get().(*Batch)
	if b == nil {
		b = &Batch{class: class}
	}
	if cap(b.Values) < values {
		b.Values = make([]value.Value, max(values, classSizes[class]))
	}
	b.Plain, b.Stream, b.Values = tuples, stream, b.Values[:values]
	return b
}

func (b *Batch) setEntries(n int) {
	if cap(b.Entries) < n {
		b.Entries = make([]BatchEntry, classSizes[b.class])
	}
	b.Plain, b.Entries = 0, b.Entries[:n]
}

// SetTimes gives each tuple room for an event time, and returns Times.
func (b *Batch) SetTimes() []instant.T {
	if cap(b.Times) < b.Len() {
		b.Times = make([]instant.T, classSizes[b.class])
	}
	b.Times = b.Times[:b.Len()]
	clear(b.Times)
	return b.Times
}

// Release returns the batch's credit, and recycles it.
func (b *Batch) Release() {
	if b.ReturnTo != nil {
		b.ReturnTo.Return(b.Cost)
	}
	b.Recycle()
}

// Recycle ends the use of a batch whose credit is accounted for elsewhere.
func (b *Batch) Recycle() {
	clear(b.Values)
	if cap(b.Values) > maxBatchValues {
		b.Values = nil
	}
	*b = Batch{class: b.class, Entries: b.Entries[:0], Values: b.Values, Times: b.Times[:0]}
	batchPools[b.class].Put(b)
}

// ValueCount is the number of values that e, an entry of a batch of tuples, takes up.
func (g *Graph) ValueCount(e *BatchEntry) int {
	return len(g.Streams[e.Stream].Fields) + 2*int(e.ExtraRoots)
}

func contentSize(values []value.Value) int {
	size := 0
	for _, v := range values {
		size += v.Size()
	}
	return size
}

func costOf(tuples, values, content int) Cost {
	return Cost{Tuples: int64(tuples), Bytes: int64(batchOverhead + values*value.Overhead + content)}
}
