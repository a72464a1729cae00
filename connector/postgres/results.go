package postgres

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/gale/gale/connector/internal/sqlstore"
	"github.com/gale/gale/topology"
)

// Value converts a cell of a lookup's result. JSON, and types that gale has no kind for, stay the server's text.
func (d dialect) Value(cell any, typeName string, times *sqlstore.Times) (topology.Value, error) {
	switch cell := cell.(type) {
	case nil:
		return topology.Value{}, nil
	case bool:
		return topology.Bool(cell), nil
	case int64:
		return topology.Int64(cell), nil
	case float64:
		if typeName == "FLOAT4" {
			return topology.Float32(float32(cell)), nil
		}
		return topology.Float64(cell), nil
	case time.Time:
		if typeName != "TIMESTAMPTZ" {
			cell = times.InZone(cell)
		}
		return topology.Timestamp(cell), nil
	case []byte:
		if typeName == "BYTEA" {
			return topology.Bytes(cell), nil
		}
		return topology.String(string(cell)), nil
	case string:
		if element, isArray := strings.CutPrefix(typeName, "_"); isArray {
			return d.list(cell, element, times)
		} else if typeName == "NUMERIC" {
			return numeric(cell)
		}
		return topology.String(cell), nil
	}
	return topology.Value{}, fmt.Errorf("the driver returns a %T for the type %s", cell, typeName)
}

// numeric returns a float for NaN and the infinities, which no decimal holds.
func numeric(text string) (topology.Value, error) {
	if text == "NaN" || strings.HasSuffix(text, "Infinity") {
		f, err := strconv.ParseFloat(text, 64)
		return topology.Float64(f), err
	}
	return topology.ParseDecimal(text)
}

// typeMaps pools pgx's type maps, which are not safe for concurrent use.
var typeMaps = sync.Pool{New: func() any { return pgtype.NewMap() }}

// decodedElements are the types that the driver decodes in a plain column, so that array elements are decoded alike.
var decodedElements = []string{"BOOL", "INT2", "INT4", "INT8", "FLOAT4", "FLOAT8", "BYTEA", "DATE", "TIMESTAMP", "TIMESTAMPTZ"}

// list converts an array's text to a list. Each further dimension becomes a nested list.
func (d dialect) list(text, elementType string, times *sqlstore.Times) (_ topology.Value, err error) {
	if elementType == "BOX" {
		return topology.String(text), nil // Only this type separates its elements with semicolons.
	}
	types := typeMaps.Get().(*pgtype.Map)
	defer typeMaps.Put(types)
	var array pgtype.Array[pgtype.Text]
	if err := types.Scan(pgtype.TextArrayOID, pgtype.TextFormatCode, []byte(text), &array); err != nil {
		return topology.Value{}, err
	}
	items := make([]topology.Value, len(array.Elements))
	for i, element := range array.Elements {
		if !element.Valid {
			continue
		}
		var cell any = element.String
		if t, ok := types.TypeForName(strings.ToLower(elementType)); ok && slices.Contains(decodedElements, elementType) {
			cell, err = t.Codec.DecodeDatabaseSQLValue(types, t.OID, pgtype.TextFormatCode, []byte(element.String))
			if err != nil {
				return topology.Value{}, err
			}
		}
		items[i], err = d.Value(cell, elementType, times)
		if err != nil {
			return topology.Value{}, err
		}
	}
	for i := len(array.Dims) - 1; i > 0; i-- {
		var lists []topology.Value
		for chunk := range slices.Chunk(items, max(int(array.Dims[i].Length), 1)) {
			lists = append(lists, topology.List(chunk...))
		}
		items = lists
	}
	return topology.List(items...), nil
}
