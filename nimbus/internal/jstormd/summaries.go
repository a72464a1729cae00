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
	handle(s, jstorm.GetSupervisorConf, func(ctx context.Context, t *leader.Term, a storm.IDArgs) (string, error) {
		if _, err := t.SupervisorPage(storm.SupervisorPageArgs{ID: a.ID}); err != nil {
			return "", err
		}
		cfg, err := nodesOf(t.State.Layout).SupervisorConf(ctx, a.ID)
		if err != nil {
			return "", err
		}
		return jsonOf(cfg)
	})
	handle(s, jstorm.GetClusterInfo, func(ctx context.Context, t *leader.Term, _ thrift.Void) (jstorm.ClusterSummary, error) {
		return s.cluster(ctx, t), nil
	})
	handleQuery(s, jstorm.GetSupervisorWorkers, func(t *leader.Term, a jstorm.HostArgs) (jstorm.SupervisorWorkers, error) {
		return workersOf(t, storm.SupervisorPageArgs{Host: a.Host})
	})
	handleQuery(s, jstorm.GetSupervisorWorkersByID, func(t *leader.Term, a storm.IDArgs) (jstorm.SupervisorWorkers, error) {
		return workersOf(t, storm.SupervisorPageArgs{ID: a.ID})
	})

	handleQuery(s, jstorm.GetTopologyID, func(t *leader.Term, a storm.NameArgs) (string, error) {
		top, err := t.Stored(leader.Ref{Name: a.Name})
		return top.ID, err
	})
	handleQuery(s, jstorm.GetTopologyConf, func(t *leader.Term, a storm.IDArgs) (string, error) { return t.Conf(leader.Ref{ID: a.ID}) })
	code := func(t *leader.Term, a storm.IDArgs) (storm.StormTopology, error) {
		code, err := t.Code(leader.Ref{ID: a.ID}, false)
		return stormwire.Masked(code), err
	}
	handleQuery(s, jstorm.GetUserTopology, code)
	handleQuery(s, jstorm.GetTopology, code)
	handle(s, jstorm.GetTopologyInfo, func(ctx context.Context, t *leader.Term, a storm.IDArgs) (jstorm.TopologyInfo, error) {
		return s.topology(ctx, t, leader.Ref{ID: a.ID})
	})
	handle(s, jstorm.GetTopologyInfoByName, func(ctx context.Context, t *leader.Term, a storm.NameArgs) (jstorm.TopologyInfo, error) {
		return s.topology(ctx, t, leader.Ref{Name: a.Name})
	})
	handleQuery(s, jstorm.GetTopologyTasksToSupervisorIDs, func(t *leader.Term, a storm.NameArgs) (map[int32]string, error) {
		top, err := t.Stored(leader.Ref{Name: a.Name})
		nodes := map[int32]string{}
		for _, slot := range top.Assignment.Slots {
			for _, task := range cluster.TasksOf(slot) {
				nodes[task] = slot.Node
			}
		}
		return nodes, err
	})
	handleQuery(s, jstorm.GetTopologyWorkersToSupervisorIDs, func(t *leader.Term, a storm.NameArgs) (map[string]map[string]string, error) {
		top, err := t.Stored(leader.Ref{Name: a.Name})
		return supervisorsByWorker(top), err
	})
}

// supervisorsByWorker gives them by host, and then by port.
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

func (s service) cluster(ctx context.Context, t *leader.Term) (c jstorm.ClusterSummary) {
	n := &c.Nimbus
	n.NimbusMaster, n.Version = jstorm.NimbusStat{Host: s.Self.String(), UptimeSecs: fmt.Sprint(leader.Uptime(s.Started))}, jstormwire.Version
	for _, standby := range s.Standbys(ctx) {
		n.NimbusSlaves = append(n.NimbusSlaves, jstorm.NimbusStat{Host: fmt.Sprintf("%s:%d", standby.Host, s.Self.Port), UptimeSecs: fmt.Sprint(standby.UptimeSecs)})
	}
	for _, supervisor := range t.Supervisors() {
		c.Supervisors = append(c.Supervisors, supervisorOf(supervisor))
		n.SupervisorNum++
		n.TotalPortNum += supervisor.NumWorkers
		n.UsedPortNum += supervisor.NumUsedWorkers
	}
	n.FreePortNum = n.TotalPortNum - n.UsedPortNum
	for _, summary := range t.Summaries() {
		c.Topologies = append(c.Topologies, summaryOf(ctx, t, summary))
	}
	return c
}

func supervisorOf(s storm.SupervisorSummary) jstorm.SupervisorSummary {
	return jstorm.SupervisorSummary{
		Host: s.Host, SupervisorID: s.SupervisorID, UptimeSecs: s.UptimeSecs, NumWorkers: s.NumWorkers, NumUsedWorkers: s.NumUsedWorkers, Version: s.Version,
	}
}

func summaryOf(ctx context.Context, t *leader.Term, s storm.TopologySummary) jstorm.TopologySummary {
	summary := jstorm.TopologySummary{ID: s.ID, Name: s.Name, Status: s.Status, UptimeSecs: s.UptimeSecs, NumTasks: s.NumTasks, NumWorkers: s.NumWorkers}
	if top, _ := t.Stored(leader.Ref{ID: s.ID}); top.Record.Update.Pending() && top.Base.Status == storm.Active {
		summary.Status = "UPGRADING"
		if top.Record.Update.Back {
			summary.Status = "ROLLBACK"
		}
	}
	if nodesOf(t.State.Layout).HasRecentError(ctx, s.ID, time.Now()) {
		summary.ErrorInfo = "Y"
	}
	return summary
}

func (s service) topology(ctx context.Context, t *leader.Term, ref leader.Ref) (info jstorm.TopologyInfo, _ error) {
	top, err := t.Stored(ref)
	if err != nil {
		return info, err
	}
	ref = leader.Ref{ID: top.ID}
	summary, summaryErr := t.Summary(ref)
	stormInfo, figuresErr := t.Info(ctx, ref, storm.GetInfoOptions{NumErrChoice: storm.NoErrors})
	reports, err := nodesOf(t.State.Layout).TaskErrors(ctx, top.ID, nil)
	if err := cmp.Or(summaryErr, figuresErr, err); err != nil {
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
	info.Topology, info.Metrics = summaryOf(ctx, t, summary), s.metrics.summary(top.ID)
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

func workersOf(t *leader.Term, which storm.SupervisorPageArgs) (all jstorm.SupervisorWorkers, _ error) {
	page, err := t.SupervisorPage(which)
	if err != nil {
		return all, err
	}
	all.Supervisor = supervisorOf(page.SupervisorSummaries[0])
	for _, w := range page.WorkerSummaries {
		// One that has been killed since has no slots.
		top, _ := t.Stored(leader.Ref{ID: w.TopologyID})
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
