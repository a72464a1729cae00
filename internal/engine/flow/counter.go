package flow

import (
	"sync/atomic"
)

// Counter is written by one goroutine and read by any, at the cost of a plain
// increment. A reader that sees a value also sees what was written before it.
type Counter struct{ n int64 }

// Add is for the owner alone.
func (c *Counter) Add(n int64) { c.set(c.n + n) }

// Load is for any goroutine.
func (c *Counter) Load() int64 { return atomic.LoadInt64(&c.n) }

// cacheLinePad keeps what one task writes for every tuple off the cache lines of others.
type cacheLinePad [64]byte
