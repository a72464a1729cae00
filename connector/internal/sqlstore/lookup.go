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

// Lookup has the settings of [AddLookup].
type Lookup struct {
	Dialect           Dialect
	Query             string
	Arguments, Fields []string
	connector.Times
	// Invalid is an error in the dialect's own settings, or nil.
	Invalid error
}

// AddLookup adds a bolt that runs a query for each tuple, and emits a tuple with the first row of the result.
func AddLookup(t *topology.Topology, id string, l Lookup) *topology.BoltSpec {
	times, badTimes := NewTimes(l.Times)
	o := sink.Options{Reads: l.Arguments, Emits: l.Fields, Invalid: cmp.Or(l.Invalid, connector.Required("query", l.Query != ""), badTimes)}
	o.BatchSize = 100
	return sink.Add(t, id, o, func(task *topology.Task) (sink.Store[*lookupRow], error) {
		db, err := l.Dialect.Open(task)
		return &lookupStore{l, db, times}, err
	})
}

type lookupRow struct {
	arguments []topology.Value
	result    map[string]topology.Value
}

type lookupStore struct {
	Lookup
	db    *sql.DB
	times *Times
}

func (a *lookupStore) Encode(in topology.Tuple) (*lookupRow, int, error) {
	arguments, bytes := fields(in, a.Arguments)
	return &lookupRow{arguments: arguments}, bytes, nil
}

// Write runs the query for each row. It prepares the query again for each batch, because altering a table can change
// the parameters' types.
func (a *lookupStore) Write(ctx context.Context, lookups []*lookupRow, rowErrs []error) error {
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
	for i, q := range lookups {
		rowErrs[i] = a.Dialect.Classify(a.runQuery(ctx, query, q))
		if rowErrs[i] != nil && !sink.MayBeRowError(rowErrs[i]) {
			return rowErrs[i]
		}
	}
	return nil
}

func (a *lookupStore) runQuery(ctx context.Context, query *Query, q *lookupRow) (err error) {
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
	q.result, err = a.firstRow(rows)
	return err
}

// firstRow returns the first row by column name. If there is no row, each column is null.
func (a *lookupStore) firstRow(rows *sql.Rows) (map[string]topology.Value, error) {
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
	result := map[string]topology.Value{}
	for i, column := range columns {
		result[column.Name()], err = a.Dialect.Value(cells[i], column.DatabaseTypeName(), a.times)
		if err != nil {
			return nil, sink.Rejected(fmt.Errorf("column %q: %w", column.Name(), err))
		}
	}
	return result, nil
}

func (a *lookupStore) Result(q *lookupRow, field string) (topology.Value, bool) {
	v, ok := q.result[field]
	return v, ok
}

func (a *lookupStore) Close() error { return a.db.Close() }
