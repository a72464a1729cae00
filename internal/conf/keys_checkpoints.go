package conf

// Keys of event time, checkpoints and dead letters.
var (
	// EventTimeDelayMillis, set on a component, makes it a source of watermarks, which lag this far behind the times that it emits.
	EventTimeDelayMillis = milliseconds(optionalKey("gale.event.time.delay.ms", atLeast(0)))
	// EventTimeIdleMillis is how long such a source, or one of its partitions, may have nothing before others stop waiting for it. 0 means for ever.
	EventTimeIdleMillis = milliseconds(key("gale.event.time.idle.ms", 60_000, atLeast(0)))
	// EventTimeMaxAheadMillis is how far past the wall clock an event time may be and still move a watermark.
	EventTimeMaxAheadMillis = milliseconds(key("gale.event.time.max.ahead.ms", 0, atLeast(0)))

	// CheckpointsEnabled, if false, lets keyed state, timers and windows end with their task. An exactly-once topology ignores it.
	CheckpointsEnabled = key("gale.checkpoint.enabled", true, boolean)
	// ExactlyOnce makes every failure roll a native topology back, and its sinks write in transactions.
	ExactlyOnce = key("gale.exactly.once", false, boolean)
	// CheckpointDir is a directory that all hosts share, or an s3:// URL. Unset, Nimbus keeps the checkpoints.
	CheckpointDir = optionalKey("gale.checkpoint.dir", text)
	// CheckpointIntervalMillis is the time from the start of one checkpoint to that of the next.
	CheckpointIntervalMillis = milliseconds(key("topology.state.checkpoint.interval.ms", 1000, atLeast(10)))
	// CheckpointTimeoutSecs is how long a checkpoint may make no progress before the topology rolls back.
	CheckpointTimeoutSecs = seconds(key("gale.checkpoint.timeout.secs", 600, atLeast(1)))
	// CheckpointFrom is the savepoint that a topology starts from. gale submit --from sets it.
	CheckpointFrom = optionalKey("gale.checkpoint.from", text)
	// CheckpointFresh starts a topology empty, and not from the last checkpoint under its name. gale submit --fresh sets it.
	CheckpointFresh = optionalKey("gale.checkpoint.fresh", boolean)
	// CheckpointDropUnknown lets a topology start from a checkpoint that has state which it does not declare.
	CheckpointDropUnknown = key("gale.checkpoint.drop.unknown", false, boolean)
	// CheckpointRetentionDays is how long Nimbus keeps the checkpoints of a topology that was killed.
	CheckpointRetentionDays = days(key("gale.nimbus.checkpoint.retention.days", 30, atLeast(1)))
	// DeadLettersMaxMB bounds a topology's dead letters. When they reach it, the stream waits.
	DeadLettersMaxMB = key("gale.dead.letters.max.mb", 256, atLeast(1))
	// DeadLettersMaxInARow is how many tuples in a row a sink may reject. Past that it holds the stream, until it takes one again.
	DeadLettersMaxInARow = key("gale.dead.letters.max.consecutive", 100, atLeast(1))
	// SpoutReplays is set by gale submit, on a spout that can resume from a position.
	SpoutReplays = optionalKey("gale.spout.replays", boolean)
	// SpoutPartitioned is set by a connector, on its spout.
	SpoutPartitioned = optionalKey("gale.spout.partitioned", boolean)
	// ProgramResumes is set by gale submit, for a Go program whose library can resume from the checkpoints of an earlier submit.
	ProgramResumes = optionalKey("gale.program.resumes", boolean)
)
