package conf

// Keys of a supervisor.
var (
	// SupervisorSlotsPorts lists one port for each worker that the host may run.
	SupervisorSlotsPorts = key("supervisor.slots.ports", []int{6700, 6701, 6702, 6703}, listOf(port))
	// SupervisorHeartbeatFrequencySecs is the time between a supervisor's writes to the store.
	SupervisorHeartbeatFrequencySecs = key("supervisor.heartbeat.frequency.secs", 5, atLeast(1))
	// SupervisorWorkerStartTimeoutSecs is the time that a worker has for its first heartbeat.
	SupervisorWorkerStartTimeoutSecs = key("supervisor.worker.start.timeout.secs", 120, atLeast(1))
	// SupervisorWorkerTimeoutSecs is the silence after which a worker is restarted.
	SupervisorWorkerTimeoutSecs = key("supervisor.worker.timeout.secs", 30, atLeast(1))
	// SupervisorWorkerShutdownSleepSecs is the time between a worker's SIGTERM and its SIGKILL.
	SupervisorWorkerShutdownSleepSecs = key("supervisor.worker.shutdown.sleep.secs", 3, atLeast(0))
	// SupervisorStopsWorkers makes a supervisor stop its workers when it stops.
	SupervisorStopsWorkers = key("gale.supervisor.stop.workers", false, boolean)
	// ExecutorMetricsFrequencySecs is the time between writes of a worker's statistics to the store.
	ExecutorMetricsFrequencySecs = key("executor.metrics.frequency.secs", 60, atLeast(1))
	// WorkersArtifactsDir is the folder of the workers' logs. A relative one lies in storm.log.dir.
	WorkersArtifactsDir = key("storm.workers.artifacts.dir", "workers-artifacts", text)
)
