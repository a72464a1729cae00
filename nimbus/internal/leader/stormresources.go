package leader

import (
	"math"
	"slices"

	"github.com/gale/gale/internal/cluster"
	"github.com/gale/gale/internal/java/jvm"
	"github.com/gale/gale/internal/model"
	"github.com/gale/gale/internal/thrift/storm"
)

// setStormResources gives each new slot of Storm's workers the resources that Storm's Nimbus would. That Nimbus
// computes them again if it takes the cluster back, and any difference would restart the worker.
func setStormResources(top *cluster.Topology, minCPU float64) {
	r := top.Record
	for i := range top.Assignment.Slots {
		slot := &top.Assignment.Slots[i]
		switch {
		case slot.Since != top.Assignment.Epoch:
		case jvm.Family(jvm.Release(r.Runtime)) != jvm.Storm:
			slot.Resources = nil
		case jvm.Before(r.Runtime, 2):
			slot.Resources = new(cluster.WorkerResources(slot.Granted))
		default:
			slot.Resources = storm2Resources(r, slot.Executors, minCPU)
		}
	}
}

// storm2Resources follows Storm 2, which adds up the executors' requests under any scheduler.
func storm2Resources(r cluster.Record, executors []model.Executor, minCPU float64) *storm.WorkerResources {
	sum, shared := r.Needs.Of(executors, r.Tasks), map[string]float64{}
	var counted []string
	for _, e := range executors {
		for _, region := range r.Needs.Shared[model.ComponentOf(r.Tasks, e.First)] {
			if !slices.Contains(counted, region.Name) {
				counted = append(counted, region.Name)
				shared[cluster.HeapMemory] += region.OnHeap
				shared[cluster.OffHeapMemory] += region.OffHeapWorker
			}
		}
	}
	for name, amount := range shared {
		sum[name] += amount
	}
	sum[cluster.CPU] = math.Max(sum[cluster.CPU], minCPU)
	resources := cluster.WorkerResources(sum)
	resources.SharedMemOnHeap, resources.SharedMemOffHeap = new(shared[cluster.HeapMemory]), new(shared[cluster.OffHeapMemory])
	resources.SharedResources = shared
	return &resources
}
