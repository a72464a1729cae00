package supervisor

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"

	"github.com/gale/gale/internal/cluster/store"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/supervisor/internal/adopt"
	"github.com/gale/gale/supervisor/internal/daemon"
	"github.com/gale/gale/supervisor/internal/service"
	"github.com/gale/gale/supervisor/internal/workerruntime/stock"
)

// Run is a supervisor until ctx ends. It logs to slog's default logger. Its
// workers run on afterwards, and the next supervisor with the same
// storm.local.dir adopts them.
//
// The worker of a topology that has only shell components is this program, started
// again with GALE_WORKER_SPEC set. It must then call worker.Main, with nil if it has no connectors.
func Run(ctx context.Context, cfg conf.Config) error {
	cfg, err := conf.Check(cfg)
	if err != nil {
		return err
	}
	if err := conf.CheckSecurity(cfg); err != nil {
		return err
	}
	// Workers are told these paths, and have another working directory.
	for _, key := range []conf.Key[string]{conf.StormLogDir, conf.StormLocalDir} {
		cfg[key.Name], err = filepath.Abs(key.Get(cfg))
		if err != nil {
			return err
		}
	}
	err = daemon.Run(ctx, cfg)
	if ctx.Err() != nil && errors.Is(err, ctx.Err()) {
		return nil // A stop that interrupts the start is no error.
	}
	return err
}

// Check returns the error that [Run] would return for cfg, or for the files that it names. It binds no port, and writes nothing.
func Check(cfg conf.Config) error {
	cfg, err := conf.Check(cfg)
	if err != nil {
		return err
	}
	_, hostErr := conf.DaemonHost(cfg, conf.SupervisorUseIP)
	_, securityErr := service.LoadSecurity(cfg)
	return cmp.Or(conf.CheckSecurity(cfg), hostErr, securityErr, store.Check(cfg))
}

// StopWorkers stops the workers of cfg's storm.local.dir with all their descendants,
// and returns their number. A supervisor that is running starts them again.
func StopWorkers(ctx context.Context, cfg conf.Config) (stopped int, _ error) {
	return adopt.StopWorkers(ctx, cfg, func(string) bool { return true })
}

// StopNativeWorkers is like [StopWorkers], but leaves the stock workers, which a Java supervisor can adopt.
func StopNativeWorkers(ctx context.Context, cfg conf.Config) (stopped int, _ error) {
	return adopt.StopWorkers(ctx, cfg, func(runtime string) bool { return !new(stock.Runtime).Handles(runtime) })
}
