package leader

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/gale/gale/internal/model"
	"github.com/gale/gale/internal/observe/stats"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/internal/thrift/storm"
)

func checkWindow(window string) (string, error) {
	window = cmp.Or(window, storm.AllTime)
	if !slices.Contains(stats.Windows(), window) {
		return "", fmt.Errorf("%.100q is no window of statistics: use one of %s", window, strings.Join(stats.Windows(), ", "))
	}
	return window, nil
}

func (t *topology) kindOf(component string) storm.ComponentType {
	if slices.Contains(t.Record.Spouts, component) {
		return storm.SpoutType
	}
	return storm.BoltType
}

func (t *topology) debugOf(key string) *storm.DebugOptions {
	if options, set := t.Base.ComponentDebug[key]; set {
		return &options
	}
	return nil
}

// aggregate sums some executors of one component.
func (t *topology) aggregate(component string, executors []storm.ExecutorSummary, window string, system bool) storm.ComponentAggregateStats {
	sum := stats.Sum(executors, window, system).Aggregate(t.kindOf(component))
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
func (t *Term) TopologyPage(ctx context.Context, args storm.TopologyPageArgs) (page storm.TopologyPageInfo, _ error) {
	top, err := t.find(Ref{ID: args.ID})
	window, windowErr := checkWindow(args.Window)
	if err := cmp.Or(err, windowErr); err != nil {
		return page, err
	}
	s := t.summarize(top)
	page = storm.TopologyPageInfo{
		ID: s.ID, Name: s.Name, UptimeSecs: s.UptimeSecs, Status: s.Status, SchedStatus: s.SchedStatus, Owner: s.Owner,
		NumTasks: s.NumTasks, NumWorkers: s.NumWorkers, NumExecutors: s.NumExecutors, ReplicationCount: s.ReplicationCount,
		StormVersion: s.StormVersion, TopologyVersion: s.TopologyVersion, DebugOptions: top.debugOf(top.ID),
		RequestedMemOnHeap: s.RequestedMemOnHeap, RequestedRegularOnHeapMemory: s.RequestedMemOnHeap,
		RequestedMemOffHeap: s.RequestedMemOffHeap, RequestedRegularOffHeapMemory: s.RequestedMemOffHeap,
		AssignedMemOnHeap: s.AssignedMemOnHeap, AssignedRegularOnHeapMemory: s.AssignedMemOnHeap,
		AssignedMemOffHeap: s.AssignedMemOffHeap, AssignedRegularOffHeapMemory: s.AssignedMemOffHeap,
		RequestedCPU: s.RequestedCPU, AssignedCPU: s.AssignedCPU,
		RequestedGenericResources: s.RequestedGenericResources, AssignedGenericResources: s.AssignedGenericResources,
		IDToSpoutAggStats: map[string]storm.ComponentAggregateStats{}, IDToBoltAggStats: map[string]storm.ComponentAggregateStats{},
		Workers: t.workerSummaries(top, "", args.IsIncludeSys),
		// The page of a broken topology must open, since it has the button that kills it.
		TopologyConf: "{}",
	}
	if !t.catalog.Lacks(top.Record.Conf) {
		page.TopologyConf, err = t.Conf(Ref{ID: top.ID})
		if err != nil {
			return page, err
		}
	}

	executors := byComponent(t.executors(top))
	var shown, spouts []storm.ExecutorSummary
	for _, run := range top.Record.Tasks {
		id := run.Component
		if stats.IsSystem(id) && !args.IsIncludeSys {
			continue
		}
		sum := top.aggregate(id, executors[id], window, args.IsIncludeSys)
		last, err := t.State.Errors.Last(ctx, top.ID, id)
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
func (t *Term) ComponentPage(ctx context.Context, args storm.ComponentPageArgs) (page storm.ComponentPageInfo, _ error) {
	top, err := t.find(Ref{ID: args.TopologyID})
	if err != nil {
		return page, err
	}
	id := args.ComponentID
	// The UI of Storm 2.8 passes the id as it stands in the URL.
	if decoded, err := url.QueryUnescape(id); err == nil && top.requireComponent(id) != nil {
		id = decoded
	}
	window, err := checkWindow(args.Window)
	if err := cmp.Or(top.requireComponent(id), err); err != nil {
		return page, err
	}
	executors := byComponent(t.executors(top))[id]
	whole := top.aggregate(id, executors, window, args.IsIncludeSys)
	page = storm.ComponentPageInfo{
		ComponentID: id, ComponentType: whole.Type, TopologyID: top.ID, TopologyName: top.Base.Name, TopologyStatus: top.Base.Status.String(),
		NumExecutors: whole.CommonStats.NumExecutors, NumTasks: whole.CommonStats.NumTasks,
		ResourcesMap: whole.CommonStats.ResourcesMap, DebugOptions: top.debugOf(id),
		WindowToStats:    map[string]storm.ComponentAggregateStats{},
		GSIDToInputStats: map[storm.GlobalStreamID]storm.ComponentAggregateStats{},
		SIDToOutputStats: map[string]storm.ComponentAggregateStats{},
		ExecStats:        make([]storm.ExecutorAggregateStats, len(executors)),
	}
	for _, w := range stats.Windows() {
		page.WindowToStats[w] = top.aggregate(id, executors, w, args.IsIncludeSys)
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
		page.ExecStats[i] = storm.ExecutorAggregateStats{ExecSummary: &e, Stats: new(top.aggregate(id, executors[i:i+1], window, args.IsIncludeSys))}
	}
	if len(executors) > 0 {
		// Each worker logs the events of its own tasks.
		page.EventlogHost, page.EventlogPort = executors[0].Host, executors[0].Port
	}
	errs, err := t.State.Errors.Of(ctx, top.ID, id)
	page.Errors = append([]storm.ErrorInfo{}, errs...)
	return page, err
}

// SupervisorPage answers [storm.GetSupervisorPageInfo].
func (t *Term) SupervisorPage(args storm.SupervisorPageArgs) (storm.SupervisorPageInfo, error) {
	page := storm.SupervisorPageInfo{WorkerSummaries: []storm.WorkerSummary{}}
	for _, s := range t.Supervisors() {
		if s.SupervisorID == args.ID || args.ID == "" && s.Host == args.Host {
			page.SupervisorSummaries = append(page.SupervisorSummaries, s)
			for _, top := range t.on(s.SupervisorID) {
				page.WorkerSummaries = append(page.WorkerSummaries, t.workerSummaries(top, s.SupervisorID, args.IsIncludeSys)...)
			}
		}
	}
	if page.SupervisorSummaries == nil {
		return page, &storm.NotAliveException{Msg: fmt.Sprintf("no live supervisor has the id or host %.300q", cmp.Or(args.ID, args.Host))}
	}
	return page, nil
}

// workerSummaries describes a topology's workers on one node, or else on all.
func (t *Term) workerSummaries(top *topology, node string, system bool) []storm.WorkerSummary {
	summaries := []storm.WorkerSummary{}
	for _, slot := range top.Assignment.Slots {
		if node != "" && slot.Node != node {
			continue
		}
		f := t.figuresOf(top.ID, slot)
		s := storm.WorkerSummary{
			SupervisorID: slot.Node, Host: slot.Host, Port: slot.Port, TopologyID: top.ID, TopologyName: top.Base.Name, Owner: top.Base.Owner,
			NumExecutors: int32(len(slot.Executors)), ComponentToNumTasks: top.tasksByComponent(slot, system), TimeSecs: f.heardSecs,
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

func (t *topology) tasksByComponent(slot gale.Slot, system bool) map[string]int64 {
	counts := map[string]int64{}
	for _, e := range slot.Executors {
		if id := model.ComponentOf(t.Record.Tasks, e.First); system || !stats.IsSystem(id) {
			counts[id] += int64(e.Last - e.First + 1)
		}
	}
	return counts
}
