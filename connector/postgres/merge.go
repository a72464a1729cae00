package postgres

import (
	"maps"
	"math/big"
	"slices"
	"strings"

	"github.com/gale/gale/connector/internal/sqlstore"
	"github.com/gale/gale/topology"
)

// merge combines the rows of each key into one, with the last values and the total of the sums. It stops at a row whose
// sums it cannot add exactly, and returns the rows from there on as rest.
//
// One statement may not update a row twice. A statement for each update would leave a row version each time, and every
// later update in the transaction would have to walk through them all. The result is sorted, so that all tasks lock
// keys in the same order.
func merge(b *sqlstore.Binding, rows [][]any) (merged, rest [][]any) {
	byKey := make(map[string][]any, len(rows))
	for i, row := range rows {
		key, ok := keyOf(b, row)
		if !ok {
			merged = append(merged, row)
			continue
		}
		if earlier := byKey[key]; earlier != nil {
			row, ok = addSums(b, earlier, row)
			if !ok {
				rest = rows[i:]
				break
			}
		}
		byKey[key] = row
	}
	for _, key := range slices.Sorted(maps.Keys(byKey)) {
		merged = append(merged, byKey[key])
	}
	return merged, rest
}

// keyOf joins a row's key with NULs, which no parameter can contain. It returns false if the key has a null, because
// such a key equals no other.
func keyOf(b *sqlstore.Binding, row []any) (_ string, ok bool) {
	parts := make([]string, len(b.UniqueKey))
	for i, column := range b.UniqueKey {
		parts[i], ok = row[column].(string)
		if !ok {
			return "", false
		}
	}
	return strings.Join(parts, "\x00"), true
}

func addSums(b *sqlstore.Binding, earlier, later []any) (_ []any, ok bool) {
	row := slices.Clone(later)
	for _, i := range b.Sum {
		if later[i] == nil {
			row[i] = earlier[i]
		} else if earlier[i] != nil {
			row[i], ok = add(b.Columns[i], earlier[i].(string), later[i].(string))
			if !ok {
				return nil, false
			}
		}
	}
	return row, true
}

// add returns the exact sum of the terms. It returns false unless all are numbers that the column stores without
// rounding.
func add(c sqlstore.Column, terms ...string) (string, bool) {
	if !slices.Contains([]sqlstore.Type{sqlstore.Integer, sqlstore.Decimal, sqlstore.Float32, sqlstore.Float64}, c.Type) {
		return "", false
	}
	sum, scale := new(big.Rat), 0
	for _, text := range terms {
		term, err := topology.ParseDecimal(text)
		if err != nil || c.Type == sqlstore.Integer && strings.ContainsAny(text, ".eE") {
			return "", false
		}
		term, err = sqlstore.FitScale(c, term)
		if err != nil {
			return "", false
		}
		exact, _ := new(big.Rat).SetString(term.String())
		_, digits := term.Decimal()
		sum, scale = sum.Add(sum, exact), max(scale, digits)
	}
	return sum.FloatString(scale), true
}
