package conf

import (
	"fmt"
	"math"
	"strconv"
	"strings"
)

// Keys of the scheduler.
var (
	// StormScheduler chooses the scheduler, by its Java class or as even, isolation or resource-aware. Unset, it is even.
	StormScheduler = optionalKey("storm.scheduler", text)
	// IsolationSchedulerMachines gives, by topology name, the number of hosts that the isolation scheduler sets aside.
	IsolationSchedulerMachines = optionalKey("isolation.scheduler.machines", mapOf(atLeast(1)))
	// UserPools gives, by user, the "cpu" and "memory" that the resource-aware scheduler guarantees.
	UserPools = optionalKey("resource.aware.scheduler.user.pools", mapOf(mapOf(amount)))
	// BlacklistToleranceCount is the number of failures that gets a host blacklisted.
	BlacklistToleranceCount = key("blacklist.scheduler.tolerance.count", 3, atLeast(1))
	// BlacklistToleranceTimeSecs is the time in which those failures must fall.
	BlacklistToleranceTimeSecs = seconds(key("blacklist.scheduler.tolerance.time.secs", 300, atLeast(1)))
	// BlacklistResumeTimeSecs is how long a host stays blacklisted.
	BlacklistResumeTimeSecs = seconds(key("blacklist.scheduler.resume.time.secs", 1800, atLeast(0)))
	// BlacklistBadSlots makes a slot whose port is taken count as a failure of its host.
	BlacklistBadSlots = key("blacklist.scheduler.assume.supervisor.bad.based.on.bad.slot", true, boolean)
)

// Keys that say what a host offers to the resource-aware scheduler.
var (
	// SupervisorCPUCapacity is the host's CPU, at 100 for each core.
	SupervisorCPUCapacity = key("supervisor.cpu.capacity", 400.0, amount)
	// SupervisorMemoryCapacityMB is the host's memory for workers, in MiB.
	SupervisorMemoryCapacityMB = key("supervisor.memory.capacity.mb", 4096.0, amount)
	// SupervisorResourcesMap holds the host's other resources, such as gpu.count.
	SupervisorResourcesMap = optionalKey("supervisor.resources.map", mapOf(amount))
	// SupervisorSchedulerMeta holds labels of the host. "rack" keeps a topology's workers close.
	SupervisorSchedulerMeta = optionalKey("supervisor.scheduler.meta", mapOf(text))
)

// Keys that say what a topology or a component asks of the resource-aware scheduler.
var (
	// ComponentCPU is the CPU of each executor, at 100 for a core.
	ComponentCPU = key("topology.component.cpu.pcore.percent", 10.0, amount)
	// ComponentHeapMB is the heap of each executor, in MiB.
	ComponentHeapMB = key("topology.component.resources.onheap.memory.mb", 128.0, amount)
	// ComponentOffHeapMB is the other memory of each executor, such as a shell child's, in MiB.
	ComponentOffHeapMB = key("topology.component.resources.offheap.memory.mb", 0.0, amount)
	// ComponentResourcesMap holds the other resources of each executor.
	ComponentResourcesMap = optionalKey("topology.component.resources.map", mapOf(amount))
	// TopologyWorkerMaxHeapMB caps the heap of the executors that share a worker, in MiB.
	TopologyWorkerMaxHeapMB = key("topology.worker.max.heap.size.mb", 768.0, amount)
	// TopologyPriority orders one user's topologies. The lowest is placed first and evicted last.
	TopologyPriority = key("topology.priority", 29, atLeast(0))
)

// amount accepts finite numbers from 0 up.
func amount(v any) (float64, error) {
	n := math.NaN()
	switch v := v.(type) {
	case int64:
		n = float64(v)
	case float64:
		n = v
	case string:
		if parsed, err := strconv.ParseFloat(strings.TrimSpace(v), 64); err == nil {
			n = parsed
		}
	}
	if !(n >= 0) || math.IsInf(n, 0) {
		return 0, fmt.Errorf("want a number from 0 up, not %s", describe(v))
	}
	return n, nil
}

// Scheduler is a way to place executors.
type Scheduler string

// The schedulers.
const (
	EvenScheduler          Scheduler = "even"
	IsolationScheduler     Scheduler = "isolation"
	ResourceAwareScheduler Scheduler = "resource-aware"
)

var schedulerClasses = map[string]Scheduler{
	"":                       EvenScheduler,
	"DefaultScheduler":       EvenScheduler,
	"EvenScheduler":          EvenScheduler,
	"IsolationScheduler":     IsolationScheduler,
	"ResourceAwareScheduler": ResourceAwareScheduler,
}

// SchedulerOf returns the scheduler that c chooses. For a class that gale lacks, it returns the even scheduler and
// false.
func SchedulerOf(c Config) (Scheduler, bool) {
	name := className(StormScheduler.Get(c))
	for class, scheduler := range schedulerClasses {
		if name == class || name == string(scheduler) {
			return scheduler, true
		}
	}
	return EvenScheduler, false
}
