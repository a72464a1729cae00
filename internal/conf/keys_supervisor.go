package conf

import (
	"fmt"
	"math"
	"slices"
)

// Keys: Supervisors.
var (
	// SupervisorSlotsPorts lists one port for each worker that the host may run. The value `auto` gives one slot fewer
	// than the host has cores, and at least one. Unless the ports are listed, a cgroup's memory limit can lower their
	// number. See [SlotPorts].
	SupervisorSlotsPorts = key("supervisor.slots.ports", any([]int{6700, 6701, 6702, 6703}), portsOrAuto)
	// slotsPortsBase is the first of the consecutive ports that a supervisor uses when it computes its slots, as with
	// `auto`.
	slotsPortsBase = key("supervisor.slots.ports.base", 6700, port)
	// SupervisorThriftPort is the supervisor's Thrift port. If it is 0, or if the default port is taken, the supervisor
	// uses any free port.
	SupervisorThriftPort = key("supervisor.thrift.port", 6628, between(0, math.MaxUint16))
	// SupervisorMaxBufferSize is the size of the largest Thrift request that a supervisor accepts, in bytes.
	SupervisorMaxBufferSize = key("supervisor.thrift.max_buffer_size", 1<<20, atLeast(1<<10))
	// SupervisorHeartbeatFrequencySecs is how often a supervisor writes its heartbeat to ZooKeeper.
	SupervisorHeartbeatFrequencySecs = seconds(key("supervisor.heartbeat.frequency.secs", 5, atLeast(1)))
	// SupervisorWorkerStartTimeoutSecs is how long a supervisor waits for a new worker's first heartbeat before it
	// restarts the worker.
	SupervisorWorkerStartTimeoutSecs = seconds(key("supervisor.worker.start.timeout.secs", 120, atLeast(1)))
	// SupervisorWorkerTimeoutSecs is how long a worker may send no heartbeat before its supervisor restarts it.
	SupervisorWorkerTimeoutSecs = seconds(key("supervisor.worker.timeout.secs", 30, atLeast(1)))
	// SupervisorWorkerShutdownSleepSecs is how long a worker has to shut down after SIGTERM, before it gets SIGKILL.
	SupervisorWorkerShutdownSleepSecs = seconds(key("supervisor.worker.shutdown.sleep.secs", 3, atLeast(0)))
	// SupervisorStopsWorkers makes a supervisor stop its workers when it is stopped. Otherwise they keep running, and
	// the next supervisor adopts them. A container's main process always stops them.
	SupervisorStopsWorkers = key("gale.supervisor.stop.workers", false, boolean)
	// supervisorWorkerMemoryMB is the soft memory limit of this host's native workers, in MiB, unless another setting
	// gives them one. If it is unset and the supervisor's cgroup has a memory limit, it is 80% of a slot's share.
	supervisorWorkerMemoryMB = optionalKey("gale.supervisor.worker.memory.mb", amount)
	// ExecutorMetricsFrequencySecs is how often a worker's metrics are written to ZooKeeper.
	ExecutorMetricsFrequencySecs = seconds(key("executor.metrics.frequency.secs", 60, atLeast(1)))
	// HealthCheckDir is the directory of the host's health check scripts. A supervisor runs every executable in it. A
	// check fails if it exits with an error, or prints a line that starts with `ERROR`.
	HealthCheckDir = key("storm.health.check.dir", "healthchecks", text)
	// HealthCheckTimeoutMS is how long each health check script may run before it is killed.
	HealthCheckTimeoutMS = key("storm.health.check.timeout.ms", 5000, atLeast(1))
	// HealthCheckFailOnTimeouts counts a health check script that times out as failed.
	HealthCheckFailOnTimeouts = key("storm.health.check.fail.on.timeouts", true, boolean)
)

const autoPorts = "auto"

func portsOrAuto(v any) (any, error) {
	if v == autoPorts {
		return v, nil
	}
	ports, err := listOf(port)(v)
	if _, isText := v.(string); err != nil && isText {
		return nil, fmt.Errorf("want a list of ports, or %s, not %s", autoPorts, describe(v))
	}
	return ports, err
}

// listsSlotPorts reports whether c names the ports itself. JStorm takes an empty list for none given.
func listsSlotPorts(c Config, jstorm bool) bool {
	value, set := SupervisorSlotsPorts.Lookup(c)
	ports, listed := value.([]int)
	return set && listed && (len(ports) > 0 || !jstorm)
}

// SlotPorts returns a supervisor's slot ports, sorted and without duplicates.
func SlotPorts(c Config) []int {
	ports, listed := SupervisorSlotsPorts.Get(c).([]int)
	if listed && (!IsJStorm(c) || listsSlotPorts(c, true)) {
		return slices.Compact(slices.Sorted(slices.Values(ports)))
	}
	ports = nil
	first := slotsPortsBase.Get(c)
	for i := range min(slotCount(c, !listed), math.MaxUint16+1-first) {
		ports = append(ports, first+i)
	}
	return ports
}
