// Package backoff is a sleep that a context can end.
package backoff

import (
	"context"
	"time"
)

// For reports whether d has passed before ctx has ended.
func For(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
