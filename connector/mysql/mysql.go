// Package mysql has a sink and a lookup for MySQL and MariaDB. Start with [AddSink] and [AddLookup].
// docs/connectors/sql.md is the guide.
package mysql

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"time"

	driver "github.com/go-sql-driver/mysql"

	"github.com/gale/gale/connector"
	"github.com/gale/gale/connector/internal/sqlstore"
	"github.com/gale/gale/topology"
)

// Server says how to reach a database, and how to authenticate.
type Server struct {
	// Address is the server's host:port. It and Database are required.
	Address  string           `yaml:"address"`
	Database string           `yaml:"database"`
	User     string           `yaml:"user"`
	Password connector.Secret `yaml:"password"`
	// TLS, if it is set, encrypts the connections.
	TLS *connector.TLS `yaml:"tls"`
}

func (s Server) validate() error {
	return cmp.Or(connector.Required("address", s.Address != ""), connector.Required("database", s.Database != ""))
}

// Sink has the settings of [AddSink].
type Sink struct {
	Server `yaml:",inline"`
	// Table is the table's name, without quotes. It is required.
	Table string `yaml:"table"`
	// Columns lists the fields to write to the columns of the same names. The default is all fields of the first input,
	// except the one that DeleteWhen names.
	Columns []string `yaml:"columns"`
	// Sum lists the columns to which the tuple's value is added, instead of replacing the stored value. A value may be
	// added twice after a failure, unless the topology is exactly-once.
	Sum                []string `yaml:"sum"`
	connector.Batching `yaml:",inline"`
	connector.Deleting `yaml:",inline"`
	// Key lists the columns by which a tuple deletes its row. The default is the table's primary key. It does not
	// affect upserts.
	Key []string `yaml:"key"`
	// Times says how to parse values for DATETIME, TIMESTAMP and DATE columns. If TimeZone is not set, the server
	// interprets a text that has no zone.
	connector.Times `yaml:",inline"`
}

// AddSink adds a bolt that inserts each tuple as a row, or updates the row that has the same primary or unique key.
//
// In an exactly-once topology, rows wait in the table gale_staged until their checkpoint is complete. Rows that are
// rejected at that point go to the table gale_rejected. The sink creates both tables if they are missing.
func AddSink(t *topology.Topology, id string, s Sink) *topology.BoltSpec {
	invalid := s.validate()
	if invalid == nil && len(s.Key) > 0 && s.Deleting == (connector.Deleting{}) {
		invalid = errors.New("key needs delete_when or delete_when_null, since MySQL's upsert goes by all unique keys of the table")
	}
	return sqlstore.AddSink(t, id, sqlstore.Sink{
		Dialect: dialect{server: s.Server}, Table: s.Table, Columns: s.Columns, Sum: s.Sum, Key: s.Key,
		Batching: s.Batching, Deleting: s.Deleting, Times: s.Times, Invalid: invalid,
	})
}

// Lookup has the settings of [AddLookup].
type Lookup struct {
	Server `yaml:",inline"`
	// Query is an SQL query with a ? for each of Arguments. Arguments names the fields of the input to pass.
	Query     string   `yaml:"query"`
	Arguments []string `yaml:"arguments"`
	// Fields lists the fields that the bolt emits. Each is a column of the result, or else a field of the input.
	Fields []string `yaml:"fields"`
	// Typed emits times as timestamps and decimals as decimals, instead of as the server's text. The query then runs in
	// UTC, and its arguments may be timestamps.
	Typed bool `yaml:"typed"`
}

// AddLookup adds a bolt that runs a query for each tuple, and emits a tuple with the first row of the result. If there
// is no row, the columns are null.
func AddLookup(t *topology.Topology, id string, l Lookup) *topology.BoltSpec {
	return sqlstore.AddLookup(t, id, sqlstore.Lookup{
		Dialect: dialect{l.Server, l.Typed}, Query: l.Query, Arguments: l.Arguments, Fields: l.Fields, Invalid: l.validate(),
	})
}

type dialect struct {
	server Server
	typed  bool
}

func (d dialect) Open(task *topology.Task) (_ *sql.DB, err error) {
	s, c := d.server, driver.NewConfig()
	c.Net, c.Addr, c.DBName, c.User = "tcp", s.Address, s.Database, s.User
	c.Timeout = 10 * time.Second
	c.ReadTimeout = sqlstore.CallTimeout
	c.WriteTimeout = sqlstore.CallTimeout
	c.Logger = &driver.NopLogger{}
	// A former primary refuses writes, and only a new connection can find the current one. A packet size of 0 asks the
	// server for its limit.
	c.RejectReadOnly, c.MaxAllowedPacket = true, 0
	// Without strict mode, the server changes a value that does not fit. Without autocommit, a lookup would not see new
	// rows.
	c.Params = map[string]string{"sql_mode": "CONCAT_WS(',', NULLIF(@@sql_mode, ''), 'STRICT_ALL_TABLES')", "autocommit": "1"}
	if d.typed {
		c.Params["time_zone"] = "'+00:00'"
	}
	c.TLS, err = s.TLS.Config(task)
	if err != nil {
		return nil, err
	}
	// A server can be set to ignore the character set of the handshake.
	err = c.Apply(driver.Charset("utf8mb4", "utf8mb4_general_ci"), driver.BeforeConnect(func(_ context.Context, c *driver.Config) (err error) {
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

func (dialect) Prepare(ctx context.Context, db *sql.DB, query string) (*sqlstore.Query, error) {
	statement, err := db.PrepareContext(ctx, query)
	if err != nil {
		return nil, err
	}
	return &sqlstore.Query{Run: statement.QueryContext, Close: statement.Close}, nil
}
