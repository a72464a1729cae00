package rest

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/gale/gale/internal/cluster"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/model/artifacts"
	"github.com/gale/gale/internal/observe/metrics"
	"github.com/gale/gale/internal/thrift/storm"
)

func (a api) info(r *http.Request) (storm.TopologyInfo, error) {
	return storm.GetTopologyInfoWithOpts.Call(r.Context(), a.nimbus, storm.InfoArgs{ID: r.PathValue("id"), Options: storm.GetInfoOptions{NumErrChoice: storm.NoErrors}})
}

func (a api) topologyWorkers(r *http.Request) (any, error) {
	info, err := a.info(r)
	workers := each(metrics.GroupByWorker(info.Executors), func(w metrics.Worker) object { return object{"host": w.Host, "port": w.Port} })
	return a.logviewerInfo().with(object{"hostPortList": workers}), err
}

func orZero[T any](p *T) T { return *cmp.Or(p, new(T)) }

func emitMetrics(s storm.ComponentAggregateStats) object {
	return object{"emitted": orZero(s.CommonStats).Emitted, "transferred": orZero(s.CommonStats).Transferred}
}

func ackMetrics(s storm.ComponentAggregateStats) object {
	fields := object{"acked": orZero(s.CommonStats).Acked, "failed": orZero(s.CommonStats).Failed}
	if bolt := orZero(s.SpecificStats).Bolt; bolt != nil {
		return fields.with(object{"executed": bolt.Executed, "executeLatency": formatDecimal(bolt.ExecuteLatencyMs), "processLatency": formatDecimal(bolt.ProcessLatencyMs)})
	}
	return fields.with(object{"completeLatency": formatDecimal(orZero(orZero(s.SpecificStats).Spout).CompleteLatencyMs)})
}

func componentMetrics(s storm.ComponentAggregateStats) object {
	fields := emitMetrics(s).with(ackMetrics(s))
	if bolt := orZero(s.SpecificStats).Bolt; bolt != nil {
		fields["capacity"] = formatDecimal(bolt.Capacity)
	}
	return fields
}

func requestedResources(resources map[string]float64) object {
	return object{"requestedMemOnHeap": resources[cluster.HeapMemory], "requestedMemOffHeap": resources[cluster.OffHeapMemory], "requestedCpu": resources[cluster.CPU]}
}

func sampling(o *storm.DebugOptions) object {
	if !orZero(orZero(o).Enable) {
		return object{"debug": false, "samplingPct": 10}
	}
	return object{"debug": true, "samplingPct": orZero(o.SamplingPct)}
}

func (a api) errorLocation(e storm.ErrorInfo, topologyID string) object {
	return object{
		"errorTime": e.ErrorTimeSecs, "errorLapsedSecs": time.Now().Unix() - int64(e.ErrorTimeSecs),
		"errorHost": e.Host, "errorPort": e.Port, "errorWorkerLogLink": a.workerLog(e.Host, e.Port, topologyID),
	}
}

func (a api) lastError(e *storm.ErrorInfo, topologyID string) object {
	if e == nil {
		return object{"lastError": "", "errorHost": "", "errorWorkerLogLink": "", "errorPort": nil, "errorTime": nil, "errorLapsedSecs": nil}
	}
	return a.errorLocation(*e, topologyID).with(object{"lastError": fmt.Sprintf("%.200s", e.Error)})
}

func (a api) topology(r *http.Request) (any, error) {
	window, system, err := windowParams(r)
	if err != nil {
		return nil, err
	}
	p, err := storm.GetTopologyPageInfo.Call(r.Context(), a.nimbus, storm.TopologyPageArgs{ID: r.PathValue("id"), Window: window, IsIncludeSys: system})
	if err != nil {
		return nil, err
	}
	cfg, err := parseMaskedConf(p.TopologyConf)
	row := func(idField, encodedField string) func(string, storm.ComponentAggregateStats) object {
		return func(id string, s storm.ComponentAggregateStats) object {
			common := orZero(s.CommonStats)
			return componentMetrics(s).with(requestedResources(common.ResourcesMap)).with(a.lastError(s.LastError, p.ID)).with(object{
				idField: id, encodedField: url.QueryEscape(id), "executors": common.NumExecutors, "tasks": common.NumTasks,
				"requestedGenericResourcesComp": formatGenericResources(common.ResourcesMap),
			})
		}
	}
	totals := orZero(p.TopologyStats)
	return topologyFields(summaryOfPage(p)).with(a.siteLinks(r)).with(a.displayResource()).with(sampling(p.DebugOptions)).with(object{
		"window": window, "windowHint": windowHint(window), "configuration": cfg, "msgTimeout": conf.TopologyMessageTimeoutSecs.Get(cfg),
		"spouts": byKey(p.IDToSpoutAggStats, row("spoutId", "encodedSpoutId")), "bolts": byKey(p.IDToBoltAggStats, row("boltId", "encodedBoltId")),
		"workers": each(p.Workers, a.worker), "visualizationTable": []object{},
		"topologyStats": byWindow(totals.WindowToEmitted, func(w string, emitted int64) object {
			return object{
				"emitted": emitted, "transferred": totals.WindowToTransferred[w], "acked": totals.WindowToAcked[w], "failed": totals.WindowToFailed[w],
				"completeLatency": formatDecimal(totals.WindowToCompleteLatenciesMs[w]),
			}
		}),
		"requestedRegularOnHeapMem": p.RequestedRegularOnHeapMemory, "requestedSharedOnHeapMem": p.RequestedSharedOnHeapMemory,
		"requestedRegularOffHeapMem": p.RequestedRegularOffHeapMemory, "requestedSharedOffHeapMem": p.RequestedSharedOffHeapMemory,
		"assignedRegularOnHeapMem": p.AssignedRegularOnHeapMemory, "assignedSharedOnHeapMem": p.AssignedSharedOnHeapMemory,
		"assignedRegularOffHeapMem": p.AssignedRegularOffHeapMemory, "assignedSharedOffHeapMem": p.AssignedSharedOffHeapMemory,
	}), err
}

func summaryOfPage(p storm.TopologyPageInfo) storm.TopologySummary {
	return storm.TopologySummary{
		ID: p.ID, Name: p.Name, Owner: p.Owner, Status: p.Status, SchedStatus: p.SchedStatus, UptimeSecs: p.UptimeSecs, ReplicationCount: p.ReplicationCount,
		NumTasks: p.NumTasks, NumExecutors: p.NumExecutors, NumWorkers: p.NumWorkers, StormVersion: p.StormVersion, TopologyVersion: p.TopologyVersion,
		RequestedMemOnHeap: p.RequestedMemOnHeap, RequestedMemOffHeap: p.RequestedMemOffHeap, RequestedCPU: p.RequestedCPU,
		AssignedMemOnHeap: p.AssignedMemOnHeap, AssignedMemOffHeap: p.AssignedMemOffHeap, AssignedCPU: p.AssignedCPU,
		RequestedGenericResources: p.RequestedGenericResources, AssignedGenericResources: p.AssignedGenericResources,
	}
}

func (a api) component(r *http.Request) (any, error) {
	window, system, err := windowParams(r)
	if err != nil {
		return nil, err
	}
	top := r.PathValue("id")
	p, err := storm.GetComponentPageInfo.Call(r.Context(), a.nimbus, storm.ComponentPageArgs{TopologyID: top, ComponentID: r.PathValue("component"), Window: window, IsIncludeSys: system})
	if err != nil {
		return nil, err
	}
	profiles, err := storm.GetComponentPendingProfileActions.Call(r.Context(), a.nimbus, storm.PendingProfilesArgs{ID: top, ComponentID: p.ComponentID, Action: storm.StopProfile})
	page := requestedResources(p.ResourcesMap).with(a.displayResource()).with(sampling(p.DebugOptions)).with(object{
		"id": p.ComponentID, "encodedId": url.QueryEscape(p.ComponentID), "name": p.TopologyName, "user": nil,
		"topologyId": top, "encodedTopologyId": url.QueryEscape(top), "topologyStatus": p.TopologyStatus,
		"executors": p.NumExecutors, "tasks": p.NumTasks, "window": window, "windowHint": windowHint(window),
		"requestedGenericResources": formatGenericResources(p.ResourcesMap), "profilingAndDebuggingCapable": true, "profileActionEnabled": true,
		"executorStats": each(p.ExecStats, func(e storm.ExecutorAggregateStats) object { return a.executor(e, top) }),
		"componentErrors": each(p.Errors, func(e storm.ErrorInfo) object {
			return a.errorLocation(e, top).with(object{"error": e.Error, "time": 1000 * int64(e.ErrorTimeSecs)})
		}),
		"profilerActive": each(profiles, func(request storm.ProfileRequest) object {
			host, port := request.NodeInfo.Node, cmp.Or(request.NodeInfo.Port...)
			return object{"host": host, "port": strconv.FormatInt(port, 10), "dumplink": a.dumps(host, port, top), "timestamp": request.TimeStamp - time.Now().UnixMilli()}
		}),
	})
	if p.EventlogHost != "" {
		page["eventLogLink"] = a.workerFile(p.EventlogHost, p.EventlogPort, top, artifacts.Events)
	}
	windows := byWindow(p.WindowToStats, func(_ string, s storm.ComponentAggregateStats) object { return componentMetrics(s) })
	outputs := func(convert func(storm.ComponentAggregateStats) object) []object {
		return byKey(p.SIDToOutputStats, func(stream string, s storm.ComponentAggregateStats) object {
			return convert(s).with(object{"stream": stream})
		})
	}
	if p.ComponentType == storm.SpoutType {
		return page.with(object{"componentType": "spout", "spoutSummary": windows, "outputStats": outputs(componentMetrics)}), err
	}
	inputs := byKey(p.GSIDToInputStats, func(from storm.GlobalStreamID, s storm.ComponentAggregateStats) object {
		encoded := url.QueryEscape(from.ComponentID)
		return ackMetrics(s).with(object{"component": from.ComponentID, "stream": from.StreamID, "encodedComponent": encoded, "encodedComponentId": encoded})
	})
	return page.with(object{"componentType": "bolt", "boltStats": windows, "inputStats": inputs, "outputStats": outputs(emitMetrics)}), err
}

func (a api) executor(stats storm.ExecutorAggregateStats, topologyID string) object {
	e := orZero(stats.ExecSummary)
	id := fmt.Sprintf("[%d-%d]", e.ExecutorInfo.TaskStart, e.ExecutorInfo.TaskEnd)
	return componentMetrics(orZero(stats.Stats)).with(uptime(e.UptimeSecs)).with(object{
		"id": id, "encodedId": url.QueryEscape(id), "host": e.Host, "port": e.Port, "workerLogLink": a.workerLog(e.Host, e.Port, topologyID),
	})
}
