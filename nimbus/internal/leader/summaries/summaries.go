// Package summaries answers the read-only calls of the UI and the CLI, in Storm's types: summaries of the cluster,
// and the pages of topologies, components and supervisors. It keeps no state. Start at [Service].
package summaries

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/gale/gale/internal/cluster"
	"github.com/gale/gale/internal/cluster/stormwire"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/model"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/internal/thrift/storm"
	"github.com/gale/gale/nimbus/internal/leader/topologies"
	"github.com/gale/gale/nimbus/internal/leader/workers"
	"github.com/gale/gale/nimbus/internal/rollout"
)

// Service builds summaries and pages from the leader's memory. It reads only errors from the store.
type Service struct {
	Config     conf.Config
	Topologies *topologies.Registry
	Loader     *topologies.Loader
	Errors     *cluster.ErrorStore
	Hosts      interface {
		Supervisors() []cluster.Supervisor
		Blacklisted() map[string]bool
	}
	Workers interface {
		Metrics(topologyID string, slot gale.Slot) workers.Metrics
		MassSilence() bool
	}
	Catalog interface {
		Copies(...gale.Blob) int
		Lacks(gale.Blob) bool
	}
}

// Uptime returns the whole seconds since a start. It is never negative, though another host's clock may have given the start.
func Uptime(started time.Time) int32 { return int32(max(time.Since(started), 0) / time.Second) }

// All describes every topology, oldest first.
func (sv *Service) All() []storm.TopologySummary {
	var summaries []storm.TopologySummary
	for _, top := range sv.Topologies.All() {
		summaries = append(summaries, sv.summarize(top))
	}
	return summaries
}

// Topology describes one topology.
func (sv *Service) Topology(ref topologies.Ref) (storm.TopologySummary, error) {
	top, err := sv.Topologies.Find(ref)
	if err != nil {
		return storm.TopologySummary{}, err
	}
	return sv.summarize(top), nil
}

func (sv *Service) summarize(top *topologies.Topology) storm.TopologySummary {
	s := storm.TopologySummary{
		ID:               top.ID,
		Name:             top.Base.Name,
		NumWorkers:       int32(len(top.Assignment.Slots)),
		UptimeSecs:       Uptime(time.Unix(int64(top.Base.LaunchTimeSecs), 0)),
		Status:           top.Base.Status.String(),
		StormVersion:     top.Record.StormVersion,
		TopologyVersion:  top.Base.TopologyVersion,
		SchedStatus:      cmp.Or(top.Broken, sv.clusterNotice(), top.Shortfall, rollout.Notice(top.Topology)),
		Owner:            top.Base.Owner,
		NumExecutors:     top.NumExecutors,
		NumTasks:         top.NumTasks,
		ReplicationCount: int32(sv.Catalog.Copies(top.Record.Blobs()...)),

		RequestedGenericResources: amounts(top.Requested).generic(),
		AssignedGenericResources:  amounts(top.Assigned).generic(),
	}
	s.RequestedMemOnHeap, s.RequestedMemOffHeap, s.RequestedCPU = amounts(top.Requested).common()
	s.AssignedMemOnHeap, s.AssignedMemOffHeap, s.AssignedCPU = amounts(top.Assigned).common()
	return s
}

func (sv *Service) clusterNotice() string {
	if sv.Workers.MassSilence() {
		return workers.MassSilenceNotice
	}
	return ""
}

// Info describes a topology's executors with their latest metrics, and its errors.
func (sv *Service) Info(ctx context.Context, ref topologies.Ref, options storm.GetInfoOptions) (storm.TopologyInfo, error) {
	top, err := sv.Topologies.Find(ref)
	if err != nil {
		return storm.TopologyInfo{}, err
	}
	s := sv.summarize(top)
	info := storm.TopologyInfo{
		ID: s.ID, Name: s.Name, UptimeSecs: s.UptimeSecs, Status: s.Status,
		StormVersion: s.StormVersion, SchedStatus: s.SchedStatus, Owner: s.Owner, ReplicationCount: s.ReplicationCount,
		RequestedMemOnHeap: s.RequestedMemOnHeap, RequestedMemOffHeap: s.RequestedMemOffHeap, RequestedCPU: s.RequestedCPU,
		AssignedMemOnHeap: s.AssignedMemOnHeap, AssignedMemOffHeap: s.AssignedMemOffHeap, AssignedCPU: s.AssignedCPU,
		Executors:      sv.executors(top),
		ComponentDebug: top.Base.ComponentDebug,
		Errors:         map[string][]storm.ErrorInfo{},
	}
	if options.NumErrChoice == storm.NoErrors {
		return info, nil
	}
	info.Errors, err = sv.Errors.ByComponent(ctx, top.Topology, options.NumErrChoice == storm.OneError)
	return info, err
}

func (sv *Service) executors(top *topologies.Topology) []storm.ExecutorSummary {
	isSpout := func(e model.Executor) bool {
		return slices.Contains(top.Record.Spouts, model.ComponentOf(top.Record.Tasks, e.First))
	}
	var summaries []storm.ExecutorSummary
	for _, slot := range top.Assignment.Slots {
		var byExecutor map[storm.ExecutorInfo]storm.ExecutorStats
		series := sv.Workers.Metrics(top.ID, slot).Series
		worker := series.Latest
		if worker != nil {
			byExecutor = series.Executors(slot.Executors, isSpout)
		}
		for _, e := range slot.Executors {
			s := storm.ExecutorSummary{
				ExecutorInfo: storm.ExecutorInfo{TaskStart: e.First, TaskEnd: e.Last},
				ComponentID:  model.ComponentOf(top.Record.Tasks, e.First),
				Host:         slot.Host,
				Port:         slot.Port,
			}
			if worker != nil {
				s.UptimeSecs, s.Stats = worker.UptimeSecs, new(byExecutor[s.ExecutorInfo])
			}
			summaries = append(summaries, s)
		}
	}
	slices.SortFunc(summaries, func(a, b storm.ExecutorSummary) int {
		return cmp.Compare(a.ExecutorInfo.TaskStart, b.ExecutorInfo.TaskStart)
	})
	return summaries
}

// Conf returns a topology's configuration as JSON, without its secrets.
func (sv *Service) Conf(ref topologies.Ref) (string, error) {
	top, err := sv.Topologies.Find(ref)
	if err != nil {
		return "", err
	}
	cfg, err := sv.Loader.Conf(top.Record)
	if err != nil {
		return "", err
	}
	text, err := conf.Masked(cfg).MarshalJSON()
	return string(text), err
}

// Code returns a topology's components, with or without the system's. The caller must mask their secrets.
func (sv *Service) Code(ref topologies.Ref, system bool) (code storm.StormTopology, err error) {
	top, err := sv.Topologies.Find(ref)
	if err != nil {
		return code, err
	}
	code, err = sv.Loader.Code(top.Record)
	if err == nil && system {
		stormwire.AddSystem(&code, top.Record.Tasks)
	}
	return code, err
}
