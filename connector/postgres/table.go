package postgres

import (
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/gale/gale/connector/internal/sqlstore"
)

var columnTypes = map[string]sqlstore.Type{
	"int2": sqlstore.Integer, "int4": sqlstore.Integer, "int8": sqlstore.Integer,
	"numeric": sqlstore.Decimal, "float4": sqlstore.Float32, "float8": sqlstore.Float64,
	"bytea": sqlstore.Binary, "json": sqlstore.JSON, "jsonb": sqlstore.JSON, "uuid": sqlstore.UUID,
	"date": sqlstore.Date, "timestamp": sqlstore.DateTime, "timestamptz": sqlstore.Instant,
}

// describeQuery identifies types by their output functions, because a domain shares that with its base type. It lists
// only the unique indexes that ON CONFLICT can name by their columns alone.
const describeQuery = `SELECT c.oid::regclass::text,
	(SELECT json_agg(json_build_object('name', a.attname, 'notNull', a.attnotnull OR t.typnotnull,
			'output', COALESCE(e.typoutput, t.typoutput)::text, 'array', e.oid IS NOT NULL,
			'modifier', GREATEST(a.atttypmod, t.typtypmod, e.typtypmod)) ORDER BY a.attnum)
		FROM pg_attribute a JOIN pg_type t ON t.oid = a.atttypid LEFT JOIN pg_type b ON b.oid = t.typbasetype
		LEFT JOIN pg_type e ON t.typcategory = 'A' AND e.oid = COALESCE(b.typelem, t.typelem)
		WHERE a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped),
	(SELECT json_agg(ARRAY(SELECT attname FROM pg_attribute WHERE attrelid = c.oid AND attnum = ANY ((indkey::int2[])[0:indnkeyatts - 1]) ORDER BY attnum)
			ORDER BY indisprimary DESC, indexrelid)
		FROM pg_index WHERE indrelid = c.oid AND indisunique AND indisvalid AND indimmediate AND indpred IS NULL AND indexprs IS NULL)
	FROM pg_class c WHERE c.oid = to_regclass($1)`

func (dialect) Describe(s *sqlstore.Session, name string) (*sqlstore.Table, error) {
	table := new(sqlstore.Table)
	var columnsJSON, keysJSON []byte
	err := s.QueryRow(describeQuery, name).Scan(&table.Name, &columnsJSON, &keysJSON)
	if errors.Is(err, sql.ErrNoRows) {
		return nil, fmt.Errorf("the table %s does not exist; as in SQL, a name with capitals needs double quotes, and one outside the search path its schema", name)
	} else if err != nil {
		return nil, fmt.Errorf("the table %s: %w", name, err)
	}
	var columns []struct {
		Name, Output   string
		NotNull, Array bool
		Modifier       int
	}
	if err := errors.Join(decodeJSON(columnsJSON, &columns), decodeJSON(keysJSON, &table.Keys)); err != nil {
		return nil, err
	}
	for _, found := range columns {
		c := column(strings.TrimSuffix(strings.TrimSuffix(found.Output, "out"), "_"), found.Array, found.Modifier)
		c.Name, c.NotNull = found.Name, found.NotNull
		table.Columns = append(table.Columns, c)
	}
	return table, nil
}

// decodeJSON accepts SQL's null, which is what an aggregate of no rows returns.
func decodeJSON(text []byte, into any) error {
	if text == nil {
		return nil
	}
	return json.Unmarshal(text, into)
}

const noModifier = -1

// column returns a column of the named type, with the scale from the type's modifier.
func column(typeName string, isArray bool, modifier int) sqlstore.Column {
	c := sqlstore.Column{Type: columnTypes[typeName], Array: isArray, Scale: sqlstore.AnyScale}
	switch {
	case c.Type == sqlstore.Integer:
		c.Scale = 0
	case modifier == noModifier:
	case c.Type.IsTime():
		c.Scale = modifier
	case c.Type == sqlstore.Decimal:
		// After subtracting the header's length, the low 11 bits are the scale as a signed number.
		const header, mask, sign = 4, 0x7ff, 0x400
		c.Scale = max(((modifier-header)&mask^sign)-sign, 0)
	}
	return c
}
