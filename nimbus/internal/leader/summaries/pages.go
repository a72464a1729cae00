package summaries

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/gale/gale/internal/observe/stats"
	"github.com/gale/gale/internal/thrift/storm"
	"github.com/gale/gale/nimbus/internal/leader/topologies"
)

// checkWindow validates the window of statistics that a call of Storm's API names. The default is all time.
func checkWindow(window string) (string, error) {
	window = cmp.Or(window, storm.AllTime)
	if !slices.Contains(stats.Windows(), window) {
		return "", fmt.Errorf("%.100q is no window of statistics: use one of %s", window, strings.Join(stats.Windows(), ", "))
	}
	return window, nil
}

func componentType(t *topologies.Topology, component string) storm.ComponentType {
	if slices.Contains(t.Record.Spouts, component) {
		return storm.SpoutType
	}
	return storm.BoltType
}

func debugOf(t *topologies.Topology, key string) *storm.DebugOptions {
	if options, set := t.Base.ComponentDebug[key]; set {
		return &options
	}
	return nil
}

// aggregate sums the statistics of some executors of one component.
func aggregate(t *topologies.Topology, component string, executors []storm.ExecutorSummary, window string, system bool) storm.ComponentAggregateStats {
	sum := stats.Sum(executors, window, system).Aggregate(componentType(t, component))
	if bolt := sum.SpecificStats.Bolt; bolt != nil {
		bolt.Capacity = stats.Capacity(executors)
	}
	sum.CommonStats.ResourcesMap = amounts(t.Record.Needs.PerExecutor[component]).ofComponent()
	for _, e := range executors {
		sum.CommonStats.NumExecutors++
		sum.CommonStats.NumTasks += e.ExecutorInfo.TaskEnd - e.ExecutorInfo.TaskStart + 1
	}
	return sum
}

func byComponent(executors []storm.ExecutorSummary) map[string][]storm.ExecutorSummary {
	grouped := map[string][]storm.ExecutorSummary{}
	for _, e := range executors {
		grouped[e.ComponentID] = append(grouped[e.ComponentID], e)
	}
	return grouped
}

// TopologyPage answers [storm.GetTopologyPageInfo].
func (sv *Service) TopologyPage(ctx context.Context, args storm.TopologyPageArgs) (page storm.TopologyPageInfo, _ error) {
	top, err := sv.Topologies.Find(topologies.Ref{ID: args.ID})
	window, windowErr := checkWindow(args.Window)
	if err := cmp.Or(err, windowErr); err != nil {
		return page, err
	}
	s := sv.summarize(top)
	page = storm.TopologyPageInfo{
		ID: s.ID, Name: s.Name, UptimeSecs: s.UptimeSecs, Status: s.Status, SchedStatus: s.SchedStatus, Owner: s.Owner,
		NumTasks: s.NumTasks, NumWorkers: s.NumWorkers, NumExecutors: s.NumExecutors, ReplicationCount: s.ReplicationCount,
		StormVersion: s.StormVersion, TopologyVersion: s.TopologyVersion, DebugOptions: debugOf(top, top.ID),
		RequestedMemOnHeap: s.RequestedMemOnHeap, RequestedRegularOnHeapMemory: s.RequestedMemOnHeap,
		RequestedMemOffHeap: s.RequestedMemOffHeap, RequestedRegularOffHeapMemory: s.RequestedMemOffHeap,
		AssignedMemOnHeap: s.AssignedMemOnHeap, AssignedRegularOnHeapMemory: s.AssignedMemOnHeap,
		AssignedMemOffHeap: s.AssignedMemOffHeap, AssignedRegularOffHeapMemory: s.AssignedMemOffHeap,
		RequestedCPU: s.RequestedCPU, AssignedCPU: s.AssignedCPU,
		RequestedGenericResources: s.RequestedGenericResources, AssignedGenericResources: s.AssignedGenericResources,
		IDToSpoutAggStats: map[string]storm.ComponentAggregateStats{}, IDToBoltAggStats: map[string]storm.ComponentAggregateStats{},
		Workers: sv.workerSummaries(top, "", args.IsIncludeSys),
		// The page of a broken topology must open, since it has the button that kills it.
		TopologyConf: "{}",
	}
	if !sv.Catalog.Lacks(top.Record.Conf) {
		page.TopologyConf, err = sv.Conf(topologies.Ref{ID: top.ID})
		if err != nil {
			return page, err
		}
	}

	executors := byComponent(sv.executors(top))
	var shown, spouts []storm.ExecutorSummary
	for _, run := range top.Record.Tasks {
		id := run.Component
		if stats.IsSystem(id) && !args.IsIncludeSys {
			continue
		}
		sum := aggregate(top, id, executors[id], window, args.IsIncludeSys)
		last, err := sv.Errors.Last(ctx, top.ID, id)
		if err != nil {
			return page, err
		}
		if len(last) > 0 {
			sum.LastError = &last[0]
		}
		shown = append(shown, executors[id]...)
		if sum.Type == storm.SpoutType {
			page.IDToSpoutAggStats[id], spouts = sum, append(spouts, executors[id]...)
		} else {
			page.IDToBoltAggStats[id] = sum
		}
	}
	page.TopologyStats = topologyStats(shown, spouts, args.IsIncludeSys)
	return page, nil
}

// topologyStats counts the emits of all executors, but as in Storm only the spouts' acks and fails.
func topologyStats(all, spouts []storm.ExecutorSummary, system bool) *storm.TopologyStats {
	s := &storm.TopologyStats{
		WindowToEmitted: map[string]int64{}, WindowToTransferred: map[string]int64{}, WindowToAcked: map[string]int64{},
		WindowToFailed: map[string]int64{}, WindowToCompleteLatenciesMs: map[string]float64{},
	}
	for _, w := range stats.Windows() {
		sent, trees := stats.Sum(all, w, system), stats.Sum(spouts, w, system)
		s.WindowToEmitted[w], s.WindowToTransferred[w] = sent.Emitted, sent.Transferred
		s.WindowToAcked[w], s.WindowToFailed[w], s.WindowToCompleteLatenciesMs[w] = trees.Acked, trees.Failed, trees.CompleteMs()
	}
	return s
}

// ComponentPage answers [storm.GetComponentPageInfo].
func (sv *Service) ComponentPage(ctx context.Context, args storm.ComponentPageArgs) (page storm.ComponentPageInfo, _ error) {
	top, err := sv.Topologies.Find(topologies.Ref{ID: args.TopologyID})
	if err != nil {
		return page, err
	}
	id := args.ComponentID
	// The UI of Storm 2.8 passes the id as it stands in the URL.
	if decoded, err := url.QueryUnescape(id); err == nil && top.RequireComponent(id) != nil {
		id = decoded
	}
	window, err := checkWindow(args.Window)
	if err := cmp.Or(top.RequireComponent(id), err); err != nil {
		return page, err
	}
	executors := byComponent(sv.executors(top))[id]
	whole := aggregate(top, id, executors, window, args.IsIncludeSys)
	page = storm.ComponentPageInfo{
		ComponentID: id, ComponentType: whole.Type, TopologyID: top.ID, TopologyName: top.Base.Name, TopologyStatus: top.Base.Status.String(),
		NumExecutors: whole.CommonStats.NumExecutors, NumTasks: whole.CommonStats.NumTasks,
		ResourcesMap: whole.CommonStats.ResourcesMap, DebugOptions: debugOf(top, id),
		WindowToStats:    map[string]storm.ComponentAggregateStats{},
		GSIDToInputStats: map[storm.GlobalStreamID]storm.ComponentAggregateStats{},
		SIDToOutputStats: map[string]storm.ComponentAggregateStats{},
		ExecStats:        make([]storm.ExecutorAggregateStats, len(executors)),
	}
	for _, w := range stats.Windows() {
		page.WindowToStats[w] = aggregate(top, id, executors, w, args.IsIncludeSys)
	}
	streams := stats.Sum(executors, window, args.IsIncludeSys)
	for input, totals := range streams.Inputs {
		page.GSIDToInputStats[input] = totals.Aggregate(whole.Type)
	}
	for stream, totals := range streams.Outputs {
		page.SIDToOutputStats[stream] = totals.Aggregate(whole.Type)
	}
	for i, e := range executors {
		e.Stats = nil
		page.ExecStats[i] = storm.ExecutorAggregateStats{ExecSummary: &e, Stats: new(aggregate(top, id, executors[i:i+1], window, args.IsIncludeSys))}
	}
	if len(executors) > 0 {
		// Each worker logs the events of its own tasks.
		page.EventlogHost, page.EventlogPort = executors[0].Host, executors[0].Port
	}
	errs, err := sv.Errors.Of(ctx, top.ID, id)
	page.Errors = append([]storm.ErrorInfo{}, errs...)
	return page, err
}

// SupervisorPage answers [storm.GetSupervisorPageInfo].
func (sv *Service) SupervisorPage(args storm.SupervisorPageArgs) (storm.SupervisorPageInfo, error) {
	page := storm.SupervisorPageInfo{WorkerSummaries: []storm.WorkerSummary{}}
	for _, s := range sv.Supervisors() {
		if s.SupervisorID == args.ID || args.ID == "" && s.Host == args.Host {
			page.SupervisorSummaries = append(page.SupervisorSummaries, s)
			for _, top := range sv.Topologies.OnNode(s.SupervisorID) {
				page.WorkerSummaries = append(page.WorkerSummaries, sv.workerSummaries(top, s.SupervisorID, args.IsIncludeSys)...)
			}
		}
	}
	if page.SupervisorSummaries == nil {
		return page, &storm.NotAliveException{Msg: fmt.Sprintf("no live supervisor has the id or host %.300q", cmp.Or(args.ID, args.Host))}
	}
	return page, nil
}

// workerSummaries describes a topology's workers on one node, or on all nodes if node is empty.
func (sv *Service) workerSummaries(top *topologies.Topology, node string, system bool) []storm.WorkerSummary {
	summaries := []storm.WorkerSummary{}
	for _, slot := range top.Assignment.Slots {
		if node != "" && slot.Node != node {
			continue
		}
		f := sv.Workers.Metrics(top.ID, slot)
		s := storm.WorkerSummary{
			SupervisorID: slot.Node, Host: slot.Host, Port: slot.Port, TopologyID: top.ID, TopologyName: top.Base.Name, Owner: top.Base.Owner,
			NumExecutors: int32(len(slot.Executors)), ComponentToNumTasks: top.TasksByComponent(slot, system), TimeSecs: f.HeardSecs,
		}
		if f.Latest != nil {
			s.UptimeSecs = f.Latest.UptimeSecs
		}
		s.RequestedMemOnHeap, s.RequestedMemOffHeap, s.RequestedCPU = amounts(top.Record.Needs.Of(slot.Executors, top.Record.Tasks)).common()
		s.AssignedMemOnHeap, s.AssignedMemOffHeap, s.AssignedCPU = amounts(slot.Granted).common()
		summaries = append(summaries, s)
	}
	return summaries
}
