// Package mysql writes to MySQL or MariaDB, and looks rows up there.
package mysql

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"slices"
	"strings"
	"time"

	driver "github.com/go-sql-driver/mysql"

	"github.com/gale/gale/connector"
	"github.com/gale/gale/connector/sink"
	"github.com/gale/gale/topology"
)

// Server says how to reach a database.
type Server struct {
	// Address is host:port.
	Address  string           `yaml:"address"`
	Database string           `yaml:"database"`
	User     string           `yaml:"user"`
	Password connector.Secret `yaml:"password"`
	TLS      *connector.TLS   `yaml:"tls"`
}

func (s Server) validate() error {
	return cmp.Or(connector.Required("address", s.Address != ""), connector.Required("database", s.Database != ""))
}

const callTimeout = time.Minute

// open connects when the database is first used.
func (s Server) open(task *topology.Task) (_ *sql.DB, err error) {
	c := driver.NewConfig()
	c.Net, c.Addr, c.DBName, c.User = "tcp", s.Address, s.Database, s.User
	c.Timeout, c.ReadTimeout, c.WriteTimeout, c.Logger = 10*time.Second, callTimeout, callTimeout, &driver.NopLogger{}
	// A former primary refuses writes, and only a new connection finds the present one. 0 asks the server for its limit.
	c.RejectReadOnly, c.MaxAllowedPacket = true, 0
	if c.TLS, err = s.TLS.Config(task); err != nil {
		return nil, err
	}
	err = c.Apply(driver.BeforeConnect(func(_ context.Context, c *driver.Config) (err error) {
		c.Passwd, err = s.Password.Reveal(task)
		return err
	}))
	if err != nil {
		return nil, err
	}
	connect, err := driver.NewConnector(c)
	if err != nil {
		return nil, err
	}
	return sql.OpenDB(connect), nil
}

func quote(name string) string { return "`" + strings.ReplaceAll(name, "`", "``") + "`" }

// parameters returns a tuple's fields for the driver. Lists and maps become JSON.
func parameters(in topology.Tuple, fields []string) (row []any, bytes int, _ error) {
	for _, field := range fields {
		v := in.Field(field)
		bytes += 8
		switch v.Kind() {
		case topology.KindNull:
			row = append(row, nil)
		case topology.KindBool:
			row = append(row, v.Bool())
		case topology.KindInt32, topology.KindInt64:
			row = append(row, v.Int64())
		case topology.KindFloat64:
			row = append(row, v.Float64())
		case topology.KindBytes:
			raw := v.Bytes()
			row, bytes = append(row, raw), bytes+len(raw)
		default:
			raw, err := connector.Payload(v)
			if err != nil {
				return nil, 0, err
			}
			row, bytes = append(row, string(raw)), bytes+len(raw)
		}
	}
	return row, bytes, nil
}

// blame marks the errors of data, as opposed to those of the server, the schema or the account.
func blame(err error) error {
	const truncated, wrongValue, illegalMix, checkFailed, signalled, packetTooLarge, noPartition = 1265, 1366, 1267, 3819, 1644, 1153, 1526
	if e, ok := errors.AsType[*driver.MySQLError](err); ok {
		class := string(e.SQLState[:2])
		if class == "22" || class == "23" || slices.Contains([]uint16{truncated, wrongValue, illegalMix, checkFailed, signalled, packetTooLarge, noPartition}, e.Number) {
			return sink.Rejected(err)
		}
	}
	if errors.Is(err, driver.ErrPktTooLarge) {
		return sink.Rejected(err)
	}
	return err
}
