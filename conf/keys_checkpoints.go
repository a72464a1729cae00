package conf

// Keys of event time and of exactly-once topologies.
var (
	// EventTimeDelayMillis, set on a component, makes it a source of watermarks, which lag this far behind the times that it emits.
	EventTimeDelayMillis = optionalKey("gale.event.time.delay.ms", atLeast(0))
	// EventTimeIdleMillis is how long such a source may emit nothing before others stop waiting for it. 0 means for ever.
	EventTimeIdleMillis = key("gale.event.time.idle.ms", 60_000, atLeast(0))

	// ExactlyOnce runs a native topology on checkpoints, in place of acks.
	ExactlyOnce = key("gale.exactly.once", false, boolean)
	// CheckpointDir is a folder that all hosts share, or an s3:// URL. Unset, checkpoints lie on the cluster's only host.
	CheckpointDir = optionalKey("gale.checkpoint.dir", text)
	// CheckpointIntervalMillis is the time from the start of one checkpoint to that of the next.
	CheckpointIntervalMillis = key("topology.state.checkpoint.interval.ms", 1000, atLeast(10))
	// CheckpointTimeoutSecs is how long a checkpoint may take before the topology rolls back.
	CheckpointTimeoutSecs = key("gale.checkpoint.timeout.secs", 600, atLeast(1))
	// CheckpointFrom is the savepoint that a topology starts from. gale submit --from sets it.
	CheckpointFrom = optionalKey("gale.checkpoint.from", text)
	// CheckpointDropUnknown lets a topology start from a savepoint that has state which it does not declare.
	CheckpointDropUnknown = key("gale.checkpoint.drop.unknown", false, boolean)
	// SpoutReplays is set by gale submit, on a spout that can resume from a position.
	SpoutReplays = optionalKey("gale.spout.replays", boolean)
)
