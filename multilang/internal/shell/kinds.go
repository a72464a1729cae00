package shell

import (
	"slices"

	"github.com/gale/gale/internal/flow"
	"github.com/gale/gale/internal/shellwire"
	"github.com/gale/gale/internal/value"
	"github.com/gale/gale/topology"
)

// maxOrigins bounds the inputs that one emit is compared with, since a batching bolt anchors each to its whole batch.
const maxOrigins = 1000

// kindRestorer gives bytes, timestamps and decimals back their kinds when a child passes them on.
// Otherwise a binary payload would reach its sink as the text [112,108,...]. The bolt's mu guards it.
type kindRestorer struct {
	// latest has, by field name, the last such value that the child was sent. It serves an emit whose input is not known.
	latest map[string]value.Value
}

func (k *kindRestorer) noteInput(names []string, values []value.Value) {
	for i, v := range values {
		if shellwire.LosesKind(v) {
			if k.latest == nil {
				k.latest = map[string]value.Value{}
			}
			k.latest[names[i]] = v
		}
	}
}

func (k *kindRestorer) isNeeded() bool { return k.latest != nil }

// restore changes the values of an emit with these field names. origins are the inputs that it may have come of.
func (k *kindRestorer) restore(names []string, emitted []value.Value, origins []topology.Tuple) {
	origins = origins[:min(len(origins), maxOrigins)]
	for i, name := range names[:min(len(names), len(emitted))] {
		latest, sameName := k.latest[name]
		if !sameName {
			emitted[i] = restoreRenamed(emitted[i], i, origins)
			continue
		}
		for _, in := range origins {
			if at := slices.Index(in.Fields(), name); at >= 0 && !shellwire.LosesKind(emitted[i]) {
				emitted[i] = shellwire.Restore(emitted[i], flow.Tuple(in).Value(at))
			}
		}
		if !shellwire.LosesKind(emitted[i]) {
			emitted[i] = shellwire.Restore(emitted[i], latest)
		}
	}
}

// restoreRenamed knows bytes by their content alone. Any list could be empty, so that one must also keep its position.
func restoreRenamed(emitted value.Value, position int, origins []topology.Tuple) value.Value {
	bytes, ok := shellwire.AsBytes(emitted)
	if !ok {
		return emitted
	}
	restored := emitted
	for _, in := range origins {
		values := flow.Tuple(in).Values()
		if position < len(values) && value.Equal(values[position], bytes) {
			return bytes
		}
		holds := func(v value.Value) bool {
			return slices.ContainsFunc(values, func(sent value.Value) bool { return value.Equal(sent, v) })
		}
		if bytes.Size() > 0 && holds(bytes) && !holds(emitted) {
			restored = bytes
		}
	}
	return restored
}
