package shellwire

import (
	"maps"
	"slices"

	"github.com/gale/gale/internal/engine/value"
)

// Object is a message, or a part of one, for [ValueOf].
type Object = map[string]any

// List returns a list of the items.
func List(items ...value.Value) value.Value { return collection(value.KindList, items) }

// Map returns a map of keys and values, given in turn.
func Map(items ...value.Value) value.Value { return collection(value.KindMap, items) }

func collection(k value.Kind, items []value.Value) value.Value {
	return value.Collection(k, len(items), func(i int) value.Value { return items[i] })
}

// narrowest gives an integer the narrowest kind that holds it, as Storm does since 2.6.
func narrowest(n int64) value.Value {
	if n == int64(int32(n)) {
		return value.Int32(int32(n))
	}
	return value.Int64(n)
}

// ValueOf converts what a conf.Config may hold, lists of strings, and values.
func ValueOf(v any) value.Value {
	switch v := v.(type) {
	case value.Value:
		return v
	case bool:
		return value.Bool(v)
	case int:
		return value.Int64(int64(v))
	case int64:
		return value.Int64(v)
	case float64:
		return value.Float64(v)
	case string:
		return value.String(v)
	case []string:
		return listOf(v)
	case []any:
		return listOf(v)
	case Object:
		var items []value.Value
		for _, key := range slices.Sorted(maps.Keys(v)) {
			items = append(items, value.String(key), ValueOf(v[key]))
		}
		return Map(items...)
	default:
		return value.Value{}
	}
}

func listOf[T any](items []T) value.Value {
	return value.Collection(value.KindList, len(items), func(i int) value.Value { return ValueOf(items[i]) })
}
