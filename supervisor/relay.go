package supervisor

import (
	"context"
	"runtime"
	"slices"
	"time"

	"github.com/gale/gale/internal/backoff"
	"github.com/gale/gale/internal/cluster"
	"github.com/gale/gale/internal/cluster/nimbusclient"
	"github.com/gale/gale/internal/cluster/stormwire"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/observe/stats"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/internal/thrift/storm"
)

// Each destination has a loop of its own, so that an outage of the store never
// delays the heartbeats to Nimbus, and neither delays a worker.

const relayInterval = time.Second

// sighting is a copy of what is known of a worker. stats is nil until it has reported.
type sighting struct {
	record
	id    string
	stats *gale.WorkerStats
}

func (n *node) sightings() (all []sighting) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, w := range n.workers {
		all = append(all, sighting{w.record, w.id, w.stats})
	}
	return all
}

func (n *node) announce(ctx context.Context) {
	self := cluster.Supervisor{
		ID:         n.id,
		Host:       n.host,
		Platform:   runtime.GOOS + "/" + runtime.GOARCH,
		Version:    stormwire.Version,
		Started:    n.started,
		ServerPort: n.serverPort,
		Meta:       conf.SupervisorSchedulerMeta.Get(n.cfg),
		Resources:  map[string]float64{cluster.CPU: conf.SupervisorCPUCapacity.Get(n.cfg), cluster.Memory: conf.SupervisorMemoryCapacityMB.Get(n.cfg)},
	}
	cluster.AddResources(self.Resources, conf.SupervisorResourcesMap.Get(n.cfg))
	for _, port := range n.ports {
		self.Ports = append(self.Ports, int32(port))
	}
	for {
		self.Runtimes, self.UsedPorts = n.runtimes(), nil
		for _, s := range n.sightings() {
			self.UsedPorts = append(self.UsedPorts, s.Port)
		}
		slices.Sort(self.UsedPorts)
		if err := n.state.Supervisors.Announce(ctx, self, time.Now()); err != nil && ctx.Err() == nil {
			n.log.Warn("cannot announce this supervisor", "error", err)
		}
		if !backoff.Sleep(ctx, conf.SupervisorHeartbeatFrequencySecs.Duration(n.cfg)) {
			return
		}
	}
}

func (n *node) relayBeats(ctx context.Context) {
	for interval := relayInterval; ; {
		begun := time.Now()
		args := gale.ReportArgs{Node: n.id, Workers: n.vouchedFor()}
		for _, s := range n.sightings() {
			args.Workers = append(args.Workers, gale.WorkerReport{Worker: s.workerID(), Stats: s.stats})
		}
		call, cancel := context.WithTimeout(ctx, callTimeout)
		if result, err := gale.ReportWorkers.Call(call, n.nimbus, args); nimbusclient.IsUnknown(err) {
			n.relayToJava(call)
		} else if err != nil {
			n.log.Debug("cannot report to Nimbus", "error", err)
		} else {
			interval = max(time.Duration(result.IntervalMillis)*time.Millisecond, relayInterval)
		}
		cancel()
		if !backoff.Sleep(ctx, interval-time.Since(begun)) {
			return
		}
	}
}

// relayToJava keeps a Nimbus of Storm 2 that leads again from moving this host's executors.
func (n *node) relayToJava(ctx context.Context) {
	beats := storm.SupervisorWorkerHeartbeats{SupervisorID: n.id}
	for _, s := range n.sightings() {
		beat := storm.SupervisorWorkerHeartbeat{StormID: s.Work.ID, TimeSecs: int32(time.Now().Unix())}
		for _, e := range s.executors(n.id) {
			beat.Executors = append(beat.Executors, storm.ExecutorInfo{TaskStart: e.First, TaskEnd: e.Last})
		}
		beats.WorkerHeartbeats = append(beats.WorkerHeartbeats, beat)
	}
	if _, err := storm.SendSupervisorWorkerHeartbeats.Call(ctx, n.nimbus, storm.HeartbeatsArgs{Heartbeats: beats}); err != nil {
		n.log.Debug("cannot report to the Java Nimbus", "error", err)
	}
}

// storeBeats writes a worker's statistics once it has some, and then at Storm's pace.
func (n *node) storeBeats(ctx context.Context) {
	written := map[string]time.Time{}
	for backoff.Sleep(ctx, relayInterval) {
		previous := written
		written = map[string]time.Time{}
		for _, s := range n.sightings() {
			written[s.id] = previous[s.id]
			if s.stats == nil || time.Since(previous[s.id]) < conf.ExecutorMetricsFrequencySecs.Duration(n.cfg) {
				continue
			}
			written[s.id] = time.Now()
			isSpout := func(component string) bool { return slices.Contains(s.Spouts, component) }
			err := n.state.Heartbeats.Put(ctx, n.id, s.Port, storm.ClusterWorkerHeartbeat{
				StormID:       s.Work.ID,
				ExecutorStats: stats.Executors(*s.stats, s.executors(n.id), isSpout),
				TimeSecs:      int32(time.Now().Unix()),
				UptimeSecs:    s.stats.UptimeSecs,
			})
			if err != nil && ctx.Err() == nil {
				n.log.Warn("cannot store a worker's statistics", "topology", s.Work.ID, "error", err)
			}
		}
	}
}
