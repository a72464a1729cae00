package format

import (
	"fmt"
	"time"

	"github.com/gale/gale/connector"
	"github.com/gale/gale/topology"
)

// times is a [connector.Times] with its parser and its zone.
type times struct {
	parse connector.TimeParser
	zone  *time.Location
}

func newTimes(settings connector.Times) (*times, error) {
	parse, err := settings.Parser()
	if err != nil {
		return nil, err
	}
	zone, err := settings.Zone()
	return &times{parse, zone}, err
}

// These are the Unix times of the years 1 and 10000. RFC 3339 and Protobuf cannot represent times outside that range.
const firstSecond, endSecond = -62135596800, 253402300800

func checkSeconds(seconds int64) error {
	if seconds < firstSecond || seconds >= endSecond {
		return fmt.Errorf("the time %d s after 1970 lies outside the years 1 to 9999", seconds)
	}
	return nil
}

func (t *times) timeOf(v topology.Value) (time.Time, error) {
	at, err := t.parse(v)
	if err != nil {
		return at, err
	}
	return at, checkSeconds(at.Unix())
}

// toWallClock returns the UTC time that has the same date and time of day as at has in the zone.
func (t *times) toWallClock(at time.Time) time.Time {
	_, offset := at.In(t.zone).Zone()
	return at.Add(time.Duration(offset) * time.Second).UTC()
}

func (t *times) fromWallClock(wall time.Time) (time.Time, error) {
	at := time.Date(wall.Year(), wall.Month(), wall.Day(), wall.Hour(), wall.Minute(), wall.Second(), wall.Nanosecond(), t.zone)
	if !t.toWallClock(at).Equal(wall) {
		return at, fmt.Errorf("the clocks of %v skip %s; check time_zone", t.zone, wall.Format(time.DateTime))
	}
	return at, nil
}

func fromUnix(n int64, unit time.Duration) (time.Time, error) {
	perSecond := int64(time.Second / unit)
	at := time.Unix(n/perSecond, n%perSecond*int64(unit)).UTC()
	return at, checkSeconds(at.Unix())
}

// toUnix converts a time to a count of units. It truncates finer digits, as Java's Avro does, because the current time
// would never fit a field of milliseconds otherwise.
func toUnix(at time.Time, unit time.Duration) (int64, error) {
	at = at.Truncate(unit)
	n := at.Unix()*int64(time.Second/unit) + int64(at.Nanosecond())/int64(unit)
	if back, _ := fromUnix(n, unit); !back.Equal(at) {
		return 0, fmt.Errorf("%s does not fit 64 bits in the schema's unit of %v", at.Format(time.RFC3339Nano), unit)
	}
	return n, nil
}
