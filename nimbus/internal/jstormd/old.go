package jstormd

import (
	"context"
	"slices"

	"github.com/gale/gale/internal/cluster/jstormwire"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/thrift"
	"github.com/gale/gale/internal/thrift/jstorm"
	"github.com/gale/gale/internal/thrift/storm"
	"github.com/gale/gale/nimbus/internal/leader"
	"github.com/gale/gale/nimbus/internal/leader/summaries"
	"github.com/gale/gale/nimbus/internal/leader/topologies"
)

// bindOld replaces the methods whose types differ before 2.0.
func (s service) bindOld() {
	handleVoid(s, jstorm.Rebalance096, func(l *leader.Leader, a storm.RebalanceArgs) error {
		return l.Lifecycle.Rebalance(a.Name, storm.RebalanceOptions{WaitSecs: a.Options.WaitSecs, NumWorkers: a.Options.NumWorkers})
	})
	handleQuery(s, jstorm.GetTopologyMetric096, func(l *leader.Leader, a storm.IDArgs) (jstorm.TopologyMetricInfo096, error) {
		top, err := l.Topologies.Stored(topologies.Ref{ID: a.ID})
		return jstorm.TopologyMetricInfo096{TopologyID: top.ID}, err
	})
	handle(s, jstorm.GetTopologyInfoByName096, func(ctx context.Context, l *leader.Leader, a storm.NameArgs) (jstorm.TopologyInfo096, error) {
		return s.topology096(ctx, l, topologies.Ref{Name: a.Name})
	})
	if conf.JStormOldClients.Get(s.Conf) != conf.JStormOldClients.Get(nil) {
		s.bind094()
		return
	}
	handle(s, jstorm.GetClusterInfo096, func(ctx context.Context, l *leader.Leader, _ thrift.Void) (jstorm.ClusterSummary096, error) {
		c := s.cluster(ctx, l)
		return jstorm.ClusterSummary096{Supervisors: c.Supervisors, NimbusUptimeSecs: summaries.Uptime(s.Started), Topologies: c.Topologies, Version: jstormwire.Version}, nil
	})
	handle(s, jstorm.GetTopologyInfo096, func(ctx context.Context, l *leader.Leader, a storm.IDArgs) (jstorm.TopologyInfo096, error) {
		return s.topology096(ctx, l, topologies.Ref{ID: a.ID})
	})
	handle(s, jstorm.GetSupervisorWorkers096, s.workers096)
}

func (s service) topology096(ctx context.Context, l *leader.Leader, ref topologies.Ref) (jstorm.TopologyInfo096, error) {
	info, err := s.topology(ctx, l, ref)
	old := jstorm.TopologyInfo096{ID: info.Topology.ID, Name: info.Topology.Name, UptimeSecs: info.Topology.UptimeSecs, Status: info.Topology.Status}
	components := map[int32]jstorm.ComponentSummary{}
	for _, c := range info.Components {
		for _, id := range c.TaskIDs {
			components[id] = c
		}
	}
	for _, task := range info.Tasks {
		summary := jstorm.TaskSummary096{
			TaskID: task.TaskID, ComponentID: components[task.TaskID].Name, ComponentType: components[task.TaskID].Type,
			Host: task.Host, Port: task.Port, UptimeSecs: task.Uptime, Errors: task.Errors, Status: task.Status,
		}
		at := slices.IndexFunc(old.Workers, func(w jstorm.WorkerSummary096) bool { return w.Port == task.Port && w.Tasks[0].Host == task.Host })
		if at < 0 {
			at, old.Workers = len(old.Workers), append(old.Workers, jstorm.WorkerSummary096{Port: task.Port, Topology: old.ID})
		}
		old.Tasks, old.Workers[at].Tasks = append(old.Tasks, summary), append(old.Workers[at].Tasks, summary)
	}
	return old, err
}

func (s service) workers096(ctx context.Context, l *leader.Leader, a jstorm.HostArgs) (jstorm.SupervisorWorkers096, error) {
	all, err := workersOf(l, storm.SupervisorPageArgs{Host: a.Host})
	old := jstorm.SupervisorWorkers096{Supervisor: all.Supervisor}
	for _, worker := range all.Workers {
		// A topology that has been killed since has no workers.
		info, _ := s.topology096(ctx, l, topologies.Ref{ID: worker.Topology})
		for _, w := range info.Workers {
			if w.Port == worker.Port && w.Tasks[0].Host == a.Host {
				old.Workers = append(old.Workers, w)
			}
		}
	}
	return old, err
}

// bind094 binds the summaries of JStorm 0.9.4. They report 0 for its slots of CPU, memory and disk.
func (s service) bind094() {
	supervisor := func(n jstorm.SupervisorSummary) jstorm.SupervisorSummary094 {
		return jstorm.SupervisorSummary094{Host: n.Host, SupervisorID: n.SupervisorID, UptimeSecs: n.UptimeSecs, NumWorkers: n.NumWorkers, NumUsedWorkers: n.NumUsedWorkers}
	}
	task := func(k jstorm.TaskSummary096) jstorm.TaskSummary094 {
		return jstorm.TaskSummary094{TaskID: k.TaskID, ComponentID: k.ComponentID, Host: k.Host, Port: k.Port, UptimeSecs: k.UptimeSecs, Errors: k.Errors}
	}
	handle(s, jstorm.GetClusterInfo094, func(ctx context.Context, l *leader.Leader, _ thrift.Void) (jstorm.ClusterSummary094, error) {
		c := s.cluster(ctx, l)
		return jstorm.ClusterSummary094{
			Supervisors: each(c.Supervisors, supervisor), NimbusUptimeSecs: summaries.Uptime(s.Started),
			Topologies: each(c.Topologies, func(top jstorm.TopologySummary) jstorm.TopologySummary094 {
				return jstorm.TopologySummary094{ID: top.ID, Name: top.Name, Status: top.Status, UptimeSecs: top.UptimeSecs, NumTasks: top.NumTasks, NumWorkers: top.NumWorkers}
			}),
		}, nil
	})
	handle(s, jstorm.GetTopologyInfo094, func(ctx context.Context, l *leader.Leader, a storm.IDArgs) (jstorm.TopologyInfo094, error) {
		info, err := s.topology096(ctx, l, topologies.Ref{ID: a.ID})
		return jstorm.TopologyInfo094{ID: info.ID, Name: info.Name, UptimeSecs: info.UptimeSecs, Status: info.Status, Tasks: each(info.Tasks, task)}, err
	})
	handle(s, jstorm.GetSupervisorWorkers094, func(ctx context.Context, l *leader.Leader, a jstorm.HostArgs) (jstorm.SupervisorWorkers094, error) {
		all, err := s.workers096(ctx, l, a)
		return jstorm.SupervisorWorkers094{Supervisor: supervisor(all.Supervisor), Workers: each(all.Workers, func(w jstorm.WorkerSummary096) jstorm.WorkerSummary094 {
			return jstorm.WorkerSummary094{Port: w.Port, Topology: w.Topology, Tasks: each(w.Tasks, task)}
		})}, err
	})
}

func each[From, To any](items []From, convert func(From) To) (converted []To) {
	for _, item := range items {
		converted = append(converted, convert(item))
	}
	return converted
}
