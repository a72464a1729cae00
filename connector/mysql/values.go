package mysql

import (
	"errors"
	"fmt"
	"math"
	"math/big"
	"strings"
	"time"

	"github.com/gale/gale/connector"
	"github.com/gale/gale/connector/internal/sqlstore"
	"github.com/gale/gale/topology"
)

func (d dialect) Parameter(t *sqlstore.Table, c sqlstore.Column, v topology.Value, times *sqlstore.Times) (any, error) {
	switch {
	case v.IsNull():
		return nil, nil
	case c.Type.IsTime():
		return timeParameter(t.Server.(serverTime), c, v, times)
	case t == nil && v.Kind() == topology.KindTimestamp && !d.typed:
		return nil, errors.New("a timestamp needs a query that runs in UTC; set typed: true")
	case t == nil && v.Kind() == topology.KindTimestamp:
		return sqlstore.FormatWallClock(c, v.Time()), nil
	}
	// The server would round a fraction, and so could update or delete another row.
	if kind := v.Kind(); c.Type == sqlstore.Integer && kind != topology.KindInt64 && kind != topology.KindInt32 {
		if number, err := connector.DecimalOf(v); err == nil && strings.Contains(number.String(), ".") {
			v = number
		}
	}
	v, err := sqlstore.Adapt(c, v, times)
	if err != nil {
		return nil, err
	}
	switch v.Kind() {
	case topology.KindBool:
		return v.Bool(), nil
	case topology.KindInt32, topology.KindInt64:
		return v.Int64(), nil
	case topology.KindBigInt:
		// As a text, it could be compared as a float.
		if n := v.BigInt(); n.IsUint64() && (t == nil || c.Type == sqlstore.Integer) {
			return n.Uint64(), nil
		}
	case topology.KindFloat32, topology.KindFloat64:
		f := v.Float64()
		if math.IsNaN(f) || math.IsInf(f, 0) {
			return nil, fmt.Errorf("MySQL has no number %v; emit null in its place", f)
		}
		// For a wider column, a float32 is sent as its shortest text: 0.1 instead of 0.10000000149011612.
		if v.Kind() == topology.KindFloat64 || c.Type == sqlstore.Float32 {
			return f, nil
		}
	case topology.KindString:
		return v.String(), nil
	}
	raw, err := connector.Payload(v)
	return string(raw), err
}

func (d dialect) Value(cell any, typeName string, _ *sqlstore.Times) (topology.Value, error) {
	switch cell := cell.(type) {
	case nil:
		return topology.Value{}, nil
	case int64:
		return topology.Int64(cell), nil
	case float32:
		return topology.Float32(cell), nil
	case float64:
		return topology.Float64(cell), nil
	case []byte:
		return d.textValue(string(cell), typeName)
	}
	return topology.Value{}, fmt.Errorf("the driver returns a %T for the type %s", cell, typeName)
}

func (d dialect) textValue(text, typeName string) (topology.Value, error) {
	switch {
	case strings.Contains(typeName, "BLOB"), strings.Contains(typeName, "BINARY"), typeName == "BIT", typeName == "GEOMETRY", typeName == "VECTOR":
		return topology.Bytes([]byte(text)), nil
	case typeName == "UNSIGNED BIGINT":
		// The driver returns a text for a number that is too large for an int64.
		if n, ok := new(big.Int).SetString(text, 10); ok {
			return topology.BigInt(n), nil
		}
	case d.typed && typeName == "DECIMAL":
		return topology.ParseDecimal(text)
	case d.typed && (typeName == "DATE" || typeName == "DATETIME" || typeName == "TIMESTAMP"):
		// A date such as 0000-00-00 is not a valid time, and stays a text.
		if at, err := time.Parse(time.DateTime[:min(len(text), len(time.DateTime))], text); err == nil {
			return topology.Timestamp(at), nil
		}
	}
	return topology.String(text), nil
}
