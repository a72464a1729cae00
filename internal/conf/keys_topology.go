package conf

// Keys of a topology. The cluster's values are the defaults of every topology.
var (
	// TopologyName is the name that the topology was submitted under.
	TopologyName = optionalKey("topology.name", text)
	// TopologyWorkers is the number of worker processes.
	TopologyWorkers = key("topology.workers", 1, atLeast(1))
	// TopologyTasks is a component's number of tasks. Unset, it is the parallelism hint.
	TopologyTasks = optionalKey("topology.tasks", atLeast(0))
	// TopologyMaxTaskParallelism caps a component's number of tasks.
	TopologyMaxTaskParallelism = optionalKey("topology.max.task.parallelism", atLeast(1))
	// TopologyAckerExecutors turns tuple tracking off if 0. Unset, it is the number of workers.
	TopologyAckerExecutors = optionalKey("topology.acker.executors", atLeast(0))
	// TopologyEventLoggerExecutors is the number of event loggers. Null means one per worker.
	TopologyEventLoggerExecutors = key("topology.eventlogger.executors", 0, atLeast(0))
	// TopologyMessageTimeoutSecs is the time in which a spout's tuple must be fully processed.
	TopologyMessageTimeoutSecs = seconds(key("topology.message.timeout.secs", 30, atLeast(1)))
	// TopologyEnableMessageTimeouts lets tuples stay pending for ever if false.
	TopologyEnableMessageTimeouts = key("topology.enable.message.timeouts", true, boolean)
	// TopologyMaxSpoutPending caps each spout task's unfinished tuples. 0 is the same as unset.
	TopologyMaxSpoutPending = optionalKey("topology.max.spout.pending", atLeast(0))
	// TopologyTickTupleFreqSecs is the time between a component's ticks. Unset or 0, it gets none.
	TopologyTickTupleFreqSecs = seconds(optionalKey("topology.tick.tuple.freq.secs", atLeast(0)))
	// TopologyExecutorReceiveBufferSize is the number of tuples that may wait for an executor.
	TopologyExecutorReceiveBufferSize = key("topology.executor.receive.buffer.size", 32768, atLeast(1))
	// TopologyDisableLoadAwareMessaging makes shuffle groupings ignore load and locality.
	TopologyDisableLoadAwareMessaging = key("topology.disable.loadaware.messaging", false, boolean)
	// TopologyMaxErrorReportPerInterval caps the errors that a task reports in one interval.
	TopologyMaxErrorReportPerInterval = key("topology.max.error.report.per.interval", 5, atLeast(0))
	// TopologyErrorThrottleIntervalSecs is the length of that interval.
	TopologyErrorThrottleIntervalSecs = seconds(key("topology.error.throttle.interval.secs", 10, atLeast(0)))
	// TopologySubprocessTimeoutSecs is how long a shell component may stay silent.
	// Unset, it is supervisor.worker.timeout.secs.
	TopologySubprocessTimeoutSecs = seconds(optionalKey("topology.subprocess.timeout.secs", atLeast(1)))
	// TopologyWorkerTimeoutSecs lengthens supervisor.worker.timeout.secs for one topology.
	TopologyWorkerTimeoutSecs = seconds(optionalKey("topology.worker.timeout.secs", atLeast(1)))
	// TopologyShellboltMaxPending caps the tuples that wait to be written to a shell bolt.
	TopologyShellboltMaxPending = key("topology.shellbolt.max.pending", 100, atLeast(1))
	// TopologyMultilangSerializer names the encoding of the shell protocol, by its Java class.
	TopologyMultilangSerializer = key("topology.multilang.serializer", "org.apache.storm.multilang.JsonSerializer", text)
	// TopologyEnvironment holds environment variables for the workers.
	TopologyEnvironment = optionalKey("topology.environment", mapOf(text))
	// SpoutSingleThread forbids a spout's acks and fails to overlap with its other methods.
	SpoutSingleThread = key("spout.single.thread", false, boolean)
	// NettySyncMode makes a worker await the confirmation of each batch that it sends.
	NettySyncMode = key("storm.messaging.netty.sync.mode", false, boolean)
)
