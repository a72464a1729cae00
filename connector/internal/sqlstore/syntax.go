package sqlstore

import (
	"fmt"
	"strings"
)

// Syntax writes the parts of statements that the servers have in common.
type Syntax struct {
	Quote func(name string) string
	// Placeholder returns the placeholder for a statement's nth parameter, counted from 1.
	Placeholder func(n int, c Column, parameter any) string
}

// Names returns the columns' quoted names, with commas between them.
func (x Syntax) Names(columns []Column) string {
	names := make([]string, len(columns))
	for i, c := range columns {
		names[i] = x.Quote(c.Name)
	}
	return strings.Join(names, ", ")
}

// Insert returns a statement that inserts the rows into a table.
func (x Syntax) Insert(table string, columns []Column, rows [][]any) string {
	return "INSERT INTO " + table + " (" + x.Names(columns) + ") VALUES " + groups(columns, rows, ", ", ", ", x.Placeholder)
}

// Delete returns a statement that deletes the rows with these keys from a table.
func (x Syntax) Delete(table string, columns []Column, keys [][]any) string {
	return "DELETE FROM " + table + " WHERE " + groups(columns, keys, " OR ", " AND ", func(n int, c Column, parameter any) string {
		return x.Quote(c.Name) + " = " + x.Placeholder(n, c, parameter)
	})
}

// groups formats each row's cells within parentheses, and joins the rows.
func groups(columns []Column, rows [][]any, betweenRows, betweenCells string, cell func(int, Column, any) string) string {
	groups, cells := make([]string, len(rows)), make([]string, len(columns))
	for i, row := range rows {
		for j, c := range columns {
			cells[j] = cell(i*len(columns)+j+1, c, row[j])
		}
		groups[i] = "(" + strings.Join(cells, betweenCells) + ")"
	}
	return strings.Join(groups, betweenRows)
}

// Sum returns an SQL expression that adds two others. If one of them is null, its result is the other.
func Sum(stored, added string) string {
	return fmt.Sprintf("COALESCE(%s + %s, %[1]s, %[2]s)", stored, added)
}
