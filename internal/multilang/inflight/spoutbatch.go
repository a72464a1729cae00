package inflight

import "time"

const (
	// A spout's batches double up to maxSpoutBatch while each takes less than spoutBatchTime.
	maxSpoutBatch  = 256
	spoutBatchTime = 5 * time.Millisecond
)

// SpoutBatch decides how many tuples a spout's child is asked for at once. An emit waits for credit, so the batches
// are small behind a slow bolt, and the spout soon sees its acks, a barrier or a stop. The zero value asks for one.
type SpoutBatch struct{ limit int }

// Limit returns the size of the next batch.
func (b *SpoutBatch) Limit() int { return max(b.limit, 1) }

// Record takes the number of tuples that were asked for and emitted, and the time that this took.
func (b *SpoutBatch) Record(asked, emitted int, took time.Duration) {
	size := max(min(emitted, asked), 1)
	switch {
	case took >= spoutBatchTime:
		b.limit = int(time.Duration(size) * spoutBatchTime / took)
	// A batch that was not filled shows nothing of a larger one.
	case emitted >= b.Limit():
		b.limit = min(2*size, maxSpoutBatch)
	}
}
