// Package postgres writes to PostgreSQL, and looks rows up there.
package postgres

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"net"
	"net/url"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"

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
	var badAddress error
	if host, _, err := net.SplitHostPort(s.Address); err != nil || host == "" {
		badAddress = fmt.Errorf("address must be a host and a port, such as db1:5432, not %q", s.Address)
	}
	return cmp.Or(connector.Required("address", s.Address != ""), badAddress, connector.Required("database", s.Database != ""), connector.Required("user", s.User != ""))
}

// Sink is the settings of [AddSink].
type Sink struct {
	Server `yaml:",inline"`
	// Table is spelled as in SQL: orders, shop.orders, or shop."Orders".
	Table string `yaml:"table"`
	// Columns are filled from the fields of the same names. The default is all fields of the first input, except that of DeleteWhen.
	Columns []string `yaml:"columns"`
	// Sum lists columns to whose stored value the tuple's is added. Only an exactly-once topology never does that twice.
	Sum []string `yaml:"sum"`
	// Key lists the columns by which a tuple updates or deletes. The default is the
	// primary key, or else the oldest unique index, whose columns are all among Columns.
	Key                []string `yaml:"key"`
	connector.Batching `yaml:",inline"`
	connector.Deleting `yaml:",inline"`
	// Times is for timestamptz, timestamp and date columns.
	connector.Times `yaml:",inline"`
}

// AddSink adds a bolt that inserts each tuple as a row, or updates the row that has its key. A table without a key gets plain inserts.
//
// In an exactly-once topology rows wait in the table gale_staged until their checkpoint is complete.
// Those that are then rejected go to the table gale_rejected. The sink creates both if it must.
func AddSink(t *topology.Topology, id string, s Sink) *topology.BoltSpec {
	return sqlstore.AddSink(t, id, sqlstore.Sink{
		Dialect: dialect{server: s.Server, writes: true}, Table: s.Table, Columns: s.Columns, Sum: s.Sum, Key: s.Key,
		Batching: s.Batching, Deleting: s.Deleting, Times: s.Times, Invalid: s.validate(),
	})
}

// Lookup is the settings of [AddLookup].
type Lookup struct {
	Server `yaml:",inline"`
	// Query has $1, $2 and so on for Arguments, which name fields of the input.
	Query     string   `yaml:"query"`
	Arguments []string `yaml:"arguments"`
	// Fields are those that the bolt emits. Each is a column of the result, or else a field of the input.
	Fields []string `yaml:"fields"`
	// Times is for arguments that are times, and for timestamp and date columns of the result.
	connector.Times `yaml:",inline"`
}

// AddLookup adds a bolt that runs a query for each tuple, and emits one with the first row. Without a row, its columns are null.
func AddLookup(t *topology.Topology, id string, l Lookup) *topology.BoltSpec {
	return sqlstore.AddLookup(t, id, sqlstore.Lookup{
		Dialect: dialect{server: l.Server}, Query: l.Query, Arguments: l.Arguments, Fields: l.Fields, Times: l.Times, Invalid: l.validate(),
	})
}

type dialect struct {
	server Server
	writes bool
}

func (d dialect) Open(task *topology.Task) (*sql.DB, error) {
	s := d.server
	// The settings are spelled out, or pgx would take them from variables such as PGSSLMODE.
	options := url.Values{
		"dbname": {s.Database}, "user": {s.User}, "sslmode": {"disable"}, "connect_timeout": {"10"}, "target_session_attrs": {"any"},
	}
	if d.writes {
		options.Set("target_session_attrs", "read-write")
	}
	c, err := pgx.ParseConfig((&url.URL{Scheme: "postgres", Host: s.Address}).String() + "?" + escapeSpaces.Replace(options.Encode()))
	if err != nil {
		return nil, err
	}
	c.RuntimeParams = map[string]string{"application_name": "gale", "client_encoding": "UTF8", "DateStyle": "ISO"}
	// Parameters go as text, and no statement is kept that an ALTER TABLE could outdate.
	c.DefaultQueryExecMode = pgx.QueryExecModeExec
	c.OnPgError = keepsConnection
	c.TLSConfig, err = s.TLS.Config(task)
	if err != nil {
		return nil, err
	} else if c.TLSConfig != nil {
		c.TLSConfig.ServerName = cmp.Or(c.TLSConfig.ServerName, c.Host)
	}
	return stdlib.OpenDB(*c, stdlib.OptionBeforeConnect(func(_ context.Context, c *pgx.ConnConfig) (err error) {
		c.Password, err = s.Password.Reveal(task)
		return err
	})), nil
}

// escapeSpaces is needed since a plus sign stands for itself in PostgreSQL's URLs.
var escapeSpaces = strings.NewReplacer("+", "%20")

func (dialect) Prepare(ctx context.Context, db *sql.DB, query string) (*sqlstore.Query, error) {
	conn, err := db.Conn(ctx)
	if err != nil {
		return nil, err
	}
	q := &sqlstore.Query{Parameters: []sqlstore.Column{}, Close: conn.Close}
	q.Run = func(ctx context.Context, arguments ...any) (*sql.Rows, error) {
		return conn.QueryContext(ctx, query, arguments...)
	}
	err = conn.Raw(func(raw any) error {
		own := raw.(*stdlib.Conn).Conn()
		description, err := own.PgConn().Prepare(ctx, "", query, nil)
		if err != nil {
			return err
		}
		for _, oid := range description.ParamOIDs {
			c := sqlstore.Column{Scale: sqlstore.AnyScale}
			if t, ok := own.TypeMap().TypeForOID(oid); ok {
				name, isArray := strings.CutPrefix(t.Name, "_")
				c = column(name, isArray, noModifier)
			}
			q.Parameters = append(q.Parameters, c)
		}
		return nil
	})
	if err != nil {
		_ = conn.Close()
		return nil, err
	}
	return q, nil
}
