package sqlstore

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/gale/gale/connector/sink"
	"github.com/gale/gale/internal/backoff"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/topology"
)

// Two-phase commit with a staging table
//
// The rows of a checkpoint wait in the table gale_staged, as encoded batches. The key of a batch is its namespace,
// checkpoint, task and number. One database transaction later writes the rows to their table and deletes the batches.
//
// Invariants:
//
//  1. A row reaches its table only after its checkpoint is complete.
//  2. Writing the rows and deleting their batches are atomic. So if batch 0 of a prepared transaction is missing, the
//     transaction was committed before, and Commit is idempotent. That makes even sums exact.
//  3. Commit locks each batch as it reads it, so two workers cannot both apply the same transaction.
//  4. No database transaction stays open between two calls, so a prepared transaction holds no lock and never expires.
//
// Steps:
//
//  1. Write stores one batch, and commits. The batch's number rises only on success, so a retry replaces whatever an
//     attempt with an unknown outcome has left.
//  2. Prepare returns the namespace, the checkpoint, the task and the number of batches. They are already durable.
//  3. Commit applies the batches in order (commit.go). Only now does the table see the rows, so bad rows are found
//     here. They go to gale_rejected in the same transaction, and then become dead letters. If too many rows in a row
//     are rejected, Commit fails, and all of them stay staged.
//  4. After a restore, Abort deletes the batches of the checkpoints that did not complete.
//
// The server's own two-phase commit (XA, or PREPARE TRANSACTION) would not do. A prepared transaction holds its row
// locks until its checkpoint is complete. A second task that writes one of those keys would wait for the lock, and
// could never reach the barrier that the checkpoint needs, which is a deadlock.

// stagingWriter is the sink's store in an exactly-once topology.
type stagingWriter struct {
	store
	task       *topology.Task
	statements Staging
	// checkpoint is the number of the open checkpoint, and batches counts the batches that are staged for it.
	checkpoint, batches int64
}

func (s *stagingWriter) exec(statement string, parameters ...any) error {
	return inTransaction(s.task.Context(), s.db, s.dialect, func(tx *Session) error { return tx.Exec(statement, parameters...) })
}

// Abort deletes the staged batches of a range of checkpoints. It is called at each start, so it also creates the two
// tables if they are missing.
func (s *stagingWriter) Abort(after, through int64) error {
	for name, create := range s.statements.Create {
		exists := func() bool { return s.exec("SELECT 1 FROM "+name+" LIMIT 0") == nil }
		// Checking first lets an account that may not create tables use existing ones.
		if exists() {
			continue
		}
		// Another task may create it at the same time.
		err := s.exec(create)
		if err != nil && !exists() {
			return fmt.Errorf("cannot create %s, which exactly once needs: %w", name, err)
		}
	}
	// Each transaction is deleted by its own key. To delete a range, MySQL would wait for the lock on the row after it,
	// which belongs to another topology.
	return inTransaction(s.task.Context(), s.db, s.dialect, func(tx *Session) error {
		keys, err := s.stagedBetween(tx, after, through)
		for i := 0; i < len(keys) && err == nil; i++ {
			err = tx.Exec(s.statements.Delete, keys[i]...)
		}
		return err
	})
}

// stagedBetween returns the namespace, checkpoint and task of each staged transaction in a range of checkpoints.
func (s *stagingWriter) stagedBetween(tx *Session, after, through int64) (keys [][]any, _ error) {
	rows, err := tx.Query(s.statements.List, sink.Namespace(s.task), after, through)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for rows.Next() {
		var checkpoint, task int64
		if err := rows.Scan(&checkpoint, &task); err != nil {
			return nil, err
		}
		keys = append(keys, []any{sink.Namespace(s.task), checkpoint, task})
	}
	return keys, rows.Err()
}

func (s *stagingWriter) Begin(checkpoint int64) error {
	s.checkpoint, s.batches = checkpoint, 0
	return nil
}

// Write stages one batch.
func (s *stagingWriter) Write(ctx context.Context, rows []row, _ []error) error {
	content, err := batch{Target: s.target, Rows: rows}.encode()
	if err != nil {
		return err
	}
	err = inTransaction(ctx, s.db, s.dialect, func(tx *Session) error {
		return s.dialect.Classify(tx.Exec(s.statements.Put, sink.Namespace(s.task), s.checkpoint, s.task.Index(), s.batches, content))
	})
	if err == nil {
		s.batches++
	}
	return err
}

// Prepare returns a list of the namespace, the checkpoint, the task and the number of batches. Checkpoints store this
// value, so its form must not change.
func (s *stagingWriter) Prepare() (topology.Value, error) {
	if s.batches == 0 {
		return topology.Value{}, nil
	}
	return topology.List(topology.String(sink.Namespace(s.task)), topology.Int64(s.checkpoint), topology.Int(s.task.Index()), topology.Int64(s.batches)), nil
}

const (
	maxCommitAttempts = 20
	// After this many unknown errors, a commit looks for the rows that cause them.
	attemptsBeforeIsolating = 3
	// A commit in which no row is accepted has no proof that the server works. It makes this many attempts, which take
	// about three seconds, before it rejects the rows.
	attemptsWithoutProof = 8
)

// Commit moves the staged rows to their table. It retries after a deadlock, an ALTER TABLE or an unknown error.
//
// An unknown error may be an outage, or may be caused by one row. If it repeats, the next attempt writes the other
// rows, notes which ones fail, and rolls back. If exactly the same rows fail in the attempt after that, they are
// rejected. Retrying them within one transaction would put them after later rows of their key.
func (s *stagingWriter) Commit(transaction topology.Value) error {
	var unknown int
	var suspects []int
	retries := backoff.Exponential{Min: 25 * time.Millisecond, Max: time.Second}
	for attempt := 1; ; attempt++ {
		m := &commitAttempt{dialect: s.dialect, statements: s.statements, isolateSuspects: unknown >= attemptsBeforeIsolating}
		err := inTransaction(s.task.Context(), s.db, s.dialect, func(tx *Session) error {
			if err := m.run(tx, transaction); err != nil {
				return err
			}
			if err := s.checkRejectLimit(m); err != nil {
				return err
			}
			if len(m.suspects) > 0 && (!slices.Equal(m.suspects, suspects) || m.accepted == 0 && unknown < attemptsWithoutProof) {
				suspects = m.suspects
				return m.suspectErr
			}
			return nil
		})
		switch {
		case err == nil:
			s.reportCommit(m)
			return nil
		case sink.IsSuspect(err):
			unknown++
		case !s.dialect.IsDeadlock(err) && !errors.Is(err, errAltered):
			return err
		}
		if attempt == maxCommitAttempts || !retries.Wait(s.task.Context(), attempt-1) {
			return err
		}
	}
}

// consecutiveRejectsMetric counts the rows that were rejected since the table last accepted one. It is a metric because
// metrics survive a rollback.
const consecutiveRejectsMetric = "rejected_in_a_row"

// checkRejectLimit fails the commit if too many rows in a row were rejected, so that they stay staged until the table
// is fixed.
func (s *stagingWriter) checkRejectLimit(m *commitAttempt) error {
	if len(m.rejected) == 0 {
		return nil
	}
	// A server that fails once a transaction reaches some size accepts its first rows and none after them. So the
	// unknown errors at the end count even if rows were accepted.
	consecutive, tableWorks := m.consecutiveSuspects, true
	if m.accepted == 0 {
		consecutive = int(s.task.Metric(consecutiveRejectsMetric).Value()) + len(m.rejected)
		tableWorks = len(m.suspects) == 0 && m.tableHasRows()
	}
	limit := sink.MaxConsecutiveRejects(s.task, tableWorks)
	if consecutive <= limit {
		return nil
	}
	return fmt.Errorf("the table has rejected %d rows in a row, which is more than %d, so they stay staged and the stream waits; mend the table, or set %s above %d to make dead letters of them: %s",
		consecutive, limit, conf.DeadLettersMaxInARow.Name, max(consecutive, conf.DeadLettersMaxInARow.Get(s.task.Conf())), m.rejected[len(m.rejected)-1].reason.Error())
}

// reportCommit updates the metrics after a commit, and makes dead letters of the rejected rows.
func (s *stagingWriter) reportCommit(m *commitAttempt) {
	if m.accepted > 0 {
		s.task.Metric(consecutiveRejectsMetric).Set(0)
	} else {
		s.task.Metric(consecutiveRejectsMetric).Add(float64(len(m.rejected)))
	}
	for _, rejected := range m.rejected {
		sink.StoreDeadLetter(s.task, rejected.record, rejected.reason)
	}
	if len(m.rejected) > 0 {
		s.task.Metric("dead").Add(float64(len(m.rejected)))
		s.task.ReportError(fmt.Errorf("%d rows went to the table gale_rejected, and are dead letters: %w", len(m.rejected), m.rejected[0].reason))
	}
}
