package conf

import "fmt"

// Keys: Connectors and replays.
var (
	// ConnectorOptions holds the settings of a connector. Set it on the component whose command is `gale-connector
	// NAME`.
	ConnectorOptions = optionalKey("gale.connector", mapOf(anything))
	// ReplayFrom is the start of the period that a replay's spouts read, in Unix milliseconds. `gale replay` sets it.
	ReplayFrom = optionalKey("gale.replay.from.ms", unixMillis)
	// ReplayTo is the end of the period that a replay's spouts read, in Unix milliseconds. Nimbus removes a topology
	// that has this key once all of its input is processed. `gale replay` sets it.
	ReplayTo = optionalKey("gale.replay.to.ms", unixMillis)
	// ReplayWarmUpMillis is how much of the start of a replay's period is read only to build up state, such as windows.
	// Sinks get no tuples from that time.
	ReplayWarmUpMillis = milliseconds(optionalKey("gale.replay.warm.up.ms", atLeast(0)))
	// ReplayCoolDownMillis is how much of the end of a replay's period is read only to complete windows. Sinks get no
	// tuples from that time.
	ReplayCoolDownMillis = milliseconds(optionalKey("gale.replay.cool.down.ms", atLeast(0)))
	// ReplayOf is the id of the topology that a replay runs again. The replay gets that topology's credentials if both
	// have the same owner.
	ReplayOf = optionalKey("gale.replay.of", text)
	// SpoutReadsPeriods declares that the spout on which it is set supports replays: it reads only from
	// gale.replay.from.ms to gale.replay.to.ms, and then ends its input. `gale replay` requires it of every spout that
	// is not a connector.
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
