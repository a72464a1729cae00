package managed

import (
	"time"

	"github.com/gale/gale/internal/engine/flow"
	"github.com/gale/gale/internal/engine/taskinfo"
)

// A child that dies while it has several tuples cannot say which has killed it. So the next child gets its first
// tuples one at a time, and a second death names the poison tuple.

// deathMemory is how long a death counts as recent.
const deathMemory = int64(time.Minute)

// recentDeaths returns how many of the task's children have lately died in a row while they had tuples.
func recentDeaths(load *taskinfo.ReportedLoad) int64 {
	if flow.Now()-load.ChildDiedAt.Load() > deathMemory {
		return 0
	}
	return load.ChildDeaths.Load()
}

func recordDeath(load *taskinfo.ReportedLoad) {
	load.ChildDeaths.Store(recentDeaths(load) + 1)
	load.ChildDiedAt.Store(flow.Now())
}
