package flow

import (
	"sync/atomic"
	"time"
)

var processStart = time.Now()

// Now reads a monotonic clock in nanoseconds. The result is always above 0, so 0 can stand for no time.
func Now() int64 { return int64(time.Since(processStart)) + 1 }

// TicksPerTimeout is how often a TimeoutClock ticks within one message time-out.
const TicksPerTimeout = 8

// TimeoutClock measures message time-outs in coarse ticks, so that an emit need not read the real clock.
type TimeoutClock struct{ ticks atomic.Uint32 }

// Tick advances the clock.
func (c *TimeoutClock) Tick() { c.ticks.Add(1) }

// Now returns the number of ticks.
func (c *TimeoutClock) Now() uint32 { return c.ticks.Load() }
