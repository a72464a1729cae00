package valuewire

import (
	"bytes"
	"slices"

	"github.com/gale/gale/internal/engine/value"
)

// hasMap reports whether v is a map, or a list with a map at any depth.
func hasMap(v value.Value) bool {
	return v.Kind() == value.KindMap || v.Kind() == value.KindList && slices.ContainsFunc(v.Items(), hasMap)
}

// Canonical returns v with the entries of each map in the order of their encoded keys. Equal values then have the same
// encoding, which a key of state needs.
func Canonical(v value.Value) value.Value {
	if !hasMap(v) {
		return v
	}
	items := make([]value.Value, len(v.Items()))
	for i, item := range v.Items() {
		items[i] = Canonical(item)
	}
	if v.Kind() == value.KindMap {
		entries := slices.Collect(slices.Chunk(items, 2))
		slices.SortStableFunc(entries, func(a, b []value.Value) int { return bytes.Compare(Append(nil, a[0]), Append(nil, b[0])) })
		items = slices.Concat(entries...)
	}
	return value.Collection(v.Kind(), len(items), func(i int) value.Value { return items[i] })
}
