package filesink

import (
	"time"

	"github.com/gale/gale/connector"
	"github.com/gale/gale/topology"
)

func (l *layout) json(rows []row) (lines []byte, err error) {
	var items []topology.Value
	for _, r := range rows {
		items = items[:0]
		for i, c := range l.columns {
			items = append(items, topology.String(c.name), c.jsonValue(r.values[i]))
		}
		lines, err = connector.AppendJSON(lines, topology.Map(items...))
		if err != nil {
			return nil, err
		}
		lines = append(lines, '\n')
	}
	return lines, nil
}

func (c column) jsonValue(v topology.Value) topology.Value {
	switch {
	case v.IsNull():
	case c.kind == "string":
		return topology.String(validText(v))
	case c.kind == "binary":
		return topology.Bytes(v.Bytes())
	case c.kind == "decimal":
		// Hive 4 and DuckDB would read a number as a double, and lose digits.
		return topology.String(v.String())
	case c.kind == "date":
		return topology.String(v.Time().Format(time.DateOnly))
	case c.kind == "timestamp" && v.Time().Nanosecond()%int(time.Millisecond) == 0:
		return topology.String(v.Time().Format(time.DateTime + ".000"))
	case c.kind == "timestamp":
		return topology.String(v.Time().Format(time.DateTime + ".999999999"))
	}
	return v
}
