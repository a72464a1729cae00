package conf

// Keys: Event time, checkpoints and dead letters.
var (
	// EventTimeDelayMillis makes the component on which it is set emit watermarks. The watermark lags this far behind
	// the latest event time that the component has emitted, so set it to how far records can be out of order.
	EventTimeDelayMillis = milliseconds(optionalKey("gale.event.time.delay.ms", atLeast(0)))
	// EventTimeIdleMillis is how long a source of watermarks, or one of its partitions, may have no input before it
	// counts as idle and stops holding the watermark back. With 0 it never counts as idle.
	EventTimeIdleMillis = milliseconds(key("gale.event.time.idle.ms", 60_000, atLeast(0)))
	// EventTimeMaxAheadMillis is how far an event time may be ahead of the host's clock and still advance the
	// watermark. Raise it only for data that is dated in the future on purpose.
	EventTimeMaxAheadMillis = milliseconds(key("gale.event.time.max.ahead.ms", 0, atLeast(0)))

	// CheckpointsEnabled turns checkpoints on for any topology that has keyed state, timers or windows. If it is false,
	// those are lost when their task restarts. An exactly-once topology always takes checkpoints.
	CheckpointsEnabled = key("gale.checkpoint.enabled", true, boolean)
	// ExactlyOnce turns on exactly-once processing for a native topology: every failure rolls the whole topology back
	// to its last checkpoint, and its sinks write in transactions.
	ExactlyOnce = key("gale.exactly.once", false, boolean)
	// CheckpointDir is where checkpoints are stored: a directory that all hosts share, or an s3:// URL. If it is unset,
	// Nimbus stores and replicates them.
	CheckpointDir = optionalKey("gale.checkpoint.dir", text)
	// CheckpointIntervalMillis is the time from the start of one checkpoint to the start of the next. Slow checkpoints
	// are taken less often.
	CheckpointIntervalMillis = milliseconds(key("topology.state.checkpoint.interval.ms", 1000, atLeast(10)))
	// CheckpointTimeoutSecs is how long a checkpoint may make no progress before the topology rolls back to the
	// previous one.
	CheckpointTimeoutSecs = seconds(key("gale.checkpoint.timeout.secs", 600, atLeast(1)))
	// CheckpointFrom is the location of the savepoint that a topology starts from. `gale submit --from` sets it.
	CheckpointFrom = optionalKey("gale.checkpoint.from", text)
	// CheckpointFresh starts a topology with empty state, and not from the last checkpoint of the topology that had its
	// name. `gale submit --fresh` sets it.
	CheckpointFresh = optionalKey("gale.checkpoint.fresh", boolean)
	// CheckpointDropUnknown lets a topology start from a checkpoint that holds state which the topology no longer
	// declares, and discards that state. Otherwise such a start is refused.
	CheckpointDropUnknown = key("gale.checkpoint.drop.unknown", false, boolean)
	// CheckpointRetentionDays is how many days Nimbus keeps the checkpoints of a killed topology, so that a new submit
	// can resume from them.
	CheckpointRetentionDays = days(key("gale.nimbus.checkpoint.retention.days", 30, atLeast(1)))
	// DeadLettersMaxMB is the most that a topology's dead letters may take, in MiB. At the limit, a task that has
	// another dead letter waits until you delete some.
	DeadLettersMaxMB = key("gale.dead.letters.max.mb", 256, atLeast(1))
	// DeadLettersMaxInARow is how many tuples in a row a sink's store may reject and have sent to the dead letters.
	// Beyond that, the store itself is assumed to be broken, and the stream waits until it accepts a tuple again. With
	// the default value, the limit is 5 until the store has accepted its first tuple.
	DeadLettersMaxInARow = key("gale.dead.letters.max.consecutive", 100, atLeast(1))
)
