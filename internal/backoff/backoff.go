// Package backoff spaces retries out, exponentially and with jitter.
package backoff

import (
	"context"
	"math/rand/v2"
	"time"
)

// Exponential is a delay that starts at Min and doubles with each retry, up to Max. Retries count from 0.
type Exponential struct {
	Min, Max time.Duration
}

// Ceiling returns the delay before a retry without jitter, for schedules whose order must not change.
func (e Exponential) Ceiling(retry int) time.Duration {
	delay := e.Min
	for ; retry > 0 && 0 < delay && delay < e.Max; retry-- {
		delay *= 2
	}
	return min(delay, e.Max)
}

// Delay returns the delay before a retry, with jitter.
func (e Exponential) Delay(retry int) time.Duration { return Jitter(e.Ceiling(retry)) }

// AtMax reports whether the delay has stopped growing by this retry.
func (e Exponential) AtMax(retry int) bool { return e.Ceiling(retry) == e.Max }

// Wait sleeps for the delay before a retry. It returns false if ctx ends first.
func (e Exponential) Wait(ctx context.Context, retry int) bool { return Sleep(ctx, e.Delay(retry)) }

// Jitter shortens a delay by a random part of up to a fifth, so that clients which failed together
// do not retry together. It never lengthens one, so the documented maximums hold.
func Jitter(delay time.Duration) time.Duration { return delay - rand.N(delay/5+1) }

// Sleep waits for d. It returns false if ctx ends first.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
