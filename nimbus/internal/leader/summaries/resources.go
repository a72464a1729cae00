package summaries

import (
	"maps"
	"slices"

	"github.com/gale/gale/internal/cluster"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/thrift/storm"
	"github.com/gale/gale/nimbus/internal/leader/topologies"
)

// amounts holds an amount for each resource.
type amounts map[string]float64

func (a amounts) add(more amounts) {
	for name, amount := range more {
		a[name] += amount
	}
}

// common returns the resources that Storm's summaries have fields for.
func (a amounts) common() (heap, offHeap, cpu float64) {
	return a[cluster.HeapMemory], a[cluster.OffHeapMemory], a[cluster.CPU]
}

func (a amounts) memory() float64 { return a[cluster.HeapMemory] + a[cluster.OffHeapMemory] }

// generic returns all resources but the common ones.
func (a amounts) generic() amounts {
	others := amounts{}
	for name, amount := range a {
		if name != cluster.HeapMemory && name != cluster.OffHeapMemory && name != cluster.CPU {
			others[name] = amount
		}
	}
	return others
}

// ofComponent and ofHost list each common resource under two names, since Storm 2 reads the resource's name and
// Storm 1 reads the configuration key.
func (a amounts) ofComponent() amounts {
	return a.withKeys(map[string]string{
		cluster.CPU: conf.ComponentCPU.Name, cluster.HeapMemory: conf.ComponentHeapMB.Name, cluster.OffHeapMemory: conf.ComponentOffHeapMB.Name,
	})
}

func (a amounts) ofHost() amounts {
	return a.withKeys(map[string]string{cluster.CPU: conf.SupervisorCPUCapacity.Name, cluster.Memory: conf.SupervisorMemoryCapacityMB.Name})
}

func (a amounts) withKeys(keys map[string]string) amounts {
	both := maps.Collect(maps.All(a))
	for name, key := range keys {
		both[name], both[key] = a[name], a[name]
	}
	return both
}

// Supervisors describes the live supervisors.
func (sv *Service) Supervisors() (summaries []storm.SupervisorSummary) {
	blacklisted := sv.Hosts.Blacklisted()
	for _, s := range sv.Hosts.Supervisors() {
		summary := storm.SupervisorSummary{
			Host: s.Host, UptimeSecs: Uptime(s.Started), NumWorkers: int32(len(s.Ports)), SupervisorID: s.ID, Version: s.Version,
			TotalResources: amounts(s.Resources).ofHost(), Blacklisted: blacklisted[s.Host],
		}
		used := amounts{}
		for _, top := range sv.Topologies.OnNode(s.ID) {
			for _, slot := range top.Assignment.Slots {
				if slot.Node == s.ID {
					summary.NumUsedWorkers++
					used.add(slot.Granted)
				}
			}
		}
		summary.UsedMem, summary.UsedCPU, summary.UsedGenericResources = used.memory(), used[cluster.CPU], used.generic()
		// Once a host has run out of slots, memory or CPU, Storm counts its other free resources as fragmented.
		memory, cpu := max(s.Resources[cluster.Memory]-summary.UsedMem, 0), max(s.Resources[cluster.CPU]-summary.UsedCPU, 0)
		if len(used) > 0 && (summary.NumUsedWorkers >= summary.NumWorkers || memory == 0 || cpu == 0) {
			summary.FragmentedMem, summary.FragmentedCPU = memory, cpu
		}
		summaries = append(summaries, summary)
	}
	return summaries
}

// Owners answers [storm.GetOwnerResourceSummaries].
func (sv *Service) Owners(only string) (summaries []storm.OwnerResourceSummary) {
	var guarantees map[string]map[string]float64
	if scheduler, _ := conf.SchedulerOf(sv.Config); scheduler == conf.ResourceAwareScheduler {
		guarantees = conf.UserPools.Get(sv.Config)
	}
	owned := map[string][]*topologies.Topology{}
	for owner := range guarantees {
		owned[owner] = nil
	}
	for _, top := range sv.Topologies.All() {
		owned[top.Base.Owner] = append(owned[top.Base.Owner], top)
	}
	if only != "" {
		owned = map[string][]*topologies.Topology{only: owned[only]}
	}
	for _, owner := range slices.Sorted(maps.Keys(owned)) {
		s := storm.OwnerResourceSummary{Owner: owner, TotalTopologies: int32(len(owned[owner]))}
		requested, assigned := amounts{}, amounts{}
		for _, top := range owned[owner] {
			s.TotalWorkers += int32(len(top.Assignment.Slots))
			s.TotalExecutors += top.NumExecutors
			s.TotalTasks += top.NumTasks
			requested.add(top.Requested)
			assigned.add(top.Assigned)
		}
		s.RequestedOnHeapMemory, s.RequestedOffHeapMemory, s.RequestedCPU = requested.common()
		s.AssignedOnHeapMemory, s.AssignedOffHeapMemory, s.CPUUsage = assigned.common()
		s.RequestedTotalMemory, s.MemoryUsage = requested.memory(), assigned.memory()
		if pool, has := guarantees[owner]; has {
			s.MemoryGuarantee, s.MemoryGuaranteeRemaining = new(pool["memory"]), new(pool["memory"]-s.MemoryUsage)
			s.CPUGuarantee, s.CPUGuaranteeRemaining = new(pool["cpu"]), new(pool["cpu"]-s.CPUUsage)
		}
		summaries = append(summaries, s)
	}
	return summaries
}
