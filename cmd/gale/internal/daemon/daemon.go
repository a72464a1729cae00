// Package daemon sets up the process of one daemon: its signals, its log file, and its port for metrics and health
// probes. See [Run].
package daemon

import (
	"context"
	"log/slog"
	"os"
	"os/signal"
	"runtime/debug"
	"sync"
	"syscall"

	"github.com/gale/gale/internal/compat/runtimes"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/observe/logfile"
)

// LogOptions mask the secrets in what is logged.
var LogOptions = &slog.HandlerOptions{ReplaceAttr: logfile.MaskAttr}

// Run runs a daemon until ctx ends. The daemon outlives its terminal, and logs both to stderr and to NAME.log.
func Run(ctx context.Context, name, version string, cfg conf.Config, run func(context.Context, conf.Config) error) error {
	// The signals are caught and dropped. If they were ignored instead, workers would inherit that.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP, syscall.SIGPIPE)
	file, err := logfile.OpenDaemon(cfg, name)
	if err != nil {
		return err
	}
	defer file.Close()
	fileHandler := slog.NewTextHandler(file, LogOptions)
	slog.SetDefault(slog.New(fileHandler))
	if !sameFile(file, os.Stderr) {
		slog.SetDefault(slog.New(slog.NewMultiHandler(fileHandler, slog.NewTextHandler(os.Stderr, LogOptions))))
	}

	ctx, cancel := context.WithCancel(ctx)
	var rotation sync.WaitGroup
	defer rotation.Wait()
	defer cancel()
	rotation.Go(func() {
		// Go's runtime writes a crash to its own copy of the descriptor, which must be renewed after each rotation.
		logfile.PolicyOf(cfg).RunRotation(ctx, file, func() error { return debug.SetCrashOutput(file, debug.CrashOptions{}) })
	})
	slog.Info("starting", "daemon", name, "version", version, "pid", os.Getpid())
	if err := runWithProbes(ctx, name, cfg, run); err != nil {
		slog.New(fileHandler).Error("stopped", "daemon", name, "error", err)
		return err
	}
	slog.Info("stopped", "daemon", name)
	return nil
}

func sameFile(a, b *os.File) bool {
	first, _ := a.Stat()
	second, _ := b.Stat()
	return os.SameFile(first, second)
}

// WarnOfUnusedSettings logs the Java plug-ins and the runtimes that are configured for a daemon, but that it will run
// without.
func WarnOfUnusedSettings(cfg conf.Config, daemon string) {
	for _, p := range conf.IgnoredPlugins(cfg, daemon) {
		slog.Warn("gale does not run this Java plug-in, and goes on without it", "daemon", daemon, "key", p.Key, "class", p.Class)
	}
	if daemon == "supervisor" {
		for _, reason := range runtimes.CheckHomes(cfg) {
			slog.Warn("cannot use a runtime", "daemon", daemon, "detail", reason)
		}
	}
}
