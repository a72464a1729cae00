package workers

import (
	"testing"
	"time"

	"github.com/gale/gale/internal/cluster"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/internal/thrift/storm"
	"github.com/gale/gale/nimbus/internal/leader/topologies"
	"github.com/gale/gale/nimbus/internal/liveness"
)

func TestWorkersHaveTimeToFindARestartedPacemaker(t *testing.T) {
	java, stored := []cluster.Supervisor{{ID: "a"}}, new(storm.ClusterWorkerHeartbeat)
	for name, c := range map[string]struct {
		// The outage lasts for outageSecs. Pacemaker has the heartbeat before in the first second, and after from then on.
		outageSecs    int
		before, after *storm.ClusterWorkerHeartbeat
		live          []cluster.Supervisor
		deadAtSecs    int
	}{
		"a long outage":               {outageSecs: 300, live: java, deadAtSecs: 389},
		"a restart between two polls": {before: stored, live: java, deadAtSecs: 90},
		"a worker that hangs":         {before: stored, after: stored, live: java, deadAtSecs: 31},
		"a supervisor that is gone":   {outageSecs: 300, deadAtSecs: 31},
	} {
		top := &topologies.Topology{}
		top.Assignment.Slots, top.Assignment.StartSecs = []gale.Slot{{Node: "a", Port: 6700}}, []int64{0}
		tracker := NewTracker(nil, nil, conf.Defaults())
		tracker.Published(top)
		worker, start := liveness.WorkerOf(top.ID, top.Assignment.Slots[0]), time.Now()
		tracker.monitor.Heartbeat(worker, start)
		secs, beat := 0, c.before
		for now := start; secs < 1000 && !tracker.monitor.Dead(worker, now); now = now.Add(time.Second) {
			tracker.presumeAlive(top, []*storm.ClusterWorkerHeartbeat{beat}, secs < c.outageSecs, c.live, now)
			secs, beat = secs+1, c.after
		}
		if secs != c.deadAtSecs {
			t.Errorf("%s: the worker counts as dead after %d s, want %d", name, secs, c.deadAtSecs)
		}
	}
}
