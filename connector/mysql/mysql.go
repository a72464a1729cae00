// Package mysql writes to MySQL or MariaDB, and looks rows up there.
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

// Sink is the settings of [AddSink].
type Sink struct {
	Server `yaml:",inline"`
	Table  string `yaml:"table"`
	// Columns are filled from the fields of the same names. The default is all fields of the first input, except that of DeleteWhen.
	Columns []string `yaml:"columns"`
	// Sum lists columns to whose stored value the tuple's is added. Only an exactly-once topology never does that twice.
	Sum                []string `yaml:"sum"`
	connector.Batching `yaml:",inline"`
	connector.Deleting `yaml:",inline"`
	// Key lists the columns by which a tuple deletes. The default is the table's primary key.
	Key []string `yaml:"key"`
	// Times is for DATETIME, TIMESTAMP and DATE columns. Without TimeZone, a text without a zone is left to the server.
	connector.Times `yaml:",inline"`
}

// AddSink adds a bolt that inserts each tuple as a row, or updates the row that has its primary or unique key.
//
// In an exactly-once topology rows wait in the table gale_staged until their checkpoint is complete.
// Those that are then rejected go to the table gale_rejected. The sink creates both if it must.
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

// Lookup is the settings of [AddLookup].
type Lookup struct {
	Server `yaml:",inline"`
	// Query has a ? for each of Arguments, which name fields of the input.
	Query     string   `yaml:"query"`
	Arguments []string `yaml:"arguments"`
	// Fields are those that the bolt emits. Each is a column of the result, or else a field of the input.
	Fields []string `yaml:"fields"`
	// Typed emits times as timestamps and decimals as decimals, and not as the server's text.
	// The query then runs in UTC, and its arguments may be timestamps.
	Typed bool `yaml:"typed"`
}

// AddLookup adds a bolt that runs a query for each tuple, and emits one with the first row. Without a row, its columns are null.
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
	c.Timeout, c.ReadTimeout, c.WriteTimeout, c.Logger = 10*time.Second, sqlstore.CallTimeout, sqlstore.CallTimeout, &driver.NopLogger{}
	// A former primary refuses writes, and only a new connection finds the present one. 0 asks the server for its limit.
	c.RejectReadOnly, c.MaxAllowedPacket = true, 0
	// Unless it is strict, the server changes a value that does not fit. Without autocommit, a look-up would see no new rows.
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
