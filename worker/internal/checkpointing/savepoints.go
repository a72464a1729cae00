package checkpointing

import (
	"fmt"
	"slices"

	"github.com/gale/gale/internal/engine/checkpoint"
	"github.com/gale/gale/internal/thrift/gale"
)

// writeSavepoint copies checkpoint m to a savepoint. The outcome goes into the statistics, where the client finds it
// by its label.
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

// withoutTransactions returns a copy of a checkpoint whose transactions are all committed. Committing them again from
// the savepoint could only do harm, since the topology runs on and its sinks reuse their names.
func withoutTransactions(m *checkpoint.Manifest) *checkpoint.Manifest {
	saved := *m
	saved.Snapshots = slices.Clone(m.Snapshots)
	for i := range saved.Snapshots {
		saved.Snapshots[i].Transaction = nil
	}
	return &saved
}

func (r *registry) requestSavepoint(s gale.SavepointRequest) { r.update(func() { r.savepoint = s }) }

// hasOpenRequest reports whether a savepoint was requested and has no result yet. The caller holds mu.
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

// mayCommit reports whether checkpoints may go on. They halt after a savepoint that was requested as the last, until
// that request is withdrawn. The caller holds mu.
func (r *registry) mayCommit() bool {
	return !r.savepoint.Last || r.savepoint.Label == "" || r.hasOpenRequest() || r.stats.Savepoint.Error != ""
}
