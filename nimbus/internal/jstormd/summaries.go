package jstormd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/gale/gale/internal/cluster"
	"github.com/gale/gale/internal/cluster/jstormwire"
	"github.com/gale/gale/internal/cluster/stormwire"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/model"
	"github.com/gale/gale/internal/thrift"
	"github.com/gale/gale/internal/thrift/jstorm"
	"github.com/gale/gale/internal/thrift/storm"
	"github.com/gale/gale/nimbus/internal/leader"
	"github.com/gale/gale/nimbus/internal/leader/summaries"
	"github.com/gale/gale/nimbus/internal/leader/topologies"
)

func jsonOf(cfg conf.Config) (string, error) {
	text, err := conf.Masked(cfg).MarshalJSON()
	return string(text), err
}

func (s service) bindSummaries() {
	handleAnywhere(s, jstorm.GetNimbusConf, func(thrift.Void) (string, error) { return jsonOf(s.Conf) })
	// A supervisor of JStorm would write the answer over its own storm.yaml.
	handleAnywhere(s, jstorm.GetStormRawConf, func(thrift.Void) (string, error) {
		return "", errors.New("gale's Nimbus does not hand out its storm.yaml; getNimbusConf has its settings")
	})
	handle(s, jstorm.GetSupervisorConf, func(ctx context.Context, l *leader.Leader, a storm.IDArgs) (string, error) {
		if _, err := l.Summaries.SupervisorPage(storm.SupervisorPageArgs{ID: a.ID}); err != nil {
			return "", err
		}
		cfg, err := s.nodes.SupervisorConf(ctx, a.ID)
		if err != nil {
			return "", err
		}
		return jsonOf(cfg)
	})
	handle(s, jstorm.GetClusterInfo, func(ctx context.Context, l *leader.Leader, _ thrift.Void) (jstorm.ClusterSummary, error) {
		return s.cluster(ctx, l), nil
	})
	handleQuery(s, jstorm.GetSupervisorWorkers, func(l *leader.Leader, a jstorm.HostArgs) (jstorm.SupervisorWorkers, error) {
		return workersOf(l, storm.SupervisorPageArgs{Host: a.Host})
	})
	handleQuery(s, jstorm.GetSupervisorWorkersByID, func(l *leader.Leader, a storm.IDArgs) (jstorm.SupervisorWorkers, error) {
		return workersOf(l, storm.SupervisorPageArgs{ID: a.ID})
	})

	handleQuery(s, jstorm.GetTopologyID, func(l *leader.Leader, a storm.NameArgs) (string, error) {
		top, err := l.Topologies.Stored(topologies.Ref{Name: a.Name})
		return top.ID, err
	})
	handleQuery(s, jstorm.GetTopologyConf, func(l *leader.Leader, a storm.IDArgs) (string, error) {
		return l.Summaries.Conf(topologies.Ref{ID: a.ID})
	})
	code := func(l *leader.Leader, a storm.IDArgs) (storm.StormTopology, error) {
		code, err := l.Summaries.Code(topologies.Ref{ID: a.ID}, false)
		return stormwire.Masked(code), err
	}
	handleQuery(s, jstorm.GetUserTopology, code)
	handleQuery(s, jstorm.GetTopology, code)
	handle(s, jstorm.GetTopologyInfo, func(ctx context.Context, l *leader.Leader, a storm.IDArgs) (jstorm.TopologyInfo, error) {
		return s.topology(ctx, l, topologies.Ref{ID: a.ID})
	})
	handle(s, jstorm.GetTopologyInfoByName, func(ctx context.Context, l *leader.Leader, a storm.NameArgs) (jstorm.TopologyInfo, error) {
		return s.topology(ctx, l, topologies.Ref{Name: a.Name})
	})
	handleQuery(s, jstorm.GetTopologyTasksToSupervisorIDs, func(l *leader.Leader, a storm.NameArgs) (map[int32]string, error) {
		top, err := l.Topologies.Stored(topologies.Ref{Name: a.Name})
		nodes := map[int32]string{}
		for _, slot := range top.Assignment.Slots {
			for _, task := range cluster.TasksOf(slot) {
				nodes[task] = slot.Node
			}
		}
		return nodes, err
	})
	handleQuery(s, jstorm.GetTopologyWorkersToSupervisorIDs, func(l *leader.Leader, a storm.NameArgs) (map[string]map[string]string, error) {
		top, err := l.Topologies.Stored(topologies.Ref{Name: a.Name})
		return supervisorsByWorker(top), err
	})
}

// supervisorsByWorker returns the id of each worker's supervisor, by host and then by port.
func supervisorsByWorker(top cluster.Topology) map[string]map[string]string {
	all := map[string]map[string]string{}
	for _, slot := range top.Assignment.Slots {
		if all[slot.Host] == nil {
			all[slot.Host] = map[string]string{}
		}
		all[slot.Host][fmt.Sprint(slot.Port)] = slot.Node
	}
	return all
}

func (s service) cluster(ctx context.Context, l *leader.Leader) (c jstorm.ClusterSummary) {
	n := &c.Nimbus
	n.NimbusMaster, n.Version = jstorm.NimbusStat{Host: s.Self.String(), UptimeSecs: fmt.Sprint(summaries.Uptime(s.Started))}, jstormwire.Version
	for _, standby := range s.Standbys(ctx) {
		n.NimbusSlaves = append(n.NimbusSlaves, jstorm.NimbusStat{Host: fmt.Sprintf("%s:%d", standby.Host, s.Self.Port), UptimeSecs: fmt.Sprint(standby.UptimeSecs)})
	}
	for _, supervisor := range l.Summaries.Supervisors() {
		c.Supervisors = append(c.Supervisors, supervisorOf(supervisor))
		n.SupervisorNum++
		n.TotalPortNum += supervisor.NumWorkers
		n.UsedPortNum += supervisor.NumUsedWorkers
	}
	n.FreePortNum = n.TotalPortNum - n.UsedPortNum
	for _, summary := range l.Summaries.All() {
		c.Topologies = append(c.Topologies, s.summaryOf(ctx, l, summary))
	}
	return c
}

func supervisorOf(s storm.SupervisorSummary) jstorm.SupervisorSummary {
	return jstorm.SupervisorSummary{
		Host: s.Host, SupervisorID: s.SupervisorID, UptimeSecs: s.UptimeSecs, NumWorkers: s.NumWorkers, NumUsedWorkers: s.NumUsedWorkers, Version: s.Version,
	}
}

func (s service) summaryOf(ctx context.Context, l *leader.Leader, top storm.TopologySummary) jstorm.TopologySummary {
	summary := jstorm.TopologySummary{ID: top.ID, Name: top.Name, Status: top.Status, UptimeSecs: top.UptimeSecs, NumTasks: top.NumTasks, NumWorkers: top.NumWorkers}
	if stored, _ := l.Topologies.Stored(topologies.Ref{ID: top.ID}); stored.Record.UpdatePending() && stored.Base.Status == storm.Active {
		summary.Status = "UPGRADING"
		if stored.Record.Update.Back {
			summary.Status = "ROLLBACK"
		}
	}
	if s.nodes.HasRecentError(ctx, top.ID, time.Now()) {
		summary.ErrorInfo = "Y"
	}
	return summary
}

func (s service) topology(ctx context.Context, l *leader.Leader, ref topologies.Ref) (info jstorm.TopologyInfo, _ error) {
	top, err := l.Topologies.Stored(ref)
	if err != nil {
		return info, err
	}
	ref = topologies.Ref{ID: top.ID}
	summary, summaryErr := l.Summaries.Topology(ref)
	stormInfo, infoErr := l.Summaries.Info(ctx, ref, storm.GetInfoOptions{NumErrChoice: storm.NoErrors})
	reports, err := s.nodes.TaskErrors(ctx, top.ID, nil)
	if err := cmp.Or(summaryErr, infoErr, err); err != nil {
		return info, err
	}
	errorsOf := func(tasks ...int32) (all []jstorm.ErrorInfo) {
		for _, task := range tasks {
			for _, e := range reports[task] {
				all = append(all, jstorm.ErrorInfo{Error: e.Error, ErrorTimeSecs: e.TimSecs, ErrorLevel: e.Level, ErrorCode: e.Code})
			}
		}
		return all
	}
	info.Topology, info.Metrics = s.summaryOf(ctx, l, summary), s.metrics.summary(top.ID)
	tasks := model.TaskIDs(top.Record.Tasks)
	for _, id := range slices.Sorted(maps.Keys(tasks)) {
		info.Components = append(info.Components, jstorm.ComponentSummary{
			Name: id, Parallel: int32(len(tasks[id])), Type: string(top.Record.RoleOf(id)), TaskIDs: tasks[id], Errors: errorsOf(tasks[id]...),
		})
	}
	for _, e := range stormInfo.Executors {
		status := "ACTIVE"
		if e.Stats == nil {
			status = "Starting"
		}
		for id := e.ExecutorInfo.TaskStart; id <= e.ExecutorInfo.TaskEnd; id++ {
			info.Tasks = append(info.Tasks, jstorm.TaskSummary{TaskID: id, Uptime: e.UptimeSecs, Status: status, Host: e.Host, Port: e.Port, Errors: errorsOf(id)})
		}
	}
	return info, nil
}

func workersOf(l *leader.Leader, which storm.SupervisorPageArgs) (all jstorm.SupervisorWorkers, _ error) {
	page, err := l.Summaries.SupervisorPage(which)
	if err != nil {
		return all, err
	}
	all.Supervisor = supervisorOf(page.SupervisorSummaries[0])
	for _, w := range page.WorkerSummaries {
		// A topology that has been killed since has no slots.
		top, _ := l.Topologies.Stored(topologies.Ref{ID: w.TopologyID})
		for _, slot := range top.Assignment.Slots {
			if slot.Node != all.Supervisor.SupervisorID || slot.Node != w.SupervisorID || slot.Port != w.Port {
				continue
			}
			worker := jstorm.WorkerSummary{Port: w.Port, Uptime: w.UptimeSecs, Topology: w.TopologyID}
			for _, task := range cluster.TasksOf(slot) {
				worker.Tasks = append(worker.Tasks, jstorm.TaskComponent{TaskID: task, Component: model.ComponentOf(top.Record.Tasks, task)})
			}
			all.Workers = append(all.Workers, worker)
		}
	}
	return all, nil
}
