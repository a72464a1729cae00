package sqlstore

import (
	"context"
	"errors"

	"github.com/gale/gale/connector/sink"
)

// writer is the sink's store in a topology that is not exactly-once. It writes each batch in one transaction.
type writer struct {
	store
	// binding is nil whenever the table's definition must be read again.
	binding *Binding
}

// Write retries once if the table has been altered, so that no row is stored or rejected according to the old column
// types.
func (w *writer) Write(ctx context.Context, rows []row, rowErrs []error) error {
	err := w.write(ctx, rows, rowErrs)
	if errors.Is(err, errAltered) {
		clear(rowErrs)
		err = w.write(ctx, rows, rowErrs)
	}
	return err
}

// Accumulates implements [sink.Accumulator]. Writes are not idempotent with sums, or in a table without a unique key.
func (w *writer) Accumulates() bool {
	return len(w.target.Sum) > 0 || w.binding != nil && w.binding.UniqueKey == nil
}

func (w *writer) write(ctx context.Context, rows []row, rowErrs []error) error {
	err := inTransaction(ctx, w.db, w.dialect, func(s *Session) (err error) {
		if w.binding == nil {
			w.binding, err = describe(s, w.dialect, w.target)
			if err != nil {
				return err
			}
		}
		if w.binding.Table.NoRollback {
			w.writeEach(s, rows, rowErrs)
			w.binding = nil // These writes cannot be undone, so the next batch must read the table's definition first.
			return nil
		}
		return w.writeAll(s, rows, rowErrs)
	})
	if sink.MayBeRowError(err) && len(rows) > 1 {
		return err // The kit bisects the rows, and the table is checked once a single row fails.
	}
	if sink.MayBeRowError(err) && w.binding != nil {
		checkErr := inTransaction(ctx, w.db, w.dialect, w.checkUnaltered)
		if checkErr == nil {
			return err
		}
		err = checkErr
	}
	if err != nil {
		w.binding = nil
	}
	return err
}

func describe(s *Session, d Dialect, target Target) (*Binding, error) {
	table, err := d.Describe(s, target.Table)
	if err != nil {
		return nil, err
	}
	return bind(d, target, table)
}

func (w *writer) checkUnaltered(s *Session) error {
	return checkUnaltered(s, w.dialect, w.target.Table, w.binding.Table)
}

func (w *writer) writeAll(s *Session, rows []row, rowErrs []error) error {
	changes := make([]change, 0, len(rows))
	for i, r := range rows {
		var c change
		c, rowErrs[i] = w.binding.convert(r)
		if rowErrs[i] == nil {
			changes = append(changes, c)
		}
	}
	if err := w.binding.apply(s, changes); err != nil {
		return err
	}
	return w.checkUnaltered(s)
}

var errNotTried = errors.New("a row before it has failed")

// writeEach writes row by row, for a table without transactions. Such a table keeps the first rows of a statement that
// fails, and a retry would add them again.
func (w *writer) writeEach(s *Session, rows []row, rowErrs []error) {
	stopped := false
	for i, r := range rows {
		if stopped {
			rowErrs[i] = errNotTried
			continue
		}
		var c change
		c, rowErrs[i] = w.binding.convert(r)
		if rowErrs[i] == nil {
			rowErrs[i] = w.binding.apply(s, []change{c})
		}
		stopped = rowErrs[i] != nil && !sink.IsRejected(rowErrs[i])
	}
}
