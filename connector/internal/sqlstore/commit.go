package sqlstore

import (
	"database/sql"
	"errors"
	"fmt"
	"strings"

	"github.com/gale/gale/connector"
	"github.com/gale/gale/connector/sink"
	"github.com/gale/gale/topology"
)

// commitAttempt is one attempt to move a staged transaction's rows from gale_staged to their table.
type commitAttempt struct {
	dialect    Dialect
	statements Staging
	// isolateSuspects makes the attempt reject a row that has an unknown error, instead of failing as a whole.
	isolateSuspects bool

	session *Session
	// target is that of the first batch. All batches of a transaction have the same one.
	target  Target
	binding *Binding

	accepted int
	rejected []rejectedRow
	// suspects has the indexes, within the transaction, of the rows that were rejected for an unknown error. suspectErr
	// is the last of those errors.
	suspects   []int
	suspectErr error
	// consecutiveSuspects counts such rows since the last accepted row.
	consecutiveSuspects int
}

type rejectedRow struct {
	record topology.Value
	reason error
}

func (m *commitAttempt) run(s *Session, transaction topology.Value) error {
	m.session = s
	key := []any{transaction.Index(0).String(), transaction.Index(1).Int64(), transaction.Index(2).Int64()}
	for number := range transaction.Index(3).Int64() {
		b, err := m.read(append(key, number))
		if errors.Is(err, sql.ErrNoRows) && number == 0 {
			return nil // The transaction was committed before.
		} else if err != nil {
			return fmt.Errorf("batch %d of gale_staged: %w", number, err)
		}
		if number == 0 {
			if err := m.begin(b); err != nil {
				return err
			}
		}
		if err := m.writeBatch(b.Rows); err != nil {
			return err
		}
	}
	if m.binding != nil && !m.binding.Table.NoRollback {
		if err := checkUnaltered(s, m.dialect, m.target.Table, m.binding.Table); err != nil {
			return err
		}
	}
	return s.Exec(m.statements.Delete, key...)
}

func (m *commitAttempt) read(key []any) (batch, error) {
	var content []byte
	if err := m.session.QueryRow(m.statements.Get, key...).Scan(&content); err != nil {
		return batch{}, err
	}
	return decodeBatch(content)
}

func (m *commitAttempt) begin(first batch) (err error) {
	m.target = first.Target
	m.binding, err = describe(m.session, m.dialect, m.target)
	if err != nil {
		return err
	}
	// The release that wrote format 1 accepted such tables, and the batches that it has staged must still commit.
	if table := m.binding.Table; table.NoRollback && first.format > 1 {
		return fmt.Errorf("exactly once needs transactions, which the engine of %s lacks; run ALTER TABLE %[1]s ENGINE = InnoDB", table.Name)
	}
	if m.statements.BeforeCommit == "" {
		return nil
	}
	return m.session.Exec(m.statements.BeforeCommit)
}

// writeBatch rejects the rows that cannot be converted, and writes the others in order.
func (m *commitAttempt) writeBatch(rows []row) error {
	changes, start := make([]change, len(rows)), 0
	for i, r := range rows {
		var convertErr error
		changes[i], convertErr = m.binding.convert(r)
		if convertErr == nil {
			continue
		}
		if err := m.write(rows[start:i], changes[start:i]); err != nil {
			return err
		}
		if err := m.reject(r, convertErr); err != nil {
			return err
		}
		start = i + 1
	}
	return m.write(rows[start:], changes[start:])
}

// write applies the changes under a savepoint. If they fail because of a row, it bisects them until it has found that
// row.
func (m *commitAttempt) write(rows []row, changes []change) error {
	if len(rows) == 0 {
		return nil
	}
	if len(rows) == 1 || !m.binding.Table.NoRollback {
		err := m.session.withSavepoint(func() error { return m.binding.apply(m.session, changes) })
		switch rejects := sink.IsRejected(err) || m.isolateSuspects && sink.IsSuspect(err); {
		case err == nil:
			m.accepted, m.consecutiveSuspects = m.accepted+len(rows), 0
			return nil
		case !rejects:
			return err
		case len(rows) == 1:
			return m.reject(rows[0], err)
		}
	}
	half := len(rows) / 2
	if err := m.write(rows[:half], changes[:half]); err != nil {
		return err
	}
	return m.write(rows[half:], changes[half:])
}

// reject inserts a row into gale_rejected. If the row is too large for that table, or has characters that the database
// cannot store, only its beginning is stored, in ASCII.
func (m *commitAttempt) reject(r row, reason error) error {
	if sink.IsSuspect(reason) {
		m.suspects = append(m.suspects, m.accepted+len(m.rejected))
		m.suspectErr = reason
		m.consecutiveSuspects = m.consecutiveSuspects + 1
	}
	var fields, printable []topology.Value
	for i, v := range r.Values {
		name := topology.String(m.target.Columns[i])
		fields, printable = append(fields, name, v), append(printable, name, fitForJSON(v))
	}
	m.rejected = append(m.rejected, rejectedRow{topology.Map(fields...), reason})
	content, err := connector.AppendJSON(nil, topology.Map(printable...))
	if err != nil {
		return err
	}
	message := strings.ReplaceAll(strings.ToValidUTF8(reason.Error(), "?"), "\x00", "?")
	if r.Delete {
		message = "cannot delete: " + message
	}
	err = m.session.withSavepoint(func() error {
		return m.dialect.Classify(m.session.Exec(m.statements.Reject, m.target.Table, string(content), message))
	})
	if !sink.MayBeRowError(err) {
		return err
	}
	return m.session.Exec(m.statements.Reject, m.target.Table, fmt.Sprintf("%+.1000q", content), fmt.Sprintf("%+.1000q", message))
}

// fitForJSON makes a value printable as JSON. A string that is not UTF-8 becomes bytes, and any other value that JSON
// cannot hold becomes a text.
func fitForJSON(v topology.Value) topology.Value {
	if _, err := connector.AppendJSON(nil, v); err == nil {
		return v
	} else if v.Kind() == topology.KindString {
		return topology.Bytes(v.Bytes())
	}
	return topology.String(fmt.Sprintf("%+q", v))
}

// tableHasRows reports whether the table has any row. It returns false if the account may not read the table.
func (m *commitAttempt) tableHasRows() (hasRows bool) {
	_ = m.session.withSavepoint(func() error {
		if err := m.session.QueryRow("SELECT EXISTS (SELECT 1 FROM " + m.binding.Table.Name + ")").Scan(&hasRows); err != nil {
			return sink.Suspect(err) // The mark causes a rollback to the savepoint, so PostgreSQL's transaction can continue.
		}
		return nil
	})
	return hasRows
}
