package conf

// Keys: Logs.
var (
	// StormLogDir is the directory of the log files. A relative path is resolved against the install directory.
	StormLogDir = key("storm.log.dir", "logs", text)
	// jstormLogDir is JStorm's name for storm.log.dir. It is used only if storm.log.dir is not set beside it.
	jstormLogDir = optionalKey("jstorm.log.dir", text)
	// WorkersArtifactsDir is the directory of the workers' logs, dumps and profiles. A relative path is resolved
	// against storm.log.dir.
	WorkersArtifactsDir = key("storm.workers.artifacts.dir", "workers-artifacts", text)
	// LogRotationSizeMB is the size at which the log of a daemon or a worker is rotated, in MiB.
	LogRotationSizeMB = key("gale.log.rotation.size.mb", 100, atLeast(1))
	// LogRetainedFiles is the number of rotated files that are kept of each log.
	LogRetainedFiles = key("gale.log.max.retained.files", 9, between(1, 1000))
	// EventLogRotationSizeMB is the size at which a worker's `events.log`, which holds sampled tuples, is rotated, in
	// MiB.
	EventLogRotationSizeMB = key("topology.eventlogger.rotation.size.mb", 100, atLeast(1))
	// EventLogRetainedFiles is the number of rotated files that are kept of each `events.log`.
	EventLogRetainedFiles = key("topology.eventlogger.max.retained.files", 5, between(1, 1000))
	// TopologyDebug makes workers log every tuple that is emitted. It is slow, and meant for debugging.
	TopologyDebug = key("topology.debug", false, boolean)
	// LogCleanupAgeMins is the age, in minutes, at which a supervisor deletes workers' logs and profiles.
	LogCleanupAgeMins = minutes(key("logviewer.cleanup.age.mins", 10080, atLeast(1)))
	// LogCleanupIntervalSecs is how often a supervisor looks for logs to delete.
	LogCleanupIntervalSecs = seconds(key("logviewer.cleanup.interval.secs", 600, atLeast(1)))
	// LogsMaxPerWorkerMB limits the log files of one topology on one port, in MiB. Above it, the oldest files are
	// deleted first.
	LogsMaxPerWorkerMB = key("logviewer.max.per.worker.logs.size.mb", 2048, atLeast(1))
	// LogsMaxSumMB limits the log files of all workers on a host together, in MiB.
	LogsMaxSumMB = key("logviewer.max.sum.worker.logs.size.mb", 4096, atLeast(1))
)
