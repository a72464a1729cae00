package sqlstore

import (
	"errors"
	"reflect"
	"slices"
	"strings"
)

// Type is a family of column types that take their values in the same way.
type Type int

// The types. Other leaves a value to the server.
const (
	Other Type = iota
	Integer
	Decimal
	Float32
	Float64
	Text
	Binary
	JSON
	UUID
	Date
	// DateTime is a reading of a clock, without a zone.
	DateTime
	// Instant is a point in time: MySQL's TIMESTAMP, or PostgreSQL's timestamptz.
	Instant
)

// IsTime reports whether a column of this type holds a date.
func (t Type) IsTime() bool { return t == Date || t == DateTime || t == Instant }

// AnyScale is the scale of a column that sets no limit.
const AnyScale = -1

// Column is a column of a table, or a parameter of a query.
type Column struct {
	Name string
	// Type is that of the elements, if the column is an Array.
	Type  Type
	Array bool
	// Scale is how many digits may follow the point in a number, or in the seconds of a time.
	Scale   int
	NotNull bool
}

// Table is what the server has said of a table.
type Table struct {
	// Name is quoted for a statement.
	Name    string
	Columns []Column
	// Keys lists the columns of each unique key. The primary key is first.
	Keys [][]string
	// NoRollback says that the table's engine has no transactions.
	NoRollback bool
	// Server is whatever else the dialect has learned.
	Server any
}

// column prefers the exact name. Servers ignore the case of a name that is not quoted, so users do too.
func (t *Table) column(name string) (Column, bool) {
	i := slices.IndexFunc(t.Columns, func(c Column) bool { return c.Name == name })
	if i < 0 {
		i = slices.IndexFunc(t.Columns, func(c Column) bool { return strings.EqualFold(c.Name, name) })
	}
	if i < 0 {
		return Column{}, false
	}
	return t.Columns[i], true
}

var errAltered = errors.New("the table was altered while rows were written to it")

// checkUnaltered comes after a transaction's writes, whose locks keep the table as it is. A check
// before them would not do: a write waits for a running ALTER TABLE, and then meets the new types.
func checkUnaltered(s *Session, d Dialect, name string, known *Table) error {
	now, err := d.Describe(s, name)
	if err == nil && !reflect.DeepEqual(now, known) {
		return errAltered
	}
	return err
}
