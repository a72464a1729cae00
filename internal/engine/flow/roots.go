package flow

import "github.com/gale/gale/internal/engine/value"

// Roots returns the trees that the tuple belongs to.
func (t Tuple) Roots() (roots []RootID) {
	rec := t.record()
	if rec.root != 0 {
		roots = append(roots, rec.root)
	}
	for _, extra := range rec.extraTrees {
		roots = append(roots, extra.root)
	}
	return roots
}

// OriginalRoots returns the trees that the tuple belongs to, or did until a checkpoint took it over.
func (t Tuple) OriginalRoots() []RootID {
	rec := t.record()
	if rec.retried != nil {
		rec = rec.retried
	}
	if rec.kept != nil && rec.kept.originalRoots != nil {
		return rec.kept.originalRoots
	}
	return t.Roots()
}

// AsMap returns the tuple as a map of its fields.
func (t Tuple) AsMap() value.Value {
	names, values := t.Stream().Fields, t.Values()
	return value.Collection(value.KindMap, 2*len(names), func(i int) value.Value {
		if i%2 == 0 {
			return value.String(names[i/2])
		}
		return values[i/2]
	})
}

// IsKept reports whether the tuple has come from Keep.
func (t Tuple) IsKept() bool { return t.rec.kept != nil }
