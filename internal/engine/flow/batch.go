package flow

import (
	"sync"

	"github.com/gale/gale/internal/engine/instant"
	"github.com/gale/gale/internal/engine/value"
)

const (
	// MaxBatch is the most tuples or acks that a batch holds.
	MaxBatch = 512
	// MaxOpaqueBatch is the most tuples in an opaque batch. It passes through four processes, each of which must wake.
	MaxOpaqueBatch = 4096
	// MaxTupleBytes is the size of the largest tuple. The emit of a larger one is failed, and the task goes on.
	MaxTupleBytes = 32 << 20
	// fullBytes is the size of content at which a batch is full, however few tuples it has.
	fullBytes = 256 << 10
	// batchOverhead is the credit in bytes that even an empty batch takes.
	batchOverhead = 512
)

// Batch is what crosses goroutines and sockets: tuples from one task to
// another in the order of their emits, or acks for one spout task.
type Batch struct {
	From, To int
	Acks     bool
	// Plain is the number of tuples in a plain batch, and otherwise 0. A plain batch has no Entries: all of its
	// tuples are untracked and belong to Stream, which has at least one field.
	Plain   int
	Stream  uint32
	Entries []BatchEntry
	// Values holds each tuple's fields, followed by its extra trees as pairs of root and edge id. In a batch of
	// one ack that gives a reason, it holds that reason.
	Values []value.Value
	// Opaque holds Plain tuples, with their streams and trees, as one component host has encoded them for another. The
	// workers pass it on unread. It is empty in all other batches.
	Opaque []byte
	// Times has each tuple's event time. It is empty if no tuple has one.
	Times []instant.T
	// Attempt is the execution attempt that the batch was sent in. An inbox drops the batches of other attempts.
	Attempt int64
	// Control takes effect after the tuples.
	Control ControlEvent
	// Cost is the credit that goes back to ReturnTo when the batch is released.
	Cost     Cost
	ReturnTo CreditReturner
	class    int
	// older and newer link the batches of an inbox that have tracked tuples.
	older, newer *Batch
}

// Len is the number of tuples or acks.
func (b *Batch) Len() int { return b.Plain + len(b.Entries) }

// NewOpaqueBatch returns a batch with a copy of what a component host has encoded.
func NewOpaqueBatch(tuples int, encoded []byte) *Batch {
	b := NewPlainBatch(0, min(tuples, MaxBatch), 0)
	b.Plain, b.Opaque = tuples, append(b.Opaque, encoded...)
	return b
}

// BatchEntry is the header of one tuple, or one whole ack.
type BatchEntry struct {
	// Root is the tuple's first tree, or 0 if it is not tracked.
	Root RootID
	// EdgeID is the tuple's edge in that tree. In an ack it is the value to XOR into the tree, or else the
	// argument of its AckKind.
	EdgeID uint64
	// Stream is a tuple's Stream.Index, or an ack's AckKind.
	Stream uint32
	// ExtraRoots is the number of trees that the tuple belongs to beside Root.
	ExtraRoots uint32
}

// BatchReceiver takes batches, and owns them from then on. Deliver never blocks, since credits bound what is
// delivered.
type BatchReceiver interface {
	Deliver(*Batch)
}

// Batches are pooled in a few sizes, so that a lone tuple does not pin the memory of a full batch.
var (
	classSizes = [...]int{8, 16, 32, 64, 128, 256, MaxBatch}
	batchPools [len(classSizes)]sync.Pool
)

// NewBatch returns a batch with this many entries and values. entries is at most MaxBatch.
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

// Recycle puts the batch back into its pool, and returns no credit. It is for a caller that accounts for the
// credit itself.
func (b *Batch) Recycle() {
	clear(b.Values)
	if cap(b.Values) > maxBatchValues {
		b.Values = nil
	}
	if cap(b.Opaque) > 2*fullBytes {
		b.Opaque = nil
	}
	*b = Batch{class: b.class, Entries: b.Entries[:0], Values: b.Values, Opaque: b.Opaque[:0], Times: b.Times[:0]}
	batchPools[b.class].Put(b)
}

// ValueCount is the number of a batch's Values that belong to the tuple with the entry e.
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
