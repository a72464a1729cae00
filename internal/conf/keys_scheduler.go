package conf

import (
	"fmt"
	"math"
	"strconv"
	"strings"
)

// Keys: Scheduler.
var (
	// StormScheduler chooses the scheduler: `even`, `isolation` or `resource-aware`, the Java class of one of those,
	// or [any other `IScheduler`](plugins.md#schedulers). If it is unset, the even scheduler is used.
	StormScheduler = optionalKey("storm.scheduler", text)
	// IsolationSchedulerMachines maps topology names to the number of hosts that the isolation scheduler reserves for
	// each.
	IsolationSchedulerMachines = optionalKey("isolation.scheduler.machines", mapOf(atLeast(1)))
	// UserPools maps user names to the "cpu" and "memory" that the resource-aware scheduler guarantees each user.
	UserPools = optionalKey("resource.aware.scheduler.user.pools", mapOf(mapOf(amount)))
	// BlacklistToleranceCount is the number of failures within blacklist.scheduler.tolerance.time.secs after which a
	// host is blacklisted.
	BlacklistToleranceCount = key("blacklist.scheduler.tolerance.count", 3, atLeast(1))
	// BlacklistToleranceTimeSecs is the period over which a host's failures are counted for the blacklist.
	BlacklistToleranceTimeSecs = seconds(key("blacklist.scheduler.tolerance.time.secs", 300, atLeast(1)))
	// BlacklistResumeTimeSecs is how long a host stays on the blacklist.
	BlacklistResumeTimeSecs = seconds(key("blacklist.scheduler.resume.time.secs", 1800, atLeast(0)))
	// BlacklistBadSlots counts a slot whose port is taken by another process as a failure of its host.
	BlacklistBadSlots = key("blacklist.scheduler.assume.supervisor.bad.based.on.bad.slot", true, boolean)
)

// Keys: Host resources. Set them on supervisors, for the resource-aware scheduler.
var (
	// SupervisorCPUCapacity is the CPU that the host offers to workers, where 100 is one core. If it is unset, the CPU
	// limit of the supervisor's cgroup replaces the default.
	SupervisorCPUCapacity = key("supervisor.cpu.capacity", 400.0, amount)
	// SupervisorMemoryCapacityMB is the memory that the host offers to workers, in MiB. If it is unset, the memory limit
	// of the supervisor's cgroup, less 128 MiB, replaces the default.
	SupervisorMemoryCapacityMB = key("supervisor.memory.capacity.mb", 4096.0, amount)
	// SupervisorResourcesMap maps the names of the host's other resources, such as `gpu.count`, to their amounts.
	SupervisorResourcesMap = optionalKey("supervisor.resources.map", mapOf(amount))
	// SupervisorSchedulerMeta holds labels of the host. The scheduler uses the label "rack" to keep a topology's
	// workers close together.
	SupervisorSchedulerMeta = optionalKey("supervisor.scheduler.meta", mapOf(text))
)

// Keys: Resource requests. The resource-aware scheduler reads them. A component may set its own value
// of each `topology.component` key.
var (
	// ComponentCPU is the CPU that each executor requests, where 100 is one core.
	ComponentCPU = key("topology.component.cpu.pcore.percent", 10.0, amount)
	// ComponentHeapMB is the heap memory that each executor requests, in MiB.
	ComponentHeapMB = key("topology.component.resources.onheap.memory.mb", 128.0, amount)
	// ComponentOffHeapMB is the memory outside the heap that each executor requests, such as that of a shell
	// component's process, in MiB.
	ComponentOffHeapMB = key("topology.component.resources.offheap.memory.mb", 0.0, amount)
	// ComponentResourcesMap maps the names of other resources, such as `gpu.count`, to the amount that each executor
	// requests.
	ComponentResourcesMap = optionalKey("topology.component.resources.map", mapOf(amount))
	// TopologyWorkerMaxHeapMB limits the total heap of the executors that the scheduler puts into one worker, in MiB.
	TopologyWorkerMaxHeapMB = key("topology.worker.max.heap.size.mb", 768.0, amount)
	// TopologyPriority orders one user's topologies. The one with the lowest number is scheduled first and evicted
	// last.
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
	// JavaScheduler is a class that runs as a plug-in.
	JavaScheduler Scheduler = "java"
)

var schedulerClasses = map[string]Scheduler{
	"":                       EvenScheduler,
	"DefaultScheduler":       EvenScheduler,
	"EvenScheduler":          EvenScheduler,
	"IsolationScheduler":     IsolationScheduler,
	"ResourceAwareScheduler": ResourceAwareScheduler,
}

// SchedulerOf returns the scheduler that c chooses. For a class that gale lacks in JStorm's dialect, it returns the
// even scheduler and false.
func SchedulerOf(c Config) (Scheduler, bool) {
	if HasJavaPlugin(c, SchedulerPlugin) {
		return JavaScheduler, true
	}
	name := className(StormScheduler.Get(c))
	for class, scheduler := range schedulerClasses {
		if name == class || name == string(scheduler) {
			return scheduler, true
		}
	}
	return EvenScheduler, false
}
