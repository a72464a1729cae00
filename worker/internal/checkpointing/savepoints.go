package checkpointing

import (
	"fmt"
	"slices"

	"github.com/gale/gale/internal/engine/checkpoint"
	"github.com/gale/gale/internal/thrift/gale"
)

// writeSavepoint makes a savepoint of m. Its outcome is in the statistics.
func (c *coordinator) writeSavepoint(m *checkpoint.Manifest, request *gale.SavepointRequest) {
	result := &gale.SavepointResult{Label: request.Label}
	to, err := c.participant.Open(c.participant.Dir, checkpoint.SavepointsDir, fmt.Sprintf("%s-%d", c.participant.TopologyID, m.ID))
	if err == nil {
		result.Location, err = to.String(), c.log.CopyTo(c.ctx, to, withoutTransactions(m))
	}
	if err != nil {
		result.Error = err.Error()
	}
	c.update(func() { c.stats.Savepoint = result })
}

// withoutTransactions is for a checkpoint whose transactions are all committed. To commit them again
// could only do harm, since the topology runs on and its sinks use their names for new ones.
func withoutTransactions(m *checkpoint.Manifest) *checkpoint.Manifest {
	saved := *m
	saved.Snapshots = slices.Clone(m.Snapshots)
	for i := range saved.Snapshots {
		saved.Snapshots[i].Transaction = nil
	}
	return &saved
}

func (r *registry) requestSavepoint(s gale.SavepointRequest) { r.update(func() { r.savepoint = s }) }

// hasOpenRequest needs mu.
func (r *registry) hasOpenRequest() bool {
	return r.savepoint.Label != "" && (r.stats.Savepoint == nil || r.stats.Savepoint.Label != r.savepoint.Label)
}

func (r *registry) openRequest() *gale.SavepointRequest {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.hasOpenRequest() {
		return nil
	}
	return new(r.savepoint)
}

// mayCommit is false after a savepoint that was to be the last, for as long as its request stands. It needs mu.
func (r *registry) mayCommit() bool {
	return !r.savepoint.Last || r.savepoint.Label == "" || r.hasOpenRequest() || r.stats.Savepoint.Error != ""
}
