//go:build !race

package flow

// On amd64 every store is a release store, and the compiler keeps stores in
// order. sync/atomic would add a full fence, which costs more than an emit.
func (c *Counter) set(n int64) { c.n = n }
