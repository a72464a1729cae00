package task

import (
	"time"

	"github.com/gale/gale/internal/engine/flow"
)

const (
	// A bolt takes new input while less than cycleBacklogBytes wait to go round its cycle.
	cycleBacklogBytes = 1 << 20
	// It takes one batch after maxAdmissionWait in any case, or an endless cycle would hold back control events too.
	maxAdmissionWait = int64(time.Second)
)

// cycleAdmission puts the tuples that come round a cycle before new ones. The cycle's last edge
// has no backpressure, so holding new input back here is what slows the spout.
type cycleAdmission struct {
	bolt *flow.Component
	// waiting is the new input that is held back, in its order.
	waiting    []*flow.Batch
	admittedAt int64
}

// admit returns what the bolt is to work on, of the batches that have just arrived and those that wait.
func (a *cycleAdmission) admit(arrived []*flow.Batch, now int64) []*flow.Batch {
	admitted, bytes := arrived[:0], int64(0)
	for _, batch := range arrived {
		if a.bolt.IsFeedback(batch.From) {
			admitted, bytes = append(admitted, batch), bytes+batch.Cost.Bytes
		} else {
			a.waiting = append(a.waiting, batch)
		}
	}
	for len(a.waiting) > 0 && (bytes < cycleBacklogBytes || now-a.admittedAt > maxAdmissionWait) {
		batch := a.waiting[0]
		admitted, bytes = append(admitted, batch), bytes+batch.Cost.Bytes
		a.waiting, a.admittedAt = a.waiting[1:], now
	}
	return admitted
}
