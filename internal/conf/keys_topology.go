package conf

// Keys: Topologies. A value in Nimbus's `storm.yaml` is the default for every topology.
var (
	// TopologyName is the name that the topology was submitted under.
	TopologyName = optionalKey("topology.name", text)
	// TopologyWorkers is the number of worker processes that run the topology.
	TopologyWorkers = key("topology.workers", 1, atLeast(1))
	// TopologyTasks is a component's number of tasks. If it is unset, the number is the component's parallelism hint.
	TopologyTasks = optionalKey("topology.tasks", atLeast(0))
	// TopologyMaxTaskParallelism is the most tasks that a component may have. It caps topology.tasks and the
	// parallelism hint.
	TopologyMaxTaskParallelism = optionalKey("topology.max.task.parallelism", atLeast(1))
	// TopologyAckerExecutors is the number of ackers, and 0 turns the tracking of tuples off. If it is unset, there is
	// one for each worker. Native workers track tuples beside each spout, so they run no ackers and only reserve their
	// task ids.
	TopologyAckerExecutors = optionalKey("topology.acker.executors", atLeast(0))
	// TopologyEventLoggerExecutors is the number of event loggers, which record sampled tuples. A null means one for
	// each worker.
	TopologyEventLoggerExecutors = key("topology.eventlogger.executors", 0, atLeast(0))
	// TopologyMessageTimeoutSecs is how long a spout's tuple may take to be fully processed. After that, the spout is
	// told that it has failed.
	TopologyMessageTimeoutSecs = seconds(key("topology.message.timeout.secs", 30, atLeast(1)))
	// TopologyEnableMessageTimeouts turns topology.message.timeout.secs on. If it is false, tuples may stay pending
	// without limit.
	TopologyEnableMessageTimeouts = key("topology.enable.message.timeouts", true, boolean)
	// TopologyMaxSpoutPending is the most tuples that a spout task may have emitted and not yet seen acked or failed.
	// At the limit, the spout is not asked for more. If it is unset or 0, native workers use 32,768, or up to
	// 131,072 for a spout that feeds over 128 tasks. An exactly-once topology ignores it.
	TopologyMaxSpoutPending = optionalKey("topology.max.spout.pending", atLeast(0))
	// TopologyTickTupleFreqSecs is the time between a component's tick tuples. If it is unset or 0, the component gets
	// none.
	TopologyTickTupleFreqSecs = seconds(optionalKey("topology.tick.tuple.freq.secs", atLeast(0)))
	// TopologyExecutorReceiveBufferSize is the most tuples that may be queued for an executor.
	TopologyExecutorReceiveBufferSize = key("topology.executor.receive.buffer.size", 32768, atLeast(1))
	// TopologyDisableLoadAwareMessaging makes shuffle groupings spread tuples evenly, without regard to the receivers'
	// load and locality.
	TopologyDisableLoadAwareMessaging = key("topology.disable.loadaware.messaging", false, boolean)
	// TopologyMaxErrorReportPerInterval is the most errors that a task reports within
	// topology.error.throttle.interval.secs.
	TopologyMaxErrorReportPerInterval = key("topology.max.error.report.per.interval", 5, atLeast(0))
	// TopologyErrorThrottleIntervalSecs is the period to which topology.max.error.report.per.interval applies.
	TopologyErrorThrottleIntervalSecs = seconds(key("topology.error.throttle.interval.secs", 10, atLeast(0)))
	// TopologySubprocessTimeoutSecs is how long a shell component's process may be silent before it counts as hung. If
	// it is unset, supervisor.worker.timeout.secs applies.
	TopologySubprocessTimeoutSecs = seconds(optionalKey("topology.subprocess.timeout.secs", atLeast(1)))
	// TopologyWorkerTimeoutSecs raises supervisor.worker.timeout.secs for one topology's workers. A lower value has no
	// effect.
	TopologyWorkerTimeoutSecs = seconds(optionalKey("topology.worker.timeout.secs", atLeast(1)))
	// TopologyShellboltMaxPending is the most tuples that a shell bolt's process may have been sent and not yet have
	// reached. On the batched protocol, the default stands for 1,024 if the tuples are tracked.
	TopologyShellboltMaxPending = key("topology.shellbolt.max.pending", 100, atLeast(1))
	// TopologyMultilangSerializer chooses the encoding of the multilang protocol, JSON or MessagePack, by the name of
	// Storm's serializer class.
	TopologyMultilangSerializer = key("topology.multilang.serializer", "org.apache.storm.multilang.JsonSerializer", text)
	// TopologyEnvironment holds environment variables for the topology's workers.
	TopologyEnvironment = optionalKey("topology.environment", mapOf(text))
	// SpoutSingleThread forbids a spout's ack and fail methods to run at the same time as its other methods, even if
	// the spout supports that.
	SpoutSingleThread = key("spout.single.thread", false, boolean)
	// NettySyncMode makes a worker wait for the confirmation of each batch that it sends to another worker. A broken
	// connection then loses no tuples, but throughput is lower.
	NettySyncMode = key("storm.messaging.netty.sync.mode", false, boolean)
)
