package sqlstore

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"

	"github.com/gale/gale/connector"
	"github.com/gale/gale/connector/sink"
	"github.com/gale/gale/topology"
)

// Lookup is the settings of [AddLookup].
type Lookup struct {
	Dialect           Dialect
	Query             string
	Arguments, Fields []string
	connector.Times
	// Invalid is what is wrong with the dialect's own settings.
	Invalid error
}

// AddLookup adds a bolt that runs a query for each tuple, and emits one with the first row.
func AddLookup(t *topology.Topology, id string, l Lookup) *topology.BoltSpec {
	times, badTimes := NewTimes(l.Times)
	o := sink.Options{Reads: l.Arguments, Emits: l.Fields, Invalid: cmp.Or(l.Invalid, connector.Required("query", l.Query != ""), badTimes)}
	o.BatchSize = 100
	return sink.Add(t, id, o, func(task *topology.Task) (sink.Store[*question], error) {
		db, err := l.Dialect.Open(task)
		return &asker{l, db, times}, err
	})
}

type question struct {
	arguments []topology.Value
	answer    map[string]topology.Value
}

type asker struct {
	Lookup
	db    *sql.DB
	times *Times
}

func (a *asker) Encode(in topology.Tuple) (*question, int, error) {
	arguments, bytes := fields(in, a.Arguments)
	return &question{arguments: arguments}, bytes, nil
}

// Write prepares the query for each batch, since its types change with those of the tables.
func (a *asker) Write(ctx context.Context, questions []*question, faults []error) error {
	call, cancel := context.WithTimeout(ctx, CallTimeout)
	defer cancel()
	query, err := a.Dialect.Prepare(call, a.db, a.Query)
	if err != nil {
		return err
	}
	defer func() { _ = query.Close() }()
	if query.Parameters != nil && len(query.Parameters) != len(a.Arguments) {
		return fmt.Errorf("the query has %d parameters, but arguments names %d fields", len(query.Parameters), len(a.Arguments))
	}
	for i, q := range questions {
		faults[i] = a.Dialect.Classify(a.ask(ctx, query, q))
		if faults[i] != nil && !sink.MayBlameRow(faults[i]) {
			return faults[i]
		}
	}
	return nil
}

func (a *asker) ask(ctx context.Context, query *Query, q *question) (err error) {
	arguments := make([]any, len(q.arguments))
	for i, v := range q.arguments {
		var c Column
		if query.Parameters != nil {
			c = query.Parameters[i]
		}
		arguments[i], err = a.Dialect.Parameter(nil, c, v, a.times)
		if err != nil {
			return sink.Rejected(fmt.Errorf("argument %q: %w", a.Arguments[i], err))
		}
	}
	ctx, cancel := context.WithTimeout(ctx, CallTimeout)
	defer cancel()
	rows, err := query.Run(ctx, arguments...)
	if err != nil {
		return err
	}
	defer rows.Close()
	q.answer, err = a.firstRow(rows)
	return err
}

// firstRow has null in each column if there is no row.
func (a *asker) firstRow(rows *sql.Rows) (map[string]topology.Value, error) {
	columns, err := rows.ColumnTypes()
	if err != nil {
		return nil, err
	}
	cells, into := make([]any, len(columns)), make([]any, len(columns))
	for i := range cells {
		into[i] = &cells[i]
	}
	if rows.Next() {
		err = rows.Scan(into...)
	}
	if err = cmp.Or(err, rows.Err()); err != nil {
		return nil, err
	}
	answer := map[string]topology.Value{}
	for i, column := range columns {
		answer[column.Name()], err = a.Dialect.Value(cells[i], column.DatabaseTypeName(), a.times)
		if err != nil {
			return nil, sink.Rejected(fmt.Errorf("column %q: %w", column.Name(), err))
		}
	}
	return answer, nil
}

func (a *asker) Answer(q *question, field string) (topology.Value, bool) {
	v, ok := q.answer[field]
	return v, ok
}

func (a *asker) Close() error { return a.db.Close() }
