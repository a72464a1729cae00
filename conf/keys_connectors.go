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
