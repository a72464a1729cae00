package mysql

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	driver "github.com/go-sql-driver/mysql"
	"github.com/vmihailenco/msgpack/v5"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/connector/sink"
	"github.com/gale/gale/internal/pause"
	"github.com/gale/gale/topology"
)

var ownTables = map[string]string{
	"gale_staged": `(namespace CHAR(16) CHARACTER SET ascii, checkpoint BIGINT, task INT, batch BIGINT, content LONGBLOB NOT NULL,
		PRIMARY KEY (namespace, checkpoint, task, batch))`,
	"gale_rejected": `(id BIGINT AUTO_INCREMENT PRIMARY KEY, at TIMESTAMP DEFAULT CURRENT_TIMESTAMP,
		target VARCHAR(64) NOT NULL, content LONGTEXT NOT NULL, error TEXT NOT NULL) CHARACTER SET utf8mb4`,
}

// stager parks batches in a table, and moves them to their own in the transaction that deletes them there.
// XA would hold row locks from one checkpoint to the next, and two tasks with a key in common would deadlock.
type stager struct {
	upserter
	task *topology.Task
	// batches counts those of the open checkpoint.
	checkpoint, batches int64
}

// staged is a batch in MessagePack. It names its target, since the code may change before its commit.
type staged struct {
	Table        string
	Columns, Sum []string
	Rows         [][]any
}

func (s *stager) Abort(after, through int64) error {
	ctx := s.task.Context()
	for name, columns := range ownTables {
		// An account that may not create tables can use those that are there.
		if _, err := s.db.ExecContext(ctx, "SELECT 1 FROM "+name+" LIMIT 0"); err == nil {
			continue
		}
		if _, err := s.db.ExecContext(ctx, "CREATE TABLE IF NOT EXISTS "+name+" "+columns+" ENGINE InnoDB"); err != nil {
			return fmt.Errorf("cannot create %s, which exactly once needs: %w", name, err)
		}
	}
	return inTransaction(ctx, s.db, func(tx *sql.Tx) error {
		_, err := tx.ExecContext(ctx, "DELETE FROM gale_staged WHERE namespace = ? AND checkpoint > ? AND checkpoint <= ?", sink.Namespace(s.task), after, through)
		return err
	})
}

func (s *stager) Begin(checkpoint int64) error {
	s.checkpoint, s.batches = checkpoint, 0
	return nil
}

// Write replaces what an attempt with an unknown outcome has left.
func (s *stager) Write(ctx context.Context, rows [][]any, _ []error) error {
	content, err := msgpack.Marshal(staged{s.Table, s.Columns, s.Sum, rows})
	if err == nil {
		_, err = s.db.ExecContext(ctx, "REPLACE INTO gale_staged VALUES (?, ?, ?, ?, ?)", sink.Namespace(s.task), s.checkpoint, s.task.Index(), s.batches, content)
	}
	if err == nil {
		s.batches++
	}
	return blame(err)
}

// Prepare returns a list of namespace, checkpoint, task and number of batches. Checkpoints keep that form.
func (s *stager) Prepare() (topology.Value, error) {
	if s.batches == 0 {
		return topology.Value{}, nil
	}
	return topology.List(topology.String(sink.Namespace(s.task)), topology.Int64(s.checkpoint), topology.Int(s.task.Index()), topology.Int64(s.batches)), nil
}

func (s *stager) Commit(transaction topology.Value) error {
	const attempts, deadlock = 20, 1213
	for attempt := 1; ; attempt++ {
		var moved outcome
		err := inTransaction(s.task.Context(), s.db, func(tx *sql.Tx) error {
			if err := s.move(tx, transaction, &moved); err != nil {
				return err
			}
			return s.holdIfAllRejected(tx, moved)
		})
		if e, ok := errors.AsType[*driver.MySQLError](err); ok && e.Number == deadlock && attempt < attempts {
			pause.For(s.task.Context(), time.Duration(attempt)*10*time.Millisecond)
			continue
		}
		if err == nil {
			s.noteCommit(moved)
		}
		return err
	}
}

// outcome is what has become of a transaction's rows.
type outcome struct {
	rows     int
	rejected []rejectedRow
}

type rejectedRow struct {
	row topology.Value
	why error
}

// inARowMetric counts the rows that were rejected since one was last taken. As a metric it outlasts a rollback.
const inARowMetric = "rejected_in_a_row"

// holdIfAllRejected fails the commit while the table takes nothing, so that the rows stay staged until it is mended.
func (s *stager) holdIfAllRejected(tx *sql.Tx, moved outcome) error {
	if moved.rows == 0 || len(moved.rejected) < moved.rows {
		return nil
	}
	var hasRows bool
	// An account that may not read the table cannot tell, so an error counts as no rows.
	_ = tx.QueryRowContext(s.task.Context(), "SELECT EXISTS (SELECT 1 FROM "+quote(s.Table)+")").Scan(&hasRows)
	inARow := int(s.task.Metric(inARowMetric).Value()) + len(moved.rejected)
	if inARow <= sink.MaxRejectedInARow(s.task, hasRows) {
		return nil
	}
	return fmt.Errorf("the table has rejected %d rows in a row, so they stay staged and the stream waits; mend the table, or raise %s to make dead letters of them: %w",
		inARow, conf.DeadLettersMaxInARow.Name, moved.rejected[0].why)
}

func (s *stager) noteCommit(moved outcome) {
	if len(moved.rejected) < moved.rows {
		s.task.Metric(inARowMetric).Set(0)
	} else {
		s.task.Metric(inARowMetric).Add(float64(moved.rows))
	}
	for _, rejected := range moved.rejected {
		sink.StoreDeadLetter(s.task, rejected.row, rejected.why)
	}
	if len(moved.rejected) > 0 {
		s.task.Metric("dead").Add(float64(len(moved.rejected)))
		s.task.ReportError(fmt.Errorf("%d rows went to the table gale_rejected, and are dead letters: %w", len(moved.rejected), moved.rejected[0].why))
	}
}

func (s *stager) move(tx *sql.Tx, transaction topology.Value, moved *outcome) error {
	const where = " FROM gale_staged WHERE namespace = ? AND checkpoint = ? AND task = ?"
	ctx, key := s.task.Context(), []any{transaction.Index(0).String(), transaction.Index(1).Int64(), transaction.Index(2).Int64()}
	for number := range transaction.Index(3).Int64() {
		var content []byte
		err := tx.QueryRowContext(ctx, "SELECT content"+where+" AND batch = ? FOR UPDATE", append(key, number)...).Scan(&content)
		if errors.Is(err, sql.ErrNoRows) && number == 0 {
			return nil // It was committed before.
		}
		var batch staged
		if err == nil {
			err = msgpack.Unmarshal(content, &batch)
		}
		if err != nil {
			return fmt.Errorf("batch %d of gale_staged: %w", number, err)
		}
		moved.rows += len(batch.Rows)
		target := Sink{Table: batch.Table, Columns: batch.Columns, Sum: batch.Sum}
		for chunk := range slices.Chunk(batch.Rows, target.chunkRows()) {
			if err := target.upsertOrReject(ctx, tx, chunk, &moved.rejected); err != nil {
				return err
			}
		}
	}
	_, err := tx.ExecContext(ctx, "DELETE"+where, key...)
	return err
}

// upsertOrReject relies on a failed statement undoing only itself.
func (s Sink) upsertOrReject(ctx context.Context, tx *sql.Tx, rows [][]any, rejected *[]rejectedRow) error {
	_, err := tx.ExecContext(ctx, s.statement(len(rows)), slices.Concat(rows...)...)
	if !sink.IsRejected(blame(err)) {
		return err
	}
	if half := len(rows) / 2; half > 0 {
		if err := s.upsertOrReject(ctx, tx, rows[:half], rejected); err != nil {
			return err
		}
		return s.upsertOrReject(ctx, tx, rows[half:], rejected)
	}
	row := map[string]any{}
	var fields []topology.Value
	for i, column := range s.Columns {
		row[column], fields = rows[0][i], append(fields, topology.String(column), parameterValue(rows[0][i]))
	}
	*rejected = append(*rejected, rejectedRow{topology.Map(fields...), err})
	content, unfit := json.Marshal(row)
	if unfit != nil {
		content = fmt.Appendf(nil, "%+q", fmt.Sprint(row))
	}
	_, err = tx.ExecContext(ctx, "INSERT INTO gale_rejected (target, content, error) VALUES (?, ?, ?)", s.Table, string(content), strings.ToValidUTF8(err.Error(), "?"))
	return err
}

// parameterValue undoes parameters, for a row that has come back from MessagePack.
func parameterValue(parameter any) topology.Value {
	switch v := reflect.ValueOf(parameter); {
	case parameter == nil:
		return topology.Value{}
	case v.CanInt():
		return topology.Int64(v.Int())
	case v.CanUint():
		return topology.Int64(int64(v.Uint()))
	case v.CanFloat():
		return topology.Float64(v.Float())
	case v.Kind() == reflect.Bool:
		return topology.Bool(v.Bool())
	case v.Kind() == reflect.Slice:
		return topology.Bytes(v.Bytes())
	default:
		return topology.String(v.String())
	}
}
