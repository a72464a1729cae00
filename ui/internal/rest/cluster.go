package rest

import (
	"cmp"
	"net/http"
	"net/url"
	"slices"
	"strconv"

	"github.com/gale/gale/internal/cluster"
	"github.com/gale/gale/internal/cluster/stormwire"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/server/web"
	"github.com/gale/gale/internal/thrift"
	"github.com/gale/gale/internal/thrift/storm"
)

func (a api) cluster(r *http.Request) (storm.ClusterSummary, error) {
	return storm.GetClusterInfo.Call(r.Context(), a.nimbus, thrift.Void{})
}

func (a api) configuration(r *http.Request) (any, error) {
	text, err := storm.GetNimbusConf.Call(r.Context(), a.nimbus, thrift.Void{})
	if err != nil {
		return nil, err
	}
	return parseMaskedConf(text)
}

// capacity is the resources that one or more supervisors have, and how much of them is used.
type capacity struct {
	slots, usedSlots                 int32
	memory, usedMemory, cpu, usedCPU float64
	total, free                      map[string]float64
}

func capacityOf(supervisors ...storm.SupervisorSummary) capacity {
	c := capacity{total: map[string]float64{}, free: map[string]float64{}}
	for _, s := range supervisors {
		c.slots, c.usedSlots = c.slots+s.NumWorkers, c.usedSlots+s.NumUsedWorkers
		c.usedMemory, c.usedCPU = c.usedMemory+s.UsedMem, c.usedCPU+s.UsedCPU
		c.memory += cmp.Or(s.TotalResources[cluster.Memory], s.TotalResources[conf.SupervisorMemoryCapacityMB.Name])
		c.cpu += cmp.Or(s.TotalResources[cluster.CPU], s.TotalResources[conf.SupervisorCPUCapacity.Name])
		for name, amount := range s.TotalResources {
			c.total[name] += amount
			c.free[name] += amount - s.UsedGenericResources[name]
		}
	}
	return c
}

func (c capacity) fields() object {
	return object{
		"slotsTotal": c.slots, "slotsUsed": c.usedSlots, "slotsFree": max(c.slots-c.usedSlots, 0),
		"totalMem": c.memory, "availMem": c.memory - c.usedMemory, "totalCpu": c.cpu, "availCpu": c.cpu - c.usedCPU,
	}
}

func percent(part, whole float64) string {
	if whole <= 0 {
		return "0.0"
	}
	return formatDecimal(100 * part / whole)
}

func (a api) clusterSummary(r *http.Request) (any, error) {
	info, err := a.cluster(r)
	var tasks, executors int32
	for _, t := range info.Topologies {
		tasks, executors = tasks+t.NumTasks, executors+t.NumExecutors
	}
	var fragmentedMemory, fragmentedCPU float64
	for _, s := range info.Supervisors {
		fragmentedMemory, fragmentedCPU = fragmentedMemory+s.FragmentedMem, fragmentedCPU+s.FragmentedCPU
	}
	c := capacityOf(info.Supervisors...)
	return c.fields().with(a.siteLinks(r)).with(a.displayResource()).with(object{
		"stormVersion": stormwire.Version, "stormVersionInfo": object{"version": stormwire.Version},
		"supervisors": len(info.Supervisors), "topologies": len(info.Topologies), "tasksTotal": tasks, "executorsTotal": executors,
		"fragmentedMem": fragmentedMemory, "fragmentedCpu": fragmentedCPU,
		"memAssignedPercentUtil": percent(c.usedMemory, c.memory), "cpuAssignedPercentUtil": percent(c.usedCPU, c.cpu),
		"totalGenerics": formatGenericResources(c.total), "availGenerics": formatGenericResources(c.free),
		// Storm dropped this in 1.0, but streamparse still prints it.
		"nimbusUptime": formatUptime(info.NimbusUptimeSecs),
	}), err
}

func (a api) nimbusSummary(r *http.Request) (any, error) {
	info, err := a.cluster(r)
	logLink := func(host string) string { return a.logviewer(host, "daemonlog?file=nimbus.log") }
	nimbuses := each(info.Nimbuses, func(n storm.NimbusSummary) object {
		status := "Not a Leader"
		if n.IsLeader {
			status = "Leader"
		}
		return object{
			"host": n.Host, "port": n.Port, "status": status, "version": n.Version,
			"nimbusUpTime": formatUptime(n.UptimeSecs), "nimbusUpTimeSeconds": n.UptimeSecs, "nimbusLogLink": logLink(n.Host),
		}
	})
	const unknown = "Not applicable"
	for _, seed := range conf.NimbusSeeds.Get(a.cfg) {
		local := slices.Contains([]string{"localhost", "127.0.0.1", "::1"}, seed)
		if !local && !slices.ContainsFunc(info.Nimbuses, func(n storm.NimbusSummary) bool { return n.Host == seed }) {
			nimbuses = append(nimbuses, object{
				"host": seed, "port": strconv.Itoa(conf.NimbusThriftPort.Get(a.cfg)), "status": "Offline", "version": unknown,
				"nimbusUpTime": unknown, "nimbusUpTimeSeconds": unknown, "nimbusLogLink": logLink(seed),
			})
		}
	}
	return object{"nimbuses": nimbuses}, err
}

func (a api) history(r *http.Request) (any, error) {
	history, err := storm.GetTopologyHistory.Call(r.Context(), a.nimbus, storm.UserArgs{})
	return object{"topo-history": append([]string{}, history.TopoIDs...)}, err
}

func (a api) supervisors(all []storm.SupervisorSummary) object {
	return a.logviewerInfo().with(a.displayResource()).with(object{"supervisors": each(all, func(s storm.SupervisorSummary) object {
		c := capacityOf(s)
		return c.fields().with(uptime(s.UptimeSecs)).with(object{
			"id": s.SupervisorID, "host": s.Host, "version": s.Version, "blacklisted": s.Blacklisted, "usedMem": s.UsedMem, "usedCpu": s.UsedCPU,
			"totalGenericResources": formatGenericResources(c.total), "usedGenericResources": formatGenericResources(s.UsedGenericResources), "availGenericResources": formatGenericResources(c.free),
			"logLink": a.logviewer(s.Host, "daemonlog?file=supervisor.log"),
		})
	})})
}

func (a api) supervisorSummary(r *http.Request) (any, error) {
	info, err := a.cluster(r)
	return a.supervisors(info.Supervisors), err
}

func (a api) supervisor(r *http.Request) (any, error) {
	_, system, _ := windowParams(r) // it has no window
	args := storm.SupervisorPageArgs{ID: r.FormValue("id"), Host: r.FormValue("host"), IsIncludeSys: system}
	if args.ID+args.Host == "" {
		return nil, web.Errorf(http.StatusBadRequest, "name a supervisor with ?id= or ?host=")
	}
	page, err := storm.GetSupervisorPageInfo.Call(r.Context(), a.nimbus, args)
	return a.supervisors(page.SupervisorSummaries).with(object{"workers": each(page.WorkerSummaries, a.worker)}), err
}

func (a api) worker(w storm.WorkerSummary) object {
	tasks := object{}
	for id, n := range w.ComponentToNumTasks {
		tasks[id] = n
	}
	return uptime(w.UptimeSecs).with(object{
		"supervisorId": w.SupervisorID, "host": w.Host, "port": w.Port, "topologyId": w.TopologyID, "topologyName": w.TopologyName, "owner": w.Owner,
		"executorsTotal": w.NumExecutors, "componentNumTasks": tasks, "workerLogLink": a.workerLog(w.Host, w.Port, w.TopologyID),
		"assignedMemOnHeap": w.AssignedMemOnHeap, "assignedMemOffHeap": w.AssignedMemOffHeap, "assignedCpu": w.AssignedCPU,
	})
}

func topologyFields(t storm.TopologySummary) object {
	return uptime(t.UptimeSecs).with(object{
		"id": t.ID, "encodedId": url.QueryEscape(t.ID), "name": t.Name, "owner": t.Owner, "status": t.Status, "schedulerInfo": orNull(t.SchedStatus),
		"tasksTotal": t.NumTasks, "workersTotal": t.NumWorkers, "executorsTotal": t.NumExecutors, "replicationCount": t.ReplicationCount,
		"topologyVersion": orNull(t.TopologyVersion), "stormVersion": orNull(t.StormVersion),

		"requestedMemOnHeap": t.RequestedMemOnHeap, "requestedMemOffHeap": t.RequestedMemOffHeap, "requestedCpu": t.RequestedCPU,
		"requestedTotalMem": t.RequestedMemOnHeap + t.RequestedMemOffHeap, "requestedGenericResources": formatGenericResources(t.RequestedGenericResources),
		"assignedMemOnHeap": t.AssignedMemOnHeap, "assignedMemOffHeap": t.AssignedMemOffHeap, "assignedCpu": t.AssignedCPU,
		"assignedTotalMem": t.AssignedMemOnHeap + t.AssignedMemOffHeap, "assignedGenericResources": formatGenericResources(t.AssignedGenericResources),
	})
}

func (a api) topologySummary(r *http.Request) (any, error) {
	info, err := a.cluster(r)
	return a.displayResource().with(object{"topologies": each(info.Topologies, topologyFields)}), err
}

func guarantee(amount *float64) any {
	if amount == nil {
		return "N/A"
	}
	return *amount
}

func ownerResources(o storm.OwnerResourceSummary) object {
	return object{
		"owner": o.Owner, "totalTopologies": o.TotalTopologies, "totalExecutors": o.TotalExecutors, "totalWorkers": o.TotalWorkers, "totalTasks": o.TotalTasks,
		"totalMemoryUsage": o.MemoryUsage, "totalCpuUsage": o.CPUUsage, "isolatedNodes": *cmp.Or(o.IsolatedNodeGuarantee, new(int32(-1))),
		"memoryGuarantee": guarantee(o.MemoryGuarantee), "memoryGuaranteeRemaining": guarantee(o.MemoryGuaranteeRemaining),
		"cpuGuarantee": guarantee(o.CPUGuarantee), "cpuGuaranteeRemaining": guarantee(o.CPUGuaranteeRemaining),
		"totalReqOnHeapMem": o.RequestedOnHeapMemory, "totalReqOffHeapMem": o.RequestedOffHeapMemory, "totalReqMem": o.RequestedTotalMemory,
		"totalReqCpu": o.RequestedCPU, "totalAssignedOnHeapMem": o.AssignedOnHeapMemory, "totalAssignedOffHeapMem": o.AssignedOffHeapMemory,
	}
}

func (a api) owners(r *http.Request) (any, error) {
	owners, err := storm.GetOwnerResourceSummaries.Call(r.Context(), a.nimbus, storm.OwnerArgs{})
	return a.displayResource().with(object{"owners": each(owners, ownerResources)}), err
}

func (a api) owner(r *http.Request) (any, error) {
	name := r.PathValue("owner")
	owners, err := storm.GetOwnerResourceSummaries.Call(r.Context(), a.nimbus, storm.OwnerArgs{Owner: name})
	if err != nil {
		return nil, err
	}
	info, err := a.cluster(r)
	owned := slices.DeleteFunc(info.Topologies, func(t storm.TopologySummary) bool { return t.Owner != name })
	owners = append(owners, storm.OwnerResourceSummary{Owner: name})
	return ownerResources(owners[0]).with(a.displayResource()).with(object{"topologies": each(owned, topologyFields)}), err
}
