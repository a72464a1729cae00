package conf

// Keys of the logs.
var (
	// StormLogDir is the directory of the logs.
	StormLogDir = key("storm.log.dir", "logs", text)
	// jstormLogDir stands for storm.log.dir in a layer that lacks it.
	jstormLogDir = optionalKey("jstorm.log.dir", text)
	// WorkersArtifactsDir is the directory of the workers' logs. A relative one lies in storm.log.dir.
	WorkersArtifactsDir = key("storm.workers.artifacts.dir", "workers-artifacts", text)
	// LogRotationSizeMB is the size, in MiB, at which the log of a daemon or a worker is rotated.
	LogRotationSizeMB = key("gale.log.rotation.size.mb", 100, atLeast(1))
	// LogRetainedFiles is the number of rotated files that are kept of each log.
	LogRetainedFiles = key("gale.log.max.retained.files", 9, between(1, 1000))
	// EventLogRotationSizeMB is the size, in MiB, at which events.log is rotated.
	EventLogRotationSizeMB = key("topology.eventlogger.rotation.size.mb", 100, atLeast(1))
	// EventLogRetainedFiles is the number of its rotated files that are kept.
	EventLogRetainedFiles = key("topology.eventlogger.max.retained.files", 5, between(1, 1000))
	// TopologyDebug makes workers log every tuple that is emitted.
	TopologyDebug = key("topology.debug", false, boolean)
	// LogCleanupAgeMins is the age at which a supervisor deletes workers' logs and profiles.
	LogCleanupAgeMins = minutes(key("logviewer.cleanup.age.mins", 10080, atLeast(1)))
	// LogCleanupIntervalSecs is the time between two such rounds.
	LogCleanupIntervalSecs = seconds(key("logviewer.cleanup.interval.secs", 600, atLeast(1)))
	// LogsMaxPerWorkerMB caps the files of one topology on one port, in MiB. The oldest go first.
	LogsMaxPerWorkerMB = key("logviewer.max.per.worker.logs.size.mb", 2048, atLeast(1))
	// LogsMaxSumMB caps those of all workers of the host, in MiB.
	LogsMaxSumMB = key("logviewer.max.sum.worker.logs.size.mb", 4096, atLeast(1))
)
