package sqlstore

import (
	"errors"
	"reflect"
	"slices"
	"strings"
)

// Type is a family of column types whose values are converted in the same way.
type Type int

// These are the families of types. For Other, the server converts the value.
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
	// DateTime is a wall-clock time without a zone.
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
	// Type is the type of the elements if the column is an Array.
	Type  Type
	Array bool
	// Scale is how many digits may follow the point in a number, or in the seconds of a time.
	Scale   int
	NotNull bool
}

// Table is a table's definition, as the server has described it.
type Table struct {
	// Name is quoted for a statement.
	Name    string
	Columns []Column
	// Keys lists the columns of each unique key. The primary key is first.
	Keys [][]string
	// NoRollback is set if the table's storage engine has no transactions.
	NoRollback bool
	// Server holds any further information that the dialect needs about the server.
	Server any
}

// column finds a column by its exact name, or else by a name in another case. Servers ignore the case of unquoted
// names, so users expect that.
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

// checkUnaltered fails with errAltered if the table's definition has changed. It must run after a transaction's writes,
// whose locks prevent further changes. A check before them would not do: a write waits for a running ALTER TABLE, and
// then meets the new types.
func checkUnaltered(s *Session, d Dialect, name string, known *Table) error {
	now, err := d.Describe(s, name)
	if err == nil && !reflect.DeepEqual(now, known) {
		return errAltered
	}
	return err
}
