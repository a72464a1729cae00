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

// stagingWriter keeps batches in a table, and moves them to their own in the transaction that deletes them there.
// A prepared transaction would hold row locks from one checkpoint to the next, and two tasks with a key in common would deadlock.
type stagingWriter struct {
	store
	task       *topology.Task
	statements Staging
	// batches counts those of the open checkpoint.
	checkpoint, batches int64
}

func (s *stagingWriter) exec(statement string, parameters ...any) error {
	return inTransaction(s.task.Context(), s.db, s.dialect, func(tx *Session) error { return tx.Exec(statement, parameters...) })
}

func (s *stagingWriter) Abort(after, through int64) error {
	for name, create := range s.statements.Create {
		exists := func() bool { return s.exec("SELECT 1 FROM "+name+" LIMIT 0") == nil }
		// An account that may not create tables can use those that are there.
		if exists() {
			continue
		}
		// Another task may create it at the same time.
		err := s.exec(create)
		if err != nil && !exists() {
			return fmt.Errorf("cannot create %s, which exactly once needs: %w", name, err)
		}
	}
	// To delete a range, MySQL would wait for the lock on the row behind it, which is another topology's.
	return inTransaction(s.task.Context(), s.db, s.dialect, func(tx *Session) error {
		keys, err := s.stagedBetween(tx, after, through)
		for i := 0; i < len(keys) && err == nil; i++ {
			err = tx.Exec(s.statements.Delete, keys[i]...)
		}
		return err
	})
}

// stagedBetween returns the namespace, checkpoint and task of each transaction.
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

// Write replaces what an attempt with an unknown outcome has left.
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

// Prepare returns a list of namespace, checkpoint, task and number of batches. Checkpoints keep that form.
func (s *stagingWriter) Prepare() (topology.Value, error) {
	if s.batches == 0 {
		return topology.Value{}, nil
	}
	return topology.List(topology.String(sink.Namespace(s.task)), topology.Int64(s.checkpoint), topology.Int(s.task.Index()), topology.Int64(s.batches)), nil
}

const (
	maxCommitAttempts = 20
	// After so many unknown errors, a commit finds the rows that cause them.
	attemptsBeforeIsolating = 3
	// A commit without a good row has nothing to compare with, so it gives the server about three seconds to recover.
	attemptsWithoutProof = 8
)

// Commit repeats its transaction after a deadlock, an ALTER TABLE or an unknown error.
//
// An unknown error may be an outage, or one row's fault. If it repeats, an attempt writes the other rows,
// notes those that fail, and rolls back. If just the same rows fail in the next attempt, they are rejected.
// Trying them again within one transaction would put them behind later rows of their key.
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

// consecutiveRejectsMetric counts the rows that were rejected since one was last taken. As a metric it outlasts a rollback.
const consecutiveRejectsMetric = "rejected_in_a_row"

// checkRejectLimit fails the commit while the table takes nothing, so that the rows stay staged until it is mended.
func (s *stagingWriter) checkRejectLimit(m *commitAttempt) error {
	if len(m.rejected) == 0 {
		return nil
	}
	// A server that fails at some size of transaction takes its first rows, and none after them.
	consecutive, tableWorks := m.consecutiveSuspects, true
	if m.accepted == 0 {
		consecutive, tableWorks = int(s.task.Metric(consecutiveRejectsMetric).Value())+len(m.rejected), len(m.suspects) == 0 && m.tableHasRows()
	}
	limit := sink.MaxConsecutiveRejects(s.task, tableWorks)
	if consecutive <= limit {
		return nil
	}
	return fmt.Errorf("the table has rejected %d rows in a row, which is more than %d, so they stay staged and the stream waits; mend the table, or set %s above %d to make dead letters of them: %s",
		consecutive, limit, conf.DeadLettersMaxInARow.Name, max(consecutive, conf.DeadLettersMaxInARow.Get(s.task.Conf())), m.rejected[len(m.rejected)-1].reason.Error())
}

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
