package chaos

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/gale/gale/integration/chaos/internal/history"
	"github.com/gale/gale/internal/cluster/stormwire"
	"github.com/gale/gale/internal/model/workerlink"
	"github.com/gale/gale/internal/thrift"
	"github.com/gale/gale/internal/thrift/storm"
)

// processes lists the workers and their children on all supervisors' hosts, in a deterministic order.
func (c *cluster) processes() (all []history.Process) {
	for _, d := range c.supervisors {
		for _, running := range d.processes() {
			if running.Pid == d.pid {
				continue
			}
			p := history.Process{Pid: running.Pid, Dir: running.Getenv("GALE_WORKER_DIR")}
			// A worker leads its session, which tells it from its children.
			if session, _ := unix.Getsid(p.Pid); session == p.Pid {
				p.IsWorker = true
			}
			if spec, err := workerlink.ReadSpec(p.Dir + "/spec.json"); err == nil {
				p.Topology, p.Slot = spec.TopologyName, fmt.Sprint(d.address, ":", spec.Port)
			}
			all = append(all, p)
		}
	}
	slices.SortStableFunc(all, func(a, b history.Process) int { return cmp.Compare(a.Topology, b.Topology) })
	return all
}

// snapshot records Nimbus's assignments and the running processes. It also says whether the cluster has fully recovered:
// all daemons are registered, and both Nimbuses have each blob.
func (r *run) snapshot() history.Snapshot {
	ctx, cancel := context.WithTimeout(r.t.Context(), callTimeout)
	defer cancel()
	snapshot := history.Snapshot{At: r.now(), Assigned: map[string][]string{}}
	if err := r.readAssignments(ctx, snapshot.Assigned); err != nil {
		snapshot.Problem = err.Error()
	}
	snapshot.Processes = r.processes()
	return snapshot
}

func (r *run) readAssignments(ctx context.Context, assigned map[string][]string) error {
	summary, err := storm.GetClusterInfo.Call(ctx, r.client, thrift.Void{})
	if err != nil {
		return err
	}
	if len(summary.Supervisors) != len(r.supervisors) || len(summary.Nimbuses) != len(r.nimbuses) {
		return fmt.Errorf("it lists %d supervisors and %d Nimbuses", len(summary.Supervisors), len(summary.Nimbuses))
	}
	for _, n := range summary.Nimbuses {
		if n.IsLeader {
			r.leader = r.nimbuses[slices.IndexFunc(r.nimbuses, func(d *daemon) bool { return d.address == n.Host })]
		}
	}
	for _, top := range summary.Topologies {
		info, err := storm.GetTopologyInfo.Call(ctx, r.client, storm.IDArgs{ID: top.ID})
		if err != nil {
			return err
		}
		var slots []string
		for _, e := range info.Executors {
			slots = append(slots, fmt.Sprint(e.Host, ":", e.Port))
		}
		slices.Sort(slots)
		assigned[top.Name] = slices.Compact(slots)
		for _, key := range []string{stormwire.JarKey(top.ID), stormwire.CodeKey(top.ID), stormwire.ConfKey(top.ID)} {
			if copies, err := storm.GetBlobReplication.Call(ctx, r.client, storm.KeyArgs{Key: key}); err != nil || int(copies) < len(r.nimbuses) {
				return cmp.Or(err, fmt.Errorf("%s has %d copies", key, copies))
			}
		}
	}
	return nil
}
