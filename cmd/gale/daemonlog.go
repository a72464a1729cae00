package main

import (
	"context"
	"log/slog"
	"os"
	"os/signal"
	"runtime/debug"
	"sync"
	"syscall"

	"github.com/gale/gale/cmd/gale/internal/daemon"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/observe/logfile"
)

var masking = &slog.HandlerOptions{ReplaceAttr: logfile.MaskAttr}

// runDaemon runs a daemon that outlives its terminal, and logs both to stderr and to NAME.log.
func runDaemon(ctx context.Context, name string, cfg conf.Config, run func(context.Context, conf.Config) error) error {
	// They are caught, not ignored, since workers would inherit that.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP, syscall.SIGPIPE)
	file, err := logfile.OpenDaemon(cfg, name)
	if err != nil {
		return err
	}
	defer file.Close()
	own := slog.NewTextHandler(file, masking)
	slog.SetDefault(slog.New(own))
	if !sameFile(file, os.Stderr) {
		slog.SetDefault(slog.New(slog.NewMultiHandler(own, slog.NewTextHandler(os.Stderr, masking))))
	}

	ctx, cancel := context.WithCancel(ctx)
	var tending sync.WaitGroup
	defer tending.Wait()
	defer cancel()
	tending.Go(func() {
		// The runtime keeps a descriptor of its own, which a rotation would leave behind.
		logfile.PolicyOf(cfg).RunRotation(ctx, file, func() error { return debug.SetCrashOutput(file, debug.CrashOptions{}) })
	})
	slog.Info("starting", "daemon", name, "version", ownVersion(), "pid", os.Getpid())
	if err := daemon.Beside(ctx, name, cfg, run); err != nil {
		slog.New(own).Error("stopped", "daemon", name, "error", err)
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
