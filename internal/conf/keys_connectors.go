package conf

import "fmt"

// Keys of connectors.
var (
	// ConnectorOptions, set on a component whose command is gale-connector NAME, holds that connector's settings.
	ConnectorOptions = optionalKey("gale.connector", mapOf(anything))
	// ReplayFrom is the start of the period that the spouts read, in Unix milliseconds. gale replay sets it.
	ReplayFrom = optionalKey("gale.replay.from.ms", unixMillis)
	// ReplayTo is its end. Nimbus removes such a topology once it has worked off its input.
	ReplayTo = optionalKey("gale.replay.to.ms", unixMillis)
	// ReplayWarmUpMillis is how much of that period's start is read only to warm state up. No sink gets a tuple of that time.
	ReplayWarmUpMillis = milliseconds(optionalKey("gale.replay.warm.up.ms", atLeast(0)))
	// ReplayCoolDownMillis is the same at its end.
	ReplayCoolDownMillis = milliseconds(optionalKey("gale.replay.cool.down.ms", atLeast(0)))
	// WindowSizeMillis is set by gale submit, on a bolt with tumbling or sliding windows in event time.
	WindowSizeMillis = milliseconds(optionalKey("gale.window.size.ms", atLeast(1)))
	// WindowOffsetMillis is set beside it if they tumble, and says where they begin.
	WindowOffsetMillis = milliseconds(optionalKey("gale.window.offset.ms", atLeast(0)))
	// WindowLatenessMillis is set beside it if they have an allowed lateness.
	WindowLatenessMillis = milliseconds(optionalKey("gale.window.lateness.ms", atLeast(0)))
	// ReplayOf is the id of the topology that is run again. The replay starts with its credentials, if both have the same owner.
	ReplayOf = optionalKey("gale.replay.of", text)
	// SpoutReadsPeriods, set on a spout, says that it heeds that period, and then ends.
	SpoutReadsPeriods = optionalKey("gale.spout.reads.periods", boolean)
)

func unixMillis(v any) (int64, error) {
	if n, ok := wholeNumber(v); ok && n >= 0 {
		return n, nil
	}
	return 0, fmt.Errorf("want the milliseconds since 1970, not %s", describe(v))
}

// ReplayWritePeriod returns the part of a replay's period whose results are written, in Unix milliseconds.
func ReplayWritePeriod(c Config) (from, to int64, replays bool) {
	to, replays = ReplayTo.Lookup(c)
	return ReplayFrom.Get(c) + int64(ReplayWarmUpMillis.Get(c)), to - int64(ReplayCoolDownMillis.Get(c)), replays
}
