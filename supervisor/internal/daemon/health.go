package daemon

import (
	"context"
	"fmt"
	"time"

	"github.com/gale/gale/internal/backoff"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/observe/hostcheck"
)

// healthInterval is the time between two runs of the host's health checks, as in Storm.
const healthInterval = 5 * time.Minute

// An unhealthyError stops the supervisor together with all its workers.
type unhealthyError struct{ error }

// watchHealth runs the host's health checks until ctx ends, and returns an unhealthyError once one fails.
func watchHealth(ctx context.Context, cfg conf.Config) error {
	for due := true; due; due = backoff.Sleep(ctx, healthInterval) {
		if err := hostcheck.Check(ctx, cfg); err != nil && ctx.Err() == nil {
			return unhealthyError{fmt.Errorf("stopped, with all workers, because %w", err)}
		}
	}
	return nil
}
