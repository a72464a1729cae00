package filesink

import (
	"errors"
	"fmt"
	"math"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/gale/gale/connector"
	"github.com/gale/gale/topology"
)

type column struct {
	name, kind string
	// precision and scale are set for a decimal column.
	precision, scale int
}

var (
	plainKinds  = []string{"string", "binary", "boolean", "int", "bigint", "double", "date", "timestamp"}
	decimalKind = regexp.MustCompile(`^decimal ?\( ?(\d{1,4}) ?(?:, ?(\d{1,4}) ?)?\)$`)
)

// maxPrecision is the largest precision of a decimal in Hive, Spark, Trino and DuckDB.
const maxPrecision = 38

func parseColumn(text string) (c column, _ error) {
	if words := strings.Fields(text); len(words) > 1 {
		c.name, c.kind = words[0], strings.ToLower(strings.Join(words[1:], " "))
	}
	if slices.Contains(plainKinds, c.kind) {
		return c, nil
	}
	match := decimalKind.FindStringSubmatch(c.kind)
	if match == nil {
		return c, fmt.Errorf("a column is a name and one of the types %q or decimal(PRECISION,SCALE), not %q", plainKinds, text)
	}
	c.kind = "decimal"
	c.precision, _ = strconv.Atoi(match[1])
	c.scale, _ = strconv.Atoi(match[2]) // A missing scale is 0.
	if c.precision < 1 || c.precision > maxPrecision || c.scale > c.precision {
		return c, fmt.Errorf("a decimal has a precision of 1 to %d, and a scale that is no greater, unlike %q", maxPrecision, text)
	}
	return c, nil
}

func (c column) typeName() string {
	if c.kind == "decimal" {
		return fmt.Sprintf("decimal(%d,%d)", c.precision, c.scale)
	}
	return c.kind
}

// fit converts v to the column's type, or fails if the column cannot hold it. A date becomes a timestamp at midnight in
// UTC, and a decimal gets the column's scale.
func (l *layout) fit(c column, v topology.Value) (topology.Value, error) {
	if v.IsNull() {
		return v, nil
	}
	fitted, err := l.convert(c, v)
	if err != nil {
		return v, fmt.Errorf("the %s column %q cannot hold the %v %.100q: %w", c.typeName(), c.name, v.Kind(), v.String(), err)
	}
	return fitted, nil
}

var errOtherType = errors.New("convert it, or give the column another type")

func (l *layout) convert(c column, v topology.Value) (topology.Value, error) {
	kind := v.Kind()
	exact := kind == topology.KindInt32 || kind == topology.KindInt64 || kind == topology.KindBigInt || kind == topology.KindDecimal
	switch {
	case c.kind == "boolean" && kind == topology.KindBool, c.kind == "string" && kind == topology.KindString,
		c.kind == "binary" && (kind == topology.KindBytes || kind == topology.KindString):
		return v, nil
	case c.kind == "string" && kind != topology.KindBytes:
		raw, err := connector.Payload(v)
		return topology.String(string(raw)), err
	case c.kind == "int" && (exact || kind == topology.KindFloat64):
		return wholeNumber(v, math.MinInt32, math.MaxInt32)
	case c.kind == "bigint" && (exact || kind == topology.KindFloat64):
		return wholeNumber(v, math.MinInt64, math.MaxInt64)
	case c.kind == "double" && (exact && kind != topology.KindBigInt || kind == topology.KindFloat32 || kind == topology.KindFloat64):
		if f := v.Float64(); !math.IsNaN(f) && !math.IsInf(f, 0) {
			return topology.Float64(f), nil
		}
	case c.kind == "decimal":
		return c.decimal(v)
	case c.kind == "timestamp":
		at, err := l.timeOf(v)
		return topology.Timestamp(at), err
	case c.kind == "date":
		return l.dateOf(v)
	}
	return v, errOtherType
}

func wholeNumber(v topology.Value, least, most int64) (topology.Value, error) {
	if kind := v.Kind(); kind != topology.KindInt32 && kind != topology.KindInt64 {
		number, err := connector.DecimalOf(v)
		if err != nil {
			return v, errOtherType
		}
		whole, err := rescale(number, 0)
		if err != nil || !whole.IsInt64() {
			return v, errOtherType
		}
		v = topology.Int64(whole.Int64())
	}
	if v.Int64() < least || v.Int64() > most {
		return v, errOtherType
	}
	return v, nil
}

func powerOfTen(n int) *big.Int { return new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(n)), nil) }

// rescale returns the unscaled digits of the decimal v at another scale. It fails if that would round the value.
func rescale(v topology.Value, scale int) (*big.Int, error) {
	digits, has := v.Decimal()
	if has <= scale {
		return digits.Mul(digits, powerOfTen(scale-has)), nil
	}
	digits, rest := digits.QuoRem(digits, powerOfTen(has-scale), new(big.Int))
	if rest.Sign() != 0 {
		return nil, errors.New("it has more digits behind the point; round it, or raise the column's scale")
	}
	return digits, nil
}

func (c column) decimal(v topology.Value) (topology.Value, error) {
	v, err := connector.DecimalOf(v)
	if err != nil {
		return v, err
	}
	digits, err := rescale(v, c.scale)
	if err != nil {
		return v, err
	} else if digits.CmpAbs(powerOfTen(c.precision)) >= 0 {
		return v, errors.New("it has more digits before the point; raise the column's precision")
	}
	return topology.Decimal(digits, c.scale), nil
}

func (l *layout) timeOf(v topology.Value) (time.Time, error) {
	at, err := l.parseTime(v)
	if year := at.UTC().Year(); err == nil && (year < 0 || year > 9999) {
		err = errors.New("its year does not have four digits")
	}
	return at, err
}

// dateOf converts a value to a date. It accepts a time only if that is midnight, because the day of any other time
// depends on the time zone.
func (l *layout) dateOf(v topology.Value) (topology.Value, error) {
	// A plain date is parsed without a zone, because daylight saving time skips midnight on some days in some zones.
	if day, err := time.Parse(time.DateOnly, v.String()); err == nil && v.Kind() == topology.KindString {
		return topology.Timestamp(day), nil
	}
	at, err := l.timeOf(v)
	if err != nil {
		return v, err
	}
	for _, zone := range []*time.Location{l.timeZone, time.UTC} {
		if year, month, day := at.In(zone).Date(); at.Equal(time.Date(year, month, day, 0, 0, 0, 0, zone)) {
			return topology.Timestamp(time.Date(year, month, day, 0, 0, 0, 0, time.UTC)), nil
		}
	}
	return v, errors.New("it has a time of day, both in time_zone and in UTC; cut that off, or make the column a timestamp")
}

// validText replaces each byte that is not valid UTF-8 with U+FFFD. One such byte in a Parquet file makes DuckDB fail
// the query of the whole table.
func validText(v topology.Value) string {
	if text := v.String(); utf8.ValidString(text) {
		return text
	}
	return string([]rune(v.String()))
}

// isLossy reports whether writing a fitted value changes it, by truncating a timestamp or replacing invalid UTF-8.
func (l *layout) isLossy(c column, v topology.Value) bool {
	switch {
	case v.IsNull():
		return false
	case c.kind == "timestamp" && l.format == "parquet":
		return v.Time().Nanosecond()%int(resolutionOf(l.timestamps)) != 0
	}
	return c.kind == "string" && !utf8.ValidString(v.String())
}

func (l *layout) encode(rows []row) ([]byte, error) {
	if l.format == "parquet" {
		return l.parquet(rows)
	}
	return l.json(rows)
}
