package sqlstore

import (
	"fmt"
	"math/big"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/gale/gale/connector"
	"github.com/gale/gale/topology"
)

// Times has the settings time_format and time_zone, with their parsers.
type Times struct {
	connector.Times
	Location        *time.Location
	parse, parseUTC connector.TimeParser
}

// NewTimes checks the settings.
func NewTimes(settings connector.Times) (_ *Times, err error) {
	t := &Times{Times: settings}
	t.Location, err = settings.Zone()
	if err != nil {
		return nil, err
	}
	t.parse, err = settings.Parser()
	if err != nil {
		return nil, err
	}
	t.parseUTC, err = connector.Times{TimeFormat: settings.TimeFormat}.Parser()
	return t, err
}

// For converts a value to the time to store in a column. Unless the column holds instants, the result's wall-clock time
// is what must be stored. Digits beyond the column's precision are truncated, because a server that rounds could move a
// row to the next day.
func (t *Times) For(c Column, v topology.Value) (time.Time, error) {
	if v.Kind() == topology.KindBytes {
		v = topology.String(string(v.Bytes()))
	}
	at, err := t.parse(v)
	if err != nil {
		return at, err
	}
	at = at.In(t.Location)
	if c.Type != Instant && t.Location != time.UTC {
		// A text without a zone stays as it is, even in the hour that daylight saving time skips.
		if plain, err := t.parseUTC(v); err == nil && !plain.Equal(at) {
			at = plain
		}
	}
	step := time.Microsecond
	for digits := 6; c.Scale != AnyScale && digits > c.Scale; digits-- {
		step *= 10
	}
	return at.Truncate(step), nil
}

// FormatWallClock formats a time's date and time of day for a column, without its zone.
func FormatWallClock(c Column, at time.Time) string {
	if c.Type == Date {
		return at.Format(time.DateOnly)
	}
	return at.Format("2006-01-02 15:04:05.999999")
}

// InZone returns the instant at which the clocks in time_zone show the given wall-clock time.
func (t *Times) InZone(wallClock time.Time) time.Time {
	return time.Date(wallClock.Year(), wallClock.Month(), wallClock.Day(), wallClock.Hour(), wallClock.Minute(), wallClock.Second(), wallClock.Nanosecond(), t.Location)
}

// unix returns a Unix time in the unit of time_format, or else in milliseconds.
func (t *Times) unix(at time.Time) topology.Value {
	switch t.TimeFormat {
	case "unix_seconds":
		return topology.Int64(at.Unix())
	case "unix_micros":
		return topology.Int64(at.UnixMicro())
	case "unix_nanos":
		nanos := new(big.Int).Mul(big.NewInt(at.Unix()), big.NewInt(int64(time.Second)))
		return topology.BigInt(nanos.Add(nanos, big.NewInt(int64(at.Nanosecond()))))
	}
	return topology.Int64(at.UnixMilli())
}

// Adapt does the conversions that both dialects share, for a column that does not hold times. It fails for a value that
// the column would change. Lists and maps become JSON.
func Adapt(c Column, v topology.Value, times *Times) (topology.Value, error) {
	switch kind := v.Kind(); {
	case kind == topology.KindNull:
	case kind == topology.KindString || kind == topology.KindBytes:
		if c.Type == Text || c.Type == JSON {
			return v, CheckUTF8(v)
		}
	case kind == topology.KindList || kind == topology.KindMap || c.Type == JSON:
		text, err := connector.AppendJSON(nil, v)
		return topology.String(string(text)), err
	case kind == topology.KindTimestamp && c.Type == Integer:
		return times.unix(v.Time()), nil
	case kind == topology.KindDecimal && (c.Type == Integer || c.Type == Decimal):
		return FitScale(c, v)
	}
	return v, nil
}

// CheckUTF8 fails if a string or bytes value is not valid UTF-8.
func CheckUTF8(v topology.Value) error {
	if raw, _ := connector.Payload(v); !utf8.Valid(raw) {
		return fmt.Errorf("%.60q is no UTF-8, which text needs; convert it, or use a binary column", raw)
	}
	return nil
}

// FitScale drops a decimal's trailing zeros beyond the column's scale. It fails if any other digit lies beyond it.
func FitScale(c Column, decimal topology.Value) (topology.Value, error) {
	whole, fraction, _ := strings.Cut(decimal.String(), ".")
	if c.Scale == AnyScale || len(fraction) <= c.Scale {
		return decimal, nil
	}
	if strings.Trim(fraction[c.Scale:], "0") != "" {
		return decimal, fmt.Errorf("the decimal %.100v has more than the column's %d digits after the point; round it, or widen the column", decimal, c.Scale)
	}
	return topology.ParseDecimal(whole + "." + fraction[:c.Scale])
}
