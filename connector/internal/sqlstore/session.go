package sqlstore

import (
	"context"
	"database/sql"
	"fmt"
	"time"

	"github.com/gale/gale/connector/sink"
)

// CallTimeout is how long the server may take for one statement.
const CallTimeout = time.Minute

// Session is an open transaction.
type Session struct {
	ctx context.Context
	tx  *sql.Tx
	// watchdog cancels the transaction unless another statement begins within CallTimeout.
	watchdog *time.Timer
}

// inTransaction runs work in a transaction, and commits it if work succeeds. It uses READ COMMITTED, which takes no gap
// locks. With those, the tasks would block each other.
func inTransaction(ctx context.Context, db *sql.DB, d Dialect, work func(*Session) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watchdog := time.AfterFunc(CallTimeout, func() {
		cancel(fmt.Errorf("the server has not answered in %v; look for a lock that another session holds, or a slow trigger", CallTimeout))
	})
	defer watchdog.Stop()

	tx, err := db.BeginTx(ctx, &sql.TxOptions{Isolation: sql.LevelReadCommitted})
	if err == nil {
		err = work(&Session{ctx, tx, watchdog})
		watchdog.Reset(CallTimeout)
		if err == nil {
			err = d.Classify(tx.Commit()) // Deferred constraints are checked only now.
		} else {
			_ = tx.Rollback() // A broken connection rolls back too.
		}
	}
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

// Exec runs a statement.
func (s *Session) Exec(statement string, parameters ...any) error {
	s.watchdog.Reset(CallTimeout)
	_, err := s.tx.ExecContext(s.ctx, statement, parameters...)
	return err
}

// Query runs a query.
func (s *Session) Query(query string, parameters ...any) (*sql.Rows, error) {
	s.watchdog.Reset(CallTimeout)
	return s.tx.QueryContext(s.ctx, query, parameters...)
}

// QueryRow runs a query for one row.
func (s *Session) QueryRow(query string, parameters ...any) *sql.Row {
	s.watchdog.Reset(CallTimeout)
	return s.tx.QueryRowContext(s.ctx, query, parameters...)
}

// withSavepoint runs work, and rolls back to a savepoint if a row may have caused its error, so that the transaction
// can continue. If the server has ended the whole transaction, it returns an unmarked error, which counts as an outage.
func (s *Session) withSavepoint(work func() error) error {
	if err := s.Exec("SAVEPOINT gale"); err != nil {
		return err
	}
	failure := work()
	if failure != nil && !sink.MayBeRowError(failure) {
		return failure
	}
	if failure != nil {
		if err := s.Exec("ROLLBACK TO SAVEPOINT gale"); err != nil {
			return fmt.Errorf("the transaction has ended after %q: %w", failure.Error(), err)
		}
	}
	if err := s.Exec("RELEASE SAVEPOINT gale"); err != nil {
		return err
	}
	return failure
}
