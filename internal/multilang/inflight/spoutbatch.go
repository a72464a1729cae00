package inflight

import "time"

const (
	// A spout's batches double up to maxSpoutBatch while each takes less than spoutBatchTime.
	maxSpoutBatch  = 256
	spoutBatchTime = 5 * time.Millisecond
)

// SpoutBatch decides how many tuples a spout's child is asked for at once. The batches are small behind a slow bolt, so
// that its queue stays short, and the spout soon sees its acks, a barrier or a stop. The zero value asks for one.
type SpoutBatch struct{ limit int }

// Limit returns the size of the next batch.
func (b *SpoutBatch) Limit() int { return max(b.limit, 1) }

// Record takes the number of tuples that were asked for and emitted, and the time that this took. overdrawn says
// that the emits have passed their credit, which they may do without a wait.
func (b *SpoutBatch) Record(asked, emitted int, took time.Duration, overdrawn bool) {
	size := max(min(emitted, asked), 1)
	switch {
	case took >= spoutBatchTime:
		b.limit = int(time.Duration(size) * spoutBatchTime / took)
	case overdrawn:
		b.limit = size * 3 / 4
	// A batch that was not filled shows nothing of a larger one.
	case emitted >= b.Limit():
		b.limit = min(2*size, maxSpoutBatch)
	}
}
