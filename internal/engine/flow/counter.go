package flow

import (
	"sync/atomic"
)

// Counter is a number that one goroutine writes and any may read, at the cost of a plain increment on amd64. A
// reader that sees a value also sees everything that the writer wrote before it, so a Counter can publish data.
type Counter struct{ n int64 }

// Add changes the counter by n. Only its owner may call it.
func (c *Counter) Add(n int64) { c.set(c.n + n) }

// Load returns the counter. Any goroutine may call it.
func (c *Counter) Load() int64 { return atomic.LoadInt64(&c.n) }

// cacheLinePad prevents false sharing: it keeps what one task writes for every tuple off the cache lines of other
// tasks.
type cacheLinePad [64]byte
