// Package sqlstore has the sink and the lookup that the MySQL and PostgreSQL connectors share. Each of those supplies a
// [Dialect].
//
// Start with sink.go. It chooses between writer.go, which writes each batch in a transaction of its own, and
// staging.go, which writes exactly once and describes that protocol. binding.go matches the settings with the table's
// definition, and lookup.go has the lookup.
package sqlstore

import (
	"context"
	"database/sql"

	"github.com/gale/gale/topology"
)

// Dialect has everything that differs between MySQL and PostgreSQL.
type Dialect interface {
	// Open returns a pool that connects when it is first used.
	Open(task *topology.Task) (*sql.DB, error)
	// Classify marks a statement's error with sink.Rejected if the data has caused it, and with sink.Suspect if it is
	// an unknown server error. It returns known outages, and nil, unchanged.
	Classify(err error) error
	// IsDeadlock reports whether a transaction has failed only because it conflicted with another, so that a retry can
	// succeed.
	IsDeadlock(err error) bool

	// Describe reads a table's definition.
	Describe(s *Session, name string) (*Table, error)
	// Parameter converts a value for a column of t, or for a lookup's argument if t is nil. An error rejects the row.
	Parameter(t *Table, c Column, v topology.Value, times *Times) (any, error)
	// Upsert writes rows with the same result as writing them one by one. Each row has a parameter for each of
	// b.Columns.
	Upsert(s *Session, b *Binding, rows [][]any) error
	// Delete deletes rows. Each key has a parameter for each of b.DeleteKey.
	Delete(s *Session, b *Binding, keys [][]any) error
	// Staging returns the statements that exactly-once writes need.
	Staging() Staging

	// Prepare prepares a lookup's query for one batch.
	Prepare(ctx context.Context, db *sql.DB, query string) (*Query, error)
	// Value converts a cell of a lookup's result. typeName is the driver's name for the column's type.
	Value(cell any, typeName string, times *Times) (topology.Value, error)
}

// Staging has the statements for the tables gale_staged and gale_rejected.
type Staging struct {
	// Create has the statement that creates each table, by the table's name.
	Create map[string]string
	// BeforeCommit, if it is set, is executed before staged rows are moved to their table.
	BeforeCommit string
	// Put inserts or replaces a batch, given its namespace, checkpoint, task, number and content.
	Put string
	// Get locks a batch and selects its content, given its namespace, checkpoint, task and number.
	Get string
	// Delete deletes the batches of a namespace, a checkpoint and a task.
	Delete string
	// List selects the distinct checkpoints and tasks of a namespace's batches, given the exclusive lower and the
	// inclusive upper bound of the checkpoints.
	List string
	// Reject inserts a target, a content and an error into gale_rejected.
	Reject string
}

// Query is a lookup's prepared query.
type Query struct {
	// Parameters has the type of each parameter. It is nil if the server does not report them.
	Parameters []Column
	Run        func(ctx context.Context, arguments ...any) (*sql.Rows, error)
	Close      func() error
}
