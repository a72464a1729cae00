package mysql

import (
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/gale/gale/connector/internal/sqlstore"
	"github.com/gale/gale/topology"
)

var (
	number = regexp.MustCompile(`^[+-]?\d+(\.\d*)?$`)
	// withZone matches the formats of connector.Times that include a zone.
	withZone = regexp.MustCompile(`^\d{4}-\d\d-\d\d[T ]\d\d?:\d\d[:.,\d]* ?(Z|[+-][\d:]+)$`)
	// withOffset matches those of them that MySQL can parse itself.
	withOffset    = regexp.MustCompile(`:\d\d:\d\d(\.\d+)?[+-]\d\d:\d\d$`)
	withComma     = regexp.MustCompile(`(:\d\d),(\d+)$`)
	fraction      = regexp.MustCompile(`:\d\d?(\.\d+)`)
	zoneDirective = regexp.MustCompile(`%[-_0^#:]*[zZs+]`)
	// digitLayouts are the formats of the dates that the server parses from digits alone, by their length.
	digitLayouts = map[int]string{6: "060102", 8: "20060102", 12: "060102150405", 14: "20060102150405"}
)

// timeParameter converts a value for a column of times or dates. It returns a time.Time for an instant in a TIMESTAMP
// column, and otherwise a text for the server to parse. Unless time_format or time_zone says otherwise, a value that
// the server can parse is passed unchanged, because existing tables have rows that were written that way.
func timeParameter(server serverTime, c sqlstore.Column, v topology.Value, times *sqlstore.Times) (any, error) {
	text, isText := spelling(v)
	hasPattern, inSessionZone := strings.Contains(times.TimeFormat, "%"), false
	switch {
	case v.Kind() == topology.KindTimestamp || times.TimeFormat == "rfc3339":
	case number.MatchString(text):
		digits, _, _ := strings.Cut(text, ".")
		if times.TimeFormat != "" || !isDate(digits) {
			break
		} else if len(digits) == len("YYMMDDhhmmss") {
			return nil, fmt.Errorf(`%s may be Unix milliseconds or a date; set time_format to unix_millis or to "%%y%%m%%d%%H%%M%%S"`, text)
		} else if times.TimeZone == "" {
			return text, nil
		}
	case !isText || times.TimeZone != "":
	case withZone.MatchString(text):
		if server.takesOffsets && c.Type != sqlstore.Instant && withOffset.MatchString(text) && !strings.HasSuffix(text, "-00:00") {
			return cutFraction(text, c), nil
		}
	case !hasPattern:
		return cutFraction(withComma.ReplaceAllString(text, "$1.$2"), c), nil
	default:
		inSessionZone = !zoneDirective.MatchString(times.TimeFormat)
	}
	at, err := times.For(c, v)
	if err != nil {
		return nil, err
	} else if c.Type == sqlstore.Instant && !inSessionZone {
		return at, nil
	}
	return sqlstore.FormatWallClock(c, at), nil
}

// cutFraction drops the digits of a second beyond the column's precision. MySQL would round them, even into the next
// day.
func cutFraction(text string, c sqlstore.Column) string {
	at := fraction.FindStringSubmatchIndex(text)
	if at == nil {
		return text
	}
	point, end, digits := at[2], at[3], max(c.Scale, 0)
	if digits == 0 {
		return text[:point] + text[end:]
	}
	return text[:min(point+1+digits, end)] + text[end:]
}

func spelling(v topology.Value) (text string, isText bool) {
	if v.Kind() == topology.KindString || v.Kind() == topology.KindBytes {
		return strings.TrimSpace(string(v.Bytes())), true
	}
	return v.String(), false
}

func isDate(digits string) bool {
	_, err := time.Parse(digitLayouts[len(digits)], digits)
	return err == nil
}
