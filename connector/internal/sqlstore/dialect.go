// Package sqlstore is the sink and the look-up that the MySQL and PostgreSQL connectors share.
package sqlstore

import (
	"context"
	"database/sql"

	"github.com/gale/gale/topology"
)

// Dialect is what differs between the servers.
type Dialect interface {
	// Open returns a pool that connects when it is first used.
	Open(task *topology.Task) (*sql.DB, error)
	// Classify marks a statement's error with sink.Rejected if it is known to be the data's fault, and with
	// sink.Suspect if it is an unknown answer of the server. It leaves known outages, and nil, as they are.
	Classify(err error) error
	// IsDeadlock reports whether a transaction has failed only because it met another.
	IsDeadlock(err error) bool

	// Describe reads a table's definition.
	Describe(s *Session, name string) (*Table, error)
	// Parameter converts a value for a column of t, or for a look-up if t is nil. An error rejects the row.
	Parameter(t *Table, c Column, v topology.Value, times *Times) (any, error)
	// Upsert writes rows as if one after another. Each has a parameter for each of b.Columns.
	Upsert(s *Session, b *Binding, rows [][]any) error
	// Delete deletes rows. Each key has a parameter for each of b.DeleteKey.
	Delete(s *Session, b *Binding, keys [][]any) error
	// Staging returns the statements of exactly once.
	Staging() Staging

	// Prepare readies a look-up's query for one batch.
	Prepare(ctx context.Context, db *sql.DB, query string) (*Query, error)
	// Value converts a cell of a look-up's result, whose type has this name in the driver.
	Value(cell any, typeName string, times *Times) (topology.Value, error)
}

// Staging has the statements for the tables gale_staged and gale_rejected.
type Staging struct {
	// Create has the statement that creates each table, by the table's name.
	Create map[string]string
	// BeforeCommit, if set, begins the transaction that moves rows to their table.
	BeforeCommit string
	// Put inserts or replaces a batch, given its namespace, checkpoint, task, number and content.
	Put string
	// Get locks a batch and selects its content, given its namespace, checkpoint, task and number.
	Get string
	// Delete deletes the batches of a namespace, a checkpoint and a task.
	Delete string
	// List selects the distinct checkpoints and tasks of a namespace's batches, after one checkpoint and up to another.
	List string
	// Reject inserts a target, a content and an error into gale_rejected.
	Reject string
}

// Query is a look-up's prepared query.
type Query struct {
	// Parameters has the type of each, or is nil if the server does not tell.
	Parameters []Column
	Run        func(ctx context.Context, arguments ...any) (*sql.Rows, error)
	Close      func() error
}
