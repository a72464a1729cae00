package cluster

import (
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/model"
	"github.com/gale/gale/internal/thrift/storm"
)

// These are Storm's names of resources. A host offers Memory, and an executor asks for HeapMemory and
// OffHeapMemory.
const (
	CPU           = "cpu.pcore.percent"
	Memory        = "memory.mb"
	HeapMemory    = "onheap.memory.mb"
	OffHeapMemory = "offheap.memory.mb"
)

var resourceNames = map[string]string{
	conf.ComponentCPU.Name:               CPU,
	conf.ComponentHeapMB.Name:            HeapMemory,
	conf.ComponentOffHeapMB.Name:         OffHeapMemory,
	conf.SupervisorCPUCapacity.Name:      CPU,
	conf.SupervisorMemoryCapacityMB.Name: Memory,
}

// AddResources copies amounts into a map, and replaces those of the same resource. A resource may be named by its
// configuration key.
func AddResources(into, amounts map[string]float64) {
	for name, amount := range amounts {
		if normal, ok := resourceNames[name]; ok {
			name = normal
		}
		into[name] = amount
	}
}

// offer names a host's CPU and memory only by their configuration keys. The Nimbus of Storm 1 exits if those are
// missing, and the Nimbus of Storm 2 fails on a resource that has two names.
func offer(amounts map[string]float64) map[string]float64 {
	offered := map[string]float64{}
	AddResources(offered, amounts)
	for _, key := range []string{conf.SupervisorCPUCapacity.Name, conf.SupervisorMemoryCapacityMB.Name} {
		if amount, ok := offered[resourceNames[key]]; ok {
			offered[key] = amount
			delete(offered, resourceNames[key])
		}
	}
	return offered
}

// Needs are the resources that a topology requests from the resource-aware scheduler.
type Needs struct {
	// PerExecutor gives amounts by component, and then by resource. A component that is left out needs nothing.
	PerExecutor map[string]map[string]float64 `thrift:"1,optional"`
	// Overrides are the part of PerExecutor that rebalances have set.
	Overrides map[string]map[string]float64 `thrift:"2,optional"`
	// Order lists the components so that those which exchange tuples are close.
	Order     []string `thrift:"3,optional"`
	MaxHeapMB float64  `thrift:"4,optional"`
	Priority  int32    `thrift:"5,optional"`
	// Shared lists, by component, the regions of memory that it shares with others.
	Shared map[string][]storm.SharedMemory `thrift:"30,optional"`
}

// WorkerResources returns amounts in Storm's form.
func WorkerResources(amounts map[string]float64) storm.WorkerResources {
	return storm.WorkerResources{MemOnHeap: new(amounts[HeapMemory]), MemOffHeap: new(amounts[OffHeapMemory]), CPU: new(amounts[CPU]), Resources: amounts}
}

// Of returns what these executors need together, by resource.
func (n Needs) Of(executors []model.Executor, tasks []model.ComponentTasks) map[string]float64 {
	sum := map[string]float64{}
	for _, e := range executors {
		for name, amount := range n.PerExecutor[model.ComponentOf(tasks, e.First)] {
			sum[name] += amount
		}
	}
	return sum
}
