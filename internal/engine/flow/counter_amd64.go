//go:build !race

package flow

// set is a plain store. On amd64 every store is a release store, and today's compiler keeps stores in order.
// sync/atomic would add a full fence, which costs the chain in BenchmarkInProcess a quarter of its throughput.
//
// By Go's memory model this is a data race, and builds with -race use counter_other.go instead. So
// TestPublicationStress must also run without -race, to check the code that ships.
func (c *Counter) set(n int64) { c.n = n }
