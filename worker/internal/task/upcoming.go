package task

import "github.com/gale/gale/internal/engine/flow"

// upcoming implements taskinfo.Info.Upcoming. It ends at a barrier, since the snapshot must not have later tuples.
func (b *bolt) upcoming(yield func(flow.InFlightTuple) bool) {
	if !b.executesInOrder() {
		return
	}
	graph, done := b.env.Net.Graph, b.backlog[b.next].Len()-b.cursor.Remaining()
	for _, batch := range b.backlog[b.next:] {
		if b.barriers != nil && b.barriers.blocks(batch) {
			continue
		}
		for t := range graph.Tuples(batch) {
			if done > 0 {
				done--
			} else if !yield(t) {
				return
			}
		}
		// A task with retries decides for each batch whether to admit it.
		if batch.Control.Kind == flow.Barrier || b.failures != nil && b.failures.hasRetries() {
			return
		}
	}
}

// executesInOrder reports whether the current tuple is of the backlog, and nothing can skip or delay those behind it.
func (b *bolt) executesInOrder() bool {
	mayDivert := b.failures != nil && (len(b.failures.skipped) > 0 || len(b.failures.queue.waiting) > 0)
	return b.loaded && b.throttle == nil && !mayDivert && !b.skipsWarmUp
}
