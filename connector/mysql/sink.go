package mysql

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/gale/gale/connector"
	"github.com/gale/gale/connector/sink"
	"github.com/gale/gale/topology"
)

// Sink is the settings of [AddSink].
type Sink struct {
	Server `yaml:",inline"`
	Table  string `yaml:"table"`
	// Columns are filled from the fields of the same names. The default is all fields of the first input.
	Columns []string `yaml:"columns"`
	// Sum lists columns to whose stored value the tuple's is added. Only an exactly-once topology never does that twice.
	Sum                []string `yaml:"sum"`
	connector.Batching `yaml:",inline"`
}

// maxParameters is the most that a prepared statement can have.
const maxParameters = 65535

// AddSink adds a bolt that inserts each tuple as a row, or updates the row that has its primary or unique key.
//
// In an exactly-once topology rows wait in the table gale_staged until their checkpoint is complete.
// Those that are then rejected go to the table gale_rejected. The sink creates both if it must.
func AddSink(t *topology.Topology, id string, s Sink) *topology.BoltSpec {
	invalid := cmp.Or(s.validate(), connector.Required("table", s.Table != ""))
	return sink.Add(t, id, sink.Options{Batching: s.Batching, Invalid: invalid}, func(task *topology.Task) (sink.Store[[]any], error) {
		u := upserter{Sink: s}
		if inputs := sink.InputFields(task); len(u.Columns) == 0 && len(inputs) > 0 {
			u.Columns = inputs[0]
		}
		if err := cmp.Or(connector.Required("columns", len(u.Columns) > 0), sink.RequireFields(task, u.Columns...)); err != nil {
			return nil, err
		}
		if i := slices.IndexFunc(u.Sum, func(name string) bool { return !slices.Contains(u.Columns, name) }); i >= 0 {
			return nil, fmt.Errorf("sum names %q, which is none of the columns %q", u.Sum[i], u.Columns)
		}
		if _, _, replays := connector.ReplayPeriod(task); replays && len(u.Sum) > 0 {
			return nil, errors.New("a replay would add to the sums a second time; write whole values, such as those of windows")
		}
		var err error
		if u.db, err = s.open(task); err != nil {
			return nil, err
		}
		if sink.ExactlyOnce(task) {
			return &stager{upserter: u, task: task}, nil
		}
		return &u, nil
	})
}

type upserter struct {
	Sink
	db *sql.DB
}

func (u *upserter) Encode(in topology.Tuple) ([]any, int, error) { return parameters(in, u.Columns) }

func (u *upserter) Close() error { return u.db.Close() }

// statement is for so many rows. VALUES() is the one form that both MySQL and MariaDB know.
func (s Sink) statement(rows int) string {
	var names, updates []string
	for _, column := range s.Columns {
		name, sum := quote(column), ""
		if slices.Contains(s.Sum, column) {
			sum = name + " + "
		}
		names, updates = append(names, name), append(updates, fmt.Sprintf("%s = %sVALUES(%[1]s)", name, sum))
	}
	row := ", (" + strings.Repeat(", ?", len(names))[2:] + ")"
	return fmt.Sprintf("INSERT INTO %s (%s) VALUES %s ON DUPLICATE KEY UPDATE %s",
		quote(s.Table), strings.Join(names, ", "), strings.Repeat(row, rows)[2:], strings.Join(updates, ", "))
}

func (s Sink) chunkRows() int { return maxParameters / len(s.Columns) }

func (u *upserter) Write(ctx context.Context, rows [][]any, _ []error) error {
	return inTransaction(ctx, u.db, func(tx *sql.Tx) error {
		for chunk := range slices.Chunk(rows, u.chunkRows()) {
			if _, err := tx.ExecContext(ctx, u.statement(len(chunk)), slices.Concat(chunk...)...); err != nil {
				return blame(err)
			}
		}
		return nil
	})
}

// inTransaction takes no locks on gaps, where the tasks would get in each other's way.
func inTransaction(ctx context.Context, db *sql.DB, work func(*sql.Tx) error) error {
	tx, err := db.BeginTx(ctx, &sql.TxOptions{Isolation: sql.LevelReadCommitted})
	if err != nil {
		return err
	}
	if err := work(tx); err != nil {
		_ = tx.Rollback() // A broken connection rolls back too.
		return err
	}
	return tx.Commit()
}
