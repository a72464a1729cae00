package mysql

import (
	"cmp"
	"context"
	"database/sql"
	"strings"

	"github.com/gale/gale/connector"
	"github.com/gale/gale/connector/sink"
	"github.com/gale/gale/topology"
)

// Lookup is the settings of [AddLookup].
type Lookup struct {
	Server `yaml:",inline"`
	// Query has a ? for each of Arguments, which name fields of the input.
	Query     string   `yaml:"query"`
	Arguments []string `yaml:"arguments"`
	// Fields are those that the bolt emits. Each is a column of the result, or else a field of the input.
	Fields []string `yaml:"fields"`
}

// AddLookup adds a bolt that runs a query for each tuple, and emits one with the first row. Without a row, its columns are null.
func AddLookup(t *topology.Topology, id string, l Lookup) *topology.BoltSpec {
	o := sink.Options{Emits: l.Fields, Invalid: cmp.Or(l.validate(), connector.Required("query", l.Query != ""))}
	o.BatchSize = 100
	return sink.Add(t, id, o, func(task *topology.Task) (sink.Store[*question], error) {
		if err := sink.RequireFields(task, l.Arguments...); err != nil {
			return nil, err
		}
		db, err := l.open(task)
		return &asker{Lookup: l, db: db}, err
	})
}

type question struct {
	arguments []any
	answer    map[string]topology.Value
}

type asker struct {
	Lookup
	db    *sql.DB
	query *sql.Stmt
}

func (a *asker) Encode(in topology.Tuple) (*question, int, error) {
	arguments, bytes, err := parameters(in, a.Arguments)
	return &question{arguments: arguments}, bytes, err
}

func (a *asker) Write(ctx context.Context, questions []*question, faults []error) (err error) {
	if a.query == nil {
		if a.query, err = a.db.PrepareContext(ctx, a.Query); err != nil {
			return err
		}
	}
	for i, q := range questions {
		if faults[i] = blame(a.ask(ctx, q)); faults[i] != nil && !sink.IsRejected(faults[i]) {
			return faults[i]
		}
	}
	return nil
}

func (a *asker) ask(ctx context.Context, q *question) error {
	rows, err := a.query.QueryContext(ctx, q.arguments...)
	if err != nil {
		return err
	}
	defer rows.Close()
	columns, err := rows.ColumnTypes()
	if err != nil {
		return err
	}
	cells, into := make([]any, len(columns)), make([]any, len(columns))
	for i := range cells {
		into[i] = &cells[i]
	}
	if rows.Next() {
		err = rows.Scan(into...)
	}
	q.answer = map[string]topology.Value{}
	for i, column := range columns {
		q.answer[column.Name()] = valueOf(cells[i], column.DatabaseTypeName())
	}
	return cmp.Or(err, rows.Err())
}

// valueOf leaves decimals and times as the server's text.
func valueOf(cell any, sqlType string) topology.Value {
	switch cell := cell.(type) {
	case int64:
		return topology.Int64(cell)
	case float32:
		return topology.Float32(cell)
	case float64:
		return topology.Float64(cell)
	case []byte:
		if strings.Contains(sqlType, "BLOB") || strings.Contains(sqlType, "BINARY") || sqlType == "BIT" {
			return topology.Bytes(cell)
		}
		return topology.String(string(cell))
	}
	return topology.Value{}
}

func (a *asker) Answer(q *question, field string) (topology.Value, bool) {
	v, ok := q.answer[field]
	return v, ok
}

func (a *asker) Close() error { return a.db.Close() }
