package report

import (
	"context"
	"log/slog"
	"runtime"
	"slices"
	"time"

	"github.com/gale/gale/internal/backoff"
	"github.com/gale/gale/internal/cluster"
	"github.com/gale/gale/internal/cluster/stormwire"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/observe/stats"
	"github.com/gale/gale/internal/thrift"
	"github.com/gale/gale/internal/thrift/storm"
	"github.com/gale/gale/supervisor/internal/worker"
	"github.com/gale/gale/supervisor/internal/workerruntime"
)

// Store writes reports to the cluster's state in ZooKeeper.
type Store struct {
	Conf         conf.Config
	NodeID, Host string
	Ports        []int
	ThriftPort   int32
	Started      time.Time
	State        *cluster.State
	Workers      *worker.Registry
	Runtimes     workerruntime.Set
	Log          *slog.Logger
}

// RunSupervisorHeartbeats announces this supervisor with its ports, resources and runtimes, until ctx ends.
func (s *Store) RunSupervisorHeartbeats(ctx context.Context) {
	self := cluster.Supervisor{
		ID:         s.NodeID,
		Host:       s.Host,
		Platform:   runtime.GOOS + "/" + runtime.GOARCH,
		Version:    stormwire.Version,
		Started:    s.Started,
		ServerPort: s.ThriftPort,
		Meta:       conf.SupervisorSchedulerMeta.Get(s.Conf),
		Resources:  map[string]float64{cluster.CPU: conf.SupervisorCPUCapacity.Get(s.Conf), cluster.Memory: conf.SupervisorMemoryCapacityMB.Get(s.Conf)},
	}
	cluster.AddResources(self.Resources, conf.SupervisorResourcesMap.Get(s.Conf))
	for _, port := range s.Ports {
		self.Ports = append(self.Ports, int32(port))
	}
	for {
		self.Runtimes = s.Runtimes.Offered()
		self.UsedPorts = nil
		for _, w := range s.Workers.All() {
			self.UsedPorts = append(self.UsedPorts, w.Port)
		}
		slices.Sort(self.UsedPorts)
		if err := s.State.Supervisors.Announce(ctx, self, time.Now()); err != nil && ctx.Err() == nil {
			s.Log.Warn("cannot announce this supervisor", "error", err)
		}
		if !backoff.Sleep(ctx, conf.SupervisorHeartbeatFrequencySecs.Duration(s.Conf)) {
			return
		}
	}
}

// RunWorkerHeartbeats writes the statistics that workers report over the link as Storm's worker heartbeats, until
// ctx ends. A worker's first statistics are written at once, and later ones every executor.metrics.frequency.secs.
func (s *Store) RunWorkerHeartbeats(ctx context.Context) {
	written := map[string]time.Time{}
	for backoff.Sleep(ctx, Interval) {
		previous := written
		written = map[string]time.Time{}
		for _, w := range s.Workers.All() {
			written[w.ID] = previous[w.ID]
			latest := w.Stats()
			if latest == nil || time.Since(previous[w.ID]) < conf.ExecutorMetricsFrequencySecs.Duration(s.Conf) {
				continue
			}
			written[w.ID] = time.Now()
			record := w.Record()
			isSpout := func(component string) bool { return slices.Contains(record.Spouts, component) }
			err := s.State.Heartbeats.Put(ctx, s.NodeID, w.Port, storm.ClusterWorkerHeartbeat{
				StormID:       record.Work.ID,
				ExecutorStats: stats.Executors(*latest, record.Slot(s.NodeID).Executors, isSpout),
				TimeSecs:      thrift.Widened(time.Now().Unix()),
				UptimeSecs:    latest.UptimeSecs,
			})
			if err != nil && ctx.Err() == nil {
				s.Log.Warn("cannot store a worker's statistics", "topology", record.Work.ID, "error", err)
			}
		}
	}
}
