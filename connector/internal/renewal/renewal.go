// Package renewal caches a Kerberos ticket or an OAuth token, and renews it before it expires. Renewal happens inside
// [Cache.Get], so there is no goroutine to stop.
package renewal

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/gale/gale/internal/backoff"
)

// fetchBackoff keeps many connections from flooding an issuer that fails.
var fetchBackoff = backoff.Exponential{Min: 250 * time.Millisecond, Max: 30 * time.Second}

const (
	// minAge is how long a credential is kept even if a server has refused it.
	minAge = 5 * time.Second
)

// Fetch asks the issuer for a new credential.
type Fetch[T any] func(context.Context) (_ T, expires time.Time, _ error)

// Cache holds one credential. It is safe for concurrent use.
type Cache[T any] struct {
	fetch   Fetch[T]
	warn    func(error)
	refused atomic.Bool

	// lock guards the fields below. It is a channel, so that a caller can give up waiting for another caller's fetch.
	lock        chan struct{}
	value       T
	fetchedAt   time.Time
	usableUntil time.Time
	// due is when to fetch again. err is the error of the last fetch, and failures counts the consecutive failed
	// fetches.
	due      time.Time
	err      error
	failures int
}

// New returns an empty cache. warn is called with the errors that Get does not return, because the old credential is
// still usable.
func New[T any](fetch Fetch[T], warn func(error)) *Cache[T] {
	return &Cache[T]{fetch: fetch, warn: warn, lock: make(chan struct{}, 1)}
}

// Get returns the credential, and fetches a new one once half of its lifetime has passed. If that fails, Get keeps
// returning the old credential until nine tenths of its lifetime have passed.
func (c *Cache[T]) Get(ctx context.Context) (none T, _ error) {
	select {
	case c.lock <- struct{}{}:
		defer func() { <-c.lock }()
	case <-ctx.Done():
		return none, ctx.Err()
	}
	replace := c.refused.Load() && c.err == nil && time.Since(c.fetchedAt) >= minAge
	if replace || !time.Now().Before(c.due) {
		value, expires, err := c.fetch(ctx)
		switch {
		case err == nil:
			c.store(value, expires)
		case ctx.Err() != nil:
			return none, ctx.Err() // The issuer has not failed, so there is no back-off for the next caller.
		default:
			c.recordFailure(err)
		}
	}
	if c.err != nil && !time.Now().Before(c.usableUntil) {
		return none, c.err
	}
	return c.value, nil
}

func (c *Cache[T]) store(value T, expires time.Time) {
	now := time.Now()
	life := expires.Sub(now)
	c.value, c.fetchedAt, c.due, c.usableUntil = value, now, now.Add(life/2), now.Add(life/10*9)
	c.err, c.failures = nil, 0
	c.refused.Store(false)
}

func (c *Cache[T]) recordFailure(err error) {
	c.err, c.due = err, time.Now().Add(fetchBackoff.Delay(c.failures))
	c.failures++
	if left := time.Until(c.usableUntil); left > 0 {
		c.warn(fmt.Errorf("the login cannot be renewed, and holds for %v more: %w", left.Round(time.Second), err))
	}
}

// Refused records that a server has refused the credential, as it does after its keys have changed. Get then replaces
// the credential early.
func (c *Cache[T]) Refused() { c.refused.Store(true) }
