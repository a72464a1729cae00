package javaser

import (
	"fmt"
	"math"
)

// maxPlainDepth bounds the nesting, and so also stops the walk round a cycle.
const maxPlainDepth = 100

// Plain turns a decoded value into nil, bool, int64, float64, string, []any and map[string]any.
// Keys become text, an enum's constant becomes its name, and any other object a map of its fields.
func Plain(v any) (any, error) {
	f := &flattener{budget: MaxValues}
	if plain := f.value(v, maxPlainDepth); f.budget >= 0 {
		return plain, nil
	}
	return nil, fmt.Errorf("the Java object nests deeper than %d levels, or expands to more than %d values", maxPlainDepth, MaxValues)
}

// A flattener counts a shared value once for each reference to it, since a small stream can expand enormously.
type flattener struct{ budget int }

func (f *flattener) value(v any, depth int) any {
	f.budget--
	if f.budget < 0 || depth == 0 {
		f.budget = math.MinInt32
		return nil
	}
	switch v := v.(type) {
	case nil, bool, int64, float64, string:
		return v
	case int8:
		return int64(v)
	case int16:
		return int64(v)
	case int32:
		return int64(v)
	case uint16:
		return string(rune(v))
	case float32:
		return float64(v)
	case *Enum:
		return v.Name
	}
	if items, ok := Items(v); ok {
		list := []any{}
		for i := 0; i < len(items) && f.budget >= 0; i++ {
			list = append(list, f.value(items[i], depth-1))
		}
		return list
	}
	o, ok := v.(*Object)
	if !ok {
		return nil
	}
	if box := o.Part("java.lang.Boolean", "java.lang.Integer", "java.lang.Long", "java.lang.Double", "java.lang.Float", "java.lang.Short", "java.lang.Byte"); box != nil {
		return f.value(box.Field("value"), depth-1)
	}
	entries, isMap := Entries(o)
	for i := 0; !isMap && i < len(o.Parts); i++ {
		for name, field := range o.Parts[i].Fields {
			entries = append(entries, [2]any{name, field})
		}
	}
	m := map[string]any{}
	for i := 0; i < len(entries) && f.budget >= 0; i++ {
		m[fmt.Sprint(f.value(entries[i][0], 2))] = f.value(entries[i][1], depth-1)
	}
	return m
}

// IsStream reports whether data starts as an object stream does.
func IsStream(data []byte) bool { return string(data[:min(len(data), len(header))]) == header }
