package filesink

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/parquet-go/parquet-go"

	"github.com/gale/gale/connector"
	"github.com/gale/gale/topology"
)

// fit returns v as the column keeps it. A timestamp is in Unix milliseconds.
func (c column) fit(v topology.Value) (topology.Value, error) {
	kind := v.Kind()
	whole, fraction := kind == topology.KindInt32 || kind == topology.KindInt64, kind == topology.KindFloat32 || kind == topology.KindFloat64
	switch {
	case kind == topology.KindNull, c.kind == "boolean" && kind == topology.KindBool, c.kind == "string" && kind == topology.KindString,
		c.kind == "bigint" && whole, c.kind == "int" && whole && v.Int64() == int64(int32(v.Int64())):
		return v, nil
	case c.kind == "string" && kind != topology.KindBytes, c.kind == "binary" && (kind == topology.KindBytes || kind == topology.KindString):
		raw, err := connector.Payload(v)
		return topology.String(string(raw)), err
	case c.kind == "double" && (whole || fraction) && !math.IsNaN(v.Float64()) && !math.IsInf(v.Float64(), 0):
		return topology.Float64(v.Float64()), nil
	case c.kind == "timestamp" && whole && uint(time.UnixMilli(v.Int64()).UTC().Year()) < 10000:
		return v, nil
	case c.kind == "timestamp" && kind == topology.KindString:
		if t, err := time.Parse(time.RFC3339, v.String()); err == nil {
			return topology.Int64(t.UnixMilli()), nil
		}
	}
	return v, fmt.Errorf("the %s column %q cannot hold the %v %.100q", c.kind, c.name, kind, v.String())
}

func (l layout) encode(rows []row) ([]byte, error) {
	if l.format == "parquet" {
		return l.parquet(rows)
	}
	var lines []byte
	for _, r := range rows {
		var items []topology.Value
		for i, c := range l.columns {
			v := r.values[i]
			switch {
			case v.Kind() == topology.KindNull:
			case c.kind == "timestamp":
				v = topology.String(time.UnixMilli(v.Int64()).UTC().Format("2006-01-02 15:04:05.000"))
			case c.kind == "binary":
				v = topology.String(base64.StdEncoding.EncodeToString(v.Bytes()))
			}
			items = append(items, topology.String(c.name), v)
		}
		line, err := connector.AppendJSON(lines, topology.Map(items...))
		if err != nil {
			return nil, err
		}
		lines = append(line, '\n')
	}
	return lines, nil
}

func (l layout) parquet(rows []row) ([]byte, error) {
	nodes := map[string]parquet.Node{
		"string": parquet.String(), "binary": parquet.Leaf(parquet.ByteArrayType), "boolean": parquet.Leaf(parquet.BooleanType),
		"int": parquet.Int(32), "bigint": parquet.Int(64), "double": parquet.Leaf(parquet.DoubleType), "timestamp": parquet.Timestamp(parquet.Millisecond),
	}
	group := parquet.Group{}
	for _, c := range l.columns {
		group[c.name] = parquet.Optional(nodes[c.kind])
	}
	// The schema sorts its columns by name.
	schema, places := parquet.NewSchema("row", group), make([]int, len(l.columns))
	for i, c := range l.columns {
		leaf, _ := schema.Lookup(c.name)
		places[i] = leaf.ColumnIndex
	}
	var file bytes.Buffer
	// Older versions of Hive and Spark know only these pages and this encoding.
	w := parquet.NewWriter(&file, schema, parquet.Compression(&parquet.Snappy), parquet.DataPageVersion(1), parquet.DefaultEncoding(&parquet.Plain))
	for _, r := range rows {
		cells := make(parquet.Row, len(l.columns))
		for i, c := range l.columns {
			if cells[places[i]] = (parquet.Value{}).Level(0, 0, places[i]); r.values[i].Kind() != topology.KindNull {
				cells[places[i]] = c.cell(r.values[i]).Level(0, 1, places[i])
			}
		}
		if _, err := w.WriteRows([]parquet.Row{cells}); err != nil {
			return nil, errors.Join(err, w.Close())
		}
	}
	err := w.Close()
	return file.Bytes(), err
}

func (c column) cell(v topology.Value) parquet.Value {
	switch c.kind {
	case "boolean":
		return parquet.BooleanValue(v.Bool())
	case "int":
		return parquet.Int32Value(int32(v.Int64()))
	case "bigint", "timestamp":
		return parquet.Int64Value(v.Int64())
	case "double":
		return parquet.DoubleValue(v.Float64())
	}
	return parquet.ByteArrayValue(v.Bytes())
}
