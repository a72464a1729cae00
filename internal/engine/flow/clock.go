package flow

import (
	"sync/atomic"
	"time"
)

var processStart = time.Now()

// Now is a monotonic clock in nanoseconds, always above 0.
func Now() int64 { return int64(time.Since(processStart)) + 1 }

// TicksPerTimeout is how often a Clock ticks within one message time-out.
const TicksPerTimeout = 8

// TimeoutClock measures time-outs coarsely, so that an emit need not read the real one.
type TimeoutClock struct{ ticks atomic.Uint32 }

// Tick advances the clock.
func (c *TimeoutClock) Tick() { c.ticks.Add(1) }

// Now returns the number of ticks.
func (c *TimeoutClock) Now() uint32 { return c.ticks.Load() }
