package filesink

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/gale/gale/connector"
)

// layout has a table's validated settings.
type layout struct {
	dir, format string
	columns     []column
	// partitionKeys are the names of the partition columns, such as dt and hr.
	partitionKeys []string
	zone          *time.Location
	// parseTime and timeZone apply to the values of columns. zone applies to the partitions.
	parseTime connector.TimeParser
	timeZone  *time.Location
	// timestamps is the form of timestamps in Parquet. If it is not configured, it is empty until chooseTimestamps has
	// run.
	timestamps string
}

func layoutOf(t connector.Table) (l layout, err error) {
	l = layout{dir: path.Clean(t.Dir), format: cmp.Or(t.Format, "json"), timestamps: t.ParquetTimestamps}
	keys, known := map[string][]string{"": {"dt"}, "day": {"dt"}, "hour": {"dt", "hr"}, "none": nil}[t.Partition]
	l.partitionKeys = keys
	switch {
	case !path.IsAbs(t.Dir):
		return l, fmt.Errorf("dir must be an absolute path, since each worker has a folder of its own, and not %q", t.Dir)
	case l.format != "json" && l.format != "parquet":
		return l, fmt.Errorf("format must be json or parquet, not %q", t.Format)
	case !known:
		return l, fmt.Errorf("partition must be hour, day or none, not %q", t.Partition)
	case !slices.Contains([]string{"", int96, millis, micros}, l.timestamps):
		return l, fmt.Errorf("parquet_timestamps must be int96, millis or micros, not %q", l.timestamps)
	}
	l.parseTime, err = t.Parser()
	if err != nil {
		return l, err
	}
	l.timeZone, err = t.Times.Zone()
	if err != nil {
		return l, err
	}
	l.zone, err = time.LoadLocation(t.Zone)
	if err != nil {
		return l, fmt.Errorf("zone: %w", err)
	}
	taken := slices.Clone(l.partitionKeys)
	for _, text := range t.Columns {
		c, err := parseColumn(text)
		if err != nil {
			return l, err
		}
		if slices.Contains(taken, strings.ToLower(c.name)) {
			return l, fmt.Errorf("the column %q has the name of another, or of a partition folder", c.name)
		}
		l.columns, taken = append(l.columns, c), append(taken, strings.ToLower(c.name))
	}
	return l, connector.Required("columns", len(l.columns) > 0)
}

// partitionDir returns the directory for rows of time t, relative to the table's directory.
func (l *layout) partitionDir(t time.Time) string {
	return t.In(l.zone).Format(path.Join([]string{"dt=2006-01-02", "hr=15"}[:len(l.partitionKeys)]...))
}

// isPartitionStart reports whether a partition begins exactly at t.
func (l *layout) isPartitionStart(t time.Time) bool {
	return l.partitionDir(t) != l.partitionDir(t.Add(-time.Nanosecond))
}

func (l *layout) createTable(location string) string {
	quote := func(name string) string { return "`" + strings.ReplaceAll(name, "`", "``") + "`" }
	name := quote(regexp.MustCompile(`\W`).ReplaceAllString(path.Base(l.dir), "_"))
	var columns, keys []string
	for _, c := range l.columns {
		declared := strings.ToUpper(c.typeName())
		if c.kind == "binary" && l.format == "json" {
			// The JsonSerDe of Hive 2 and 3 throws on a BINARY column.
			declared = "STRING COMMENT 'Base64: read it with unbase64()'"
		}
		columns = append(columns, "  "+quote(c.name)+" "+declared)
	}
	text := fmt.Sprintf("CREATE EXTERNAL TABLE IF NOT EXISTS %s (\n%s\n)\n", name, strings.Join(columns, ",\n"))
	for _, key := range l.partitionKeys {
		keys = append(keys, quote(key)+" STRING")
	}
	if len(keys) > 0 {
		text += "PARTITIONED BY (" + strings.Join(keys, ", ") + ")\n"
	}
	if l.format == "json" {
		text += "ROW FORMAT SERDE 'org.apache.hive.hcatalog.data.JsonSerDe'\nSTORED AS TEXTFILE\n"
	} else {
		text += "STORED AS PARQUET\n"
	}
	text += "LOCATION '" + strings.NewReplacer(`\`, `\\`, `'`, `\'`).Replace(location) + "';\n"
	if len(keys) > 0 {
		text += "\n-- Again whenever there are new partitions:\nMSCK REPAIR TABLE " + name + ";\n"
	}
	return text
}
