package mysql

import (
	"fmt"
	"strings"

	"github.com/gale/gale/connector/internal/sqlstore"
)

// serverTime describes how the server interprets times.
type serverTime struct {
	// offset is the current offset of the session's zone, in minutes east of UTC. isFixed is set if it never changes.
	offset  int
	isFixed bool
	// takesOffsets is set if the server accepts a text such as 2026-01-31 12:00:00+08:00.
	takesOffsets bool
}

var columnTypes = map[string]sqlstore.Type{
	"tinyint": sqlstore.Integer, "smallint": sqlstore.Integer, "mediumint": sqlstore.Integer, "int": sqlstore.Integer, "bigint": sqlstore.Integer,
	"decimal": sqlstore.Decimal, "float": sqlstore.Float32, "double": sqlstore.Float64, "json": sqlstore.JSON,
	"char": sqlstore.Text, "varchar": sqlstore.Text, "tinytext": sqlstore.Text, "text": sqlstore.Text, "mediumtext": sqlstore.Text, "longtext": sqlstore.Text,
	"binary": sqlstore.Binary, "varbinary": sqlstore.Binary, "tinyblob": sqlstore.Binary, "blob": sqlstore.Binary, "mediumblob": sqlstore.Binary, "longblob": sqlstore.Binary,
	"date": sqlstore.Date, "datetime": sqlstore.DateTime, "timestamp": sqlstore.Instant,
}

// describeQuery does not need the SELECT privilege on the table. A view has no engine, and counts as transactional.
const describeQuery = `SELECT COLUMN_NAME, DATA_TYPE, COALESCE(DATETIME_PRECISION, NUMERIC_SCALE, 0), IS_NULLABLE = 'NO', COLUMN_KEY = 'PRI',
	COALESCE((SELECT TRANSACTIONS = 'NO' FROM information_schema.ENGINES WHERE ENGINE =
		(SELECT ENGINE FROM information_schema.TABLES WHERE TABLE_SCHEMA = DATABASE() AND TABLE_NAME = ? LIMIT 1)), 0),
	TIMESTAMPDIFF(MINUTE, UTC_TIMESTAMP(), NOW()), IF(@@time_zone = 'SYSTEM', @@system_time_zone, @@time_zone), VERSION()
	FROM information_schema.COLUMNS WHERE TABLE_SCHEMA = DATABASE() AND TABLE_NAME = ? ORDER BY ORDINAL_POSITION`

func (dialect) Describe(s *sqlstore.Session, name string) (*sqlstore.Table, error) {
	rows, err := s.Query(describeQuery, name, name)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	table := &sqlstore.Table{Name: quote(name)}
	var key []string
	var offset int
	var zone, version string
	for rows.Next() {
		var c sqlstore.Column
		var typeName string
		var isKey bool
		if err := rows.Scan(&c.Name, &typeName, &c.Scale, &c.NotNull, &isKey, &table.NoRollback, &offset, &zone, &version); err != nil {
			return nil, err
		}
		c.Type = columnTypes[typeName]
		table.Columns = append(table.Columns, c)
		if isKey {
			key = append(key, c.Name)
		}
	}
	if err := rows.Err(); err != nil {
		return nil, err
	}
	if len(table.Columns) == 0 {
		return nil, fmt.Errorf("the table %s doesn't exist, or the account has no privilege on it", table.Name)
	}
	if key != nil {
		table.Keys = [][]string{key}
	}
	// Only a zone with a colon, such as +03:00, is a fixed offset. A system zone that is abbreviated +03 today may have
	// had other offsets.
	table.Server = serverTime{offset, zone == "UTC" || strings.Contains(zone, ":"), takesOffsets(version)}
	return table, nil
}

// takesOffsets reports whether the server is MySQL 8.0.19 or later.
func takesOffsets(version string) bool {
	var major, minor, patch int
	_, _ = fmt.Sscanf(version, "%d.%d.%d", &major, &minor, &patch) // Parts that do not parse stay 0.
	return !strings.Contains(version, "MariaDB") && (major > 8 || major == 8 && (minor > 0 || patch >= 19))
}
