package supervisor

import (
	"context"
	"fmt"
	"time"

	"github.com/gale/gale/internal/backoff"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/model/artifacts"
	"github.com/gale/gale/internal/observe/health"
	"github.com/gale/gale/supervisor/internal/tidy"
)

// healthInterval is Storm's.
const healthInterval = 5 * time.Minute

type unhealthyError struct{ error }

// watchHealth returns an error once a check of the host fails.
func (n *node) watchHealth(ctx context.Context) error {
	for due := true; due; due = backoff.Sleep(ctx, healthInterval) {
		if err := health.Check(ctx, n.cfg); err != nil && ctx.Err() == nil {
			return unhealthyError{fmt.Errorf("stopped, with all workers, because %w", err)}
		}
	}
	return nil
}

func (n *node) tidyLogs(ctx context.Context) {
	limits := tidy.Limits{
		Age:       conf.LogCleanupAgeMins.Duration(n.cfg),
		PerWorker: int64(conf.LogsMaxPerWorkerMB.Get(n.cfg)) << 20,
		Sum:       int64(conf.LogsMaxSumMB.Get(n.cfg)) << 20,
	}
	for due := true; due; due = backoff.Sleep(ctx, conf.LogCleanupIntervalSecs.Duration(n.cfg)) {
		if err := tidy.Artifacts(artifacts.Root(n.cfg), limits, time.Now()); err != nil {
			n.log.Warn("cannot delete old logs", "error", err)
		}
	}
}
