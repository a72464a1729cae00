package flow

import (
	"math/rand/v2"
	"slices"

	"github.com/gale/gale/internal/engine/state"
	"github.com/gale/gale/internal/engine/value"
)

// Keyed reports whether any of the bolt's inputs has a fields grouping.
func (p *PendingInputs) Keyed() bool {
	return slices.ContainsFunc(p.streams, func(s *inputStream) bool { return s.key != nil })
}

// SampleKeys calls visit for about n tuples, spread evenly over b. key lists the fields of the tuple's fields
// grouping, and is nil under any other grouping.
func (p *PendingInputs) SampleKeys(b *Batch, n int, visit func(tuple []value.Value, key []int)) {
	step := max(b.Len()/n, 1)
	next := rand.IntN(step)
	if b.Plain > 0 {
		src := p.streamByIndex(b.Stream)
		for ; next < b.Plain; next += step {
			visit(b.Values[next*len(src.stream.Fields):], src.key)
		}
		return
	}
	for i, offset := 0, 0; next < len(b.Entries); i++ {
		e := &b.Entries[i]
		if i == next {
			visit(b.Values[offset:], p.streamByIndex(e.Stream).key)
			next += step
		}
		offset += p.graph.ValueCount(e)
	}
}

// CollectKeys adds the keys of b's tuples that have come by a fields grouping.
func (p *PendingInputs) CollectKeys(keys *state.KeyBatch, b *Batch) {
	p.SampleKeys(b, max(b.Len(), 1), func(tuple []value.Value, key []int) {
		if len(key) == 1 {
			keys.Add(state.FieldKey(tuple[key[0]]))
		} else if key != nil {
			keys.AddFields(tuple, key)
		}
	})
}
