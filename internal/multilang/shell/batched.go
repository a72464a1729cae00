package shell

import (
	"github.com/gale/gale/internal/conf"
)

// batchedMaxPending stands in for the default of topology.shellbolt.max.pending, which would keep batches small.
const batchedMaxPending = 1024

// pendingLimits returns the most tuples that a bolt's child may have been sent and not have reached. The limit is higher
// only for tracked tuples, since those are replayed if a crash or a stop leaves them in the child.
func pendingLimits(cfg conf.Config, batched bool) (untracked, tracked int64) {
	limit := conf.TopologyShellboltMaxPending.Get(cfg)
	// Storm's clients may store the default with a topology, so its value cannot count as a choice.
	if batched && limit == conf.TopologyShellboltMaxPending.Get(nil) {
		return int64(limit), batchedMaxPending
	}
	return int64(limit), int64(limit)
}
