package flow

// Roots returns the trees that the tuple belongs to.
func (t Tuple) Roots() (roots []Root) {
	rec := t.record()
	if rec.root != 0 {
		roots = append(roots, rec.root)
	}
	for _, more := range rec.more {
		roots = append(roots, more.root)
	}
	return roots
}
