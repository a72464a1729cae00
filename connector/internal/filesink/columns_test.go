package filesink

import (
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/gale/gale/connector"
	"github.com/gale/gale/topology"
)

func decimal(text string) topology.Value {
	v, _ := topology.ParseDecimal(text)
	return v
}

func TestValuesFitTheirColumnsOrAreRefused(t *testing.T) {
	text, noon := topology.String, time.Date(2026, 1, 31, 12, 0, 0, 0, time.UTC)
	none, newYork := connector.Times{}, connector.Times{TimeZone: "America/New_York"}
	for _, c := range []struct {
		kind  string
		times connector.Times
		v     topology.Value
		// want is the value in JSON, or a part of the error.
		want string
	}{
		{"timestamp", none, topology.Timestamp(noon.Add(1500)), `"2026-01-31 12:00:00.0000015"`},
		{"timestamp", none, text("2026-01-31 12:00:00"), `"2026-01-31 12:00:00.000"`},
		{"timestamp", none, text("2026-01-31T20:00:00.123456+08:00"), `"2026-01-31 12:00:00.123456"`},
		{"timestamp", newYork, text("2026-01-31 07:00:00"), `"2026-01-31 12:00:00.000"`},
		{"timestamp", none, topology.Int64(noon.UnixMilli()), `"2026-01-31 12:00:00.000"`},
		{"timestamp", none, topology.Int64(noon.Unix()), "set time_format to unix_seconds"},
		{"timestamp", connector.Times{TimeFormat: "unix_seconds"}, topology.Int64(noon.Unix()), `"2026-01-31 12:00:00.000"`},
		{"timestamp", none, topology.Timestamp(noon.AddDate(8000, 0, 0)), "four digits"},
		{"timestamp", none, topology.Value{}, ":null}"},
		{"date", newYork, text("2026-01-31"), `"2026-01-31"`},
		{"date", newYork, text("2026-01-31 00:00:00"), `"2026-01-31"`},
		{"date", newYork, topology.Timestamp(noon.Add(-12 * time.Hour)), `"2026-01-31"`},
		{"date", connector.Times{TimeZone: "America/Sao_Paulo"}, text("2018-11-04"), `"2018-11-04"`},
		{"date", none, topology.Timestamp(noon), "has a time of day"},
		{"decimal(5,2)", none, decimal("-999.9900"), `"-999.99"`},
		{"DECIMAL (5, 2)", none, topology.Int(7), `"7.00"`},
		{"decimal(5,2)", none, topology.Float64(0.1), `"0.10"`},
		{"decimal(5)", none, text("1e3"), `"1000"`},
		{"decimal(5,2)", none, decimal("1000"), "raise the column's precision"},
		{"decimal(5,2)", none, decimal("0.125"), "raise the column's scale"},
		{"bigint", none, decimal("12.00"), ":12}"},
		{"bigint", none, decimal("12.5"), "cannot hold"},
		{"bigint", none, decimal("9223372036854775808"), "cannot hold"},
		{"int", none, topology.Int64(1 << 31), "cannot hold"},
		{"double", none, decimal("12.5"), ":12.5}"},
		{"double", none, topology.Float64(math.NaN()), "cannot hold"},
		{"string", none, decimal("12.50"), `:"12.50"}`},
		{"string", none, topology.Timestamp(noon), `:"2026-01-31T12:00:00Z"}`},
		{"string", none, text("a\xff\xfeb"), `"a\ufffd\ufffdb"`},
		{"string", none, topology.Bytes([]byte("a")), "cannot hold"},
		{"binary", none, text("\xff"), `"/w=="`},
	} {
		l, err := layoutOf(connector.Table{Dir: "/t", Columns: []string{"c " + c.kind}, Times: c.times})
		if err != nil {
			t.Fatal(err)
		}
		v, err := l.fit(l.columns[0], c.v)
		var line []byte
		if err == nil {
			line, err = l.encode([]row{{values: []topology.Value{v}}})
		}
		if got := fmt.Sprintf("%s %v", line, err); !strings.Contains(got, c.want) {
			t.Errorf("%v as %s: got %s, want %s", c.v, c.kind, got, c.want)
		}
	}
}

func TestBadSettingsAreNamed(t *testing.T) {
	for want, table := range map[string]connector.Table{
		"decimal(PRECISION,SCALE)": {Columns: []string{"c decimal"}},
		"precision of 1 to 38":     {Columns: []string{"c decimal(39,0)"}},
		"scale that is no greater": {Columns: []string{"c decimal(2,3)"}},
		"the name of another":      {Columns: []string{"DT date"}},
		"parquet_timestamps must":  {ParquetTimestamps: "nanos"},
		"time_format must":         {Times: connector.Times{TimeFormat: "seconds"}},
	} {
		table.Dir = "/t"
		if _, err := layoutOf(table); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func FuzzColumns(f *testing.F) {
	f.Add("c decimal(38, 2)", "-12.5")
	f.Add("c timestamp", "1969-12-31 23:59:59.5")
	f.Add("c date", "0001-01-01")
	f.Fuzz(func(t *testing.T, column, text string) {
		l, err := layoutOf(connector.Table{Dir: "/t", Columns: []string{column}, Format: "parquet"})
		if err != nil {
			return
		}
		if v, err := l.fit(l.columns[0], topology.String(text)); err == nil {
			if _, err := l.encode([]row{{values: []topology.Value{v}}}); err != nil {
				t.Errorf("a value that fits cannot be written: %v", err)
			}
		}
	})
}
