package connector

import (
	"errors"
	"fmt"
	"math"
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/itchyny/timefmt-go"

	"github.com/gale/gale/topology"
)

// Times says how to parse a time from a text or a number.
//
// The zero value accepts RFC 3339; the same with a space for the T, without a zone, or as a date alone; and Unix
// milliseconds from 1973 to 2286. It refuses any other number, because the unit would be a guess.
type Times struct {
	// TimeFormat is the unit of all numbers (unix_seconds, unix_millis, unix_micros or unix_nanos), or a strptime
	// pattern such as "%d/%m/%Y %H:%M". The default text formats are still accepted with either. If it is rfc3339, only
	// RFC 3339 texts, which include a zone, are accepted.
	TimeFormat string `yaml:"time_format"`
	// TimeZone is the zone of times that have none of their own, such as Asia/Shanghai. The default is UTC.
	TimeZone string `yaml:"time_zone"`
}

// A TimeParser converts a timestamp, a text or a number to a time. It fails for null and for other kinds of value.
type TimeParser func(topology.Value) (time.Time, error)

var unixUnits = map[string]time.Duration{
	"unix_seconds": time.Second, "unix_millis": time.Millisecond, "unix_micros": time.Microsecond, "unix_nanos": time.Nanosecond,
}

// Zone returns the location that TimeZone names.
func (t Times) Zone() (*time.Location, error) {
	zone, err := time.LoadLocation(t.TimeZone)
	if err != nil {
		return nil, fmt.Errorf("time_zone: %w", err)
	}
	return zone, nil
}

// Parser validates the settings and returns a parser that applies them. The parser is safe for concurrent use.
func (t Times) Parser() (TimeParser, error) {
	parse, err := t.textParser()
	if err != nil {
		return nil, err
	}
	return func(v topology.Value) (time.Time, error) {
		// This is the usual time in a payload, and formatting it would take longer than the rest of its record.
		if t.TimeFormat == "" && v.Kind() == topology.KindInt64 && v.Int64() >= firstPlainMillis && v.Int64() < lastPlainMillis {
			return time.UnixMilli(v.Int64()), nil
		}
		var text string
		switch v.Kind() {
		case topology.KindTimestamp:
			return v.Time(), nil
		case topology.KindString, topology.KindFloat64, topology.KindInt32, topology.KindInt64, topology.KindBigInt, topology.KindDecimal:
			text = strings.TrimSpace(v.String())
		default:
			return time.Time{}, fmt.Errorf("the %v %.100q is no time", v.Kind(), v)
		}
		at, err := parse(text)
		if err != nil {
			return at, fmt.Errorf("%.100q does not fit time_format: %w", text, err)
		}
		return at, nil
	}, nil
}

func (t Times) textParser() (func(string) (time.Time, error), error) {
	zone, err := t.Zone()
	switch unit := unixUnits[t.TimeFormat]; {
	case err != nil:
		return nil, err
	case t.TimeFormat == "rfc3339":
		return func(text string) (time.Time, error) { return time.Parse(time.RFC3339, text) }, nil
	case strings.Contains(t.TimeFormat, "%"):
		byPattern, err := patternParser(t.TimeFormat, zone)
		return func(text string) (time.Time, error) {
			at, err := byPattern(text)
			if err != nil {
				if fallback, fallbackErr := parseDefault(text, 0, zone); fallbackErr == nil {
					return fallback, nil
				}
			}
			return at, err
		}, err
	case unit != 0 || t.TimeFormat == "":
		return func(text string) (time.Time, error) { return parseDefault(text, unit, zone) }, nil
	}
	return nil, fmt.Errorf("time_format must be rfc3339, unix_seconds, unix_millis, unix_micros, unix_nanos or a pattern of strptime, not %q", t.TimeFormat)
}

// defaultLayouts are the text formats that need no setting. Package time also accepts a fraction of a second in them,
// after a point or a comma.
var defaultLayouts = []string{
	time.RFC3339, "2006-01-02T15:04:05", "2006-01-02T15:04:05Z0700", "2006-01-02T15:04:05Z07", "2006-01-02T15:04:05 Z0700", "2006-01-02T15:04:05 Z07:00",
	"2006-01-02T15:04Z07:00", "2006-01-02T15:04", time.DateOnly,
}

// A number in this range is a plausible time in milliseconds (1973 to 2286), and in no other unit.
const firstPlainMillis, lastPlainMillis = 1e11, 1e13

// parseDefault parses a number in the given unit, or a text in one of defaultLayouts. unit is 0 if none is set.
func parseDefault(text string, unit time.Duration, zone *time.Location) (time.Time, error) {
	const dateLength = len(time.DateOnly)
	if len(text) < dateLength || text[4] != '-' {
		switch number, err := strconv.ParseFloat(text, 64); {
		case errors.Is(err, strconv.ErrSyntax):
		case unit != 0:
			return parseUnix(text, unit)
		case number >= firstPlainMillis && number < lastPlainMillis:
			return parseUnix(text, time.Millisecond)
		default:
			return time.Time{}, errors.New("its unit is not clear; set time_format to unix_seconds, unix_millis, unix_micros or unix_nanos")
		}
	}
	if len(text) > dateLength && text[dateLength] == ' ' {
		text = text[:dateLength] + "T" + text[dateLength+1:]
	}
	for _, layout := range defaultLayouts {
		if at, err := time.ParseInLocation(layout, text, zone); err == nil {
			return at, nil
		}
	}
	return time.Time{}, errors.New(`it is no time like 2026-01-31T12:00:00Z or 2026-01-31 12:00:00; set time_format to a pattern such as "%d/%m/%Y %H:%M:%S"`)
}

var (
	yearDirective = regexp.MustCompile(`%[-_0^#]?[YyFDGscxv+]`)
	// throughDay matches the start of a pattern, up to and including its day of the month.
	throughDay = regexp.MustCompile(`^.*?%[-_0]?[deFD]`)
	padding    = strings.NewReplacer("0", "", " ", "")
)

func patternParser(format string, zone *time.Location) (func(string) (time.Time, error), error) {
	if !yearDirective.MatchString(format) {
		return nil, fmt.Errorf("time_format %q has no year, so it cannot place a record in time", format)
	}
	start := throughDay.FindString(format)
	return func(text string) (time.Time, error) {
		t, err := timefmt.ParseInLocation(text, format, zone)
		// The library accepts the 30th of February as a day early in March. Formatting the result again detects that.
		plain := func(text string) string { return padding.Replace(strings.ToLower(text)) }
		if err == nil && t.Day() <= 3 && start != "" && !strings.HasPrefix(plain(text), plain(timefmt.Format(t, start))) {
			err = errors.New("the month has no such day")
		}
		return t, err
	}, nil
}

// maxSeconds is the Unix time of the year 10000.
const maxSeconds = 253402300800

// parseUnix parses a Unix time that may have a fraction. It avoids float64, which would lose the last digits.
func parseUnix(text string, unit time.Duration) (time.Time, error) {
	const precision, longest = 128, 64
	perSecond := int64(time.Second / unit)
	if whole, err := strconv.ParseInt(text, 10, 64); err == nil && math.Abs(float64(whole/perSecond)) < maxSeconds {
		return time.Unix(whole/perSecond, whole%perSecond*int64(unit)), nil
	}
	// This check bounds the exponent, which big.ParseFloat would otherwise expand in full.
	if rough, err := strconv.ParseFloat(text, 64); err != nil || len(text) > longest || math.IsNaN(rough) {
		return time.Time{}, errors.New("it is no number")
	} else if math.Abs(rough)/float64(perSecond) >= maxSeconds {
		return time.Time{}, errors.New(`in that unit it lies past the year 9999; if it is a spout's "time", use the field "timestamp", which needs no unit`)
	} else if rough == 0 {
		return time.Unix(0, 0), nil
	}
	number, _, err := big.ParseFloat(text, 10, precision, big.AwayFromZero)
	if err != nil {
		return time.Time{}, errors.New("it is no number")
	}
	nanos, _ := number.Mul(number, big.NewFloat(float64(unit))).Int(nil)
	seconds, rest := nanos.QuoRem(nanos, big.NewInt(int64(time.Second)), new(big.Int))
	return time.Unix(seconds.Int64(), rest.Int64()), nil
}
