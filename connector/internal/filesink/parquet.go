package filesink

import (
	"bytes"
	"errors"
	"math/big"
	"time"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/deprecated"

	"github.com/gale/gale/topology"
)

// These are the forms of a timestamp. Parquet has deprecated int96, but Hive reads no other form before version 4.
const int96, millis, micros = "int96", "millis", "micros"

func resolutionOf(timestamps string) time.Duration {
	switch timestamps {
	case millis:
		return time.Millisecond
	case micros:
		return time.Microsecond
	}
	return time.Nanosecond
}

func (l *layout) parquet(rows []row) ([]byte, error) {
	group, encoders := parquet.Group{}, make([]cellEncoder, len(l.columns))
	for i, c := range l.columns {
		var node parquet.Node
		node, encoders[i] = l.parquetType(c)
		if node.Type().Kind() != parquet.FixedLenByteArray {
			node = parquet.Leaf(withoutLength{node.Type()})
		}
		group[c.name] = parquet.Optional(node)
	}
	// The schema sorts its columns by name.
	schema, indexes := parquet.NewSchema("row", group), make([]int, len(l.columns))
	for i, c := range l.columns {
		leaf, _ := schema.Lookup(c.name)
		indexes[i] = leaf.ColumnIndex
	}
	var file bytes.Buffer
	// Older versions of Hive and Spark can read only version 1 data pages and the plain encoding.
	w := parquet.NewWriter(&file, schema, parquet.Compression(&parquet.Snappy), parquet.DataPageVersion(1), parquet.DefaultEncoding(&parquet.Plain))
	for _, r := range rows {
		cells := make(parquet.Row, len(l.columns))
		for i, v := range r.values {
			cells[indexes[i]] = (parquet.Value{}).Level(0, 0, indexes[i])
			if !v.IsNull() {
				cells[indexes[i]] = encoders[i](v).Level(0, 1, indexes[i])
			}
		}
		if _, err := w.WriteRows([]parquet.Row{cells}); err != nil {
			return nil, errors.Join(err, w.Close())
		}
	}
	err := w.Close()
	return file.Bytes(), err
}

// withoutLength keeps the library from storing a number's width as its type_length. Hive compares the file's
// schema with a printed copy, which lacks that, and fails with "does not contain requested field".
type withoutLength struct{ parquet.Type }

func (withoutLength) Length() int { return 0 }

// A cellEncoder converts a value that fit has returned, and that is not null, to a Parquet value.
type cellEncoder func(topology.Value) parquet.Value

func (l *layout) parquetType(c column) (parquet.Node, cellEncoder) {
	switch c.kind {
	case "string":
		return parquet.String(), func(v topology.Value) parquet.Value { return parquet.ByteArrayValue([]byte(validText(v))) }
	case "boolean":
		return parquet.Leaf(parquet.BooleanType), func(v topology.Value) parquet.Value { return parquet.BooleanValue(v.Bool()) }
	case "int":
		return parquet.Int(32), func(v topology.Value) parquet.Value { return parquet.Int32Value(int32(v.Int64())) }
	case "bigint":
		return parquet.Int(64), func(v topology.Value) parquet.Value { return parquet.Int64Value(v.Int64()) }
	case "double":
		return parquet.Leaf(parquet.DoubleType), func(v topology.Value) parquet.Value { return parquet.DoubleValue(v.Float64()) }
	case "decimal":
		return c.decimalType()
	case "date":
		return parquet.Date(), func(v topology.Value) parquet.Value { return parquet.Int32Value(int32(unixDay(v.Time()))) }
	case "timestamp":
		return timestampType(l.timestamps)
	}
	return parquet.Leaf(parquet.ByteArrayType), func(v topology.Value) parquet.Value { return parquet.ByteArrayValue(v.Bytes()) }
}

// decimalType uses a byte array even for a small precision, because Hive 2 and 3 cannot read a decimal from an integer.
func (c column) decimalType() (parquet.Node, cellEncoder) {
	size := powerOfTen(c.precision).BitLen()/8 + 1
	modulus := new(big.Int).Lsh(big.NewInt(1), uint(8*size))
	return parquet.Decimal(c.scale, c.precision, parquet.FixedLenByteArrayType(size)), func(v topology.Value) parquet.Value {
		digits, _ := v.Decimal()
		return parquet.FixedLenByteArrayValue(digits.Mod(digits, modulus).FillBytes(make([]byte, size)))
	}
}

func timestampType(form string) (parquet.Node, cellEncoder) {
	switch form {
	case millis:
		return parquet.Timestamp(parquet.Millisecond), func(v topology.Value) parquet.Value { return parquet.Int64Value(v.Time().UnixMilli()) }
	case micros:
		return parquet.Timestamp(parquet.Microsecond), func(v topology.Value) parquet.Value { return parquet.Int64Value(v.Time().UnixMicro()) }
	}
	return parquet.Leaf(parquet.Int96Type), func(v topology.Value) parquet.Value {
		const julianDayOf1970 = 2_440_588
		nanosOfDay := v.Time().Sub(v.Time().Truncate(oneDay))
		return parquet.Int96Value(deprecated.Int96{uint32(nanosOfDay), uint32(nanosOfDay >> 32), uint32(unixDay(v.Time()) + julianDayOf1970)})
	}
}

const oneDay = 24 * time.Hour

func unixDay(t time.Time) int64 { return t.Truncate(oneDay).Unix() / int64(oneDay/time.Second) }
