package stormclient

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/gale/gale/internal/conf"
)

// stormDefaults are defaults of Storm that scripts ask for. They apply to a key that the configuration lacks.
var stormDefaults = conf.Config{"ui.host": "0.0.0.0", "ui.port": 8080, "logviewer.port": 8000, "storm.cluster.mode": "distributed"}

// ConfValue returns a key's value, and its text as storm localconfvalue prints it.
func ConfValue(cfg conf.Config, key string) (value any, text string) {
	value = conf.Merge(stormDefaults, cfg)[key]
	if list, ok := value.([]any); ok {
		return value, strings.Join(javaStrings(list), " ")
	}
	return value, JavaString(value)
}

// ValueJSON encodes a configuration's value. Unlike json.Marshal, it keeps 1 and 1.0 apart.
func ValueJSON(value any) (json.RawMessage, error) {
	var wrapped map[string]json.RawMessage
	data, err := json.Marshal(conf.Config{"": value})
	if err == nil {
		err = json.Unmarshal(data, &wrapped)
	}
	return wrapped[""], err
}

// JavaString formats a value as Java's toString does.
func JavaString(value any) string {
	switch value := value.(type) {
	case string:
		return value
	case []any:
		return "[" + strings.Join(javaStrings(value), ", ") + "]"
	case map[string]any:
		var entries []string
		for _, key := range slices.Sorted(maps.Keys(value)) {
			entries = append(entries, key+"="+JavaString(value[key]))
		}
		return "{" + strings.Join(entries, ", ") + "}"
	}
	scalar, _ := ValueJSON(value) // a loaded value has a JSON form
	return string(scalar)
}

func javaStrings(values []any) (texts []string) {
	for _, value := range values {
		texts = append(texts, JavaString(value))
	}
	return texts
}
