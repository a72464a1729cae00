package mysql

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/gale/gale/connector"
	"github.com/gale/gale/connector/internal/sqlstore"
	"github.com/gale/gale/connector/sink"
	"github.com/gale/gale/topology"
)

func quote(name string) string { return "`" + strings.ReplaceAll(name, "`", "``") + "`" }

// Upsert uses VALUES(), the one form that both MySQL and MariaDB know.
func (dialect) Upsert(s *sqlstore.Session, b *sqlstore.Binding, rows [][]any) error {
	updates := make([]string, len(b.Columns))
	for i, c := range b.Columns {
		name := quote(c.Name)
		value := "VALUES(" + name + ")"
		if slices.Contains(b.Sum, i) {
			value = sqlstore.Sum(name, value)
		}
		updates[i] = name + " = " + value
	}
	return execInZone(s, b.Table, slices.Concat(rows...), func(x sqlstore.Syntax) string {
		return x.Insert(b.Table.Name, b.Columns, rows) + " ON DUPLICATE KEY UPDATE " + strings.Join(updates, ", ")
	})
}

// Delete casts each key to the type of its column. Otherwise the server would compare a number and a text as floats,
// and 0 would match any word.
func (dialect) Delete(s *sqlstore.Session, b *sqlstore.Binding, keys [][]any) (err error) {
	columns, parameters := b.Pick(b.DeleteKey), slices.Concat(keys...)
	for i, parameter := range parameters {
		c := columns[i%len(columns)]
		parameters[i], err = keyParameter(c, parameter)
		if err != nil {
			return sink.Rejected(fmt.Errorf("column %q: %w", c.Name, err))
		}
	}
	return execInZone(s, b.Table, parameters, func(x sqlstore.Syntax) string {
		plain := x.Placeholder
		x.Placeholder = func(n int, c sqlstore.Column, parameter any) string { return cast(plain(n, c, parameter), c) }
		return x.Delete(b.Table.Name, columns, keys)
	})
}

func keyParameter(c sqlstore.Column, parameter any) (any, error) {
	if flag, ok := parameter.(bool); ok {
		parameter = int64(0)
		if flag {
			parameter = int64(1)
		}
	}
	if raw, ok := parameter.([]byte); ok {
		parameter = string(raw)
	}
	switch c.Type {
	case sqlstore.Text, sqlstore.Binary:
		return fmt.Sprint(parameter), nil
	case sqlstore.Integer, sqlstore.Decimal, sqlstore.Float32, sqlstore.Float64:
		number, err := connector.DecimalOf(topology.String(fmt.Sprint(parameter)))
		if err != nil {
			return nil, err
		} else if c.Type == sqlstore.Float32 {
			return float64(float32(number.Float64())), nil
		}
		return number.String(), nil
	}
	return parameter, nil
}

// cast rounds a key in the same way as an insert does.
func cast(expression string, c sqlstore.Column) string {
	switch c.Type {
	case sqlstore.Integer, sqlstore.Decimal:
		return fmt.Sprintf("CAST(%s AS DECIMAL(65, %d))", expression, c.Scale)
	case sqlstore.DateTime, sqlstore.Instant:
		return fmt.Sprintf("CAST(%s AS DATETIME(%d))", expression, c.Scale)
	case sqlstore.Date:
		return "CAST(" + expression + " AS DATE)"
	}
	return expression
}

// execInZone runs a statement whose parameters may be instants. It replaces those with texts, in place.
//
// The server accepts a TIMESTAMP only as a wall-clock time in the session's zone, and with daylight saving time one
// wall-clock time can be two instants. Setting the session to UTC would change NOW() in defaults and triggers, and the
// meaning of texts. So for this statement only, the session gets its zone's current offset as a fixed zone, and texts
// are converted from the original zone.
func execInZone(s *sqlstore.Session, table *sqlstore.Table, parameters []any, statement func(sqlstore.Syntax) string) error {
	const leastOffset, greatestOffset = -12 * 60, 13 * 60 // MariaDB accepts few offsets outside this range.
	server := table.Server.(serverTime)
	offset, hasInstants := server.offset, false
	if !server.isFixed {
		offset = min(max(offset, leastOffset), greatestOffset)
	}
	zone := time.FixedZone("", offset*60)
	for i, parameter := range parameters {
		if at, ok := parameter.(time.Time); ok {
			parameters[i] = sqlstore.FormatWallClock(sqlstore.Column{}, at.In(zone))
			hasInstants = true
		}
	}
	if !hasInstants || server.isFixed {
		return s.Exec(statement(sqlstore.Syntax{Quote: quote, Placeholder: func(int, sqlstore.Column, any) string { return "?" }}), parameters...)
	}
	if err := s.Exec("SET @gale_zone = @@time_zone, time_zone = '" + time.Time{}.In(zone).Format("-07:00") + "'"); err != nil {
		return err
	}
	err := s.Exec(statement(sqlstore.Syntax{Quote: quote, Placeholder: fromSessionZone}), parameters...)
	return cmp.Or(err, s.Exec("SET time_zone = @gale_zone"))
}

func fromSessionZone(_ int, c sqlstore.Column, parameter any) string {
	// The zero date is in no zone.
	if text, ok := parameter.(string); ok && c.Type == sqlstore.Instant && !strings.HasPrefix(text, "0000") {
		return "CONVERT_TZ(?, @gale_zone, @@time_zone)"
	}
	return "?"
}

func (dialect) Staging() sqlstore.Staging {
	const ofTask = " FROM gale_staged WHERE namespace = ? AND checkpoint = ? AND task = ?"
	return sqlstore.Staging{
		Create: map[string]string{
			"gale_staged": `CREATE TABLE IF NOT EXISTS gale_staged (namespace CHAR(16) CHARACTER SET ascii, checkpoint BIGINT, task INT, batch BIGINT,
				content LONGBLOB NOT NULL, PRIMARY KEY (namespace, checkpoint, task, batch)) ENGINE InnoDB`,
			"gale_rejected": `CREATE TABLE IF NOT EXISTS gale_rejected (id BIGINT AUTO_INCREMENT PRIMARY KEY, at TIMESTAMP DEFAULT CURRENT_TIMESTAMP,
				target VARCHAR(64) NOT NULL, content LONGTEXT NOT NULL, error TEXT NOT NULL) CHARACTER SET utf8mb4 ENGINE InnoDB`,
		},
		Put:    "REPLACE INTO gale_staged VALUES (?, ?, ?, ?, ?)",
		Get:    "SELECT content" + ofTask + " AND batch = ? FOR UPDATE",
		Delete: "DELETE" + ofTask,
		List:   "SELECT DISTINCT checkpoint, task FROM gale_staged WHERE namespace = ? AND checkpoint > ? AND checkpoint <= ?",
		Reject: "INSERT INTO gale_rejected (target, content, error) VALUES (?, ?, ?)",
	}
}
