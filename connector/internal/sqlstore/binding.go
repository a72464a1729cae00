package sqlstore

import (
	"fmt"
	"slices"
	"time"

	"github.com/gale/gale/connector"
	"github.com/gale/gale/connector/sink"
	"github.com/gale/gale/topology"
)

// Target says which table and columns the rows go to. Staged batches store it, so its fields must keep their names.
type Target struct {
	Table             string
	Columns, Sum, Key []string
	// Deletes is set if the sink has delete_when or delete_when_null.
	Deletes bool
	Times   connector.Times
}

// row has a value for each of its target's columns. The values are converted only when they are written, because the
// server may be down before then, and the table may be altered. Staged batches store rows, so the fields must keep
// their order.
type row struct {
	_msgpack struct{} `msgpack:",as_array"` //nolint:unused // The library reads the tag.
	Delete   bool
	Values   []topology.Value
}

// Binding is a target, matched with the current definition of its table.
type Binding struct {
	Table *Table
	// Columns are the target's columns, in the target's order. Sum, UniqueKey and DeleteKey are indexes into Columns.
	Columns []Column
	Sum     []int
	// UniqueKey is the key that upserts match on. It is empty if the columns include no unique key.
	UniqueKey []int
	DeleteKey []int

	dialect Dialect
	times   *Times
	// statementRows is how many rows one statement may have. See adjustStatementRows.
	statementRows int
}

// bind matches a target with its table. Its errors lie in the settings or the table, so they are never marked as a
// row's.
func bind(d Dialect, target Target, table *Table) (_ *Binding, err error) {
	b := &Binding{Table: table, dialect: d, statementRows: 1}
	b.times, err = NewTimes(target.Times)
	if err != nil {
		return nil, err
	}
	for i, name := range target.Columns {
		column, ok := table.column(name)
		if !ok {
			return nil, fmt.Errorf("the table %s has no column %q; add it, or list the fields to write in columns", table.Name, name)
		}
		b.Columns = append(b.Columns, column)
		if slices.Contains(target.Sum, name) {
			b.Sum = append(b.Sum, i)
		}
		if slices.Contains(target.Key, name) {
			b.DeleteKey = append(b.DeleteKey, i)
		}
	}
	for _, names := range table.Keys {
		if key := b.indexes(names); key != nil && (b.UniqueKey == nil || slices.Equal(key, b.DeleteKey)) {
			b.UniqueKey = key
		}
	}
	switch {
	case b.DeleteKey != nil && !target.Deletes && !slices.Equal(b.DeleteKey, b.UniqueKey):
		return nil, fmt.Errorf("key names %q, but the table %s has no unique index on just these columns; create one", target.Key, table.Name)
	case b.DeleteKey == nil && b.UniqueKey == nil && target.Deletes:
		return nil, fmt.Errorf("the columns %q hold no primary key of the table %s to delete by; name the columns to match in key", target.Columns, table.Name)
	case b.DeleteKey == nil:
		b.DeleteKey = b.UniqueKey
	}
	return b, nil
}

// indexes returns the indexes of the named columns in rising order. It returns nil unless the sink writes all of them.
func (b *Binding) indexes(names []string) (indexes []int) {
	for i, c := range b.Columns {
		if slices.Contains(names, c.Name) {
			indexes = append(indexes, i)
		}
	}
	if len(indexes) < len(names) {
		return nil
	}
	return indexes
}

// Pick returns the columns that have these indexes.
func (b *Binding) Pick(indexes []int) (columns []Column) {
	for _, i := range indexes {
		columns = append(columns, b.Columns[i])
	}
	return columns
}

// change is a row converted to the driver's parameters. A delete has only the parameters of its key.
type change struct {
	delete     bool
	parameters []any
}

// convert converts a row for the driver. Its errors are marked with sink.Rejected.
func (b *Binding) convert(r row) (change, error) {
	c := change{r.Delete, make([]any, 0, len(r.Values))}
	for i, v := range r.Values {
		column := b.Columns[i]
		switch {
		case r.Delete && !slices.Contains(b.DeleteKey, i):
			continue
		case r.Delete && v.IsNull():
			return c, sink.Rejected(fmt.Errorf("the tuple is to delete a row, but its key %q is null", column.Name))
		case v.IsNull() && column.NotNull && slices.Contains(b.Sum, i):
			v = topology.Int(0)
		}
		parameter, err := b.dialect.Parameter(b.Table, column, v, b.times)
		if err != nil {
			return c, sink.Rejected(fmt.Errorf("column %q: %w", column.Name, err))
		}
		c.parameters = append(c.parameters, parameter)
	}
	return c, nil
}

const (
	// maxParameters is the most that a statement can have.
	maxParameters = 65535
	// maxDeletes keeps a statement's condition small enough for the server to use an index.
	maxDeletes = 200
	// Statements grow by a factor of up to maxGrowth, until one takes statementTime. In a slow table, a statement with
	// a whole batch could exceed CallTimeout at every attempt.
	maxGrowth, statementTime = 8, 2 * time.Second
)

// apply executes the changes in order. Adjacent upserts share a statement, and so do adjacent deletes.
func (b *Binding) apply(s *Session, changes []change) error {
	for len(changes) > 0 {
		first := changes[0]
		write, limit := b.dialect.Upsert, min(b.statementRows, maxParameters/len(first.parameters))
		if first.delete {
			write, limit = b.dialect.Delete, min(limit, maxDeletes)
		}
		var rows [][]any
		for len(changes) > 0 && changes[0].delete == first.delete && len(rows) < limit {
			rows, changes = append(rows, changes[0].parameters), changes[1:]
		}
		began := time.Now()
		if err := write(s, b, rows); err != nil {
			return b.dialect.Classify(err)
		}
		b.adjustStatementRows(len(rows), time.Since(began))
	}
	return nil
}

// adjustStatementRows sizes the next statements from the duration of the last one, so that they take about
// statementTime.
func (b *Binding) adjustStatementRows(rows int, took time.Duration) {
	fit := max(int(float64(rows)*min(maxGrowth, float64(statementTime)/float64(took))), 1)
	if took > statementTime || fit > b.statementRows {
		b.statementRows = fit
	}
}
