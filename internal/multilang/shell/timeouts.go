package shell

import (
	"time"

	"github.com/gale/gale/internal/backoff"
	"github.com/gale/gale/internal/engine/flow"
	"github.com/gale/gale/topology"
)

// resetTimeouts restarts the time-outs of the inputs that wait in the child's pipe, as the worker does for those in
// the task's queue. It lets them time out if the child makes no progress and is not backpressured.
func (b *Bolt) resetTimeouts(timeout time.Duration) {
	var before int64
	for backoff.Sleep(b.session.Task.Context(), timeout/flow.TicksPerTimeout) {
		var waiting []topology.Tuple
		b.mu.Lock()
		out, reached := b.out, b.limiter.Reached()
		if out != nil && (reached != before || (*flow.AsyncHandle)(out).Backpressured()) {
			for number := reached + 1; number < b.limiter.Next(); number++ {
				if t, _ := b.unacked.find(number); t != (topology.Tuple{}) {
					waiting = append(waiting, t)
				}
			}
		}
		b.mu.Unlock()
		for _, t := range waiting {
			out.ResetTimeout(t)
		}
		before = reached
	}
}
