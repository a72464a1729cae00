//go:build race || !amd64

package flow

import "sync/atomic"

func (c *Counter) set(n int64) { atomic.StoreInt64(&c.n, n) }
