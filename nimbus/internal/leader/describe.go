package leader

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/gale/gale/internal/cluster"
	"github.com/gale/gale/internal/cluster/stormwire"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/model"
	"github.com/gale/gale/internal/thrift/storm"
	"github.com/gale/gale/nimbus/internal/rollout"
)

// Uptime returns the whole seconds since a start that another host's clock may have given.
func Uptime(started time.Time) int32 { return int32(max(time.Since(started), 0) / time.Second) }

// Summaries describes every topology, oldest first.
func (t *Term) Summaries() []storm.TopologySummary {
	var summaries []storm.TopologySummary
	for _, top := range t.all() {
		summaries = append(summaries, t.summarize(top))
	}
	return summaries
}

// Summary describes one topology.
func (t *Term) Summary(ref Ref) (storm.TopologySummary, error) {
	top, err := t.find(ref)
	if err != nil {
		return storm.TopologySummary{}, err
	}
	return t.summarize(top), nil
}

func (t *Term) summarize(top *topology) storm.TopologySummary {
	s := storm.TopologySummary{
		ID:               top.ID,
		Name:             top.Base.Name,
		NumWorkers:       int32(len(top.Assignment.Slots)),
		UptimeSecs:       Uptime(time.Unix(int64(top.Base.LaunchTimeSecs), 0)),
		Status:           top.Base.Status.String(),
		StormVersion:     top.Record.StormVersion,
		TopologyVersion:  top.Base.TopologyVersion,
		SchedStatus:      cmp.Or(top.broken, t.alarm(), top.shortfall, rollout.Notice(top.Topology)),
		Owner:            top.Base.Owner,
		NumExecutors:     top.executors,
		NumTasks:         top.tasks,
		ReplicationCount: int32(t.catalog.Copies(top.Record.Blobs()...)),

		RequestedGenericResources: top.requested.generic(),
		AssignedGenericResources:  top.assigned.generic(),
	}
	s.RequestedMemOnHeap, s.RequestedMemOffHeap, s.RequestedCPU = top.requested.common()
	s.AssignedMemOnHeap, s.AssignedMemOffHeap, s.AssignedCPU = top.assigned.common()
	return s
}

func (t *Term) alarm() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.massSilence {
		return massSilenceNotice
	}
	return ""
}

// Info describes a topology's executors, with their latest figures, and its errors.
func (t *Term) Info(ctx context.Context, ref Ref, options storm.GetInfoOptions) (storm.TopologyInfo, error) {
	top, err := t.find(ref)
	if err != nil {
		return storm.TopologyInfo{}, err
	}
	s := t.summarize(top)
	info := storm.TopologyInfo{
		ID: s.ID, Name: s.Name, UptimeSecs: s.UptimeSecs, Status: s.Status,
		StormVersion: s.StormVersion, SchedStatus: s.SchedStatus, Owner: s.Owner, ReplicationCount: s.ReplicationCount,
		RequestedMemOnHeap: s.RequestedMemOnHeap, RequestedMemOffHeap: s.RequestedMemOffHeap, RequestedCPU: s.RequestedCPU,
		AssignedMemOnHeap: s.AssignedMemOnHeap, AssignedMemOffHeap: s.AssignedMemOffHeap, AssignedCPU: s.AssignedCPU,
		Executors:      t.executors(top),
		ComponentDebug: top.Base.ComponentDebug,
		Errors:         map[string][]storm.ErrorInfo{},
	}
	if options.NumErrChoice == storm.NoErrors {
		return info, nil
	}
	info.Errors, err = t.errorsOf(ctx, top, options.NumErrChoice == storm.OneError)
	return info, err
}

func (t *Term) executors(top *topology) []storm.ExecutorSummary {
	isSpout := func(e model.Executor) bool {
		return slices.Contains(top.Record.Spouts, model.ComponentOf(top.Record.Tasks, e.First))
	}
	var summaries []storm.ExecutorSummary
	for _, slot := range top.Assignment.Slots {
		var figures map[storm.ExecutorInfo]storm.ExecutorStats
		series := t.figuresOf(top.ID, slot).Series
		worker := series.Latest
		if worker != nil {
			figures = series.Executors(slot.Executors, isSpout)
		}
		for _, e := range slot.Executors {
			s := storm.ExecutorSummary{
				ExecutorInfo: storm.ExecutorInfo{TaskStart: e.First, TaskEnd: e.Last},
				ComponentID:  model.ComponentOf(top.Record.Tasks, e.First),
				Host:         slot.Host,
				Port:         slot.Port,
			}
			if worker != nil {
				s.UptimeSecs, s.Stats = worker.UptimeSecs, new(figures[s.ExecutorInfo])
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
func (t *Term) Conf(ref Ref) (string, error) {
	top, err := t.find(ref)
	if err != nil {
		return "", err
	}
	cfg, err := t.storedConf(top.Record)
	if err != nil {
		return "", err
	}
	text, err := conf.Masked(cfg).MarshalJSON()
	return string(text), err
}

// Code returns a topology, with or without its system components.
func (t *Term) Code(ref Ref, system bool) (code storm.StormTopology, err error) {
	top, err := t.find(ref)
	if err != nil {
		return code, err
	}
	content, err := t.Blobs.Read(top.Record.Code)
	if err == nil {
		err = stormwire.Decode(content, &code)
	}
	if err == nil && system {
		stormwire.AddSystem(&code, top.Record.Tasks)
	}
	return code, err
}

func (t *Term) liveSupervisors() []cluster.Supervisor {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.supervisors
}

// Platforms answers [gale.GetPlatforms].
func (t *Term) Platforms() []string {
	var platforms []string
	for _, s := range t.liveSupervisors() {
		if slices.Contains(s.Runtimes, cluster.NativeRuntime) {
			platforms = append(platforms, s.Platform)
		}
	}
	slices.Sort(platforms)
	return slices.Compact(platforms)
}
