// Package postgres has a sink and a lookup for PostgreSQL. Start with [AddSink] and [AddLookup]. docs/connectors/sql.md
// is the guide.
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

// Server says how to reach a database, and how to authenticate.
type Server struct {
	// Address is the server's host:port. It, Database and User are required.
	Address  string           `yaml:"address"`
	Database string           `yaml:"database"`
	User     string           `yaml:"user"`
	Password connector.Secret `yaml:"password"`
	// TLS, if it is set, encrypts the connections.
	TLS *connector.TLS `yaml:"tls"`
}

func (s Server) validate() error {
	var badAddress error
	if host, _, err := net.SplitHostPort(s.Address); err != nil || host == "" {
		badAddress = fmt.Errorf("address must be a host and a port, such as db1:5432, not %q", s.Address)
	}
	return cmp.Or(connector.Required("address", s.Address != ""), badAddress, connector.Required("database", s.Database != ""), connector.Required("user", s.User != ""))
}

// Sink has the settings of [AddSink].
type Sink struct {
	Server `yaml:",inline"`
	// Table is the table's name as in SQL: orders, shop.orders or shop."Orders". It is required.
	Table string `yaml:"table"`
	// Columns lists the fields to write to the columns of the same names. The default is all fields of the first input,
	// except the one that DeleteWhen names.
	Columns []string `yaml:"columns"`
	// Sum lists the columns to which the tuple's value is added, instead of replacing the stored value. A value may be
	// added twice after a failure, unless the topology is exactly-once.
	Sum []string `yaml:"sum"`
	// Key lists the columns by which a tuple updates or deletes its row. The default is the primary key, or else the
	// oldest unique index, provided that the sink writes all of its columns.
	Key                []string `yaml:"key"`
	connector.Batching `yaml:",inline"`
	connector.Deleting `yaml:",inline"`
	// Times says how to parse values for timestamptz, timestamp and date columns.
	connector.Times `yaml:",inline"`
}

// AddSink adds a bolt that inserts each tuple as a row, or updates the row that has the same key. A table without a key
// gets plain inserts.
//
// In an exactly-once topology, rows wait in the table gale_staged until their checkpoint is complete. Rows that are
// rejected at that point go to the table gale_rejected. The sink creates both tables if they are missing.
func AddSink(t *topology.Topology, id string, s Sink) *topology.BoltSpec {
	return sqlstore.AddSink(t, id, sqlstore.Sink{
		Dialect: dialect{server: s.Server, writes: true}, Table: s.Table, Columns: s.Columns, Sum: s.Sum, Key: s.Key,
		Batching: s.Batching, Deleting: s.Deleting, Times: s.Times, Invalid: s.validate(),
	})
}

// Lookup has the settings of [AddLookup].
type Lookup struct {
	Server `yaml:",inline"`
	// Query is an SQL query with $1, $2 and so on for Arguments. Arguments names the fields of the input to pass.
	Query     string   `yaml:"query"`
	Arguments []string `yaml:"arguments"`
	// Fields lists the fields that the bolt emits. Each is a column of the result, or else a field of the input.
	Fields []string `yaml:"fields"`
	// Times says how to parse arguments that are times. Its zone also applies to timestamp and date columns of the
	// result.
	connector.Times `yaml:",inline"`
}

// AddLookup adds a bolt that runs a query for each tuple, and emits a tuple with the first row of the result. If there
// is no row, the columns are null.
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
	// These options are set explicitly, because pgx would otherwise take them from variables such as PGSSLMODE.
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
	// Parameters are sent as text, and no prepared statement is cached that an ALTER TABLE could invalidate.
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

// escapeSpaces is needed because PostgreSQL's URLs do not treat a plus sign as a space.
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
