package source

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/itchyny/timefmt-go"
	"github.com/tidwall/gjson"

	"github.com/gale/gale/connector"
)

// timeFinder returns the event time of a record.
type timeFinder = func(key, value []byte) (time.Time, error)

var unixUnits = map[string]time.Duration{
	"unix_seconds": time.Second, "unix_millis": time.Millisecond, "unix_micros": time.Microsecond, "unix_nanos": time.Nanosecond,
}

// timeFinderOf returns nil if records keep the time that their queue gives them.
func timeFinderOf(r connector.Reading) (timeFinder, error) {
	switch {
	case r.TimePath == "" && r.TimeFormat+r.TimeZone != "":
		return nil, errors.New("time_format and time_zone need a time_path")
	case r.TimePath == "":
		return r.EventTime, nil
	case r.EventTime != nil:
		return nil, errors.New("set EventTime or TimePath, and not both")
	}
	path, err := parsePath(r.TimePath)
	if err != nil {
		return nil, err
	}
	parse, err := timeParser(r.TimeFormat, r.TimeZone)
	return func(_, value []byte) (time.Time, error) {
		found := gjson.GetBytes(bytes.TrimPrefix(value, []byte("\uFEFF")), path)
		if found.Type != gjson.String && found.Type != gjson.Number {
			return time.Time{}, fmt.Errorf("the value is no JSON with a text or a number at time_path %s", r.TimePath)
		}
		text := found.Raw
		if found.Type == gjson.String {
			text = found.Str
		}
		t, err := parse(text)
		if err != nil {
			err = fmt.Errorf("%.100q at %s does not fit time_format: %w", text, r.TimePath, err)
		}
		return t, err
	}, err
}

var pathStep = regexp.MustCompile(`^(?:\.([^.\[\]*]+)|\[(\d+)\]|\['([^']+)'\]|\["([^"]+)"\])`)

// parsePath turns a JSON path of names and indexes into one of gjson.
func parsePath(jsonPath string) (string, error) {
	rest, rooted := strings.CutPrefix(jsonPath, "$")
	if !rooted && !strings.HasPrefix(rest, "[") {
		rest = "." + rest
	}
	var steps []string
	for len(steps) == 0 || rest != "" {
		match := pathStep.FindStringSubmatch(rest)
		if match == nil {
			return "", fmt.Errorf("time_path must be names and indexes, such as $.order.created or $['@timestamp'], not %q", jsonPath)
		}
		steps, rest = append(steps, gjson.Escape(strings.Join(match[1:], ""))), rest[len(match[0]):]
	}
	return strings.Join(steps, "."), nil
}

func timeParser(format, zoneName string) (func(string) (time.Time, error), error) {
	zone, err := time.LoadLocation(zoneName)
	switch unit := unixUnits[format]; {
	case err != nil:
		return nil, fmt.Errorf("time_zone: %w", err)
	case strings.Contains(format, "%"):
		return patternParser(format, zone)
	case zoneName != "":
		return nil, errors.New(`time_zone is for a time_format that is a pattern, such as "%Y-%m-%d %H:%M:%S"`)
	case unit != 0:
		return func(text string) (time.Time, error) { return parseUnix(text, unit) }, nil
	case format == "" || format == "rfc3339":
		return parseRFC3339, nil
	}
	return nil, fmt.Errorf("time_format must be rfc3339, unix_seconds, unix_millis, unix_micros, unix_nanos or a pattern of strptime, not %q", format)
}

var (
	yearDirective = regexp.MustCompile(`%[-_0^#]?[YyFDGscxv+]`)
	// throughDay matches a pattern up to its day of the month.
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
		// The library takes the 30th of February for a day early in March.
		plain := func(text string) string { return padding.Replace(strings.ToLower(text)) }
		if err == nil && t.Day() <= 3 && start != "" && !strings.HasPrefix(plain(text), plain(timefmt.Format(t, start))) {
			err = errors.New("the month has no such day")
		}
		return t, err
	}, nil
}

func parseRFC3339(text string) (time.Time, error) {
	t, err := time.Parse(time.RFC3339, text)
	if err != nil {
		return t, errors.New(`it is not like 2026-01-31T12:00:00Z; set a unit such as unix_millis, or a pattern such as "%Y-%m-%d %H:%M:%S"`)
	}
	return t, nil
}

// parseUnix keeps every digit, which a float64 would not.
func parseUnix(text string, unit time.Duration) (time.Time, error) {
	const precision, longest = 128, 64
	if whole, err := strconv.ParseInt(text, 10, 64); err == nil && math.Abs(float64(whole)) < math.MaxInt64/float64(unit) {
		return time.Unix(0, whole*int64(unit)), nil
	}
	// This bounds the exponent, which big.ParseFloat would work out in full.
	if rough, err := strconv.ParseFloat(text, 64); err != nil || len(text) > longest || math.IsNaN(rough) {
		return time.Time{}, errors.New("it is no number")
	} else if math.Abs(rough) >= math.MaxInt64/float64(unit) {
		return time.Time{}, errors.New("in that unit it lies outside the years 1678 to 2262")
	} else if rough == 0 {
		return time.Unix(0, 0), nil
	}
	number, _, err := big.ParseFloat(text, 10, precision, big.AwayFromZero)
	if err != nil {
		return time.Time{}, errors.New("it is no number")
	}
	nanos, _ := number.Mul(number, big.NewFloat(float64(unit))).Int64()
	return time.Unix(0, nanos), nil
}
