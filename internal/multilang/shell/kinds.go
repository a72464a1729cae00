package shell

import (
	"cmp"
	"slices"
	"strings"

	"github.com/gale/gale/internal/engine/flow"
	"github.com/gale/gale/internal/engine/shellwire"
	"github.com/gale/gale/internal/engine/value"
	"github.com/gale/gale/topology"
)

// maxOrigins bounds the inputs that one emit is compared with, since a batching bolt anchors each to its whole batch.
const maxOrigins = 1000

// kindRestorer gives bytes, timestamps and decimals back their kinds when a child passes them on.
// Otherwise a binary payload would reach its sink as the text [112,108,...]. The bolt's mu guards it.
type kindRestorer struct {
	// latest has, by field name, the last such value that the child was sent. It serves an emit whose input is not known.
	latest map[string]value.Value
	// warned says that an ambiguous field has been reported.
	warned bool
}

func (k *kindRestorer) recordInput(names []string, values []value.Value) {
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

// restore changes the values of an emit with these field names. origins are the inputs that the emit may come from.
// It returns the name of a field that may be meant as bytes and stays a list, or "".
func (k *kindRestorer) restore(names []string, emitted []value.Value, origins []topology.Tuple) (doubtful string) {
	origins = origins[:min(len(origins), maxOrigins)]
	for i, name := range names[:min(len(names), len(emitted))] {
		if kinds := k.sentAs(name, origins); kinds != nil {
			emitted[i] = kinds.Restore(emitted[i])
		} else if bytes, fits := shellwire.AsBytes(emitted[i]); fits {
			switch restores, doubts := isRenamed(bytes, i, origins); {
			case restores:
				emitted[i] = bytes
			case doubts:
				doubtful = name
			}
		}
	}
	return doubtful
}

// sentAs returns the kinds that the child was sent in fields of this name, or nil if it was sent none.
func (k *kindRestorer) sentAs(name string, origins []topology.Tuple) (kinds *shellwire.SentKinds) {
	add := func(v value.Value) {
		if v.Kind() != value.KindNull {
			kinds = cmp.Or(kinds, new(shellwire.SentKinds))
			kinds.Add(v)
		}
	}
	for _, in := range origins {
		if at := slices.Index(in.Fields(), name); at >= 0 {
			add(flow.Tuple(in).Value(at))
		}
	}
	if kinds == nil {
		add(k.latest[name])
	}
	return kinds
}

// minPartBytes is the shortest part of an input's bytes that is unlikely to be a list of the child's own.
const minPartBytes = 4

// isRenamed recognizes an input's bytes under a new field name, by their content. Empty bytes look like any empty
// list, so they must also keep their position.
func isRenamed(bytes value.Value, position int, origins []topology.Tuple) (restores, doubts bool) {
	for _, in := range origins {
		values := flow.Tuple(in).Values()
		if position < len(values) && value.Equal(values[position], bytes) {
			return true, false
		}
		for _, sent := range values {
			if list, ok := shellwire.AsBytes(sent); ok && value.Equal(list, bytes) {
				return false, false
			} else if sent.Kind() == value.KindBytes && bytes.Size() > 0 {
				doubts = true
				restores = restores || value.Equal(sent, bytes) || bytes.Size() >= minPartBytes && strings.Contains(sent.Text(), bytes.Text())
			}
		}
	}
	return restores, doubts
}
