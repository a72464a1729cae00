package conf

import (
	"fmt"
	"math"
	"slices"
)

// Keys of a supervisor.
var (
	// SupervisorSlotsPorts lists one port for each worker that the host may run.
	// "auto" gives one slot less than the host has cores, and at least one. See [SlotPorts].
	SupervisorSlotsPorts = key("supervisor.slots.ports", any([]int{6700, 6701, 6702, 6703}), portsOrAuto)
	// slotsPortsBase is the first port of "auto".
	slotsPortsBase = key("supervisor.slots.ports.base", 6700, port)
	// SupervisorThriftPort is the port of the supervisor's service. With 0, or if the default is taken, any free one is used.
	SupervisorThriftPort = key("supervisor.thrift.port", 6628, between(0, math.MaxUint16))
	// SupervisorMaxBufferSize is the size in bytes of its largest request.
	SupervisorMaxBufferSize = key("supervisor.thrift.max_buffer_size", 1<<20, atLeast(1<<10))
	// SupervisorHeartbeatFrequencySecs is the time between a supervisor's writes to the store.
	SupervisorHeartbeatFrequencySecs = seconds(key("supervisor.heartbeat.frequency.secs", 5, atLeast(1)))
	// SupervisorWorkerStartTimeoutSecs is the time that a worker has for its first heartbeat.
	SupervisorWorkerStartTimeoutSecs = seconds(key("supervisor.worker.start.timeout.secs", 120, atLeast(1)))
	// SupervisorWorkerTimeoutSecs is the silence after which a worker is restarted.
	SupervisorWorkerTimeoutSecs = seconds(key("supervisor.worker.timeout.secs", 30, atLeast(1)))
	// SupervisorWorkerShutdownSleepSecs is the time between a worker's SIGTERM and its SIGKILL.
	SupervisorWorkerShutdownSleepSecs = seconds(key("supervisor.worker.shutdown.sleep.secs", 3, atLeast(0)))
	// SupervisorStopsWorkers makes a supervisor stop its workers when it stops.
	SupervisorStopsWorkers = key("gale.supervisor.stop.workers", false, boolean)
	// ExecutorMetricsFrequencySecs is the time between writes of a worker's statistics to the store.
	ExecutorMetricsFrequencySecs = seconds(key("executor.metrics.frequency.secs", 60, atLeast(1)))
	// HealthCheckDir is the directory of the programs that judge the host's health.
	HealthCheckDir = key("storm.health.check.dir", "healthchecks", text)
	// HealthCheckTimeoutMS is the time that each of them has.
	HealthCheckTimeoutMS = key("storm.health.check.timeout.ms", 5000, atLeast(1))
	// HealthCheckFailOnTimeouts makes one that takes longer count as failed.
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

// SlotPorts returns a supervisor's slot ports, sorted and without duplicates.
func SlotPorts(c Config) []int {
	value, set := SupervisorSlotsPorts.Lookup(c)
	ports, listed := value.([]int)
	if listed && (!IsJStorm(c) || set && len(ports) > 0) {
		return slices.Compact(slices.Sorted(slices.Values(ports)))
	}
	ports = nil
	first := slotsPortsBase.Get(c)
	for i := range min(slotCount(c, !listed), math.MaxUint16+1-first) {
		ports = append(ports, first+i)
	}
	return ports
}
